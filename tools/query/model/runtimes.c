#include "tools/query/model/runtimes.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/base/text.h"
#include "format/jit/hsperfdata.h"
#include "format/jit/java_name.h"

void runtime_list_deinit(struct runtime_list *runtimes)
{
	array_for_each(runtime, runtimes) {
		array_for_each(series, &runtime->series)
			array_deinit(&series->points);
		array_deinit(&runtime->series);
		array_deinit(&runtime->calls);
		interner_deinit(&runtime->series_names);
	}
	array_deinit(runtimes);
}

static void add_point(struct runtime *runtime, struct arena *arena,
		      const struct opa_counter *counter, uint64_t time_ns)
{
	uint32_t number = intern(&runtime->series_names, counter->name, strlen(counter->name));
	struct counter_series *series = array_slot(&runtime->series, number);
	if (!series->points.count)
		series->counter = (struct opa_counter){arena_printable(arena, counter->name),
						       arena_printable(arena, counter->unit), 0,
						       counter->is_level};
	if (!series->points.count || (array_last(&series->points)->time_ns <= time_ns &&
				      array_last(&series->points)->value != counter->value))
		array_push(&series->points, (struct counter_point){time_ns, counter->value});
}

static uint64_t value_in(const struct opa_reading *reading, size_t jvm_counter_number)
{
	for (size_t i = 0; i < reading->counter_count; i++)
		if (strcmp(reading->counters[i].name, jvm_counter(jvm_counter_number).name) == 0)
			return reading->counters[i].value;
	return 0;
}

static void check_pauses(struct runtime *runtime, const struct opa_reading *reading)
{
	uint64_t gc_ns = value_in(reading, JVM_GC_TIME);
	uint64_t safepoint_ns = value_in(reading, JVM_SAFEPOINT_TIME);
	if (!gc_ns || !safepoint_ns)
		return;
	runtime->gc_readings++;
	runtime->excessive_gc_readings += gc_ns - gc_ns / 10 > safepoint_ns;
}

void runtime_add_reading(struct runtime *runtime, struct arena *arena,
			 const struct opa_reading *reading)
{
	if (!runtime->process_name) {
		runtime->pid = reading->pid;
		runtime->process_name = arena_printable(arena, reading->process_name);
		runtime->first_ns = reading->time_ns;
	}
	if (!runtime->program && reading->program && *reading->program)
		runtime->program = arena_printable(arena, reading->program);
	runtime->uptime_ns = MAX(runtime->uptime_ns, reading->uptime_ns);
	runtime->first_ns = MIN(runtime->first_ns, reading->time_ns);
	runtime->last_ns = MAX(runtime->last_ns, reading->time_ns);
	for (size_t i = 0; i < reading->counter_count; i++)
		add_point(runtime, arena, &reading->counters[i], reading->time_ns);
	check_pauses(runtime, reading);
	for (size_t i = 0; i < reading->call_count; i++) {
		struct opa_call_count method = reading->calls[i];
		char *name = arena_strdup(arena, method.function);
		java_name_tidy(name);
		method.function = name;
		array_push(&runtime->calls, method);
	}
}

static void drop_gc_series(struct runtime *runtime)
{
	interner_deinit(&runtime->series_names);
	size_t kept = 0;
	array_for_each(series, &runtime->series) {
		const char *name = series->counter.name;
		if (text_starts_with(name, "gc.") ||
		    intern(&runtime->series_names, name, strlen(name)) != kept)
			array_deinit(&series->points);
		else
			runtime->series.items[kept++] = *series;
	}
	runtime->series.count = kept;
}

void runtime_list_drop_false_pauses(struct runtime_list *runtimes, struct notes *notes)
{
	array_for_each(runtime, runtimes) {
		/* A true pause is counted just before its safepoint, so one reading may mislead. */
		if (runtime->excessive_gc_readings * 2 <= runtime->gc_readings)
			continue;
		drop_gc_series(runtime);
		notes_add(notes,
			  "note: gc.count and gc.time of JVM %" PRIu64 " are left out: an older "
			  "opkit stored its concurrent work as pauses; record it again",
			  runtime->pid);
	}
}

const struct counter_series *runtime_series(const struct runtime *runtime, const char *name)
{
	uint32_t number;
	return interner_find(&runtime->series_names, name, strlen(name), &number)
		       ? &runtime->series.items[number]
		       : NULL;
}

uint64_t series_value_at(const struct counter_series *series, uint64_t time_ns)
{
	size_t begun = array_count_up_to(&series->points, time_ns);
	return series->points.items[begun ? begun - 1 : 0].value;
}
