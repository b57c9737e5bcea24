#include "record/pipeline/pipeline.h"

#include "format/archive/writer.h"
#include "format/base/map.h"
#include "format/base/thread_pool.h"
#include "format/elf/function.h"
#include "record/images/address_space.h"
#include "record/images/kernel_trace.h"
#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/pipeline/sample_stack.h"
#include "record/pipeline/timeline.h"
#include "record/runtime/runtime.h"

enum {
	MAX_EARLY_SAMPLES = 1024,
	/* A smaller batch is not worth waking threads for. */
	LEAST_SHARED_BATCH = 64,
	MAX_REMEMBERED_WARNINGS = 1000,
	IDLE_PID = 0,
};

/* What the kernel gives for a task that no longer has a number. */
#define NO_PID UINT32_MAX

void pipeline_init(struct pipeline *pipeline, const struct machine *machine,
		   struct opa_writer *writer, struct kernel *kernel,
		   const struct sampled_cpu *sampled_cpu)
{
	*pipeline = (struct pipeline){
		.machine = machine,
		.sampled_cpu = sampled_cpu,
		.sink.writer = writer,
		.runtimes = {.types = machine->runtime_types,
			     .access = &machine->side_files,
			     .sink = &pipeline->sink},
		.kernel = kernel,
		.tasks.is_live = machine->is_live,
	};
	image_store_init(&pipeline->images, &machine->images);
	image_init(&pipeline->unmapped, OPA_IMAGE_UNKNOWN, "[unknown]");
	image_init(&pipeline->unsampled, OPA_IMAGE_UNSAMPLED, OPA_UNSAMPLED_NAME);
	image_add_entry(&pipeline->unsampled, 0,
			&(struct elf_function){.name = OPA_UNSAMPLED_NAME, .size = 1});
}

void pipeline_deinit(struct pipeline *pipeline)
{
	pipeline->sink.writer = NULL;
	parallel_unwind_deinit(&pipeline->parallel);
	tasks_deinit(&pipeline->tasks);
	image_store_deinit(&pipeline->images);
	wall_clock_destroy(pipeline->wall);
	image_deinit(&pipeline->unmapped);
	image_deinit(&pipeline->unsampled);
	array_deinit(&pipeline->stack);
	notes_deinit(&pipeline->sink.warnings);
}

void pipeline_use_threads(struct pipeline *pipeline, unsigned count)
{
	if (count > 1)
		pipeline->parallel.pool = thread_pool_create(count);
}

static bool has_anonymous_frame(const struct frame_list *frames)
{
	array_for_each(frame, frames)
		if ((*frame)->function->image->kind == OPA_IMAGE_ANONYMOUS)
			return true;
	return false;
}

/* A clock ticks on an idle CPU too. The interrupts that it handles there are work. */
static bool is_idle(const struct pipeline *pipeline, const struct perf_record *record,
		    const struct frame_list *frames)
{
	const struct pipeline_settings *settings = &pipeline->settings;
	if (!settings->is_by_cpu || settings->keeps_idle_time || record->pid != IDLE_PID ||
	    !record->sample.in_kernel || record->sample.register_count ||
	    !opa_event_is_time(&settings->recording->events[record->event]))
		return false;
	array_for_each(frame, frames)
		if (strstr((*frame)->function->name, "softirq") ||
		    strstr((*frame)->function->name, "handle_irq_event"))
			return false;
	return true;
}

static bool is_kept(const struct pipeline *pipeline, const struct opa_image *application,
		    const struct opa_image *leaf)
{
	array_for_each(path, &pipeline->settings.kept_images)
		if (strcmp(*path, application->path) == 0 || strcmp(*path, leaf->path) == 0)
			return true;
	return !pipeline->settings.kept_images.count;
}

