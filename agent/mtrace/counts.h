/*
 * The table of counts: the calls file of format/jit/protocol.h. Probes may write to it until the
 * process ends, so it is never released. The caller keeps threads apart.
 */
#ifndef OPKIT_MTRACE_COUNTS_H
#define OPKIT_MTRACE_COUNTS_H

#include "agent/mtrace/name.h"

struct counts {
	uint8_t *file;
	size_t names_size;
	uint32_t method_count;
	struct counted_method *newest;
	/* A tsearch() tree of the same methods. */
	void *by_name;
};

/* A method's counts at one moment. */
struct tally {
	const struct method_name *name;
	uint64_t calls, returns;
	bool may_be_low;
};

/*
 * False, with errno set, if there is no memory for it. `sharing_errno_ret` is 0, or why a recorder
 * will not find it.
 */
bool counts_init(struct counts *counts, int *sharing_errno_ret);

/* The address of the first method's counts. */
void *counts_base(const struct counts *counts);

/*
 * NULL, or why the method gets no number. Methods of one name share a number, so a class that is
 * loaded or redefined over and over does not fill the table.
 */
const char *counts_number(struct counts *counts, const struct method_name *name, bool may_be_low,
			  uint32_t *ret);

/* Fills in `method_count` tallies. */
void counts_read(const struct counts *counts, struct tally *tallies);

#endif
