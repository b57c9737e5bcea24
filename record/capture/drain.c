#include "record/capture/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/sorter.h"
#include "format/base/thread_pool.h"
#include "record/capture/packed_stacks.h"
#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/os/priority.h"
#include "record/runtime/side_files.h"

enum {
	NS_PER_MS = 1000 * 1000,
	IDLE_WAIT_MS = 100,
	PROMPT_WAIT_MS = 20,
	/* A starting process maps a dozen files. After the first, the rest may gather for a moment.
	 */
	BUSY_WAIT_MS = 2,
	/* Beyond this the rings are left to fill, and the kernel counts what does not fit. */
	MAX_BACKLOG_BYTES = 48 << 20,
	PACKING_BACKLOG_BYTES = 4 << 20,
	MAX_UNPACKED_BYTES = 2 << 20,
	MAX_PINNED_FILES = 256,
	/* Fewer and shorter than the images that the pipeline keeps open for a program's next run.
	 */
	MAX_FAMILIAR_FILES = 32,
	FAMILIAR_NS = 1000 * 1000 * 1000,
	/* Waking the other thread costs as much as some dozen records. */
	WAKE_AFTER_MS = 50,
	WAKE_AT_BYTES = 512 << 10,
	LATE_MS = 100,
	CAUGHT_UP_RECORDS = 64,
};

struct drain {
	const struct source_list *sources;
	struct source_list supplements;
	struct drain_observer observer;
	struct sorter sorter;
	struct thread_pool *pool;
	struct sorter *gathered;     /* by each of its members, never sorted */
	ARRAY(struct pollfd) polled; /* `wake_fd`, then one for each source */
	struct source_list watched;  /* those sources; the list itself may be growing */
	pthread_mutex_t working;     /* for the sources */
	bool has_sideband_source;
	int wake_fd, ready_fd;
	pthread_t thread;
	bool is_running;
	struct interner familiar_files;
	uint64_t familiar_since_ns, woken_ns;
	uint64_t due_ns;            /* when a supplement wants the next round; 0 if none does */
	struct record_list passing; /* on their way to `ready` */

	/* Of the records that have been handed over, and not yet released. */
	atomic_size_t backlog_bytes, pinned_files;
	atomic_bool is_prompt, is_stopping;
	_Atomic uint64_t tickets_given, tickets_passed;
	struct stack_packer packer;
	struct record_list taken; /* from `ready`; the taker's own */
	size_t given;             /* of those */
	pid_t taker;              /* its thread; 0 if priorities are not ours to raise */
	pthread_mutex_t lock;     /* for the rest */
	struct record_list ready;
	uint64_t untaken_since_ns;
	bool is_taker_raised;
};

static void read_share(void *context, unsigned worker)
{
	struct drain *drain = context;
	array_for_each(source, drain->sources)
		if (source->kind != SOURCE_SUPPLEMENT &&
		    source->cpu % thread_pool_size(drain->pool) == worker)
			source->ops->read(source->state, &drain->gathered[worker]);
}

static void read_all_sources(struct drain *drain)
{
	thread_pool_run(drain->pool, read_share, drain);
	for (unsigned worker = 0; worker < thread_pool_size(drain->pool); worker++)
		sorter_move(&drain->sorter, &drain->gathered[worker]);
	array_for_each(source, &drain->supplements)
		if (source->ops->read)
			source->ops->read(source->state, &drain->sorter);
}

/* Whether this build has just been mapped from this path, so that the pipeline has it open. */
static bool is_familiar(struct drain *drain, const struct perf_record *record)
{
	const struct perf_mapping *mapping = &record->mapping;
	/* The 32-bit vdso has to be read from a live process. */
	if (mapping->build_id.kind == IDENTITY_NONE &&
	    (strcmp(mapping->path, "[vdso]") != 0 || !perf_mapping_is_wide(mapping)))
		return false;
	struct interner *files = &drain->familiar_files;
	if (files->keys.count >= MAX_FAMILIAR_FILES ||
	    record->time_ns > drain->familiar_since_ns + FAMILIAR_NS) {
		interner_deinit(files);
		drain->familiar_since_ns = record->time_ns;
	}
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_bytes(&key, &mapping->build_id, sizeof(mapping->build_id));
	buffer_put_string(&key, mapping->path);
	size_t known = files->keys.count;
	return intern(files, key.items, key.count) < known;
}