static struct stack_sources sources_for(struct pipeline *pipeline, struct process *process)
{
	return (struct stack_sources){.sampled_cpu = pipeline->sampled_cpu,
				      .kernel = pipeline->kernel,
				      .process = process,
				      .images = &pipeline->images,
				      .unmapped = &pipeline->unmapped,
				      .tops = pipeline->settings.tops};
}

static void write_stack(struct pipeline *pipeline, struct thread *thread,
			const struct thread_sample *taken)
{
	struct process *process = thread->process;
	const struct frame_list *stack = taken->frames;
	if (process->application)
		thread->stored.application = &process->application->stored;
	else if (process->is_kernel_thread && taken->is_kernel_only)
		thread->stored.application = kernel_core_image(pipeline->kernel);
	else
		thread->stored.application = &pipeline->unmapped.stored;
	if (!is_kept(pipeline, thread->stored.application, stack->items[0]->function->image))
		return;
	/* A forked child runs code that it never mapped. */
	bool needs_names = has_anonymous_frame(stack);
	if (needs_names)
		process_ensure_runtimes(process, &pipeline->runtimes, taken->time_ns);
	thread_ask_runtime(thread, taken->time_ns);
	const struct archive_sink *sink = &pipeline->sink;
	struct opa_task task = thread->stored;
	task.state = taken->state;
	task.slot = thread->slots[taken->state];
	const struct opa_sample sample = {time_in_archive(sink, taken->time_ns), taken->weight,
					  &task, taken->event, taken->cpu};
	opa_writer_add_sample(sink->writer, &sample, taken->unwind_status, stack->items,
			      stack->count);
	thread->slots[taken->state] = task.slot;
	if (needs_names)
		runtime_set_name_later(process->runtimes, stack, taken->time_ns);
	pipeline->totals.samples++;
	pipeline->totals.kernel_samples += taken->in_kernel;
	pipeline->totals.truncated_stacks += opa_stack_is_truncated(taken->unwind_status);
}

static void use_stack(struct pipeline *pipeline, struct thread *thread,
		      const struct perf_record *record, enum opa_unwind_status unwind_status,
		      const struct frame_list *frames)
{
	const struct perf_sample *sample = &record->sample;
	const struct thread_sample taken = {
		.time_ns = record->time_ns,
		.weight = sample->weight,
		.event = record->event,
		.cpu = record->cpu,
		.frames = frames,
		.unwind_status = unwind_status,
		.in_kernel = sample->in_kernel,
		.is_kernel_only = sample->in_kernel && !sample->register_count,
	};
	pipeline->totals.overlong_fast_stacks +=
		sample->is_fast && unwind_status == OPA_UNWIND_COPY_ENDED;
	if (pipeline->wall)
		wall_clock_note_sample(pipeline->wall, thread, &taken);
	else if (!is_idle(pipeline, record, frames))
		write_stack(pipeline, thread, &taken);
}

static void write_elapsed(void *pipeline, struct thread *thread, const struct thread_sample *sample)
{
	if (((struct pipeline *)pipeline)->sink.writer)
		write_stack(pipeline, thread, sample);
}

static enum opa_unwind_status walk_wait(void *context, struct thread *thread,
					const struct perf_record *record, struct frame_list *ret)
{
	struct pipeline *pipeline = context;
	uint64_t chain[1 + KERNEL_TRACE_DEPTH] = {PERF_CONTEXT_KERNEL};
	struct perf_record whole = *record;
	size_t depth = kernel_trace_parse(pipeline->kernel, record->sample.kernel_trace, chain + 1);
	if (depth) {
		whole.sample.in_kernel = true;
		whole.sample.ip = chain[1] - 1;
		whole.sample.chain = chain;
		whole.sample.chain_length = 1 + depth;
	}
	const struct stack_sources sources = sources_for(pipeline, thread->process);
	return sample_stack(&sources, &whole, ret);
}

