#include "record/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "record/host.h"
#include "record/kernel_lists.h"
#include "record/warm_up.h"

enum {
	/* With the tenth of a second that a sample can wait in its ring, it is on disk within one.
	 */
	FLUSH_INTERVAL_NS = 880 * 1000 * 1000,
	READING_INTERVAL_NS = 50 * 1000 * 1000,
	FLUSHES_BETWEEN_SWEEPS = 10,
	CPUS_FOR_A_THREAD = 16,
	TICK_NS = 1000,
	FIRST_PROCESS_POLLED = 2,
};

void recorder_request_deinit(struct recorder_request *request)
{
	scope_deinit(&request->scope);
	array_deinit(&request->events);
	array_deinit(&request->images);
	arena_deinit(&request->arena);
}

void recorder_tune_allocator(unsigned thread_count)
{
	mallopt(M_TRIM_THRESHOLD, thread_count > 1 ? 64 << 20 : 4 << 20);
}

static uint64_t now_ns(void)
{
	return host_time_ns(CLOCK_MONOTONIC);
}

static void describe(struct recorder *recorder)
{
	const struct recorder_request *request = recorder->request;
	struct opa_recording *recording = &recorder->recording;
	recording->recorder = "opkit " OPKIT_VERSION;
	recording->recorder_minor = OPA_MINOR;
	recording->command = request->description;
	recording->cpu_count = recorder->sampler.cpu_count;
	recording->tick_ns = TICK_NS;
	recording->default_split = request->default_split;
	recording->stack_copy_size = recorder->sampler.samples.sample_stack_user;
	recording->vmlinux = request->vmlinux;
	recording->events = recorder->sampler.stored;
	recording->event_count = recorder->sampler.events.count;
}

static struct error *open_archive(struct recorder *recorder, uint64_t start_ns)
{
	const struct recorder_request *request = recorder->request;
	recorder->start_ns = start_ns;
	recorder->recording.start_unix_ns = host_time_ns(CLOCK_REALTIME) - (now_ns() - start_ns);
	recorder->next_archive_ns =
		request->rotation_ns ? start_ns + request->rotation_ns : UINT64_MAX;
	AUTO_FREE char *path =
		request->rotation_ns
			? rotation_path(&recorder->rotation, recorder->recording.start_unix_ns)
			: NULL;
	TRY(output_init(&recorder->output,
			path ? &(struct output_request){.path = path} : &request->output));
	return opa_writer_create(recorder->output.fd, recorder->output.path, &recorder->recording,
				 &recorder->writer);
}

static void name_archive(struct recorder *recorder)
{
	struct error *error = output_commit(&recorder->output);
	if (recorder->output.notice)
		notes_add(recorder->notes, "%s", recorder->output.notice);
	recorder->has_misnamed |= error != NULL;
	if (error) {
		AUTO_FREE char *outcome = mem_printf("recording to %s", recorder->output.path);
		notes_add_warning(recorder->notes, error, outcome);
	}
}

static struct error *close_archive(struct recorder *recorder, uint64_t end_ns)
{
	TRY(opa_writer_finish(recorder->writer, end_ns - recorder->start_ns, false));
	/* Network file systems report a full disk only when a descriptor is closed. */
	int duplicate = dup(recorder->output.fd);
	if (duplicate >= 0 && close(duplicate) != 0)
		return error_from_errno("cannot write %s", recorder->output.path);
	return NULL;
}

/* Before Linux 5.3 there is no such descriptor, and the recording goes on until it is stopped. */
static void watch_processes(struct recorder *recorder)
{
	const struct scope *scope = &recorder->request->scope;
	array_push(&recorder->polled, (struct pollfd){-1, POLLIN, 0});
	array_push(&recorder->polled, (struct pollfd){drain_ready_fd(recorder->drain), POLLIN, 0});
	for (size_t i = 0; scope->kind == SCOPE_PROCESSES && i < scope->pids.count; i++) {
		int fd = (int)syscall(SYS_pidfd_open, scope->pids.items[i], 0);
		recorder->running_processes += fd >= 0 || errno != ESRCH;
		array_push(&recorder->polled, (struct pollfd){fd, POLLIN, 0});
	}
}

