/* The symbol table (-l), with its addresses (-d). */
#ifndef OPKIT_OPREPORT_SYMBOLS_H
#define OPKIT_OPREPORT_SYMBOLS_H

#include "tools/opreport/report.h"

void symbols_print(const struct report *report);

#endif