static uint64_t count_forgettings(void *context, const struct process *process)
{
	const struct pipeline *pipeline = context;
	return pipeline->images.closed_count + pipeline->kernel->forgettings +
	       (process->runtimes ? process->runtimes->process.forgettings : 0);
}

void pipeline_record_elapsed_time(struct pipeline *pipeline, uint64_t period_ns, bool sees_kernel)
{
	const struct wall_clock_owner owner = {
		pipeline,      &pipeline->tasks, pipeline->settings.tops, &pipeline->sink.warnings,
		write_elapsed, walk_wait,        count_forgettings};
	pipeline->wall = wall_clock_create(&owner, (struct timeline_rules){period_ns, sees_kernel});
}

void pipeline_write_unsampled(struct pipeline *pipeline, struct opa_task *task, uint32_t event,
			      uint64_t time_ns, uint64_t weight)
{
	if (!task->application)
		task->application = &pipeline->unmapped.stored;
	if (!is_kept(pipeline, task->application, &pipeline->unsampled.stored))
		return;
	const struct archive_sink *sink = &pipeline->sink;
	const struct opa_sample sample = {time_in_archive(sink, time_ns), weight, task, event,
					  OPA_UNKNOWN_CPU};
	struct opa_frame *frame = &image_entry(&pipeline->unsampled, 0)->frame;
	opa_writer_add_sample(sink->writer, &sample, OPA_UNWIND_WHOLE, &frame, 1);
	pipeline->totals.samples++;
	pipeline->totals.unsampled++;
}

static void write_sample(struct pipeline *pipeline, struct thread *thread,
			 const struct perf_record *record)
{
	const struct stack_sources sources = sources_for(pipeline, thread->process);
	enum opa_unwind_status unwind_status = sample_stack(&sources, record, &pipeline->stack);
	use_stack(pipeline, thread, record, unwind_status, &pipeline->stack);
}

static void write_early_samples(struct pipeline *pipeline, struct process *process)
{
	if (!process)
		return;
	array_for_each(record, &process->early_samples) {
		write_sample(pipeline, tasks_thread(&pipeline->tasks, process->pid, (*record)->tid),
			     *record);
		free(*record);
	}
	array_deinit(&process->early_samples);
}

/*
 * If the pid runs another program by now, the record of that is lost or still to come. Which of
 * the two shows only when the records have caught up, and until then neither program is believed.
 */
static void refresh(struct pipeline *pipeline, struct process *process, uint64_t time_ns)
{
	if (!process->is_stale || time_ns < process->unknown_until_ns)
		return;
	const struct machine *machine = pipeline->machine;
	if (machine->has_left_application && machine->has_left_application(process)) {
		tasks_forget(&pipeline->tasks, process->pid, host_time_ns(CLOCK_MONOTONIC));
		return;
	}
	process->is_stale = false;
	if (process->pid == IDLE_PID) {
		process->is_kernel_thread = true;
		thread_rename(tasks_thread(&pipeline->tasks, IDLE_PID, IDLE_PID), "swapper");
	} else {
		machine->scan_process(pipeline, process);
	}
}

void pipeline_add_running(struct pipeline *pipeline, uint32_t pid)
{
	refresh(pipeline, tasks_thread(&pipeline->tasks, pid, pid)->process, 0);
}

/* A task that gains privileges loses its events as if it had ended. Those of CPUs still see it. */
static void follow_past_exit(struct pipeline *pipeline, const struct perf_record *record)
{
	const struct process *process = tasks_find_process(&pipeline->tasks, record->pid);
	if (!record->sample.is_by_cpu || record->sample.in_kernel || !process ||
	    !process->has_ended)
		return;
	tasks_forget(&pipeline->tasks, record->pid, 0);
	struct accounts *accounts = pipeline->settings.accounts;
	if (accounts && record->pid != accounts->command_pid)
		accounts_add_new(accounts, record->pid, record->time_ns);
}

