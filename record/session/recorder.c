#include "record/session/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "format/archive/writer.h"
#include "format/base/thread_pool.h"
#include "record/accounting/long_losses.h"
#include "record/capture/hotplug.h"
#include "record/images/image_store.h"
#include "record/os/host.h"
#include "record/os/kernel_lists.h"
#include "record/os/priority.h"
#include "record/pipeline/tasks.h"
#include "record/pipeline/wall_clock.h"
#include "record/runtime/go/go_runtime.h"
#include "record/runtime/hotspot/hotspot_runtime.h"
#include "record/runtime/python/python_runtime.h"
#include "record/runtime/runtime_set.h"
#include "record/session/archives.h"
#include "record/session/live_machine.h"
#include "record/session/warm_up.h"
#include "record/unwind/registers.h"

enum {
	FLUSHES_BETWEEN_SWEEPS = 10,
	CPUS_FOR_A_THREAD = 16,
	TICK_NS = 1000,
	FIRST_PROCESS_POLLED = 2,
};

void recorder_request_deinit(struct recorder_request *request)
{
	target_deinit(&request->target);
	array_deinit(&request->events);
	array_deinit(&request->images);
	arena_deinit(&request->arena);
}

void recorder_tune_allocator(unsigned thread_count)
{
	mallopt(M_TRIM_THRESHOLD, thread_count > 1 ? 64 << 20 : 4 << 20);
	/* It rises with each large block that is freed, and tables then leave holes in the heap. */
	mallopt(M_MMAP_THRESHOLD, 1 << 20);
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
	recording->target = request->target.kind == TARGET_COMMAND && !request->delay_ns
				    ? OPA_TARGET_COMMAND
				    : OPA_TARGET_RUNNING;
	recording->cpu_count = recorder->sampler.cores.count;
	recording->tick_ns = TICK_NS;
	recording->default_split = request->default_split;
	recording->stack_copy_size = sampler_stack_copy_size(&recorder->sampler);
	recording->vmlinux = request->vmlinux;
	recording->events = recorder->sampler.stored;
	recording->event_count = recorder->sampler.events.count;
	if (!request->is_wall)
		return;
	recorder->elapsed_event = recorder->sampler.stored[0];
	recorder->elapsed_event.name = "wall";
	recorder->elapsed_event.description = "Elapsed time of each thread";
	recorder->elapsed_event.is_elapsed = true;
	recording->events = &recorder->elapsed_event;
}

