/* Foresees a report that would be out of all proportion to its archives. */
#ifndef OPKIT_MODEL_REPORT_BUDGET_H
#define OPKIT_MODEL_REPORT_BUDGET_H

#include "tools/query/model/profile.h"

/* Whether what has been counted in the profile's expansion is within the limits. */
struct error *report_budget_check(const struct profile *profile);

/* The same, with the call tree and the table that a finished profile leads to. */
struct error *report_budget_check_output(struct profile *profile);

#endif
