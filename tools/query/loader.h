/* Reads archives, and counts the samples that a selection allows into a profile. */
#ifndef OPKIT_QUERY_LOADER_H
#define OPKIT_QUERY_LOADER_H

#include "tools/query/profile.h"
#include "tools/query/selection.h"

/* Fails if no sample is selected, saying what there is. */
struct error *loader_read(struct profile *profile, const struct selection *selection,
			  const struct string_list *paths, unsigned needs);

/* For the one that a profile keeps. */
void loader_destroy(struct loader *loader);

#endif
