/* What each event's samples should add up to, by the kernel's own counts. */
#ifndef OPKIT_ACCOUNTING_CHARGES_H
#define OPKIT_ACCOUNTING_CHARGES_H

#include "record/capture/counts.h"
#include "record/capture/sampler_state.h"
#include "record/events/event.h"
#include "record/os/cpu_time.h"
#include "record/pipeline/accounts.h"

/* Each is a total from some start. */
struct kernel_reading {
	uint64_t time_ns;
	struct cpu_time charged;
	int64_t running_ns; /* of the tasks, as their events saw it */
	int64_t stolen_ns;
	struct counter_reading counters[EVENTS_MAX];
};

enum charge_source {
	/* The accounts, and the events' running time for processes that nobody waited for. */
	CHARGED_TO_TASKS,
	CHARGED_TO_CGROUP,
	/* The machine's totals hold idle CPUs' overhead, so only living processes are checked. */
	CHARGED_TO_LIVING,
};

struct charges {
	const struct sampler *sampler;
	struct accounts *accounts;
	enum charge_source source;
	struct kernel_reading first, taken, latest;
	double duplicated_ns, unread_ns;
	double misbooked_ns; /* of the event in hand: what ticks gave to a mode that cannot have it
			      */
	double clock_ns[EVENTS_MAX]; /* taken so far */
	double rates[EVENTS_MAX];    /* the last that was seen, in events a nanosecond */
};

/* For the time between two readings. */
struct charge {
	double weight;
	double variance; /* of the weight, where the kernel only estimates it */
};

/* Both are borrowed. Call it as sampling starts, with an account for each running process. */
void charges_start(struct charges *charges, const struct sampler *sampler,
		   struct accounts *accounts);
void charges_read(struct charges *charges);

/*
 * Call it once the accounts have the samples up to the latest reading. Gives each event's charge
 * since the last call, and adds to what each account owes.
 */
void charges_take(struct charges *charges, struct charge ret[EVENTS_MAX]);

/* Whether the event's weight follows CPU time, so that accounts can owe it. */
bool charges_follow_time(const struct charges *charges, size_t event);
/* The part of the time in which the event had a counter; 1 for one that needs none. */
double charges_part_counted(const struct charges *charges, size_t event);

#endif
