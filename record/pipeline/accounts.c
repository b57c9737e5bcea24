#include "record/pipeline/accounts.h"

#include <stdio.h>
#include <sys/param.h>

#include "format/base/buffer.h"

void accounts_deinit(struct accounts *accounts)
{
	array_for_each(account, &accounts->list)
		free(*account);
	array_deinit(&accounts->list);
	map_deinit(&accounts->living_by_pid);
	interner_deinit(&accounts->image_keys);
	array_deinit(&accounts->images);
	arena_deinit(&accounts->arena);
}

/* Its parent will be charged with all of its time, of which this much is counted already. */
static void await(struct accounts *accounts, struct account *account)
{
	for (int mode = 0; mode < CPU_MODES; mode++)
		accounts->awaited.ns[mode] +=
			account->time.own.ns[mode] + account->time.children.ns[mode];
	account->time = (struct process_time){0};
	account->has_time = false;
}

static void close_account(struct accounts *accounts, struct account *account, uint64_t time_ns)
{
	await(accounts, account);
	account->has_ended = true;
	account->end_ns = time_ns;
	map_remove(&accounts->living_by_pid, account->pid);
}

struct account *accounts_get(struct accounts *accounts, uint32_t pid)
{
	struct account *account = map_get(&accounts->living_by_pid, pid).pointer;
	if (account)
		return account;
	account =
		mem_zeroed(1, sizeof(*account) + accounts->event_count * sizeof(*account->events));
	account->pid = pid;
	array_push(&accounts->list, account);
	map_put_pointer(&accounts->living_by_pid, pid, account);
	return account;
}

void accounts_add_new(struct accounts *accounts, uint32_t pid, uint64_t time_ns)
{
	struct account *earlier = map_get(&accounts->living_by_pid, pid).pointer;
	/* A child that is born while we list the running ones is both listed and announced. */
	if (earlier && earlier->has_time && !earlier->birth_ns)
		return;
	if (earlier)
		close_account(accounts, earlier, time_ns);
	struct account *account = accounts_get(accounts, pid);
	account->has_time = true;
	account->birth_ns = time_ns;
}

void accounts_note_sample(struct accounts *accounts, const struct process *process,
			  const struct perf_record *record)
{
	double weight = (double)record->sample.weight;
	struct event_sums *sums = &accounts->sums[record->event];
	sums->sampled += weight;
	sums->samples++;
	sums->by_cpu_squares += record->sample.is_by_cpu ? weight * weight : 0;
	accounts->is_by_cpu = record->sample.is_by_cpu;
	/* Its account is closed, and a new one would have its whole time awaited again. */
	if (process->has_ended && record->pid != accounts->command_pid)
		return;
	struct account *account = accounts_get(accounts, record->pid);
	account->is_threaded |= record->tid != record->pid;
	account->threads = MAX(account->threads, account->ended_threads + process->thread_count);
	account->events[record->event].was_sampled = true;
	account->events[record->event].recent += weight;
	account->events[record->event].sampled += weight;
}

void accounts_note_fork(struct accounts *accounts, const struct perf_record *record)
{
	if (record->pid == record->parent.pid)
		accounts_get(accounts, record->pid)->is_threaded = true;
	else
		accounts_add_new(accounts, record->pid, record->time_ns);
}

static struct opa_image *copy_image(struct accounts *accounts, const struct opa_image *image)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, image->path);
	buffer_put_bytes(&key, &image->identity, sizeof(image->identity));
	uint32_t number = intern(&accounts->image_keys, key.items, key.count);
	struct opa_image **copy = array_slot(&accounts->images, number);
	if (*copy)
		return *copy;
	struct arena *arena = &accounts->arena;
	*copy = arena_copy(arena, image, sizeof(*image));
	(*copy)->slot = (struct opa_slot){0};
	(*copy)->path = arena_strdup(arena, image->path);
	(*copy)->problem = image->problem ? arena_strdup(arena, image->problem) : NULL;
	(*copy)->layout.ranges = arena_copy(arena, image->layout.ranges,
					    image->layout.count * sizeof(*image->layout.ranges));
	(*copy)->contents = arena_copy(arena, image->contents, image->contents_size);
	return *copy;
}

