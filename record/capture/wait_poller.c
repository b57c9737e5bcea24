#include "record/capture/wait_poller.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/sorter.h"
#include "record/bpf/kernel/shared.h"
#include "record/os/blocked_thread.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/stream/perf_record.h"

enum {
	NS_PER_MS = 1000 * 1000,
	/* Reading takes at most one part in so many of the time, once its credit is used up. */
	DUTY = 10,
	MOST_CREDIT_NS = 200 * NS_PER_MS,
	LONGEST_PASS_NS = 4 * NS_PER_MS, /* in which no ring is emptied */
	/* Ticks grow apart by this part of the time without a switch, which bounds what they miss.
	 */
	QUIET_PARTS = 64,
	LONGEST_QUIET_TICK_NS = 32 * NS_PER_MS,
	LISTING_INTERVAL_NS = 1000 * NS_PER_MS,
	MOST_THREADS_WITH_FILES = 128,
	USUAL_STACK = 64 << 10,
	KERNEL_TRACE_SIZE = 4096,
};

struct polled_thread {
	struct thread_files files;
	LIST_ENTRY(polled_thread) link;
	TAILQ_ENTRY(polled_thread) unread_link;
	bool is_unread;
	bool was_tried; /* in its present wait */
	bool keeps_files;
	bool has_delay;
	bool has_endless_stack; /* it lies amid other memory, as a goroutine's does */
	uint64_t delay_ns;
	uint64_t read_ns, seen_ns;
};

void wait_poller_init(struct wait_poller *poller, struct wait_poller_settings settings)
{
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	*poller = (struct wait_poller){.settings = settings,
				       .tick_ns = now_ns,
				       .last_switch_ns = now_ns,
				       .interval_ns = settings.interval_ns,
				       .credit_ns = MOST_CREDIT_NS,
				       .seed = (unsigned)now_ns,
				       .stack = mem_zeroed(DEEPEST_STACK, 1)};
	TAILQ_INIT(&poller->unread);
}

static void set_unread(struct wait_poller *poller, struct polled_thread *thread, bool is_unread)
{
	if (thread->is_unread && !is_unread)
		TAILQ_REMOVE(&poller->unread, thread, unread_link);
	else if (!thread->is_unread && is_unread)
		TAILQ_INSERT_TAIL(&poller->unread, thread, unread_link);
	thread->is_unread = is_unread;
}

static void forget(struct wait_poller *poller, struct polled_thread *thread)
{
	if (!thread)
		return;
	set_unread(poller, thread, false);
	poller->threads_with_files -= thread->keeps_files;
	thread_files_close(&thread->files);
	map_remove(&poller->thread_by_tid, thread->files.tid);
	LIST_REMOVE(thread, link);
	free(thread);
}

void wait_poller_deinit(struct wait_poller *poller)
{
	for (struct polled_thread *thread = LIST_FIRST(&poller->threads), *next; thread;
	     thread = next) {
		next = LIST_NEXT(thread, link);
		forget(poller, thread);
	}
	map_deinit(&poller->thread_by_tid);
	free(poller->stack);
	buffer_deinit(&poller->runtime_data);
}

static struct polled_thread *find(const struct wait_poller *poller, uint32_t tid)
{
	return map_get(&poller->thread_by_tid, tid).pointer;
}

static struct polled_thread *add(struct wait_poller *poller, uint32_t pid, uint32_t tid)
{
	forget(poller, find(poller, tid));
	struct polled_thread *thread = mem_zeroed(1, sizeof(*thread));
	thread->files = (struct thread_files){.pid = pid, .tid = tid};
	LIST_INSERT_HEAD(&poller->threads, thread, link);
	map_put_pointer(&poller->thread_by_tid, tid, thread);
	return thread;
}

static void release_files(struct polled_thread *thread)
{
	if (!thread->keeps_files)
		thread_files_close(&thread->files);
}

static uint64_t take_delay(struct polled_thread *thread)
{
	uint64_t total_ns;
	if (!thread_read_delay(&thread->files, &total_ns))
		return 0;
	uint64_t new_ns = thread->has_delay ? total_ns - MIN(thread->delay_ns, total_ns) : 0;
	thread->delay_ns = total_ns;
	thread->has_delay = true;
	return new_ns;
}

