/* The default report: samples by application, and within each, by image. */
#ifndef OPKIT_OPREPORT_IMAGES_H
#define OPKIT_OPREPORT_IMAGES_H

#include "tools/opreport/report.h"

void images_print(const struct report *report);

#endif
