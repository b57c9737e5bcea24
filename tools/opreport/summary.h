/* The first screen: what was recorded, how far to trust it, where the time went, and what next. */
#ifndef OPKIT_OPREPORT_SUMMARY_H
#define OPKIT_OPREPORT_SUMMARY_H

#include "tools/opreport/report.h"

void summary_print(const struct report *report);

#endif