/* The kernel takes our events away from a process that gains another's privileges. */
static void note_if_privileged(struct recorder *recorder)
{
	AUTO_FREE char *path = host_find_program(recorder->request->program);
	struct stat status;
	if (path && stat(path, &status) == 0 &&
	    ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	     (status.st_mode & S_ISGID && status.st_gid != getgid())))
		notes_add(recorder->notes,
			  "warning: %s is set-user-ID or set-group-ID, so the kernel may give no "
			  "samples of it; as root, -p and -s can record it",
			  path);
}

struct error *recorder_init(struct recorder *recorder, const struct recorder_request *request,
			    struct notes *notes)
{
	*recorder = (struct recorder){
		.request = request, .notes = notes, .output = {.fd = -1, .size_before = -1}};
	host_describe(&recorder->arena, &recorder->recording);
	const struct sampled_cpu *cpu =
		request->walks_stacks ? sampled_cpu_of(recorder->recording.machine) : NULL;
	if (request->walks_stacks && !cpu)
		notes_add(notes,
			  "opkit cannot walk stacks on %s: recording the kernel's own call "
			  "chains, which need frame pointers",
			  recorder->recording.machine);
	const struct sampler_request wanted = {&request->scope, request->events,
					       request->frequency_hz, request->walks_stacks, cpu};
	TRY(sampler_init(&recorder->sampler, &wanted, notes));
	describe(recorder);
	if (request->rotation_ns)
		TRY(rotation_init(&recorder->rotation, &request->output));
	kernel_init(&recorder->kernel, "/proc/kallsyms", host_kernel_build_id());
	kernel_check_modules(&recorder->kernel, KERNEL_MODULES_PATH);
	recorder->kernel.hears_of_new_code =
		request->scope.kind == SCOPE_SYSTEM && recorder->sampler.changes.ksymbol;
	pipeline_init(&recorder->pipeline, origin_live(), NULL, &recorder->kernel, cpu);
	recorder->pipeline.settings = (struct pipeline_settings){
		.recording = &recorder->recording,
		.kept_images = request->images,
		.notes = notes,
		.tops = recorder->sampler.tops,
		.is_by_cpu = scope_is_by_cpu(&request->scope),
	};
	unsigned thread_count =
		request->thread_count
			? request->thread_count
			: (unsigned)MIN(MAX(recorder->sampler.cpu_count / CPUS_FOR_A_THREAD, 1),
					CREW_MAX_SIZE);
	recorder_tune_allocator(thread_count);
	pipeline_use_threads(&recorder->pipeline, thread_count);
	if (request->program) {
		note_if_privileged(recorder);
		warm_up_for(&recorder->pipeline, request->program,
			    !recorder->sampler.samples.exclude_kernel);
	}
	TRY(open_archive(recorder, now_ns()));
	/* A command's times count from its exec. */
	pipeline_begin_archive(&recorder->pipeline, recorder->writer,
			       request->program ? 0 : recorder->start_ns);
	TRY(drain_create(&recorder->sampler, thread_count, &recorder->drain));
	watch_processes(recorder);
	return NULL;
}

void recorder_deinit(struct recorder *recorder)
{
	drain_destroy(recorder->drain);
	pipeline_deinit(&recorder->pipeline);
	kernel_deinit(&recorder->kernel);
	opa_writer_destroy(recorder->writer);
	output_deinit(&recorder->output);
	rotation_deinit(&recorder->rotation);
	sampler_deinit(&recorder->sampler);
	for (size_t i = FIRST_PROCESS_POLLED; i < recorder->polled.count; i++)
		fd_close_at(&recorder->polled.items[i].fd);
	array_deinit(&recorder->polled);
	array_deinit(&recorder->batch);
	arena_deinit(&recorder->arena);
}

