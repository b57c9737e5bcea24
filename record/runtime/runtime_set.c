#include "record/runtime/runtime_set.h"

#include <sys/param.h>

#include "record/images/jit_image.h"

bool runtime_registry_detects(const struct runtime_registry *registry,
			      const struct perf_mapping *mapping, const struct image *image)
{
	for (const struct runtime_type *const *type = registry->types; *type; type++)
		if ((*type)->detect(mapping, image))
			return true;
	return false;
}

struct runtime_set *runtime_set_create(struct runtime_registry *registry, uint32_t pid,
				       const char *name, const struct image *application,
				       uint64_t seen_ns)
{
	struct runtime_set *set = mem_zeroed(1, sizeof(*set));
	set->registry = registry;
	struct runtime_process *process = &set->process;
	*process = (struct runtime_process){
		.sink = registry->sink, .number = ++registry->sets_made, .name = name};
	registry->access->init(registry->access->context, &process->files, pid, seen_ns);
	process->files.access = registry->access;
	AUTO_FREE char *path = mem_printf("%u.jo", pid);
	jit_image_init(&process->image, path, application ? application->stored.elf_machine : 0);
	if (process->files.root_fd >= 0)
		process->image.sampled.owner = process->image.named.owner =
			1ULL + process->files.uid;
	return set;
}

void runtime_set_destroy(struct runtime_set *set)
{
	if (!set)
		return;
	if (set->process.sink->writer)
		runtime_set_end_archive(set, true);
	array_for_each(runtime, &set->runtimes) {
		if ((*runtime)->type->deinit)
			(*runtime)->type->deinit(*runtime);
		free(*runtime);
	}
	array_deinit(&set->runtimes);
	side_files_deinit(&set->process.files);
	free(set);
}

static struct runtime *find_or_start(struct runtime_set *set, const struct runtime_type *type)
{
	array_for_each(runtime, &set->runtimes)
		if ((*runtime)->type == type)
			return *runtime;
	struct runtime *runtime = mem_zeroed(1, type->size);
	*runtime = (struct runtime){.type = type, .process = &set->process};
	for (size_t i = 0; i < COUNT_OF(set->registry->contexts); i++)
		if (set->registry->contexts[i].type == type)
			runtime->context = set->registry->contexts[i].context;
	if (type->init)
		type->init(runtime);
	array_push(&set->runtimes, runtime);
	set->registry->next_poll_ns = 0;
	return runtime;
}

void runtime_set_note_mapping(struct runtime_set *set, const struct perf_record *record,
			      const struct image *image, bool is_new)
{
	for (const struct runtime_type *const *type = set->registry->types; *type; type++)
		if ((*type)->detect(&record->mapping, image))
			find_or_start(set, *type);
	array_for_each(runtime, &set->runtimes)
		(*runtime)->type->note_mapping(*runtime, record, image, is_new);
}

void runtime_set_name_later(struct runtime_set *set, const struct frame_list *frames,
			    uint64_t time_ns)
{
	for (const struct runtime_type *const *type = set->registry->types; *type; type++)
		if ((*type)->name_later)
			(*type)->name_later(find_or_start(set, *type), frames, time_ns);
}

static bool is_inherited(struct runtime *runtime)
{
	return !runtime->process->has_sole_runtime && runtime->type->is_inherited &&
	       runtime->type->is_inherited(runtime);
}

bool runtime_set_is_inherited(struct runtime_set *parent)
{
	array_for_each(runtime, &parent->runtimes)
		if (is_inherited(*runtime))
			return true;
	return false;
}

void runtime_set_inherit(struct runtime_set *child, struct runtime_set *parent, uint64_t fork_ns)
{
	array_for_each(runtime, &parent->runtimes) {
		const struct runtime_type *type = (*runtime)->type;
		if (is_inherited(*runtime))
			type->inherit(find_or_start(child, type), *runtime, fork_ns);
	}
}

void runtime_set_begin_sample(struct runtime_set *set, const struct perf_record *sample)
{
	if (!set)
		return;
	array_for_each(runtime, &set->runtimes)
		if ((*runtime)->type->unwinder)
			(*runtime)->type->unwinder->begin_sample(*runtime, sample);
}

struct runtime *runtime_set_find_owner(struct runtime_set *set, const struct image *image,
				       uint64_t addr, bool *has_missed)
{
	array_for_each(runtime, &set->runtimes) {
		const struct runtime_unwinder *unwinder = (*runtime)->type->unwinder;
		if (unwinder && unwinder->owns(*runtime, image, addr, has_missed))
			return *runtime;
	}
	return NULL;
}

void runtime_set_note_data(struct runtime_set *set, const struct perf_record *record)
{
	for (size_t i = 0; set && i < set->runtimes.count; i++)
		if (set->runtimes.items[i]->type->note_data)
			set->runtimes.items[i]->type->note_data(set->runtimes.items[i], record);
}

enum opa_unwind_status runtime_set_merge(struct runtime_set *set, const struct perf_record *record,
					 const struct addr_list *sps, struct frame_list *frames,
					 enum opa_unwind_status unwind_status)
{
	for (size_t i = 0; set && i < set->runtimes.count; i++) {
		struct runtime *runtime = set->runtimes.items[i];
		if (runtime->type->merge)
			unwind_status =
				runtime->type->merge(runtime, record, sps, frames, unwind_status);
	}
	return unwind_status;
}

bool runtime_set_find_rule(struct runtime_set *set, const struct cpu *cpu, uint64_t addr,
			   bool is_return_address, uint64_t time_ns, struct unwind_rule *ret)
{
	for (size_t i = 0; set && i < set->runtimes.count; i++) {
		struct runtime *runtime = set->runtimes.items[i];
		if (runtime->type->find_rule &&
		    runtime->type->find_rule(runtime, cpu, addr, is_return_address, time_ns, ret))
			return true;
	}
	return false;
}

char *runtime_set_name_thread(struct runtime_set *set, uint32_t tid)
{
	array_for_each(runtime, &set->runtimes)
		if ((*runtime)->type->name_thread)
			return (*runtime)->type->name_thread(*runtime, tid);
	return NULL;
}

void runtime_set_poll(struct runtime_set *set, uint64_t now_ns, bool polls_all)
{
	array_for_each(item, &set->runtimes) {
		struct runtime *runtime = *item;
		if (!runtime->type->poll)
			continue;
		if (polls_all || now_ns >= runtime->next_poll_ns)
			runtime->next_poll_ns = runtime->type->poll(runtime, now_ns);
		set->registry->next_poll_ns =
			MIN(set->registry->next_poll_ns, runtime->next_poll_ns);
	}
}

void runtime_set_flush(struct runtime_set *set)
{
	array_for_each(runtime, &set->runtimes) {
		if ((*runtime)->type->flush)
			(*runtime)->type->flush(*runtime);
		/* It may have come upon something to watch. */
		if ((*runtime)->next_poll_ns == RUNTIME_NEVER)
			(*runtime)->next_poll_ns = set->registry->next_poll_ns = 0;
	}
}

void runtime_set_end_archive(struct runtime_set *set, bool has_exited)
{
	array_for_each(runtime, &set->runtimes)
		if ((*runtime)->type->end_archive)
			(*runtime)->type->end_archive(*runtime, has_exited);
		else if ((*runtime)->type->flush)
			(*runtime)->type->flush(*runtime);
}
