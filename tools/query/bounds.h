/* Foresees a report that would be out of all proportion to its archives. */
#ifndef OPKIT_QUERY_BOUNDS_H
#define OPKIT_QUERY_BOUNDS_H

#include "tools/query/profile.h"

/* Whether what has been counted in the profile's expansion is within the limits. */
struct error *bounds_check(const struct profile *profile);

/* The same, with the call tree and the table that a finished profile leads to. */
struct error *bounds_check_report(struct profile *profile);

#endif
