/*
 * Threads that do nothing but empty the sources, so that reading symbols or a slow disk does not
 * make them overflow. The records are handed over in time order.
 */
#ifndef OPKIT_CAPTURE_DRAIN_H
#define OPKIT_CAPTURE_DRAIN_H

#include "format/base/error.h"
#include "record/stream/perf_record.h"
#include "record/stream/source.h"

struct drain;

/* For what cannot wait for the pipeline. It gets each record in time order, on the drain's thread.
 */
struct drain_observer {
	void (*observe)(void *context, const struct perf_record *record); /* may be NULL */
	void *context;
};

struct drain_settings {
	struct drain_observer observer;
	unsigned thread_count;
	/* The caller's, which the threads inherit. It keeps it only while it is behind them. */
	bool has_raised_priority;
};

/* The sources and the observer's context belong to the threads until drain_stop(). */
struct error *drain_create(const struct source_list *sources, struct drain_settings settings,
			   struct drain **ret);
void drain_destroy(struct drain *drain);

/* Between the two, the sources belong to the caller, who may add to their list. */
void drain_pause(struct drain *drain);
void drain_resume(struct drain *drain);

/* Samples then wait less, since walking them needs memory that their process may free. */
void drain_set_prompt(struct drain *drain, bool is_prompt);

/* Readable when there may be records to take. */
int drain_ready_fd(const struct drain *drain);
/* Fills an empty list, and says whether more are ready at once. Give each to drain_release(). */
bool drain_take(struct drain *drain, struct record_list *ret);
void drain_release(struct drain *drain, struct perf_record *record);

/* Once it has passed the ticket, every record from before the first call can be taken. */
uint64_t drain_hurry(struct drain *drain);
bool drain_has_passed(const struct drain *drain, uint64_t ticket);

/* Call it once sampling has ended. All remaining records can then be taken. */
void drain_stop(struct drain *drain);

#endif