static void start_with_what_is_running(struct recorder *recorder)
{
	const struct scope *scope = &recorder->request->scope;
	/*
	 * Whatever changes from now on is reported, so the scan misses nothing. On a slow machine
	 * it takes seconds, in which the samples of whole CPUs would overflow their rings.
	 */
	(scope_is_by_cpu(scope) ? sampler_start_changes : sampler_start)(&recorder->sampler);
	if (recorder->kernel.hears_of_new_code)
		kernel_load(&recorder->kernel);
	AUTO(id_list_deinit) struct id_list running = {0};
	scope_list_running(scope, &running);
	array_for_each(pid, &running)
		pipeline_add_running(&recorder->pipeline, *pid);
	/* A thread that was being born may have copied its events before they were started. */
	sampler_start(&recorder->sampler);
}

void recorder_start(struct recorder *recorder)
{
	const struct recorder_request *request = recorder->request;
	name_archive(recorder);
	if (request->scope.kind != SCOPE_COMMAND)
		start_with_what_is_running(recorder);
	uint64_t start_ns = now_ns();
	recorder->end_ns = request->duration_ns ? start_ns + request->duration_ns : UINT64_MAX;
	/* Early, so that even a recorder that is killed at once leaves something. */
	recorder->next_flush_ns = start_ns + FLUSH_INTERVAL_NS / 2;
}

static void note_losses(struct recorder *recorder)
{
	const uint64_t *losses = recorder->pipeline.totals.losses;
	uint64_t lost = losses[OPA_LOST_SAMPLES] + losses[OPA_LOST_RECORDS];
	if (lost > recorder->lost_before)
		notes_add(recorder->notes,
			  "warning: the recorder fell behind, and %s lacks %ju samples and other "
			  "records",
			  recorder->output.path, (uintmax_t)(lost - recorder->lost_before));
	recorder->lost_before = lost;
}

static void end_pipelines_archive(struct recorder *recorder)
{
	sampler_note_missed_cpus(&recorder->sampler,
				 &recorder->pipeline.tasks.runtime_context.remarks);
	pipeline_end_archive(&recorder->pipeline);
}

static struct error *begin_next_archive(struct recorder *recorder)
{
	uint64_t boundary_ns = recorder->next_archive_ns;
	end_pipelines_archive(recorder);
	note_losses(recorder);
	TRY(close_archive(recorder, boundary_ns));
	rotation_add(&recorder->rotation, recorder->output.path);
	opa_writer_destroy(recorder->writer);
	recorder->writer = NULL;
	pipeline_begin_archive(&recorder->pipeline, NULL, boundary_ns);
	output_deinit(&recorder->output);
	TRY(open_archive(recorder, boundary_ns));
	name_archive(recorder);
	pipeline_begin_archive(&recorder->pipeline, recorder->writer, boundary_ns);
	return NULL;
}

/* Each record goes into the archive that its time belongs to. */
static struct error *apply_ready_records(struct recorder *recorder)
{
	struct record_list *batch = &recorder->batch;
	struct error *error = NULL;
	drain_take(recorder->drain, batch);
	for (size_t done = 0, end; done < batch->count; done = end) {
		while (!error && batch->items[done]->time_ns >= recorder->next_archive_ns)
			error = begin_next_archive(recorder);
		end = done + 1;
		while (end < batch->count && end - done < PIPELINE_BATCH &&
		       batch->items[end]->time_ns < recorder->next_archive_ns)
			end++;
		if (!error)
			pipeline_apply_all(&recorder->pipeline, batch->items + done, end - done);
		for (size_t i = done; i < end; i++)
			drain_release(recorder->drain, batch->items[i]);
	}
	batch->count = 0;
	return error;
}

static struct error *catch_up(struct recorder *recorder)
{
	for (uint64_t ticket = drain_hurry(recorder->drain);
	     !drain_has_passed(recorder->drain, ticket);) {
		poll(&recorder->polled.items[1], 1, 1);
		TRY(apply_ready_records(recorder));
	}
	return apply_ready_records(recorder);
}

static void keep_within_size(struct recorder *recorder)
{
	uint64_t limit = recorder->request->kept_size;
	off_t size = lseek(recorder->output.fd, 0, SEEK_CUR);
	if (!limit || size < 0)
		return;
	rotation_prune(&recorder->rotation, limit - MIN(limit, (uint64_t)size), recorder->notes);
	/* Otherwise a single archive could outgrow the limit, or leave room for no other. */
	if ((uint64_t)size > limit / 2)
		recorder->next_archive_ns = MIN(recorder->next_archive_ns, now_ns());
}

