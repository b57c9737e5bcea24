/* From the archive: and session: words of a selection to the files that they mean. */
#ifndef OPKIT_SPEC_ARCHIVES_H
#define OPKIT_SPEC_ARCHIVES_H

#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

/* Strings are the query's. *root_ret is set if an archive is a tree that holds binaries too. */
struct error *archives_find(struct query *query, const struct selection *selection,
			    struct string_list *paths_ret, const char **root_ret);

#endif
