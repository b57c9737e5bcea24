/* What was read from each recorded JVM: series of counters, and call counts. */
#ifndef OPKIT_MODEL_RUNTIMES_H
#define OPKIT_MODEL_RUNTIMES_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/notes.h"

struct counter_point {
	uint64_t time_ns, value;
};

struct counter_series {
	struct opa_counter counter;         /* less its value; the strings are fit to print */
	ARRAY(struct counter_point) points; /* by time; a value holds until the next */
};

struct runtime {
	uint64_t pid;
	const char *process_name; /* fit to print */
	const char *program;      /* likewise: its main class or jar, or NULL */
	uint64_t uptime_ns;       /* at the last reading that has one; else 0 */
	uint64_t first_ns, last_ns;
	uint64_t origin_unix_ns; /* what those count from, if the loader has set it */
	struct interner series_names;
	ARRAY(struct counter_series) series;
	ARRAY(struct opa_call_count) calls;
	/* Those with any GC time, and those with more than fits in the safepoints. */
	uint64_t gc_readings, excessive_gc_readings;
};

struct runtime_list {
	ARRAY_FIELDS(struct runtime);
};

void runtime_list_deinit(struct runtime_list *runtimes);

/* The runtime starts zeroed. Strings go into the arena. */
void runtime_add_reading(struct runtime *runtime, struct arena *arena,
			 const struct opa_reading *reading);

/*
 * Call it after the last reading. Before format 1.3, Shenandoah's concurrent work was stored as
 * pauses; this drops the GC counters of a JVM whose readings show that.
 */
void runtime_list_drop_false_pauses(struct runtime_list *runtimes, struct notes *notes);

static inline const char *runtime_label(const struct runtime *runtime)
{
	return runtime->program ? runtime->program : runtime->process_name;
}

/* NULL if the runtime lacks it. */
const struct counter_series *runtime_series(const struct runtime *runtime, const char *name);

/* Before the first point, that point's value. */
uint64_t series_value_at(const struct counter_series *series, uint64_t time_ns);

#endif
