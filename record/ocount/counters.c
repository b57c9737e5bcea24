#include "record/ocount/counters.h"

#include <errno.h>
#include <sys/param.h>

#include "record/ocount/family.h"

static void close_down_to(struct counters *counters, size_t count, size_t timer_count)
{
	while (counters->open.count > count)
		close(counters->open.items[--counters->open.count].fd);
	while (counters->timers.count > timer_count)
		close(counters->timers.items[--counters->timers.count].fd);
}

void counters_deinit(struct counters *counters)
{
	close_down_to(counters, 0, 0);
	array_deinit(&counters->open);
	array_deinit(&counters->timers);
}

/* Only a command's start out disabled: enabling one later could miss a thread being born. */
static struct perf_event_attr attr_for(enum counter_scope target)
{
	return (struct perf_event_attr){
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.inherit =
			target == COUNTER_ON_THREAD_AND_OFFSPRING || target == COUNTER_ON_COMMAND,
		.disabled = target == COUNTER_ON_COMMAND,
		.enable_on_exec = target == COUNTER_ON_COMMAND,
	};
}

static int open_counter(const struct event *event, const struct event_code *code,
			enum counter_scope target, uint32_t id)
{
	struct perf_event_attr attr = attr_for(target);
	event_fill_attr(event, code, &attr);
	return target == COUNTER_ON_CPU ? event_open(&attr, -1, (int)id, 0)
					: event_open(&attr, (pid_t)id, -1, 0);
}

/* A lone event on all types of core takes no turns of our making, and is spared the timers. */
static void list_timed_cpus(const struct event_list *events, enum counter_scope target,
			    struct id_list *ret)
{
	size_t hybrid_events = 0;
	bool is_any_partial = false;
	array_for_each(event, events) {
		if (!event->is_by_core_type)
			continue;
		hybrid_events++;
		is_any_partial |= !event->is_on_all_core_types;
		for (size_t i = 0; i < event->code_count; i++)
			for (size_t j = 0; j < event->codes[i].cpu_count; j++)
				array_push(ret, event->codes[i].cpus[j]);
	}
	if (target == COUNTER_ON_CPU || (hybrid_events < 2 && !is_any_partial))
		ret->count = 0;
	ids_make_set(ret);
}

size_t counters_descriptors_for_each(const struct event_list *events, enum counter_scope target)
{
	AUTO(id_list_deinit) struct id_list cpus = {0};
	list_timed_cpus(events, target, &cpus);
	size_t count = cpus.count;
	array_for_each(event, events)
		count += target == COUNTER_ON_CPU ? 1 : event->code_count;
	return count;
}

static int add_timers(struct counters *counters, enum counter_scope target, uint32_t id)
{
	AUTO(id_list_deinit) struct id_list cpus = {0};
	list_timed_cpus(counters->events, target, &cpus);
	struct perf_event_attr attr = attr_for(target);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_TASK_CLOCK;
	attr.exclude_kernel = true;
	array_for_each(cpu, &cpus) {
		int fd = event_open(&attr, (pid_t)id, (int)*cpu, 0);
		if (fd >= 0)
			array_push(&counters->timers,
				   (struct cpu_timer){.fd = fd, .id = id, .cpu = *cpu});
		else if (errno != ENODEV)
			return errno;
	}
	return 0;
}

static int add_event(struct counters *counters, size_t index, enum counter_scope target,
		     uint32_t id)
{
	const struct event *event = &counters->events->items[index];
	for (size_t i = 0; i < event->code_count; i++) {
		const struct event_code *code = &event->codes[i];
		if (target == COUNTER_ON_CPU && event_code_on(event, id) != code)
			continue;
		int fd = open_counter(event, code, target, id);
		if (fd < 0)
			return errno;
		array_push(
			&counters->open,
			(struct counter){.fd = fd, .id = id, .event_index = index, .code = code});
	}
	return 0;
}

int counters_add(struct counters *counters, enum counter_scope target, uint32_t id,
		 const struct event **refused_ret)
{
	size_t count_before = counters->open.count, timers_before = counters->timers.count;
	int errnum = 0;
	for (size_t i = 0; i < counters->events->count && !errnum; i++) {
		*refused_ret = &counters->events->items[i];
		errnum = add_event(counters, i, target, id);
	}
	if (!errnum)
		errnum = add_timers(counters, target, id);
	if (errnum)
		close_down_to(counters, count_before, timers_before);
	return errnum;
}

static struct error *read_increase(int fd, struct reading *last, struct reading *ret)
{
	struct reading now;
	if (read(fd, &now, sizeof(now)) != sizeof(now))
		return error_from_errno("cannot read a counter");
	*ret = (struct reading){now.count - last->count, now.enabled_ns - last->enabled_ns,
				now.running_ns - last->running_ns};
	*last = now;
	return NULL;
}

/* Those of one task. */
struct timer_range {
	size_t start, end;
};

/* Moves the range on to this task's timers. */
static struct error *read_timers(struct counters *counters, uint32_t id, struct timer_range *range)
{
	for (range->start = range->end;
	     range->end < counters->timers.count && counters->timers.items[range->end].id == id;
	     range->end++) {
		struct cpu_timer *timer = &counters->timers.items[range->end];
		TRY(read_increase(timer->fd, &timer->last, &timer->increase));
	}
	return NULL;
}

static uint64_t time_on_cpus_of(const struct counters *counters, struct timer_range timers,
				const struct counter *counter)
{
	const struct event *event = &counters->events->items[counter->event_index];
	uint64_t time_ns = 0;
	for (size_t i = timers.start; i < timers.end; i++)
		if (event_code_on(event, counters->timers.items[i].cpu) == counter->code)
			time_ns += counters->timers.items[i].increase.running_ns;
	return time_ns;
}

/* Adds one event of one task or CPU, which has a counter for each type of core. */
static struct error *add_increase(struct counters *counters, struct timer_range timers,
				  struct counter *parts, size_t count, struct tally *tally)
{
	AUTO_FREE struct reading *increases = mem_zeroed(count, sizeof(*increases));
	struct reading whole = {0};
	for (size_t i = 0; i < count; i++) {
		TRY(read_increase(parts[i].fd, &parts[i].last, &increases[i]));
		reading_join(&whole, increases[i]);
	}
	if (timers.start == timers.end || whole.running_ns >= whole.enabled_ns ||
	    !counters->events->items[parts->event_index].is_by_core_type) {
		tally_add(tally, whole);
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		increases[i].enabled_ns =
			MIN(increases[i].enabled_ns, time_on_cpus_of(counters, timers, &parts[i]));
		tally_add(tally, increases[i]);
	}
	return NULL;
}

struct error *counters_read(struct counters *counters, bool separates_ids, struct count_rows *ret)
{
	ret->count = 0;
	struct timer_range timers = {0};
	struct counter *open = counters->open.items;
	for (size_t start = 0, end = 0; start < counters->open.count; start = end) {
		struct counter *first = &open[start];
		while (end < counters->open.count && open[end].id == first->id &&
		       open[end].event_index == first->event_index)
			end++;
		if (!start || first[-1].id != first->id)
			TRY(read_timers(counters, first->id, &timers));
		size_t index = separates_ids ? ret->count : first->event_index;
		struct count_row *row = array_slot(ret, index);
		const struct event *event = &counters->events->items[first->event_index];
		row->label = event->label;
		row->scale = event->scale;
		row->unit = event->unit;
		row->id = first->id;
		TRY(add_increase(counters, timers, first, end - start, &row->tally));
	}
	return NULL;
}