/* `walked` may be NULL. */
static void apply_sample(struct pipeline *pipeline, const struct perf_record *record,
			 const struct walked_stack *walked)
{
	follow_past_exit(pipeline, record);
	struct thread *thread = tasks_thread(&pipeline->tasks, record->pid, record->tid);
	struct process *process = thread->process;
	struct accounts *accounts = pipeline->settings.accounts;
	if (thread_has_other_source(thread, record)) {
		runtime_set_note_data(process->runtimes, record);
		if (accounts)
			accounts->sums[record->event].duplicated += (double)record->sample.weight;
		return;
	}
	if (accounts)
		accounts_note_sample(accounts, process, record);
	if (walked && walked->process && walked->process_serial == process->serial &&
	    !process->is_stale && !process->has_ended) {
		use_stack(pipeline, thread, record, walked->unwind_status, &walked->frames);
		return;
	}
	if (process->is_stale) {
		refresh(pipeline, process, record->time_ns);
		/* Both may have been replaced. */
		thread = tasks_thread(&pipeline->tasks, record->pid, record->tid);
		process = thread->process;
	}
	if (process->is_in_exec && process->application &&
	    sample_follows_exec(process, &record->sample))
		process->is_in_exec = false;
	if (process->is_in_exec && !process->application &&
	    process->early_samples.count < MAX_EARLY_SAMPLES)
		array_push(&process->early_samples, perf_record_copy(record));
	else
		write_sample(pipeline, thread, record);
}

static void apply_wait(struct pipeline *pipeline, const struct perf_record *record)
{
	struct tasks *tasks = &pipeline->tasks;
	refresh(pipeline, tasks_thread(tasks, record->pid, record->tid)->process, record->time_ns);
	struct thread *thread = tasks_thread(tasks, record->pid, record->tid);
	struct process *process = thread->process;
	if (process->is_in_exec && process->application && record->sample.register_count &&
	    address_space_find(&process->space, record->sample.ip))
		process->is_in_exec = false;
	runtime_set_note_data(process->runtimes, record);
	wall_clock_note_wait(pipeline->wall, thread, record);
}

static void apply_switch(struct pipeline *pipeline, const struct perf_record *record)
{
	struct tasks *tasks = &pipeline->tasks;
	struct thread *thread = map_get(&tasks->thread_by_tid, record->tid).pointer;
	if (!thread && record->context_switch.kind >= FOUND_AWAKE)
		return;
	/* It has come into a cgroup, and needs its name even if it never gives a stack. */
	if (!thread)
		refresh(pipeline, tasks_thread(tasks, record->pid, record->tid)->process,
			record->time_ns);
	wall_clock_note_switch(pipeline->wall, tasks_thread(tasks, record->pid, record->tid),
			       record);
}

/* Programs copy their code to anonymous memory, in place, to have it on huge pages. */
static bool holds_what_it_replaces(const struct process *process, const struct perf_record *record)
{
	const struct perf_mapping *mapping = &record->mapping;
	const struct mapping *old = address_space_find(&process->space, mapping->start);
	return process->is_live && old && old->image->binary &&
	       mapping->size <= old->end - mapping->start &&
	       mapped_file_is_copied(record, old->image->binary->file,
				     old->image_offset + mapping->start - old->start);
}

void pipeline_map(struct pipeline *pipeline, struct process *process,
		  const struct perf_record *record, struct image *image, bool is_new)
{
	if (!process->runtimes &&
	    runtime_registry_detects(&pipeline->runtimes, &record->mapping, image))
		process_ensure_runtimes(process, &pipeline->runtimes, record->time_ns);
	if (process->runtimes)
		runtime_set_note_mapping(process->runtimes, record, image, is_new);
	process_map(process, &record->mapping, image);
}

