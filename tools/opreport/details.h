/* The sampled addresses within each row. */
#ifndef OPKIT_OPREPORT_DETAILS_H
#define OPKIT_OPREPORT_DETAILS_H

#include "format/elf/source_map.h"
#include "tools/opreport/report.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

struct detail {
	uint64_t row_key;
	uint64_t address;
	struct source_position position;
	const struct cost *costs;
};

struct details {
	struct tally tally;
	ARRAY(struct detail) sorted;
};

void details_init(struct details *details, const struct report *report);
void details_deinit(struct details *details);

/* A row's addresses, ascending: returns how many, and the first in *first_ret. */
size_t details_of(const struct details *details, uint64_t row_key, const struct detail **first_ret);

#endif