static void note_switch(struct wait_poller *poller, struct perf_record *record)
{
	struct polled_thread *thread = find(poller, record->tid);
	if (!thread || thread->files.pid != record->pid)
		thread = add(poller, record->pid, record->tid);
	thread->seen_ns = poller->last_switch_ns = record->time_ns;
	record->context_switch.poll_interval_ns = poller->interval_ns;
	/* The records may be behind the last reading, which is then of a later wait. */
	if (record->time_ns < thread->read_ns)
		return;
	set_unread(poller, thread, record->context_switch.kind == SWITCHED_TO_WAIT);
	if (thread->was_tried && record->context_switch.kind == SWITCHED_IN) {
		record->context_switch.delay_ns = take_delay(thread);
		release_files(thread);
	}
	thread->was_tried = false;
}

static struct perf_record *observe(void *state, struct perf_record *record)
{
	struct wait_poller *poller = state;
	struct polled_thread *thread;
	if (record->kind == RECORDED_SWITCH && record->context_switch.kind < FOUND_AWAKE) {
		note_switch(poller, record);
	} else if (record->kind == RECORDED_FORK) {
		thread = add(poller, record->pid, record->tid);
		thread->has_delay = true;
		thread->seen_ns = record->time_ns;
	} else if (record->kind == RECORDED_EXIT ||
		   (record->kind == RECORDED_NAME && record->name.by_exec)) {
		forget(poller, find(poller, record->tid));
	} else if (record->kind == RECORDED_LOSS && record->loss.kind == OPA_LOST_SWITCHES) {
		LIST_FOREACH(thread, &poller->threads, link)
			set_unread(poller, thread, true);
	}
	return record;
}

