#include "record/ocount/attach.h"

#include <errno.h>
#include <inttypes.h>

#include "record/events/event.h"
#include "record/events/probe.h"
#include "record/ocount/family.h"
#include "record/os/host.h"

enum {
	SPARE_DESCRIPTORS = 16,
	HASTY_ATTEMPTS = 6,
	ALL_ATTEMPTS = 12,
	PATIENCE_US = 30000,
};

static struct error *add_default_event(struct count_request *request, struct notes *notes)
{
	struct event_list *events = &request->events;
	TRY(events_parse(EVENT_DEFAULT_CLASSIC, EVENT_COUNTED, &request->arena, events));
	if (!probe_event(events->items, EVENT_COUNTED))
		return NULL;
	events->count = 0;
	notes_add(notes, "this machine cannot count cycles, so the event is " EVENT_FALLBACK
			 " (nanoseconds)");
	return events_parse(EVENT_FALLBACK, EVENT_COUNTED, &request->arena, events);
}

static void note_codes(const struct event *event, struct notes *notes)
{
	for (size_t i = 0; i < event->code_count; i++) {
		const struct event_code *code = &event->codes[i];
		notes_add(notes,
			  "%s: type %" PRIu32 ", config 0x%" PRIx64 ", config1 0x%" PRIx64
			  ", config2 0x%" PRIx64,
			  event->label, code->type, code->config, code->config1, code->config2);
	}
}

static struct error *settle_events(struct count_request *request, struct notes *notes)
{
	if (!request->events.count)
		TRY(add_default_event(request, notes));
	bool may_count_kernel = !probe_own_process(true);
	array_for_each(event, &request->events) {
		if (request->is_verbose)
			note_codes(event, notes);
		if (event->remark)
			notes_add(notes, "%s", event->remark);
		/* The brief format has no column for it. */
		if (event->unit && request->is_brief)
			notes_add(notes, "%s is in %s", event->label, event->unit);
		int errnum = probe_event(event, EVENT_COUNTED);
		if (errnum)
			return probe_explain(event, errnum, request->events.count);
		bool restricts_modes = !event->stored.counts_kernel || !event->stored.counts_user;
		if (event->stored.counts_kernel && !may_count_kernel) {
			event->stored.counts_kernel = false;
			restricts_modes = true;
			notes_add(notes,
				  "counting user space only; for the kernel too, run as root "
				  "or use: sudo sysctl kernel.perf_event_paranoid=1");
		}
		if (!event->stored.counts_kernel && event_happens_only_in_kernel(event))
			notes_add(notes, "%s happen in the kernel, so user space has none to count",
				  event->stored.name);
		if (restricts_modes && event_is_clock(event))
			notes_add(notes, "%s counts time in both user space and the kernel anyway",
				  event->stored.name);
	}
	return NULL;
}

/* With none to spare, /proc could not be read, and every task would seem to have ended. */
static bool make_room_for(size_t descriptor_count)
{
	return descriptor_count + SPARE_DESCRIPTORS <= host_allow_most_descriptors();
}

static struct error *open_on_each(const struct count_request *request, enum counter_scope target,
				  const struct id_list *ids, struct notes *notes,
				  struct counters *counters)
{
	const struct event *refused = request->events.items;
	size_t needed = counters_descriptors_for_each(&request->events, target) * ids->count;
	if (!make_room_for(needed))
		return probe_explain(refused, EMFILE, needed);
	array_for_each(id, ids) {
		int errnum = counters_add(counters, target, *id, &refused);
		if (!errnum || errnum == ESRCH)
			continue;
		if (errnum == ENODEV && request->mode == COUNT_SYSTEM)
			notes_add(notes, "CPU %u has gone offline, and is left out", *id);
		else if (errnum != EACCES || target == COUNTER_ON_COMMAND)
			return probe_explain(refused, errnum, needed);
		else if (target == COUNTER_ON_CPU)
			return error_create("cannot count on whole CPUs: run as root, or allow it "
					    "with: sudo sysctl kernel.perf_event_paranoid=0");
		else if (id_set_has(&request->ids, *id))
			return error_create("cannot count in %u: it belongs to another user, or is "
					    "protected from inspection; run as root",
					    *id);
		else
			notes_add(notes, "child processes that you may not inspect are left out");
	}
	return NULL;
}