void accounts_note_exit(struct accounts *accounts, const struct thread *thread, uint64_t time_ns)
{
	const struct process *process = thread->process;
	struct account *account = accounts_get(accounts, process->pid);
	uint64_t life_ns = time_ns - MIN(thread->birth_ns, time_ns);
	uint64_t interval_ns =
		accounts->is_by_cpu ? 0 : accounts->interval_ns / MAX(accounts->speed, 1);
	int64_t tail_ns = (int64_t)MIN(life_ns, interval_ns / 2);
	account->threads = MAX(account->threads, account->ended_threads + process->thread_count);
	account->ended_threads++;
	account->tails_ns += tail_ns;
	account->fresh_tails_ns += tail_ns;
	if (process->thread_count > process->leaving_threads + 1)
		return;
	snprintf(account->name, sizeof(account->name), "%s", process->name);
	if (process->application)
		account->application = copy_image(accounts, &process->application->stored);
	if (process->pid != accounts->command_pid)
		close_account(accounts, account, time_ns);
}

static void add_growth(struct cpu_time *sum, struct cpu_time from, struct cpu_time to)
{
	for (int mode = 0; mode < CPU_MODES; mode++)
		sum->ns[mode] += MAX(to.ns[mode] - from.ns[mode], 0);
}

static void read_account(struct accounts *accounts, struct account *account,
			 struct cpu_time *of_children)
{
	struct process_time now;
	bool is_read = (accounts->needs_details ? cpu_time_of_process
						: cpu_time_total_of_process)(account->pid, &now);
	/* It has gone, or another has its number. The record of its exit is still to come. */
	if (!is_read || now.own.ns[CPU_TOTAL] < account->time.own.ns[CPU_TOTAL]) {
		await(accounts, account);
		return;
	}
	account->has_fresh = account->has_time;
	if (account->has_time) {
		add_growth(&account->fresh, account->time.own, now.own);
		add_growth(&accounts->charged, account->time.own, now.own);
		add_growth(of_children, account->time.children, now.children);
		accounts->active_count += now.own.ns[CPU_TOTAL] > account->time.own.ns[CPU_TOTAL];
	}
	account->time = now;
	account->has_time = true;
}

/* Parents are read first, so that a child that is waited for meanwhile does not count twice. */
void accounts_read(struct accounts *accounts)
{
	struct cpu_time of_children = {0};
	accounts->active_count = 0;
	array_for_each(item, &accounts->list) {
		struct account *account = *item;
		if (!account->has_ended)
			read_account(accounts, account, &of_children);
	}
	for (int mode = 0; mode < CPU_MODES; mode++) {
		int64_t known = MIN(of_children.ns[mode], accounts->awaited.ns[mode]);
		accounts->awaited.ns[mode] -= known;
		accounts->charged.ns[mode] += of_children.ns[mode] - known;
	}
}

void accounts_clear_window(struct accounts *accounts)
{
	size_t kept = 0;
	array_for_each(item, &accounts->list) {
		struct account *account = *item;
		/* With no time after a reading, it has gone and its exit may never be reported. */
		if (account->has_ended || (!account->has_time && account->was_missing)) {
			if (!account->has_ended)
				map_remove(&accounts->living_by_pid, account->pid);
			free(account);
			continue;
		}
		account->was_missing = !account->has_time;
		account->tails_ns = 0;
		for (size_t i = 0; i < accounts->event_count; i++)
			account->events[i].sampled = account->events[i].owed = 0;
		accounts->list.items[kept++] = account;
	}
	accounts->list.count = kept;
	interner_deinit(&accounts->image_keys);
	accounts->images.count = 0;
	arena_deinit(&accounts->arena);
}