static void add_record(const struct polled_thread *thread, struct perf_record record,
		       struct sorter *sorter)
{
	record.pid = thread->files.pid;
	record.tid = thread->files.tid;
	record.cpu = OPA_UNKNOWN_CPU;
	record.time_ns = host_time_ns(CLOCK_MONOTONIC);
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

static void add_finding(const struct polled_thread *thread, enum switch_kind kind,
			struct sorter *sorter)
{
	add_record(thread, (struct perf_record){RECORDED_SWITCH, .context_switch.kind = kind},
		   sorter);
}

/* Until a walk has found its top, a stack is taken to end at unreadable memory. */
static size_t copy_stack(struct wait_poller *poller, struct polled_thread *thread, uint64_t sp)
{
	const struct thread_files *files = &thread->files;
	size_t size = stack_tops_trim(poller->settings.tops, files->tid, sp, DEEPEST_STACK);
	if (size < DEEPEST_STACK)
		return thread_read_memory(files, sp, poller->stack, size);
	size = thread_read_memory(files, sp, poller->stack,
				  thread->has_endless_stack ? USUAL_STACK : DEEPEST_STACK);
	thread->has_endless_stack |= size == DEEPEST_STACK;
	return thread->has_endless_stack ? MIN(size, USUAL_STACK) : size;
}

static void add_wait(struct wait_poller *poller, struct polled_thread *thread,
		     const uint64_t registers[WAIT_REGISTERS], struct sorter *sorter)
{
	struct perf_sample wait = {.ip = registers[WAIT_PC], .read_from_ns = thread->read_ns};
	if (poller->settings.tops && wait.ip) {
		wait.registers = registers;
		wait.register_count = WAIT_REGISTERS;
		wait.stack = poller->stack;
		wait.stack_size = copy_stack(poller, thread, registers[WAIT_SP]);
		poller->runtime_data.count = 0;
		if (poller->settings.read_runtime)
			poller->settings.read_runtime(poller->settings.context, thread->files.pid,
						      thread->files.tid, &poller->runtime_data);
		wait.runtime_data = poller->runtime_data.items;
		wait.runtime_size = poller->runtime_data.count;
	}
	char trace[KERNEL_TRACE_SIZE];
	if (poller->settings.reads_kernel &&
	    thread_read_kernel_trace(&thread->files, trace, sizeof(trace)))
		wait.kernel_trace = trace;
	if (wait.ip || wait.kernel_trace)
		add_record(thread, (struct perf_record){RECORDED_WAIT, .sample = wait}, sorter);
}

static void read_thread(struct wait_poller *poller, struct polled_thread *thread,
			struct sorter *sorter)
{
	/* One that is read a second time is likely to be read often. */
	if (thread->read_ns && !thread->keeps_files &&
	    poller->threads_with_files < MOST_THREADS_WITH_FILES) {
		thread->keeps_files = true;
		poller->threads_with_files++;
	}
	set_unread(poller, thread, false);
	thread->was_tried = true;
	thread->read_ns = host_time_ns(CLOCK_MONOTONIC);
	uint64_t registers[WAIT_REGISTERS];
	switch (thread_read_position(&thread->files, &registers[WAIT_SP], &registers[WAIT_PC])) {
	case THREAD_IS_BLOCKED:
		add_wait(poller, thread, registers, sorter);
		break;
	case THREAD_IS_AWAKE:
		add_finding(thread, FOUND_AWAKE, sorter);
		break;
	case THREAD_IS_UNREADABLE:
		add_finding(thread, FOUND_UNREADABLE, sorter);
		break;
	case THREAD_IS_GONE:
		add_finding(thread, FOUND_GONE, sorter);
		forget(poller, thread);
		return;
	}
	if (!thread->has_delay)
		take_delay(thread);
	release_files(thread);
}

/* A thread that never switches is known only from here, as is one that leaves a cgroup. */
static void list_threads(struct wait_poller *poller, struct sorter *sorter)
{
	uint64_t now_ns = poller->listed_ns = host_time_ns(CLOCK_MONOTONIC);
	AUTO(id_list_deinit) struct id_list pids = {0};
	target_list_running(poller->settings.target, &pids);
	array_for_each(pid, &pids) {
		AUTO(id_list_deinit) struct id_list tids = {0};
		if (*pid != (uint32_t)getpid())
			proc_list_threads(*pid, &tids);
		array_for_each(tid, &tids) {
			if (!find(poller, *tid))
				set_unread(poller, add(poller, *pid, *tid), true);
			find(poller, *tid)->seen_ns = now_ns;
		}
	}
	for (struct polled_thread *thread = LIST_FIRST(&poller->threads), *next; thread;
	     thread = next) {
		next = LIST_NEXT(thread, link);
		if (thread->seen_ns + LISTING_INTERVAL_NS / 2 < now_ns &&
		    poller->settings.target->kind == TARGET_CGROUP) {
			add_finding(thread, FOUND_GONE, sorter);
			forget(poller, thread);
		}
	}
}

static void begin_tick(struct wait_poller *poller, uint64_t now_ns, struct sorter *sorter)
{
	bool lists_again = poller->settings.target->kind == TARGET_CGROUP && poller->listed_ns &&
			   now_ns > poller->listed_ns + LISTING_INTERVAL_NS;
	if (atomic_exchange(&poller->should_list, false) || lists_again)
		list_threads(poller, sorter);
	uint64_t passed_ns = now_ns - poller->tick_ns;
	poller->credit_ns = MIN(poller->credit_ns + (int64_t)(passed_ns / DUTY), MOST_CREDIT_NS);
	poller->interval_ns = MAX(MAX(passed_ns, poller->settings.interval_ns),
				  poller->interval_ns - poller->interval_ns / 8);
	poller->tick_ns = now_ns;
	const struct polled_thread *thread;
	TAILQ_FOREACH(thread, &poller->unread, unread_link)
		poller->left_in_tick++;
}

/* A fixed interval would fall into step with a program that sleeps by the clock. */
static void plan_tick(struct wait_poller *poller, uint64_t now_ns)
{
	uint64_t quiet_ns = now_ns - MIN(poller->last_switch_ns, now_ns);
	uint64_t wait_ns = MAX(poller->settings.interval_ns,
			       MIN(quiet_ns / QUIET_PARTS, LONGEST_QUIET_TICK_NS));
	if (poller->credit_ns < 0)
		wait_ns = MAX(wait_ns, (uint64_t)-poller->credit_ns * DUTY);
	poller->interval_ns = MAX(poller->interval_ns, wait_ns);
	poller->next_tick_ns =
		now_ns + wait_ns / 2 + (uint64_t)rand_r(&poller->seed) % MAX(wait_ns, 1);
}

static uint64_t poll_waits(void *state, struct sorter *sorter)
{
	struct wait_poller *poller = state;
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC), now_ns = start_ns;
	if (!poller->left_in_tick && now_ns < poller->next_tick_ns && !poller->should_list)
		return poller->next_tick_ns;
	if (!poller->left_in_tick)
		begin_tick(poller, now_ns, sorter);
	uint64_t cpu_ns = poller->left_in_tick ? host_time_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
	while (poller->left_in_tick && now_ns < start_ns + LONGEST_PASS_NS) {
		struct polled_thread *thread = TAILQ_FIRST(&poller->unread);
		poller->left_in_tick = thread ? poller->left_in_tick - 1 : 0;
		if (thread)
			read_thread(poller, thread, sorter);
		now_ns = host_time_ns(CLOCK_MONOTONIC);
	}
	if (cpu_ns)
		poller->credit_ns -= (int64_t)(host_time_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
	if (poller->left_in_tick)
		return now_ns;
	plan_tick(poller, now_ns);
	return poller->next_tick_ns;
}

struct source wait_poller_source(struct wait_poller *poller)
{
	static const struct source_ops ops = {.complete = observe, .poll = poll_waits};
	return (struct source){.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = poller, .fd = -1};
}
