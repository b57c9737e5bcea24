#include "record/ocount/counters.h"

#include <errno.h>

static void close_down_to(struct counters *counters, size_t count)
{
	while (counters->open.count > count)
		close(counters->open.items[--counters->open.count].fd);
}

void counters_deinit(struct counters *counters)
{
	close_down_to(counters, 0);
	array_deinit(&counters->open);
}

/* Only a command's start out disabled: enabling one later could miss a thread being born. */
static int open_counter(const struct event *event, const struct event_code *code,
			enum counter_scope scope, uint32_t id)
{
	struct perf_event_attr attr = {
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.inherit = scope == COUNTER_ON_THREAD_AND_OFFSPRING || scope == COUNTER_ON_COMMAND,
		.disabled = scope == COUNTER_ON_COMMAND,
		.enable_on_exec = scope == COUNTER_ON_COMMAND,
	};
	event_fill_attr(event, code, &attr);
	return scope == COUNTER_ON_CPU ? event_open(&attr, -1, (int)id, 0)
				       : event_open(&attr, (pid_t)id, -1, 0);
}

int counters_add(struct counters *counters, enum counter_scope scope, uint32_t id,
		 const struct event **refused_ret)
{
	size_t count_before = counters->open.count;
	for (size_t i = 0; i < counters->events->count; i++) {
		const struct event *event = &counters->events->items[i];
		for (size_t j = 0; j < event->code_count; j++) {
			if (scope == COUNTER_ON_CPU && event_code_on(event, id) != &event->codes[j])
				continue;
			int fd = open_counter(event, &event->codes[j], scope, id);
			if (fd < 0) {
				int refusal = errno;
				close_down_to(counters, count_before);
				*refused_ret = event;
				return refusal;
			}
			array_push(&counters->open,
				   (struct counter){.fd = fd, .id = id, .event_index = i});
		}
	}
	return 0;
}

static struct error *join_increase(struct counter *counter, struct reading *whole)
{
	struct reading now;
	if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return error_from_errno("cannot read a counter");
	reading_join(whole, (struct reading){now.count - counter->last.count,
					     now.enabled_ns - counter->last.enabled_ns,
					     now.running_ns - counter->last.running_ns});
	counter->last = now;
	return NULL;
}

struct error *counters_read(struct counters *counters, bool separates_ids, struct count_rows *ret)
{
	ret->count = 0;
	struct reading whole = {0};
	array_for_each(counter, &counters->open) {
		TRY(join_increase(counter, &whole));
		if (counter != array_last(&counters->open) && counter[1].id == counter->id &&
		    counter[1].event_index == counter->event_index)
			continue;
		size_t index = separates_ids ? ret->count : counter->event_index;
		struct count_row *row = array_slot(ret, index);
		row->label = counters->events->items[counter->event_index].label;
		row->id = counter->id;
		tally_add(&row->tally, whole);
		whole = (struct reading){0};
	}
	return NULL;
}