static struct error *flush(struct recorder *recorder)
{
	pipeline_settle(&recorder->pipeline);
	kernel_check_modules(&recorder->kernel, KERNEL_MODULES_PATH);
	if (++recorder->flushes % FLUSHES_BETWEEN_SWEEPS == 0) {
		tasks_sweep(&recorder->pipeline.tasks);
		image_store_sweep(&recorder->pipeline.images);
	}
	TRY(opa_writer_flush(recorder->writer));
	keep_within_size(recorder);
	return NULL;
}

struct error *recorder_dump(struct recorder *recorder)
{
	struct error *error = catch_up(recorder);
	if (!error) {
		pipeline_read_counters(&recorder->pipeline);
		error = flush(recorder);
	}
	if (error)
		drain_stop(recorder->drain);
	return error;
}

static struct error *do_what_is_due(struct recorder *recorder)
{
	uint64_t time_ns = now_ns();
	if (time_ns >= recorder->next_reading_ns) {
		recorder->next_reading_ns = time_ns + READING_INTERVAL_NS;
		recorder->has_jvm = pipeline_read_counters(&recorder->pipeline);
		drain_set_prompt(recorder->drain, recorder->has_jvm);
	}
	if (time_ns >= recorder->next_flush_ns) {
		recorder->next_flush_ns = time_ns + FLUSH_INTERVAL_NS;
		TRY(flush(recorder));
	}
	if (time_ns >= recorder->next_archive_ns && time_ns < recorder->end_ns) {
		TRY(catch_up(recorder));
		while (time_ns >= recorder->next_archive_ns)
			TRY(begin_next_archive(recorder));
		keep_within_size(recorder);
	}
	return NULL;
}

static void wait_for_work(struct recorder *recorder)
{
	uint64_t wake_ns =
		MIN(MIN(recorder->next_flush_ns, recorder->next_archive_ns), recorder->end_ns);
	if (recorder->has_jvm)
		wake_ns = MIN(wake_ns, recorder->next_reading_ns);
	uint64_t wait_ns = wake_ns - MIN(wake_ns, now_ns());
	poll(recorder->polled.items, recorder->polled.count, (int)(wait_ns / 1000000) + 1);
	for (size_t i = FIRST_PROCESS_POLLED; i < recorder->polled.count; i++) {
		struct pollfd *process = &recorder->polled.items[i];
		if (process->revents) {
			close(process->fd);
			process->fd = -1;
			recorder->running_processes--;
		}
	}
	recorder->is_done =
		now_ns() >= recorder->end_ns ||
		(recorder->request->scope.kind == SCOPE_PROCESSES && !recorder->running_processes);
}

struct error *recorder_run_until(struct recorder *recorder, int fd, bool *is_readable_ret)
{
	struct pollfd *callers = &recorder->polled.items[0];
	*callers = (struct pollfd){fd, POLLIN, 0};
	size_t notes_before = recorder->notes->lines.keys.count;
	struct error *error = NULL;
	while (!error && !callers->revents && !recorder->is_done &&
	       recorder->notes->lines.keys.count == notes_before) {
		error = do_what_is_due(recorder);
		if (error)
			break;
		wait_for_work(recorder);
		if (!recorder->is_done)
			error = apply_ready_records(recorder);
	}
	if (error)
		drain_stop(recorder->drain);
	*is_readable_ret = callers->revents;
	return error;
}

struct error *recorder_finish(struct recorder *recorder)
{
	uint64_t end_ns = now_ns();
	drain_stop(recorder->drain);
	/* The last moments are not worth an archive of their own. */
	if (end_ns - FLUSH_INTERVAL_NS / 2 < recorder->next_archive_ns)
		recorder->next_archive_ns = UINT64_MAX;
	TRY(apply_ready_records(recorder));
	end_pipelines_archive(recorder);
	TRY(close_archive(recorder, MAX(end_ns, recorder->start_ns)));
	keep_within_size(recorder);
	return NULL;
}
