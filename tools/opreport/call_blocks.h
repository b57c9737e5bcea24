/* The call graph report (-c): a block for each symbol, callers above it and callees below. */
#ifndef OPKIT_OPREPORT_CALL_BLOCKS_H
#define OPKIT_OPREPORT_CALL_BLOCKS_H

#include "tools/opreport/report.h"

void call_blocks_print(struct report *report);

#endif
