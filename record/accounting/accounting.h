/*
 * Makes a recording add up: what the kernel charged to the tasks is sampled, lost or unsampled.
 * A gap is gathered over a window of time, and written if it is more than rounding explains.
 * Elapsed time has no gaps: there, reconciling only writes the waits that still go on.
 */
#ifndef OPKIT_ACCOUNTING_ACCOUNTING_H
#define OPKIT_ACCOUNTING_ACCOUNTING_H

#include "record/accounting/charges.h"
#include "record/accounting/long_losses.h"
#include "record/capture/sampler_state.h"
#include "record/events/event.h"
#include "record/pipeline/accounts.h"
#include "record/pipeline/pipeline.h"

/* Weights of one event. */
struct balance {
	double gap;      /* charged, less sampled and lost; it may be negative */
	double deferred; /* charged after the time up to which it was reconciled */
	struct {
		double charged, lost, variance;
	} window;
	struct {
		double charged, unsampled;
	} archive;
	double sampled, unsampled; /* since the start, as the next is */
	uint64_t samples;
};

/* It starts zeroed. */
struct accounting {
	struct pipeline *pipeline;
	const struct sampler *sampler;
	struct accounts accounts;
	struct charges charges;
	struct long_losses long_losses;
	struct balance balances[EVENTS_MAX];
	uint64_t window_ns; /* its start */
	uint64_t reconciled_ns, next_poll_ns;
	double deferred_cpu_ns;
	bool has_reading; /* that has not been reconciled */
};

/* Both are borrowed, and the accounting must not move. */
void accounting_init(struct accounting *accounting, struct pipeline *pipeline,
		     const struct sampler *sampler);
void accounting_deinit(struct accounting *accounting);

/* One of these, as sampling starts. */
void accounting_start_command(struct accounting *accounting, uint32_t pid);
void accounting_start_running(struct accounting *accounting, const struct id_list *pids);

void accounting_read(struct accounting *accounting);
/* Between readings. What a process was charged since the last of either goes when it does. */
void accounting_poll(struct accounting *accounting);

static inline uint64_t accounting_reading_ns(const struct accounting *accounting)
{
	return accounting->charges.latest.time_ns;
}

enum reconciliation {
	RECONCILE_WHAT_IS_DUE,
	RECONCILE_ALL,
	RECONCILE_ARCHIVE, /* all, and another archive may begin */
};

/* The pipeline has had the records before that time, which is best that of the reading. */
void accounting_reconcile(struct accounting *accounting, uint64_t until_ns,
			  enum reconciliation extent);

#endif
