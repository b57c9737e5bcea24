/*
 * Threads that do nothing but empty the rings, so that reading symbols or a slow disk does not
 * make them overflow. The records are handed over in time order.
 */
#ifndef OPKIT_RECORD_DRAIN_H
#define OPKIT_RECORD_DRAIN_H

#include "record/hotspot/exact_java.h"
#include "record/sampler.h"

struct drain;

/* The sampler and `exact_java`, which may be NULL, belong to the threads until drain_stop(). */
struct error *drain_create(struct sampler *sampler, struct exact_java *exact_java,
			   unsigned thread_count, struct drain **ret);
void drain_destroy(struct drain *drain);

/* Samples then wait less, since walking them needs memory that their process may free. */
void drain_set_prompt(struct drain *drain, bool is_prompt);

/* Readable when there may be records to take. */
int drain_ready_fd(const struct drain *drain);
/* Fills an empty list. Give each record to drain_release(). */
void drain_take(struct drain *drain, struct record_list *ret);
void drain_release(struct drain *drain, struct perf_record *record);

/* Once it has passed the ticket, every record from before the first call can be taken. */
uint64_t drain_hurry(struct drain *drain);
bool drain_has_passed(const struct drain *drain, uint64_t ticket);

/* Ends sampling. All remaining records can then be taken. */
void drain_stop(struct drain *drain);

#endif
