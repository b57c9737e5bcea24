/* The default report: samples by application, and within each, by image. */
#ifndef OPKIT_OPREPORT_SUMMARY_H
#define OPKIT_OPREPORT_SUMMARY_H

#include "tools/opreport/report.h"

void summary_print(const struct report *report);

#endif