static void apply_mapping(struct pipeline *pipeline, const struct perf_record *record)
{
	if (record->mapping.start + record->mapping.size <= record->mapping.start)
		return;
	struct process *process = tasks_thread(&pipeline->tasks, record->pid, record->tid)->process;
	struct image *image = image_store_acquire(&pipeline->images, record);
	if (!image->binary && holds_what_it_replaces(process, record))
		image_release(image);
	else
		pipeline_map(pipeline, process, record, image, true);
	if (process->application)
		write_early_samples(pipeline, process);
}

void pipeline_note_missed_records(struct pipeline *pipeline)
{
	kernel_note_loss(pipeline->kernel);
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link)
		process->is_stale = true;
}

static void apply_loss(struct pipeline *pipeline, const struct perf_record *record)
{
	pipeline->totals.losses[record->loss.kind] += record->loss.count;
	if (pipeline->settings.accounts && record->loss.kind == OPA_LOST_SAMPLES)
		pipeline->settings.accounts->sums[record->event].lost += record->loss.count;
	const struct archive_sink *sink = &pipeline->sink;
	if (record->loss.count)
		opa_writer_add_loss(sink->writer, record->loss.kind, record->event,
				    time_in_archive(sink, record->time_ns), record->loss.count);
	if (record->loss.kind == OPA_LOST_RECORDS)
		pipeline_note_missed_records(pipeline);
	if (record->loss.kind == OPA_LOST_SWITCHES && pipeline->wall)
		wall_clock_note_loss(pipeline->wall, record);
}

static void apply_fork(struct pipeline *pipeline, const struct perf_record *record)
{
	struct tasks *tasks = &pipeline->tasks;
	/* The child may have gone by the time that we come to its samples. */
	refresh(pipeline, tasks_thread(tasks, record->parent.pid, record->parent.tid)->process,
		record->time_ns);
	tasks_fork(tasks, record);
	if (pipeline->wall)
		wall_clock_begin(pipeline->wall, tasks_thread(tasks, record->pid, record->tid),
				 OPA_STATE_RUNNABLE, record->time_ns);
	if (pipeline->settings.accounts)
		accounts_note_fork(pipeline->settings.accounts, record);
}

static void apply_exit(struct pipeline *pipeline, const struct perf_record *record)
{
	struct thread *thread = map_get(&pipeline->tasks.thread_by_tid, record->tid).pointer;
	if (thread && pipeline->wall)
		wall_clock_note_exit(pipeline->wall, thread, record->time_ns);
	if (thread && !thread->exit_ns) {
		pipeline->totals.exits++;
		if (pipeline->settings.accounts)
			accounts_note_exit(pipeline->settings.accounts, thread, record->time_ns);
	}
	stack_tops_set(pipeline->settings.tops, record->tid, 0);
	tasks_exit(&pipeline->tasks, record,
		   pipeline->settings.is_by_cpu || pipeline->settings.may_sample_exits);
}

static void apply_name(struct pipeline *pipeline, const struct perf_record *record)
{
	struct tasks *tasks = &pipeline->tasks;
	if (!record->name.by_exec) {
		thread_rename(tasks_thread(tasks, record->pid, record->tid), record->name.text);
		return;
	}
	tasks_exec(tasks, record);
	if (pipeline->wall)
		wall_clock_begin(pipeline->wall, tasks_thread(tasks, record->pid, record->tid),
				 OPA_STATE_RUNNING, record->time_ns);
}

