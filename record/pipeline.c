#include "record/pipeline.h"

#include "record/proc_scan.h"
#include "record/sample_stack.h"

enum {
	MAX_EARLY_SAMPLES = 1024
};

void pipeline_init(struct pipeline *pipeline, struct opa_writer *writer, struct kernel *kernel,
		   const struct sampled_cpu *sampled_cpu)
{
	*pipeline =
		(struct pipeline){.writer = writer, .kernel = kernel, .sampled_cpu = sampled_cpu};
	pipeline->tasks.runtime_context.writer = writer;
	image_store_init(&pipeline->images);
	image_init(&pipeline->unmapped, OPA_IMAGE_UNKNOWN, "[unknown]");
}

void pipeline_deinit(struct pipeline *pipeline)
{
	tasks_deinit(&pipeline->tasks);
	image_store_deinit(&pipeline->images);
	image_deinit(&pipeline->unmapped);
	array_deinit(&pipeline->stack);
}

static uint64_t time_from_start(const struct pipeline *pipeline, const struct perf_record *record)
{
	return record->time_ns > pipeline->start_ns ? record->time_ns - pipeline->start_ns : 0;
}

static bool has_anonymous_frame(const struct frame_list *frames)
{
	array_for_each(frame, frames)
		if ((*frame)->function->image->kind == OPA_IMAGE_ANONYMOUS)
			return true;
	return false;
}

static void write_sample(struct pipeline *pipeline, struct thread *thread,
			 const struct perf_record *record)
{
	struct process *process = thread->process;
	const struct stack_sources sources = {pipeline->sampled_cpu, pipeline->kernel, process,
					      &pipeline->unmapped};
	enum opa_ending ending = sample_stack(&sources, record, &pipeline->stack);
	/* A forked child runs code that it never mapped. */
	bool needs_names = has_anonymous_frame(&pipeline->stack);
	if (needs_names)
		process_ensure_runtime(process, record->time_ns);
	thread->stored.application =
		&(process->application ? process->application : &pipeline->unmapped)->stored;
	const struct opa_sample sample = {
		.time_ns = time_from_start(pipeline, record),
		.weight = record->sample.weight,
		.task = &thread->stored,
		.event = record->event,
		.cpu = record->cpu,
	};
	opa_writer_add_sample(pipeline->writer, &sample, ending, pipeline->stack.items,
			      pipeline->stack.count);
	if (needs_names)
		runtime_note_stack(process->runtime, &pipeline->stack, record->time_ns);
	pipeline->totals.samples++;
	pipeline->totals.kernel_samples += record->sample.in_kernel;
	pipeline->totals.cut_stacks += opa_ending_is_cut(ending);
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

static void apply_sample(struct pipeline *pipeline, const struct perf_record *record)
{
	struct thread *thread = tasks_thread(&pipeline->tasks, record->pid, record->tid);
	struct process *process = thread->process;
	if (process->is_stale) {
		process->is_stale = false;
		proc_scan_process(process, &pipeline->images);
	}
	/* Once the new program has a stack to copy, the registers are its own. */
	if (process->application && (record->sample.stack_size || !record->sample.in_kernel))
		process->is_in_exec = false;
	if (process->is_in_exec && !process->application &&
	    process->early_samples.count < MAX_EARLY_SAMPLES)
		array_push(&process->early_samples, perf_record_copy(record));
	else
		write_sample(pipeline, thread, record);
}

static void apply_mapping(struct pipeline *pipeline, const struct perf_record *record)
{
	if (record->mapping.start + record->mapping.size <= record->mapping.start)
		return;
	struct process *process = tasks_thread(&pipeline->tasks, record->pid, record->tid)->process;
	process_map(process, record, image_store_acquire(&pipeline->images, record), true);
	if (process->application)
		write_early_samples(pipeline, process);
}

static void apply_loss(struct pipeline *pipeline, const struct perf_record *record)
{
	pipeline->totals.losses[record->loss.kind] += record->loss.count;
	opa_writer_add_loss(pipeline->writer, record->loss.kind, record->event,
			    time_from_start(pipeline, record), record->loss.count);
	if (record->loss.kind != OPA_LOST_RECORDS)
		return;
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link)
		process->is_stale = true;
}

void pipeline_apply(struct pipeline *pipeline, const struct perf_record *record)
{
	struct tasks *tasks = &pipeline->tasks;
	if (!pipeline->start_ns)
		pipeline->start_ns = tasks->runtime_context.start_ns = record->time_ns;
	/* These records can end a process, which must not take samples with it. */
	if (record->kind == RECORDED_NAME || record->kind == RECORDED_FORK ||
	    record->kind == RECORDED_EXIT)
		write_early_samples(pipeline, tasks_find_process(tasks, record->pid));
	switch (record->kind) {
	case RECORDED_SAMPLE:
		apply_sample(pipeline, record);
		break;
	case RECORDED_MAPPING:
		apply_mapping(pipeline, record);
		break;
	case RECORDED_NAME:
		if (record->name.by_exec)
			tasks_exec(tasks, record);
		else
			thread_rename(tasks_thread(tasks, record->pid, record->tid),
				      record->name.text);
		break;
	case RECORDED_FORK:
		tasks_fork(tasks, record);
		break;
	case RECORDED_EXIT:
		tasks_exit(tasks, record);
		break;
	case RECORDED_LOSS:
		apply_loss(pipeline, record);
		break;
	}
}

bool pipeline_read_counters(struct pipeline *pipeline)
{
	bool has_jvm = false;
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link) {
		if (process->runtime && process->runtime->hotspot) {
			runtime_read_counters(process->runtime);
			has_jvm = true;
		}
	}
	return has_jvm;
}

void pipeline_settle(struct pipeline *pipeline)
{
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link)
		if (process->runtime)
			runtime_settle_names(process->runtime);
	for (const char *text; (text = notes_take(&pipeline->tasks.runtime_context.remarks));)
		opa_writer_add_remark(pipeline->writer, text);
}

void pipeline_finish(struct pipeline *pipeline)
{
	struct process *process;
	LIST_FOREACH(process, &pipeline->tasks.processes, link) {
		write_early_samples(pipeline, process);
		runtime_destroy(process->runtime, false);
		process->runtime = NULL;
	}
	pipeline_settle(pipeline);
}
