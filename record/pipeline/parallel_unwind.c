#include "record/pipeline/parallel_unwind.h"

#include "format/base/map.h"
#include "format/base/thread_pool.h"
#include "record/runtime/runtime_set.h"

enum {
	/* Neighbours share cache lines. */
	RUN_LENGTH = 16
};

struct batch {
	struct walked_stack *stacks;
	const struct stack_sources *sources;
	struct perf_record *const *records;
	size_t count;
};

void parallel_unwind_deinit(struct parallel_unwind *parallel)
{
	thread_pool_destroy(parallel->pool);
	array_for_each(stack, &parallel->stacks)
		array_deinit(&stack->frames);
	array_deinit(&parallel->stacks);
}

static bool changes_code(const struct perf_record *record)
{
	return record->kind == RECORDED_MAPPING ||
	       (record->kind == RECORDED_NAME && record->name.by_exec) ||
	       (record->kind == RECORDED_FORK && record->pid != record->parent.pid);
}

static void assign(const struct batch *batch, const struct tasks *tasks, unsigned worker_count)
{
	AUTO(map_deinit) struct map changed = {0};
	bool all_have_changed = false;
	for (size_t i = 0; i < batch->count; i++) {
		const struct perf_record *record = batch->records[i];
		struct walked_stack *stack = &batch->stacks[i];
		stack->process = NULL;
		if (changes_code(record))
			map_put_number(&changed, record->pid, 1);
		all_have_changed |=
			record->kind == RECORDED_LOSS && record->loss.kind == OPA_LOST_RECORDS;
		if (record->kind != RECORDED_SAMPLE || all_have_changed ||
		    map_get(&changed, record->pid).number)
			continue;
		struct process *process = tasks_find_process(tasks, record->pid);
		if (!process || process->is_stale || process->is_in_exec)
			continue;
		stack->process = process;
		stack->process_serial = process->serial;
		/* What has been read from a process changes with each walk. */
		const struct runtime_set *runtimes = process->runtimes;
		bool needs_one_thread = runtimes && runtimes->process.is_read_by_walks;
		stack->worker =
			(unsigned)((needs_one_thread ? runtimes->process.number : i / RUN_LENGTH) %
				   worker_count);
	}
}

static void walk_share(void *context, unsigned worker)
{
	const struct batch *batch = context;
	for (size_t i = 0; i < batch->count; i++) {
		struct walked_stack *stack = &batch->stacks[i];
		if (stack->worker != worker || !stack->process)
			continue;
		bool has_missed = false;
		struct stack_sources sources = *batch->sources;
		sources.process = stack->process;
		sources.has_missed = &has_missed;
		stack->unwind_status = sample_stack(&sources, batch->records[i], &stack->frames);
		if (has_missed)
			stack->process = NULL;
	}
}

void parallel_unwind_run(struct parallel_unwind *parallel, const struct tasks *tasks,
			 const struct stack_sources *sources, struct perf_record *const *records,
			 size_t count)
{
	(void)array_slot(&parallel->stacks, count);
	struct batch batch = {parallel->stacks.items, sources, records, count};
	assign(&batch, tasks, thread_pool_size(parallel->pool));
	thread_pool_run(parallel->pool, walk_share, &batch);
}