/* A test program can be run and deleted while the other thread reads some large symbol table. */
static void pin_file(struct drain *drain, uint32_t pid, struct perf_mapping *mapping)
{
	if (mapping->path[0] != '/' || mapping->path[1] == '/' ||
	    drain->pinned_files >= MAX_PINNED_FILES)
		return;
	struct announcement agent;
	if (announcement_parse(mapping->path, &agent)) {
		AUTO_FREE char *link = agent.tmp_name[0]
					       ? mem_printf("/tmp/%s", agent.tmp_name)
					       : mem_printf("/proc/%u/fd/%u", pid, agent.fd);
		mapping->pinned_fd = open(link, O_PATH | O_CLOEXEC);
	} else {
		mapping->pinned_fd = mapped_file_pin(pid, mapping);
	}
	drain->pinned_files += mapping->pinned_fd > 0;
}

void drain_release(struct drain *drain, struct perf_record *record)
{
	if (record->kind == RECORDED_MAPPING && record->mapping.pinned_fd > 0) {
		close(record->mapping.pinned_fd);
		drain->pinned_files--;
	}
	drain->backlog_bytes -= perf_record_size(record);
	free(record);
}

/* With the lock. Symbols are read at the usual priority, unless the machine leaves no time so. */
static void raise_late_taker(struct drain *drain, uint64_t now_ns)
{
	if (drain->taker && !drain->is_taker_raised && drain->untaken_since_ns &&
	    now_ns > drain->untaken_since_ns + (uint64_t)LATE_MS * NS_PER_MS)
		drain->is_taker_raised = priority_raise(drain->taker);
}

/* Returns whether any of the records was sideband. */
static bool hand_over(struct drain *drain, uint64_t horizon_ns)
{
	bool is_urgent = false, has_sideband = false;
	/* Opening a file can block, so it is done without the lock. */
	for (struct perf_record *record; (record = sorter_take(&drain->sorter, horizon_ns));) {
		if (record->kind == RECORDED_MAPPING && !is_familiar(drain, record)) {
			pin_file(drain, record->pid, &record->mapping);
			is_urgent = true;
		}
		if (drain->observer.observe)
			drain->observer.observe(drain->observer.context, record);
		array_for_each(source, &drain->supplements)
			if (source->ops->complete)
				record = source->ops->complete(source->state, record);
		if (drain->backlog_bytes > PACKING_BACKLOG_BYTES)
			record = stack_pack(&drain->packer, record);
		array_push(&drain->passing, record);
		drain->backlog_bytes += perf_record_size(record);
		has_sideband |= record->kind != RECORDED_SAMPLE &&
				record->kind != RECORDED_SWITCH && record->kind != RECORDED_WAIT;
	}
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	uint64_t waited_ms = (now_ns - drain->woken_ns) / NS_PER_MS;
	is_urgent |= drain->is_prompt && (has_sideband || waited_ms >= PROMPT_WAIT_MS);
	is_urgent |= drain->backlog_bytes >= WAKE_AT_BYTES || waited_ms >= WAKE_AFTER_MS;
	pthread_mutex_lock(&drain->lock);
	array_for_each(record, &drain->passing)
		array_push(&drain->ready, *record);
	bool wakes = drain->ready.count && is_urgent;
	raise_late_taker(drain, now_ns);
	if (wakes && !drain->untaken_since_ns)
		drain->untaken_since_ns = now_ns;
	pthread_mutex_unlock(&drain->lock);
	drain->passing.count = 0;
	if (wakes) {
		drain->woken_ns = now_ns;
		eventfd_write(drain->ready_fd, 1);
	}
	return has_sideband;
}

/* A process that walks read is looked at anew for each hand-over, so full rings do not bring the
 * next one forward. */
static int prompt_wait_ms(const struct drain *drain)
{
	uint64_t waited_ms = (host_time_ns(CLOCK_MONOTONIC) - drain->woken_ns) / NS_PER_MS;
	return PROMPT_WAIT_MS - (int)(waited_ms % PROMPT_WAIT_MS);
}