/* Before Linux 5.3 there is no such descriptor, and the recording goes on until it is stopped. */
static void watch_processes(struct recorder *recorder)
{
	const struct target *target = &recorder->request->target;
	array_push(&recorder->polled, (struct pollfd){-1, POLLIN, 0});
	array_push(&recorder->polled, (struct pollfd){drain_ready_fd(recorder->drain), POLLIN, 0});
	for (size_t i = 0; target->kind == TARGET_PROCESSES && i < target->pids.count; i++) {
		int fd = (int)syscall(SYS_pidfd_open, target->pids.items[i], 0);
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

static void probe_runtimes(struct recorder *recorder)
{
	struct sampler *sampler = &recorder->sampler;
	recorder->python = python_probe_create(
		(struct python_probe_settings){sampler->bpf, sample_alarm_set, &recorder->alarm});
	array_push(&sampler->sources, python_probe_source(recorder->python));
	if (!sampler->bpf) {
		sample_alarm_init(&recorder->alarm, &sampler->sets);
		array_push(&sampler->sources, sample_alarm_source(&recorder->alarm));
	}
	sampler->waits.settings.read_runtime = python_probe_read_blocked;
	sampler->waits.settings.context = recorder->python;
	struct runtime_context *contexts = recorder->pipeline.runtimes.contexts;
	contexts[0] = (struct runtime_context){&python_runtime_type, recorder->python};
	contexts[1] = (struct runtime_context){&go_runtime_type, sampler->bpf};
	contexts[2] = (struct runtime_context){&hotspot_runtime_type, sampler->bpf};
}

struct error *recorder_init(struct recorder *recorder, const struct recorder_request *request,
			    struct notes *notes)
{
	*recorder = (struct recorder){.request = request,
				      .notes = notes,
				      .delay.fd = -1,
				      .output = {.fd = -1, .size_before = -1}};
	/* Whoever has chosen a priority for us keeps it. A command has been forked already. */
	struct drain_settings draining = {.has_raised_priority =
						  priority_is_usual() && priority_raise(gettid())};
	host_describe(&recorder->arena, &recorder->recording);
	const struct sampled_cpu *cpu =
		request->walks_stacks ? sampled_cpu_of(recorder->recording.machine) : NULL;
	if (request->walks_stacks && !cpu)
		notes_add(notes,
			  "opkit cannot walk stacks on %s: recording the kernel's own call "
			  "chains, which need frame pointers",
			  recorder->recording.machine);
	const struct sampler_request wanted = {&request->target,
					       request->events,
					       request->frequency_hz,
					       request->walks_stacks,
					       cpu,
					       true,
					       request->is_wall};
	TRY(sampler_init(&recorder->sampler, &wanted, notes));
	describe(recorder);
	if (request->rotation_ns)
		TRY(rotation_init(&recorder->rotation, &request->output, recorder->recording.host));
	kernel_init(&recorder->kernel, "/proc/kallsyms", host_kernel_build_id());
	if (!recorder->sampler.samples.exclude_kernel)
		kernel_use_lookup(&recorder->kernel);
	kernel_check_modules(&recorder->kernel, KERNEL_MODULES_PATH);
	recorder->kernel.hears_of_new_code =
		request->target.kind == TARGET_SYSTEM && recorder->sampler.sideband.ksymbol;
	pipeline_init(&recorder->pipeline, &live_machine, NULL, &recorder->kernel, cpu);
	recorder->pipeline.settings = (struct pipeline_settings){
		.recording = &recorder->recording,
		.kept_images = request->images,
		.notes = notes,
		.tops = recorder->sampler.tops,
		.is_by_cpu = target_is_by_cpu(&request->target),
		.may_sample_exits = recorder->sampler.bpf != NULL,
	};
	if (cpu)
		probe_runtimes(recorder);
	if (request->is_wall)
		pipeline_record_elapsed_time(&recorder->pipeline, recorder->sampler.period_ns,
					     !recorder->sampler.samples.exclude_kernel);
	if (request->is_wall && recorder->sampler.waits.settings.reads_kernel)
		kernel_load(&recorder->kernel);
	accounting_init(&recorder->accounting, &recorder->pipeline, &recorder->sampler);
	if (request->target.kind == TARGET_COMMAND)
		accounting_start_command(&recorder->accounting, request->target.pids.items[0]);
	unsigned thread_count =
		request->thread_count
			? request->thread_count
			: (unsigned)MIN(MAX(recorder->sampler.cores.count / CPUS_FOR_A_THREAD, 1),
					THREAD_POOL_MAX_SIZE);
	recorder_tune_allocator(thread_count);
	pipeline_use_threads(&recorder->pipeline, thread_count);
	if (request->program) {
		note_if_privileged(recorder);
		warm_up_for(&recorder->pipeline, request->program,
			    !recorder->sampler.samples.exclude_kernel);
	}
	TRY(archives_open_first(recorder, now_ns()));
	bool writes_to_jvms = request->target.kind == TARGET_COMMAND && !request->leaves_java_alone;
	draining.thread_count = thread_count;
	draining.observer = (struct drain_observer){writes_to_jvms ? exact_java_observe : NULL,
						    &recorder->exact_java};
	TRY(drain_create(&recorder->sampler.sources, draining, &recorder->drain));
	watch_processes(recorder);
	return NULL;
}

void recorder_deinit(struct recorder *recorder)
{
	drain_destroy(recorder->drain);
	exact_java_deinit(&recorder->exact_java);
	pipeline_deinit(&recorder->pipeline);
	python_probe_destroy(recorder->python);
	sample_alarm_deinit(&recorder->alarm);
	accounting_deinit(&recorder->accounting);
	error_destroy(recorder->write_failure);
	kernel_deinit(&recorder->kernel);
	opa_writer_destroy(recorder->writer);
	opa_writer_destroy(recorder->delay.writer);
	fd_close_at(&recorder->delay.fd);
	output_deinit(&recorder->output);
	rotation_deinit(&recorder->rotation);
	sampler_deinit(&recorder->sampler);
	for (size_t i = FIRST_PROCESS_POLLED; i < recorder->polled.count; i++)
		fd_close_at(&recorder->polled.items[i].fd);
	array_deinit(&recorder->polled);
	array_deinit(&recorder->batch);
	arena_deinit(&recorder->arena);
}

static void start_accounting(struct recorder *recorder, const struct id_list *running,
			     uint64_t sampled_from_ns)
{
	accounting_start_running(&recorder->accounting, running);
	if (sampled_from_ns > recorder->start_ns)
		opa_writer_add_gap(recorder->writer,
				   (struct opa_span){0, sampled_from_ns - recorder->start_ns});
}

static void start_with_what_is_running(struct recorder *recorder)
{
	const struct target *target = &recorder->request->target;
	/*
	 * Whatever changes from now on is reported, so the scan misses nothing. On a slow machine
	 * it takes seconds, in which the samples of whole CPUs would overflow their rings.
	 */
	bool is_by_cpu = target_is_by_cpu(target);
	struct notes *warnings = &recorder->pipeline.sink.warnings;
	if (is_by_cpu)
		sampler_start_sideband(&recorder->sampler, warnings);
	else
		sampler_start(&recorder->sampler, warnings);
	uint64_t started_ns = now_ns();
	if (recorder->kernel.hears_of_new_code)
		kernel_load(&recorder->kernel);
	AUTO(id_list_deinit) struct id_list running = {0};
	target_list_running(target, &running);
	if (!is_by_cpu)
		start_accounting(recorder, &running, started_ns);
	array_for_each(pid, &running)
		pipeline_add_running(&recorder->pipeline, *pid);
	if (recorder->pipeline.wall)
		wall_clock_begin_all(recorder->pipeline.wall, started_ns);
	/* A thread that was being born may have copied its events before they were started. */
	sampler_start(&recorder->sampler, warnings);
	if (is_by_cpu)
		start_accounting(recorder, &running, now_ns());
}

void recorder_start(struct recorder *recorder)
{
	const struct recorder_request *request = recorder->request;
	archives_name(recorder);
	if (request->target.kind != TARGET_COMMAND)
		start_with_what_is_running(recorder);
	uint64_t start_ns = now_ns();
	recorder->end_ns = request->duration_ns
				   ? MAX(start_ns, recorder->start_ns) + request->duration_ns
				   : UINT64_MAX;
	archives_plan_next(recorder, recorder->start_ns);
	if (recorder->delay.writer)
		recorder->next_archive_ns = recorder->start_ns;
	/* Early, so that even a recorder that is killed at once leaves something. */
	recorder->next_flush_ns = start_ns + FLUSH_INTERVAL_NS / 2;
}

/* The next time at which something is due once all earlier records are applied. */
static uint64_t next_cut_ns(const struct recorder *recorder)
{
	const struct accounting *accounting = &recorder->accounting;
	return MIN(recorder->next_archive_ns,
		   accounting->has_reading ? accounting_reading_ns(accounting) : UINT64_MAX);
}

static void pass_cuts_up_to(struct recorder *recorder, uint64_t time_ns)
{
	for (uint64_t cut_ns; (cut_ns = next_cut_ns(recorder)) <= time_ns;) {
		if (cut_ns == recorder->next_archive_ns)
			archives_begin_next(recorder);
		else
			accounting_reconcile(&recorder->accounting, cut_ns, RECONCILE_WHAT_IS_DUE);
	}
}

static void choose_rate(struct recorder *recorder)
{
	const struct pipeline_totals *totals = &recorder->pipeline.totals;
	const struct fast_evidence evidence = {
		(totals->samples - totals->unsampled) / recorder->recording.event_count,
		totals->exits, totals->losses[OPA_LOST_SAMPLES], totals->overlong_fast_stacks};
	fast_sampling_update(&recorder->fast, &recorder->sampler.rings, evidence);
	recorder->accounting.accounts.speed = recorder->fast.factor;
}

/* Each record goes into the archive that its time belongs to. */
static void apply_batch(struct recorder *recorder)
{
	struct record_list *batch = &recorder->batch;
	for (size_t done = 0, end; done < batch->count; done = end) {
		pass_cuts_up_to(recorder, batch->items[done]->time_ns);
		uint64_t cut_ns = next_cut_ns(recorder);
		for (end = done; end < batch->count && end - done < PIPELINE_BATCH &&
				 batch->items[end]->time_ns < cut_ns;
		     end++)
			long_losses_cut(&recorder->accounting.long_losses, batch->items[end],
					recorder->next_archive_ns);
		pipeline_apply_all(&recorder->pipeline, batch->items + done, end - done);
		for (size_t i = done; i < end; i++)
			drain_release(recorder->drain, batch->items[i]);
	}
	batch->count = 0;
}

static void apply_ready_records(struct recorder *recorder)
{
	uint64_t exits = recorder->pipeline.totals.exits;
	for (bool has_more = true; has_more;) {
		has_more = drain_take(recorder->drain, &recorder->batch);
		apply_batch(recorder);
	}
	if (recorder->is_stopped)
		return;
	choose_rate(recorder);
	/* Only the accounts see the end of an exit, and a process that is not ours may go at once.
	 */
	if (recorder->request->target.kind == TARGET_PROCESSES &&
	    recorder->pipeline.totals.exits > exits)
		accounting_poll(&recorder->accounting);
}

/* Applies all that has happened so far, and checks it against the kernel's accounts. */
static void catch_up(struct recorder *recorder)
{
	accounting_read(&recorder->accounting);
	uint64_t time_ns = accounting_reading_ns(&recorder->accounting);
	for (uint64_t ticket = drain_hurry(recorder->drain);
	     !drain_has_passed(recorder->drain, ticket);) {
		poll(&recorder->polled.items[1], 1, 1);
		apply_ready_records(recorder);
	}
	apply_ready_records(recorder);
	pass_cuts_up_to(recorder, time_ns);
}

static struct error *flush(struct recorder *recorder)
{
	pipeline_flush(&recorder->pipeline);
	kernel_check_modules(&recorder->kernel, KERNEL_MODULES_PATH);
	if (++recorder->flushes % FLUSHES_BETWEEN_SWEEPS == 0) {
		tasks_sweep(&recorder->pipeline.tasks);
		image_store_sweep(&recorder->pipeline.images);
	}
	TRY(archives_survive(recorder, opa_writer_flush(recorder->writer)));
	archives_keep_within_size(recorder);
	if (recorder->write_failure)
		recorder->next_archive_ns =
			MIN(recorder->next_archive_ns, now_ns() + FLUSH_INTERVAL_NS / 2);
	return NULL;
}

static void stop_sampling(struct recorder *recorder)
{
	recorder->is_stopped = true;
	drain_pause(recorder->drain);
	sampler_stop(&recorder->sampler);
	drain_resume(recorder->drain);
	drain_stop(recorder->drain);
}

struct error *recorder_dump(struct recorder *recorder)
{
	catch_up(recorder);
	accounting_reconcile(&recorder->accounting, accounting_reading_ns(&recorder->accounting),
			     RECONCILE_ALL);
	pipeline_poll(&recorder->pipeline, true);
	struct error *error = flush(recorder);
	if (error)
		stop_sampling(recorder);
	return error;
}

static void cover_new_cpus(struct recorder *recorder)
{
	AUTO(id_list_deinit) struct id_list cpus = {0};
	hotplug_list_arrivals(&recorder->sampler, &cpus);
	array_for_each(cpu, &cpus) {
		drain_pause(recorder->drain);
		hotplug_cover(&recorder->sampler, *cpu, &recorder->pipeline.sink.warnings);
		drain_resume(recorder->drain);
		pipeline_note_missed_records(&recorder->pipeline);
	}
}

static struct error *do_what_is_due(struct recorder *recorder)
{
	uint64_t time_ns = now_ns();

	if (time_ns >= recorder->next_flush_ns) {
		recorder->next_flush_ns = time_ns + FLUSH_INTERVAL_NS;
		cover_new_cpus(recorder);
		catch_up(recorder);
		TRY(flush(recorder));
	}
	if (time_ns >= recorder->next_archive_ns) {
		catch_up(recorder);
		archives_keep_within_size(recorder);
	}
	return NULL;
}

static void wait_for_work(struct recorder *recorder)
{
	uint64_t next_poll_ns = pipeline_poll(&recorder->pipeline, false);
	drain_set_prompt(recorder->drain, recorder->pipeline.needs_prompt_samples);
	uint64_t wake_ns =
		MIN(MIN(recorder->next_flush_ns, recorder->next_archive_ns), recorder->end_ns);
	wake_ns = MIN(wake_ns, next_poll_ns);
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
	recorder->is_done = now_ns() >= recorder->end_ns ||
			    (recorder->request->target.kind == TARGET_PROCESSES &&
			     !recorder->running_processes);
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
			apply_ready_records(recorder);
	}
	if (error)
		stop_sampling(recorder);
	*is_readable_ret = callers->revents;
	return error;
}

struct error *recorder_finish(struct recorder *recorder)
{
	accounting_read(&recorder->accounting);
	uint64_t end_ns = accounting_reading_ns(&recorder->accounting);
	stop_sampling(recorder);
	hotplug_note_uncovered(&recorder->sampler, &recorder->pipeline.sink.warnings);
	exact_java_report(&recorder->exact_java, recorder->notes);
	archives_spare_short_one(recorder, end_ns);
	apply_ready_records(recorder);
	if (recorder->write_failure)
		recorder->next_archive_ns = MIN(recorder->next_archive_ns, end_ns);
	pass_cuts_up_to(recorder, end_ns);
	long_losses_apply(&recorder->accounting.long_losses, &recorder->pipeline, UINT64_MAX);
	archives_end_contents(recorder, end_ns);
	archives_leave_out_delay(recorder);
	recorder->pipeline.totals.samples -= recorder->unwritten;
	recorder->pipeline.totals.losses[OPA_LOST_SAMPLES] += recorder->unwritten;
	if (recorder->write_failure)
		return error_create("%s", recorder->write_failure->message);
	bool has_ended = recorder->request->target.kind == TARGET_COMMAND && !recorder->is_done;
	TRY(archives_close(recorder, MAX(end_ns, recorder->start_ns),
			   has_ended ? OPA_STOP_COMMAND_ENDED : OPA_STOP_CLOCK));
	archives_keep_within_size(recorder);
	return NULL;
}
