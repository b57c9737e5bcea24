/* Matches the symbols of an old and a new profile. */
#ifndef OPKIT_OPREPORT_PAIRING_H
#define OPKIT_OPREPORT_PAIRING_H

#include "tools/opreport/report.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/tally.h"

struct pairing {
	struct tally costs[SIDES]; /* a row for each pair, on both sides */
	/* In the user's order. A row is the new side's if it has one, and `index` is its pair. */
	struct row_list rows;
};

/* Fails unless both sides have the same classes. Deinitialise it whatever the result. */
struct error *pairing_init(struct pairing *pairing, const struct report *old,
			   const struct report *new);
void pairing_deinit(struct pairing *pairing);

#endif
