/* What the user asks to sample or count, and how the kernel is told of it. */
#ifndef OPKIT_EVENTS_EVENT_H
#define OPKIT_EVENTS_EVENT_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "format/archive/types.h"
#include "format/base/array.h"
#include "format/base/error.h"

/* The default event, by perf's name and by OProfile's, and what stands in where there is none. */
#define EVENT_DEFAULT "cycles"
#define EVENT_DEFAULT_CLASSIC "CPU_CLK_UNHALTED"
#define EVENT_FALLBACK "cpu-clock"

enum {
	EVENTS_MAX = 24
};

/* An event as one PMU knows it. A hybrid CPU has a PMU for each type of core. */
struct event_code {
	uint32_t type;
	uint64_t config, config1, config2;
	const uint32_t *cpus; /* NULL for all */
	size_t cpu_count;
};

struct event {
	/* A period of 0 leaves the rate to the recorder. The frequency is 0. */
	struct opa_event stored;
	const struct event_code *codes;
	size_t code_count;
	/* The user said so, rather than leaving it to the default; then it must not be given up. */
	bool insists_on_kernel;
	bool is_by_core_type; /* each code counts on only one type of core of a hybrid CPU */
	bool is_on_all_core_types;
	double scale;      /* what a count is multiplied by to give `unit`; 0 for plain events */
	const char *unit;  /* NULL if it has none */
	const char *label; /* the whole specification, as it was typed */
	/* To be shown to the user unless NULL: what is counted differs from what was named. */
	const char *remark;
};

struct event_list {
	ARRAY_FIELDS(struct event);
};

enum event_use {
	EVENT_SAMPLED, /* NAME[:COUNT[:MASK[:KERNEL[:USER]]]] */
	EVENT_COUNTED, /* NAME[:MASK[:KERNEL[:USER]]] */
};

/* Adds the events of a comma-separated list. What they point to is put in the arena. */
struct error *events_parse(const char *text, enum event_use use, struct arena *arena,
			   struct event_list *list);

/* NULL if the event cannot be counted on that CPU. */
const struct event_code *event_code_on(const struct event *event, uint32_t cpu);

/* False if it is for only some types of core. */
bool event_is_on_all_cpus(const struct event *event);

/* Sets what says which event it is, and whether the kernel and user space count. */
void event_fill_attr(const struct event *event, const struct event_code *code,
		     struct perf_event_attr *attr);

/* For the errno of perf_event_open: why this machine cannot count it; NULL if it means otherwise.
 */
struct error *event_unsupported(const struct event *event, int errnum);

/* Counting one of these in user space alone gives zero. */
bool event_happens_only_in_kernel(const struct event *event);
bool event_is_clock(const struct event *event);
bool event_is_cycles(const struct event *event);
/* The least COUNT that the kernel honours. */
uint64_t event_minimum_period(const struct event *event);

/* Whether it is a generic event whose config also chooses a PMU. */
bool event_attr_names_core_type(const struct perf_event_attr *attr);

/* perf_event_open, with close-on-exec and in no group, and in the form that this PMU insists on. */
int event_open(const struct perf_event_attr *attr, int target, int cpu, unsigned long flags);

#endif
