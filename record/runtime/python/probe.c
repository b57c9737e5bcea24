#include "record/runtime/python/probe.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "format/base/map.h"
#include "format/base/sorter.h"
#include "record/os/blocked_thread.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"
#include "record/os/remote.h"
#include "record/runtime/python/remote_code.h"
#include "record/runtime/python/remote_walk.h"
#include "record/stream/perf_record.h"

enum {
	/* Listing a process's threads takes at most one part in so many of the time. */
	LISTING_DUTY = 20,
	NEW_THREAD_CREDIT_NS = 50 * 1000 * 1000,
	/* A thread may block just after its sample. Its last reading then stands in. */
	MOST_REUSES = 16,
	/*
	 * So it does for a later read. On busy CPUs that finds threads where they were preempted,
	 * which certain system calls invite.
	 */
	PROMPT_NS = 150 * 1000,
	/* Samples that wait in one batch share a reading. */
	FRESH_NS = 100 * 1000,
	MOST_OTHER_SAMPLES = 200, /* in a row, before the alarm is not worth its cost */
	MOST_THREADS_WITH_FILES = 64,
};

struct probed_thread {
	LIST_ENTRY(probed_thread) link;
	struct thread_files files;
	uint32_t id; /* as its process sees it */
	bool was_sought, was_prompt;
	struct buffer chain; /* as last read while it ran */
	uint64_t read_ns;
	unsigned reuses;
};

struct target {
	LIST_ENTRY(target) link;
	struct python_process process;
	struct remote memory;
	bool has_own_ids, has_musl;
	struct map thread_by_tid, state_by_id;
	LIST_HEAD(, probed_thread) threads;
	uint64_t next_listing_ns;
	struct python_turnover turnover;
};

struct python_probe {
	struct python_probe_settings settings;
	pthread_mutex_t lock; /* for the rest */
	struct map target_by_pid;
	LIST_HEAD(, target) targets;
	uint64_t targets_made;
	uint32_t salt;
	unsigned other_samples;
	/* Waits reach the pipeline later than samples that are read after them. */
	uint32_t seen[2][PYTHON_SEEN_SLOTS];
	struct buffer chain;
};

struct python_probe *python_probe_create(struct python_probe_settings settings)
{
	struct python_probe *probe = mem_zeroed(1, sizeof(*probe));
	probe->settings = settings;
	probe->other_samples = MOST_OTHER_SAMPLES;
	pthread_mutex_init(&probe->lock, NULL);
	return probe;
}

static void remove_thread(struct target *target, struct probed_thread *thread)
{
	if (!thread)
		return;
	map_remove(&target->thread_by_tid, thread->files.tid);
	LIST_REMOVE(thread, link);
	thread_files_close(&thread->files);
	buffer_deinit(&thread->chain);
	free(thread);
}

static void remove_target(struct python_probe *probe, struct target *target)
{
	if (!target)
		return;
	for (struct probed_thread *thread = LIST_FIRST(&target->threads), *next; thread;
	     thread = next) {
		next = LIST_NEXT(thread, link);
		remove_thread(target, thread);
	}
	map_remove(&probe->target_by_pid, target->memory.pid);
	LIST_REMOVE(target, link);
	map_deinit(&target->thread_by_tid);
	map_deinit(&target->state_by_id);
	fd_close_at(&target->memory.fd);
	free(target);
}

void python_probe_destroy(struct python_probe *probe)
{
	if (!probe)
		return;
	for (struct target *target = LIST_FIRST(&probe->targets), *next; target; target = next) {
		next = LIST_NEXT(target, link);
		remove_target(probe, target);
	}
	map_deinit(&probe->target_by_pid);
	buffer_deinit(&probe->chain);
	pthread_mutex_destroy(&probe->lock);
	free(probe);
}

static bool has_musl(uint32_t pid)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	return proc_read(pid, "maps", &maps) && strstr((const char *)maps.items, "/ld-musl-");
}

void python_probe_add(struct python_probe *probe, uint32_t pid, uint32_t inner_pid,
		      const struct python_process *process)
{
	struct target *target = mem_zeroed(1, sizeof(*target));
	target->process = *process;
	target->memory = (struct remote){.fd = proc_open_memory(pid), .pid = pid};
	target->memory.is_gone = target->memory.fd < 0;
	target->has_own_ids = inner_pid != pid;
	target->has_musl = !process->layout.native_id && has_musl(pid);
	pthread_mutex_lock(&probe->lock);
	target->process.serial = ++probe->targets_made;
	remove_target(probe, map_get(&probe->target_by_pid, pid).pointer);
	map_put_pointer(&probe->target_by_pid, pid, target);
	LIST_INSERT_HEAD(&probe->targets, target, link);
	probe->other_samples = 0;
	if (probe->settings.bpf)
		bpf_sampling_set_python(probe->settings.bpf, pid, &target->process);
	pthread_mutex_unlock(&probe->lock);
}

void python_probe_remove(struct python_probe *probe, uint32_t pid)
{
	if (probe->settings.bpf)
		bpf_sampling_set_python(probe->settings.bpf, pid, NULL);
	pthread_mutex_lock(&probe->lock);
	remove_target(probe, map_get(&probe->target_by_pid, pid).pointer);
	pthread_mutex_unlock(&probe->lock);
}

void python_probe_forget_code(struct python_probe *probe)
{
	if (probe->settings.bpf)
		__atomic_fetch_add(&probe->settings.bpf->state->python_salt, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&probe->lock);
	probe->salt++;
	pthread_mutex_unlock(&probe->lock);
}

