/* Whether two profiles are compared by what a run costs, or by what a second does. */
#ifndef OPKIT_ANALYSIS_COST_BASIS_H
#define OPKIT_ANALYSIS_COST_BASIS_H

#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"

/* For --per. */
#define COST_BASIS_HELP "run or second; second if a recording was ended by the clock"
struct error *cost_basis_parse(const char *value, enum cost_basis *ret);

/* Sets the query's basis, unless the user has. */
struct error *cost_basis_choose(struct query *query, const struct profile *old,
				const struct profile *new);
const char *cost_basis_name(enum cost_basis basis);

/* The runs or the seconds over which the event's weight was gathered. It is positive. */
double event_divisor(const struct event *event, enum cost_basis basis);

#endif
