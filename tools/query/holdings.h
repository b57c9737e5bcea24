/* When a selection matches nothing: says what the archives do hold. */
#ifndef OPKIT_QUERY_HOLDINGS_H
#define OPKIT_QUERY_HOLDINGS_H

#include "format/base/notes.h"
#include "tools/query/selection.h"

/* Reads the archives again. Adds a note for each kind of thing selected on, and returns the error.
 */
struct error *holdings_explain(const struct selection *selection, const struct string_list *paths,
			       struct notes *notes);

#endif
