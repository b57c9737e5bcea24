#include "record/runtime/python/python_runtime.h"

#include <errno.h>

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/notes.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/rule.h"
#include "record/bpf/kernel/python.h"
#include "record/images/image.h"
#include "record/os/proc_files.h"
#include "record/os/remote.h"
#include "record/runtime/python/codes.h"
#include "record/runtime/python/layout.h"
#include "record/runtime/python/merge.h"
#include "record/runtime/python/probe.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

enum {
	TRAMPOLINE_SIZE = 32,
	FORGETTING_INTERVAL_NS = 100 * 1000 * 1000,
};

struct python_runtime {
	struct runtime base;
	struct python_process facts; /* its runtime is 0 until an interpreter is recognised */
	struct remote memory;
	struct python_codes codes;
	struct python_merger merger;
	char *problem; /* to tell of, once the process has a sample */
	bool has_samples;
	struct unwind_rule trampoline_rule; /* at its call */
};

static struct python_runtime *state_of(struct runtime *runtime)
{
	return (struct python_runtime *)runtime;
}

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	return image->binary && python_may_be_in(mapping->path, image->binary->file) &&
	       python_is_in(image->binary->file);
}

static void init(struct runtime *runtime)
{
	struct python_runtime *state = state_of(runtime);
	state->memory = (struct remote){.fd = -1, .is_gone = true};
	state->codes = (struct python_codes){.layout = &state->facts.layout,
					     .memory = &state->memory,
					     .image = &runtime->process->image};
}

static void deinit(struct runtime *runtime)
{
	struct python_runtime *state = state_of(runtime);
	if (state->facts.runtime && runtime->context)
		python_probe_remove(runtime->context, runtime->process->files.pid);
	python_codes_deinit(&state->codes);
	python_merger_deinit(&state->merger);
	fd_close_at(&state->memory.fd);
	free(state->problem);
}

static void start(struct python_runtime *state, const struct python_process *facts)
{
	struct runtime_process *process = state->base.process;
	uint32_t pid = process->files.pid;
	state->facts = *facts;
	state->memory = (struct remote){.fd = proc_open_memory(pid), .pid = pid};
	state->memory.is_gone = state->memory.fd < 0;
	if (state->memory.is_gone && errno != ENOENT && errno != ESRCH)
		state->problem = mem_printf(
			"the memory of the Python in process %u may not be read (%s), so it may "
			"have only native frames; see kernel.yama.ptrace_scope",
			pid, strerror(errno));
	process->is_read_by_walks = true;
	python_probe_add(state->base.context, pid, process->files.inner_pid, facts);
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	(void)is_new;
	struct python_runtime *state = state_of(runtime);
	if (state->facts.runtime || state->problem || !runtime->context ||
	    !detect(&record->mapping, image))
		return;
	struct python_process facts = {0};
	struct error *error = python_describe(image->binary->file, &facts);
	if (error) {
		state->problem = mem_printf("%s has only native frames: %s", image->stored.path,
					    error->message);
		error_destroy(error);
		return;
	}
	uint64_t bias = runtime_load_bias(image->binary->file, &record->mapping);
	facts.runtime += bias;
	facts.code_type += bias;
	start(state, &facts);
}

static void note_data(struct runtime *runtime, const struct perf_record *record)
{
	struct cursor chain = cursor_over(record->sample.runtime_data, record->sample.runtime_size);
	for (struct python_item item; python_codes_take(&state_of(runtime)->codes, &chain, &item);)
		continue;
}

static enum opa_unwind_status merge(struct runtime *runtime, const struct perf_record *record,
				    const struct addr_list *sps, struct frame_list *frames,
				    enum opa_unwind_status unwind_status)
{
	struct python_runtime *state = state_of(runtime);
	state->has_samples = true;
	return state->facts.runtime ? python_merge(&state->merger, &state->codes, record, sps,
						   frames, unwind_status)
				    : unwind_status;
}

/* All trampolines of -X perf are alike, and may be met after the process has gone. */
static bool find_rule(struct runtime *runtime, const struct cpu *cpu, uint64_t addr,
		      bool is_return_address, uint64_t time_ns, struct unwind_rule *ret)
{
	(void)time_ns;
	struct python_runtime *state = state_of(runtime);
	uint8_t code[TRAMPOLINE_SIZE];
	uint64_t start = addr & ~UINT64_C(3);
	size_t size = remote_read_some(&state->memory, start, code, sizeof(code));
	const struct bare_code bare = {.is_return_address = is_return_address,
				       .around = code,
				       .around_size = size,
				       .at = (size_t)(addr - start)};
	if (size == sizeof(code))
		*ret = cpu->bare_code_rule(cpu, &bare);
	else
		*ret = is_return_address ? state->trampoline_rule : (struct unwind_rule){0};
	bool is_proven = ret->kind != RULE_NONE && !ret->is_assumed;
	if (is_proven && is_return_address)
		state->trampoline_rule = *ret;
	return is_proven;
}

/* Code that is not known has lost its description on the way. */
static uint64_t poll_codes(struct runtime *runtime, uint64_t now_ns)
{
	struct python_runtime *state = state_of(runtime);
	if (state->codes.has_missed)
		python_probe_forget_code(runtime->context);
	state->codes.has_missed = false;
	return state->has_samples ? runtime_next_poll(now_ns, FORGETTING_INTERVAL_NS)
				  : RUNTIME_NEVER;
}

static void flush(struct runtime *runtime)
{
	struct python_runtime *state = state_of(runtime);
	if (state->problem && state->has_samples)
		notes_add(&runtime->process->sink->warnings, "%s", state->problem);
	if (python_codes_trim(&state->codes)) {
		runtime->process->forgettings++;
		python_probe_forget_code(runtime->context);
	}
}

static bool is_inherited(struct runtime *parent)
{
	return state_of(parent)->facts.runtime;
}

static void inherit(struct runtime *child, const struct runtime *parent, uint64_t fork_ns)
{
	(void)fork_ns;
	const struct python_runtime *from = (const struct python_runtime *)parent;
	state_of(child)->trampoline_rule = from->trampoline_rule;
	start(state_of(child), &from->facts);
}

const struct runtime_type python_runtime_type = {
	.detect = detect,
	.size = sizeof(struct python_runtime),
	.init = init,
	.deinit = deinit,
	.note_mapping = note_mapping,
	.poll = poll_codes,
	.flush = flush,
	.note_data = note_data,
	.merge = merge,
	.find_rule = find_rule,
	.is_inherited = is_inherited,
	.inherit = inherit,
};
