/* Two profiles side by side: OProfile's change in share, or a comparison of costs. */
#ifndef OPKIT_OPREPORT_DIFFERENCE_H
#define OPKIT_OPREPORT_DIFFERENCE_H

#include "tools/opreport/pairing.h"
#include "tools/opreport/report.h"

/* Prints to the new side's output. Returns whether a cost grew by more than --fail-above allows. */
bool difference_print(const struct report *old, const struct report *new, struct pairing *pairing);

#endif
