/* The call tree report, from the outermost frames down or from the leaves up. */
#ifndef OPKIT_OPREPORT_TREE_H
#define OPKIT_OPREPORT_TREE_H

#include "tools/opreport/report.h"

void tree_print(const struct report *report);

#endif
