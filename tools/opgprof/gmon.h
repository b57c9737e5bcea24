/* The gmon.out format that GNU gprof reads. */
#ifndef OPKIT_OPGPROF_GMON_H
#define OPKIT_OPGPROF_GMON_H

#include <stdbool.h>
#include <stdio.h>

#include "format/base/array.h"

/* gprof divides addresses by this, those of symbols too. */
enum {
	GMON_BIN_SIZE = 2
};

struct gmon_bin {
	uint64_t index; /* the address divided by the bin size */
	uint64_t count;
};

struct gmon_arc {
	uint64_t caller_addr, callee_addr;
	uint64_t count;
};

struct gmon {
	size_t address_size;
	bool is_big_endian;
	uint32_t counts_per_second;  /* 0 if the counts are not of time */
	ARRAY(struct gmon_bin) bins; /* in any order, but each only once */
	ARRAY(struct gmon_arc) arcs;
};

/* Uses up the counts. */
void gmon_write(struct gmon *gmon, FILE *out);
void gmon_deinit(struct gmon *gmon);

#endif