static struct error *attach_to_cpus(const struct count_request *request, struct notes *notes,
				    struct counters *counters)
{
	AUTO(id_list_deinit) struct id_list online = {0};
	TRY(host_online_cpus(&online));
	const struct id_list *cpus = request->mode == COUNT_CPUS ? &request->ids : &online;
	array_for_each(cpu, cpus)
		if (!id_set_has(&online, *cpu))
			return error_create("CPU %u is offline or does not exist", *cpu);
	TRY(open_on_each(request, COUNTER_ON_CPU, cpus, notes, counters));
	for (size_t i = 0; i < request->events.count; i++) {
		bool is_open = false;
		array_for_each(counter, &counters->open)
			is_open |= counter->event_index == i;
		if (!is_open)
			return error_create("none of those CPUs can count %s",
					    request->events.items[i].label);
	}
	return NULL;
}

static size_t count_live_newcomers(const struct id_list *before, const struct id_list *after)
{
	size_t count = 0;
	array_for_each(tid, after)
		count += !id_set_has(before, *tid) && thread_is_alive(*tid);
	return count;
}

/*
 * A thread that is born meanwhile may have inherited all, some or none of the counters, and the
 * kernel does not say which. Giving it its own could count it twice, so we start afresh instead.
 * Where threads are born too fast for that, it is enough that the doubtful ones end before
 * counting begins.
 */
static struct error *attach_to_processes(const struct count_request *request, struct notes *notes,
					 struct counters *counters)
{
	AUTO(id_list_deinit) struct id_list before = {0};
	AUTO(id_list_deinit) struct id_list after = {0};
	size_t doubtful = 0;
	for (int attempt = 0; attempt < ALL_ATTEMPTS; attempt++) {
		counters_deinit(counters);
		family_list_threads(&request->ids, &before);
		TRY(open_on_each(request, COUNTER_ON_THREAD_AND_OFFSPRING, &before, notes,
				 counters));
		family_list_threads(&request->ids, &after);
		if (attempt >= HASTY_ATTEMPTS)
			usleep(PATIENCE_US);
		doubtful = count_live_newcomers(&before, &after);
		if (!doubtful)
			return NULL;
	}
	notes_add(notes, "warning: %zu threads that started during attaching may be left out",
		  doubtful);
	return NULL;
}

static bool is_alive(const struct count_request *request, uint32_t id)
{
	return request->mode == COUNT_THREADS ? thread_is_alive(id) : process_is_alive(id);
}

static struct error *attach_to_tasks(const struct count_request *request, struct notes *notes,
				     struct counters *counters)
{
	bool is_for_threads = request->mode == COUNT_THREADS;
	array_for_each(id, &request->ids)
		if (!is_alive(request, *id))
			return error_create("no %s with the id %u is running",
					    is_for_threads ? "thread" : "process", *id);
	return is_for_threads
		       ? open_on_each(request, COUNTER_ON_THREAD, &request->ids, notes, counters)
		       : attach_to_processes(request, notes, counters);
}

struct error *attach_counters(struct count_request *request, pid_t command_pid, struct notes *notes,
			      struct counters *counters)
{
	TRY(settle_events(request, notes));
	ids_make_set(&request->ids);
	if (count_request_is_for_cpus(request))
		return attach_to_cpus(request, notes, counters);
	if (count_request_is_for_tasks(request)) {
		TRY(attach_to_tasks(request, notes, counters));
	} else {
		array_push(&request->ids, (uint32_t)command_pid);
		TRY(open_on_each(request, COUNTER_ON_COMMAND, &request->ids, notes, counters));
	}
	return counters->open.count ? NULL : error_create("it ended before counting could begin");
}

bool attached_tasks_have_ended(const struct count_request *request)
{
	array_for_each(id, &request->ids)
		if (is_alive(request, *id))
			return false;
	return true;
}
