/*
 * Makes a recording add up: what the kernel charged to the tasks is sampled, lost or unsampled.
 * A gap is gathered over a window of time, and written if it is more than rounding explains.
 */
#ifndef OPKIT_RECORD_BOOKS_H
#define OPKIT_RECORD_BOOKS_H

#include "record/charges.h"
#include "record/pipeline.h"

/* Weights of one event. */
struct balance {
	double gap;      /* charged, less sampled and lost; it may be negative */
	double deferred; /* charged after the time up to which the books were settled */
	struct {
		double charged, lost, variance;
	} window;
	struct {
		double charged, unsampled;
	} archive;
	double sampled; /* since the start, as the next is */
	uint64_t samples;
};

/* It starts zeroed. */
struct books {
	struct pipeline *pipeline;
	const struct sampler *sampler;
	struct accounts accounts;
	struct charges charges;
	struct balance balances[EVENTS_MAX];
	uint64_t window_ns; /* its start */
	uint64_t settled_ns, next_glance_ns;
	double deferred_cpu_ns;
	bool has_reading; /* that has not been settled */
};

/* Both are borrowed, and the books must not move. */
void books_init(struct books *books, struct pipeline *pipeline, const struct sampler *sampler);
void books_deinit(struct books *books);

/* One of these, as sampling starts. */
void books_start_command(struct books *books, uint32_t pid);
void books_start_running(struct books *books, const struct id_list *pids);

void books_read(struct books *books);
/* Between readings. What a process was charged since the last of either goes when it does. */
void books_glance(struct books *books);

static inline uint64_t books_reading_ns(const struct books *books)
{
	return books->charges.latest.time_ns;
}

enum settlement {
	SETTLE_WHAT_IS_DUE,
	SETTLE_ALL,
	SETTLE_ARCHIVE, /* all, and another archive may begin */
};

/* The pipeline has had the records before that time, which is best that of the reading. */
void books_settle(struct books *books, uint64_t until_ns, enum settlement settlement);

#endif
