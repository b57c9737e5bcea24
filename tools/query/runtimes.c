#include "tools/query/runtimes.h"

#include <sys/param.h>

#include "format/base/text.h"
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

void runtime_add_reading(struct runtime *runtime, struct arena *arena,
			 const struct opa_reading *reading)
{
	if (!runtime->process_name) {
		runtime->pid = reading->pid;
		runtime->process_name = arena_printable(arena, reading->process_name);
		runtime->first_ns = reading->time_ns;
	}
	runtime->first_ns = MIN(runtime->first_ns, reading->time_ns);
	runtime->last_ns = MAX(runtime->last_ns, reading->time_ns);
	for (size_t i = 0; i < reading->counter_count; i++)
		add_point(runtime, arena, &reading->counters[i], reading->time_ns);
	for (size_t i = 0; i < reading->call_count; i++) {
		struct opa_call_count method = reading->calls[i];
		char *name = arena_strdup(arena, method.function);
		java_name_tidy(name);
		method.function = name;
		array_push(&runtime->calls, method);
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