static struct probed_thread *thread_of(struct target *target, uint32_t tid)
{
	struct probed_thread *thread = map_get(&target->thread_by_tid, tid).pointer;
	if (thread)
		return thread;
	thread = mem_zeroed(1, sizeof(*thread));
	thread->files = (struct thread_files){.pid = target->memory.pid, .tid = tid};
	thread->id = tid;
	AUTO(buffer_deinit) struct buffer status = {0};
	if (target->has_own_ids && proc_read(tid, "status", &status))
		proc_status_number(&status, "NSpid", &thread->id);
	map_put_pointer(&target->thread_by_tid, tid, thread);
	LIST_INSERT_HEAD(&target->threads, thread, link);
	return thread;
}

static enum python_reading read_chain(struct python_probe *probe, struct target *target,
				      struct probed_thread *thread, bool is_running,
				      struct buffer *ret)
{
	const struct python_reader reader = {&target->process,        &target->memory,
					     probe->seen[is_running], probe->salt,
					     target->has_musl,        &target->turnover};
	uint64_t state = map_get(&target->state_by_id, thread->id).number;
	enum python_reading outcome =
		state ? python_read_chain(&reader, state, thread->id, is_running, ret)
		      : PYTHON_NOT_IN_CODE;
	if (outcome != PYTHON_NOT_IN_CODE)
		return outcome;
	/* A wait may be the thread's last, and is read only once. */
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	uint64_t credit_ns = thread->was_sought ? 0 : NEW_THREAD_CREDIT_NS;
	if (start_ns + credit_ns < target->next_listing_ns && (is_running || thread->was_sought))
		return outcome;
	thread->was_sought = true;
	map_deinit(&target->state_by_id);
	python_list_threads(&reader, &target->state_by_id);
	target->next_listing_ns = MAX(start_ns, target->next_listing_ns) +
				  LISTING_DUTY * (host_time_ns(CLOCK_MONOTONIC) - start_ns);
	state = map_get(&target->state_by_id, thread->id).number;
	return state ? python_read_chain(&reader, state, thread->id, is_running, ret) : outcome;
}

void python_probe_read_blocked(void *context, uint32_t pid, uint32_t tid, struct buffer *ret)
{
	struct python_probe *probe = context;
	pthread_mutex_lock(&probe->lock);
	struct target *target = map_get(&probe->target_by_pid, pid).pointer;
	if (target)
		read_chain(probe, target, thread_of(target, tid), false, ret);
	pthread_mutex_unlock(&probe->lock);
}

static bool is_awake(const struct target *target, struct probed_thread *thread)
{
	uint64_t sp, pc;
	bool is_so = thread_read_position(&thread->files, &sp, &pc) == THREAD_IS_AWAKE;
	if (target->thread_by_tid.count > MOST_THREADS_WITH_FILES)
		thread_files_close(&thread->files);
	return is_so;
}

/* Leaves in the probe's chain what the sample is to carry. */
static void read_running(struct python_probe *probe, struct target *target,
			 struct probed_thread *thread, uint64_t sample_ns)
{
	struct buffer *chain = &probe->chain;
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	bool is_prompt = now_ns < sample_ns + PROMPT_NS;
	if (!is_prompt && thread->was_prompt && thread->reuses < MOST_REUSES) {
		thread->reuses++;
	} else if (sample_ns >= thread->read_ns || now_ns > thread->read_ns + FRESH_NS) {
		enum python_reading outcome = read_chain(probe, target, thread, true, chain);
		bool is_fair = outcome != PYTHON_TORN && is_awake(target, thread);
		if (is_fair) {
			thread->chain.count = thread->reuses = 0;
			thread->was_prompt = is_prompt;
			thread->read_ns = host_time_ns(CLOCK_MONOTONIC);
			buffer_put_bytes(&thread->chain, chain->items, chain->count);
			return;
		}
		if (++thread->reuses > MOST_REUSES)
			thread->chain.count = 0;
	}
	/* What has been described must still arrive. */
	if (chain->count)
		buffer_put_bytes(chain, &(struct python_item){.kind = PYTHON_RESTART},
				 sizeof(struct python_item));
	buffer_put_bytes(chain, thread->chain.items, thread->chain.count);
}

static struct perf_record *complete(void *state, struct perf_record *record)
{
	struct python_probe *probe = state;
	bool is_sample = record->kind == RECORDED_SAMPLE && !probe->settings.bpf;
	if (!is_sample && record->kind != RECORDED_EXIT)
		return record;
	pthread_mutex_lock(&probe->lock);
	struct target *target = map_get(&probe->target_by_pid, record->pid).pointer;
	probe->chain.count = 0;
	if (target && !is_sample)
		remove_thread(target, map_get(&target->thread_by_tid, record->tid).pointer);
	else if (target)
		read_running(probe, target, thread_of(target, record->tid), record->time_ns);
	if (is_sample && (target || probe->other_samples < MOST_OTHER_SAMPLES))
		probe->other_samples = target ? 0 : probe->other_samples + 1;
	pthread_mutex_unlock(&probe->lock);
	if (!probe->chain.count)
		return record;
	record->sample.runtime_data = probe->chain.items;
	record->sample.runtime_size = probe->chain.count;
	record->sample.is_runtime_late = true;
	struct perf_record *whole = perf_record_copy(record);
	free(record);
	return whole;
}

static uint64_t keep_alarm(void *state, struct sorter *sorter)
{
	(void)sorter;
	struct python_probe *probe = state;
	pthread_mutex_lock(&probe->lock);
	bool is_wanted = probe->other_samples < MOST_OTHER_SAMPLES;
	pthread_mutex_unlock(&probe->lock);
	if (!probe->settings.bpf)
		probe->settings.set_alarm(probe->settings.context, is_wanted);
	return 0;
}

struct source python_probe_source(struct python_probe *probe)
{
	static const struct source_ops ops = {.complete = complete, .poll = keep_alarm};
	return (struct source){.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = probe, .fd = -1};
}
