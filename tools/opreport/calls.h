/* --calls: the exact counts from libmtrace, beside the sampled time for each call. */
#ifndef OPKIT_OPREPORT_CALLS_H
#define OPKIT_OPREPORT_CALLS_H

#include "tools/opreport/report.h"

/* Fails if there would be nothing to print. */
struct error *calls_check(const struct report *report);
void calls_print(const struct report *report);

#endif