/* False when it is time to stop. While busy, it sleeps a moment whatever the rings say. */
static bool wait_for_work(struct drain *drain, bool is_busy)
{
	struct pollfd *wake = drain->polled.items;
	/* Where mappings share the samples' rings, they wake nobody. */
	bool is_prompt = drain->is_prompt || !drain->has_sideband_source;
	int wait_ms = is_busy ? BUSY_WAIT_MS : is_prompt ? prompt_wait_ms(drain) : IDLE_WAIT_MS;
	uint64_t wait_ns = (uint64_t)wait_ms * NS_PER_MS;
	if (drain->due_ns)
		wait_ns = MIN(wait_ns,
			      drain->due_ns - MIN(drain->due_ns, host_time_ns(CLOCK_MONOTONIC)));
	drain->due_ns = 0;
	bool is_full = drain->backlog_bytes > MAX_BACKLOG_BYTES;
	for (size_t i = 1; i < drain->polled.count; i++) {
		bool is_supplement = drain->watched.items[i - 1].kind == SOURCE_SUPPLEMENT;
		wake[i].fd = !is_busy || (is_supplement && !is_full)
				     ? drain->watched.items[i - 1].fd
				     : -1;
	}
	ppoll(wake, drain->polled.count, &(struct timespec){0, (long)wait_ns}, NULL);
	eventfd_t ignored;
	if (wake->revents)
		eventfd_read(drain->wake_fd, &ignored);
	return !drain->is_stopping;
}

static void watch_new_sources(struct drain *drain)
{
	for (size_t i = drain->polled.count - 1; i < drain->sources->count; i++) {
		const struct source *source = &drain->sources->items[i];
		array_push(&drain->polled, (struct pollfd){source->fd, POLLIN, 0});
		array_push(&drain->watched, *source);
		drain->has_sideband_source |= source->kind == SOURCE_SIDEBAND;
		if (source->kind == SOURCE_SUPPLEMENT)
			array_push(&drain->supplements, *source);
	}
}

/* Its records may all be outsiders', and never reach the hand-over. */
static bool take_sideband_wakeups(struct drain *drain)
{
	bool has_any = false;
	for (size_t i = 1; i < drain->polled.count; i++) {
		has_any |= drain->polled.items[i].revents &&
			   drain->watched.items[i - 1].kind == SOURCE_SIDEBAND;
		drain->polled.items[i].revents = 0;
	}
	return has_any;
}

/* Returns whether more is likely to come at once. */
static bool empty_sources(struct drain *drain)
{
	watch_new_sources(drain);
	uint64_t ticket = drain->tickets_given;
	/*
	 * Whatever a record depends on, such as the mapping under a sample, was written before it,
	 * but perhaps to a ring that had just been read. A second pass has it. Later records wait
	 * for the next round, as if they were still in their rings.
	 */
	read_all_sources(drain);
	uint64_t horizon_ns = drain->sorter.latest_time;
	read_all_sources(drain);
	bool has_sideband = hand_over(drain, horizon_ns);
	drain->tickets_passed = ticket;
	array_for_each(source, &drain->supplements) {
		uint64_t due_ns =
			source->ops->poll ? source->ops->poll(source->state, &drain->sorter) : 0;
		if (due_ns && (!drain->due_ns || due_ns < drain->due_ns))
			drain->due_ns = due_ns;
	}
	return take_sideband_wakeups(drain) || has_sideband;
}

static void *run(void *context)
{
	struct drain *drain = context;
	/* With slack, our timer would fire together with those that end the target's sleeps. */
	prctl(PR_SET_TIMERSLACK, 1);
	/* Supplements read a thread while it is still where its record shows it. */
	if (drain->supplements.count)
		priority_prefer_latency();
	for (bool is_busy = false; wait_for_work(drain, is_busy);) {
		is_busy = drain->backlog_bytes > MAX_BACKLOG_BYTES;
		if (is_busy) {
			pthread_mutex_lock(&drain->lock);
			raise_late_taker(drain, host_time_ns(CLOCK_MONOTONIC));
			pthread_mutex_unlock(&drain->lock);
		} else {
			pthread_mutex_lock(&drain->working);
			is_busy = empty_sources(drain);
			pthread_mutex_unlock(&drain->working);
		}
	}
	return NULL;
}

void drain_pause(struct drain *drain)
{
	pthread_mutex_lock(&drain->working);
}

void drain_resume(struct drain *drain)
{
	pthread_mutex_unlock(&drain->working);
}

