/* --counters: HotSpot's runtime counters, for the whole run or for stretches of it. */
#ifndef OPKIT_OPREPORT_COUNTERS_H
#define OPKIT_OPREPORT_COUNTERS_H

#include "tools/opreport/report.h"

/* Fails if there would be nothing to print, or far too much. */
struct error *counters_check(const struct report *report);
void counters_print(const struct report *report);

#endif