static void apply(struct pipeline *pipeline, const struct perf_record *record,
		  const struct walked_stack *walked)
{
	struct tasks *tasks = &pipeline->tasks;
	if (!pipeline->sink.start_ns)
		pipeline->sink.start_ns = record->time_ns;
	pipeline->kernel->record_ns = record->time_ns;
	if (pipeline->wall && !wall_clock_admits(pipeline->wall, record))
		return;
	tasks_expire(tasks, record->time_ns);
	/* All processes outside our pid namespace share the idle task's number. */
	if (record->pid == IDLE_PID && record->kind == RECORDED_SAMPLE &&
	    (!record->sample.in_kernel || record->sample.register_count)) {
		write_sample(pipeline, tasks_thread(tasks, NO_PID, NO_PID), record);
		return;
	}
	if (record->pid == IDLE_PID &&
	    (record->kind == RECORDED_MAPPING || record->kind == RECORDED_NAME ||
	     record->kind == RECORDED_EXIT))
		return;
	/* These records can end a process, which must not take samples with it. */
	if (record->kind == RECORDED_NAME || record->kind == RECORDED_FORK ||
	    record->kind == RECORDED_EXIT)
		write_early_samples(pipeline, tasks_find_process(tasks, record->pid));
	switch (record->kind) {
	case RECORDED_SAMPLE:
		apply_sample(pipeline, record, walked);
		break;
	case RECORDED_MAPPING:
		apply_mapping(pipeline, record);
		break;
	case RECORDED_NAME:
		apply_name(pipeline, record);
		break;
	case RECORDED_FORK:
		apply_fork(pipeline, record);
		break;
	case RECORDED_EXIT:
		apply_exit(pipeline, record);
		break;
	case RECORDED_LOSS:
		apply_loss(pipeline, record);
		break;
	case RECORDED_KERNEL_CODE:
		kernel_note_code(pipeline->kernel, record);
		break;
	case RECORDED_SWITCH:
		if (pipeline->wall)
			apply_switch(pipeline, record);
		break;
	case RECORDED_WAIT:
		apply_wait(pipeline, record);
		break;
	}
}

void pipeline_apply(struct pipeline *pipeline, const struct perf_record *record)
{
	apply(pipeline, record, NULL);
}

void pipeline_apply_all(struct pipeline *pipeline, struct perf_record *const *records, size_t count)
{
	bool is_shared = pipeline->parallel.pool && count >= LEAST_SHARED_BATCH;
	const struct stack_sources sources = sources_for(pipeline, NULL);
	if (is_shared)
		parallel_unwind_run(&pipeline->parallel, &pipeline->tasks, &sources, records,
				    count);
	for (size_t i = 0; i < count; i++)
		apply(pipeline, records[i], is_shared ? &pipeline->parallel.stacks.items[i] : NULL);
}

uint64_t pipeline_poll(struct pipeline *pipeline, bool polls_all)
{
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	if (!polls_all && now_ns < pipeline->runtimes.next_poll_ns)
		return pipeline->runtimes.next_poll_ns;
	pipeline->runtimes.next_poll_ns = RUNTIME_NEVER;
	pipeline->needs_prompt_samples = false;
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link) {
		if (process->runtimes && !process->has_ended) {
			runtime_set_poll(process->runtimes, now_ns, polls_all);
			pipeline->needs_prompt_samples |=
				process->runtimes->process.is_read_by_walks;
		}
	}
	return pipeline->runtimes.next_poll_ns;
}

static void write_warnings(struct pipeline *pipeline)
{
	struct archive_sink *sink = &pipeline->sink;
	for (const char *text; (text = notes_take(&sink->warnings));) {
		opa_writer_add_remark(sink->writer, text);
		notes_add(pipeline->settings.notes, "warning: %s", text);
	}
	if (sink->warnings.taken > MAX_REMEMBERED_WARNINGS)
		notes_deinit(&sink->warnings);
}

void pipeline_flush(struct pipeline *pipeline)
{
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link)
		if (process->runtimes)
			runtime_set_flush(process->runtimes);
	write_warnings(pipeline);
}

void pipeline_begin_archive(struct pipeline *pipeline, struct opa_writer *writer, uint64_t start_ns)
{
	pipeline->sink.writer = writer;
	pipeline->sink.start_ns = start_ns;
}

void pipeline_end_archive(struct pipeline *pipeline)
{
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link) {
		write_early_samples(pipeline, process);
		if (process->runtimes)
			runtime_set_end_archive(process->runtimes, false);
	}
	write_warnings(pipeline);
}