struct error *drain_create(const struct source_list *sources, struct drain_settings settings,
			   struct drain **ret)
{
	struct drain *drain = mem_zeroed(1, sizeof(*drain));
	drain->sources = sources;
	drain->observer = settings.observer;
	drain->pool = thread_pool_create(settings.thread_count);
	drain->gathered = mem_zeroed(settings.thread_count, sizeof(*drain->gathered));
	pthread_mutex_init(&drain->lock, NULL);
	pthread_mutex_init(&drain->working, NULL);
	drain->wake_fd = eventfd(0, EFD_CLOEXEC);
	drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	array_push(&drain->polled, (struct pollfd){drain->wake_fd, POLLIN, 0});
	watch_new_sources(drain);
	drain->is_taker_raised = settings.has_raised_priority;
	drain->taker = drain->is_taker_raised ? gettid() : 0;
	if (drain->wake_fd >= 0 && drain->ready_fd >= 0) {
		errno = pthread_create(&drain->thread, NULL, run, drain);
		drain->is_running = !errno;
	}
	if (!drain->is_running) {
		struct error *error = error_from_errno("cannot record: cannot start a thread");
		drain_destroy(drain);
		return error;
	}
	*ret = drain;
	return NULL;
}

void drain_set_prompt(struct drain *drain, bool is_prompt)
{
	drain->is_prompt = is_prompt;
}

int drain_ready_fd(const struct drain *drain)
{
	return drain->ready_fd;
}

static void take_ready(struct drain *drain)
{
	eventfd_t ignored;
	eventfd_read(drain->ready_fd, &ignored);
	struct record_list empty = drain->taken;
	empty.count = drain->given = 0;
	pthread_mutex_lock(&drain->lock);
	drain->taken = drain->ready;
	drain->ready = empty;
	/* Once it has caught up, and at first once it has started the recording. */
	if (drain->is_taker_raised && drain->is_running && drain->taken.count < CAUGHT_UP_RECORDS) {
		priority_restore(drain->taker);
		drain->is_taker_raised = false;
	}
	drain->untaken_since_ns = 0;
	pthread_mutex_unlock(&drain->lock);
}

bool drain_take(struct drain *drain, struct record_list *ret)
{
	if (drain->given == drain->taken.count)
		take_ready(drain);
	for (size_t growth = 0; drain->given < drain->taken.count && growth < MAX_UNPACKED_BYTES;) {
		struct perf_record *record = drain->taken.items[drain->given++];
		size_t packed_size = perf_record_size(record);
		record = stack_unpack(record);
		growth += perf_record_size(record) - packed_size;
		drain->backlog_bytes += perf_record_size(record) - packed_size;
		array_push(ret, record);
	}
	return drain->given < drain->taken.count;
}

uint64_t drain_hurry(struct drain *drain)
{
	uint64_t ticket = ++drain->tickets_given;
	eventfd_write(drain->wake_fd, 1);
	return ticket;
}

bool drain_has_passed(const struct drain *drain, uint64_t ticket)
{
	return !drain->is_running || drain->tickets_passed >= ticket;
}

void drain_stop(struct drain *drain)
{
	if (!drain->is_running)
		return;
	drain->is_running = false;
	if (drain->taker)
		priority_raise(drain->taker);
	drain->is_stopping = true;
	eventfd_write(drain->wake_fd, 1);
	pthread_join(drain->thread, NULL);
	array_for_each(source, drain->sources)
		if (source->ops->finish)
			source->ops->finish(source->state, &drain->sorter);
	hand_over(drain, UINT64_MAX);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	drain_stop(drain);
	if (drain->taker)
		priority_restore(drain->taker);
	array_for_each(record, &drain->ready)
		drain_release(drain, *record);
	while (drain->given < drain->taken.count)
		drain_release(drain, drain->taken.items[drain->given++]);
	stack_packer_deinit(&drain->packer);
	array_deinit(&drain->taken);
	array_deinit(&drain->ready);
	array_deinit(&drain->passing);
	array_deinit(&drain->supplements);
	sorter_deinit(&drain->sorter);
	interner_deinit(&drain->familiar_files);
	for (unsigned worker = 0; worker < thread_pool_size(drain->pool); worker++)
		sorter_deinit(&drain->gathered[worker]);
	free(drain->gathered);
	thread_pool_destroy(drain->pool);
	pthread_mutex_destroy(&drain->lock);
	pthread_mutex_destroy(&drain->working);
	fd_close_at(&drain->wake_fd);
	fd_close_at(&drain->ready_fd);
	array_deinit(&drain->polled);
	array_deinit(&drain->watched);
	free(drain);
}
