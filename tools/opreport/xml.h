/* OProfile's XML report, schema version 3.1. */
#ifndef OPKIT_OPREPORT_XML_H
#define OPKIT_OPREPORT_XML_H

#include "tools/opreport/report.h"

void xml_print(struct report *report);

#endif
