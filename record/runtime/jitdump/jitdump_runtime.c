#include "record/runtime/jitdump/jitdump_runtime.h"

#include <errno.h>

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "format/jit/code_file.h"
#include "format/jit/protocol.h"
#include "record/images/image.h"
#include "record/os/host.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/jitdump/deferred_symbols.h"
#include "record/runtime/jitdump/dump_rules.h"
#include "record/runtime/side_files.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"

enum {
	/* A perf map has no times, so only polls tell when each entry appeared. */
	POLL_INTERVAL_NS = 50 * 1000 * 1000,
	/* While that leaves many samples ambiguous, and for a time after. */
	QUICK_INTERVAL_NS = 1000 * 1000,
	QUICK_FOR_NS = 2000 * 1000 * 1000,
	/* A runtime that keeps a map starts it about when it first maps code. */
	MAP_EXPECTED_NS = 1000 * 1000 * 1000,
};

struct jitdump_runtime {
	struct runtime base;
	struct deferred_symbols symbols;
	struct seen_files seen;
	struct dump_rules rules;
	uint64_t updated_ns; /* when the dumps were last read for those */
	bool has_perf_map;
};

static struct jitdump_runtime *state_of(struct runtime *runtime)
{
	return (struct jitdump_runtime *)runtime;
}

static bool announces_code(const struct perf_mapping *mapping, struct announcement *ret)
{
	return announcement_parse(mapping->path, ret) && strcmp(ret->kind, SIDE_FILE_CODE) == 0;
}

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	struct announcement announcement;
	return mapping_is_generated_code(mapping, image) || path_is_jitdump(image->stored.path) ||
	       announces_code(mapping, &announcement);
}

static void init(struct runtime *runtime)
{
	struct runtime_process *process = runtime->process;
	state_of(runtime)->symbols = (struct deferred_symbols){
		.sink = process->sink, .image = &process->image, .runtime = process->number};
}

static void deinit(struct runtime *runtime)
{
	deferred_symbols_deinit(&state_of(runtime)->symbols);
	dump_rules_deinit(&state_of(runtime)->rules);
}

/* Takes over the descriptor. */
static void add_file(struct jitdump_runtime *state, const struct code_format *format, int fd,
		     const char *name)
{
	struct runtime_process *process = state->base.process;
	struct code_file *file = code_file_create(format, fd, name, &process->sink->warnings);
	state->updated_ns = 0;
	process->has_code_list = true;
	process->has_jitdump |= format == &jitdump_format;
	file->clock = process->files.clock;
	file->looked_ns = format == &perf_map_format ? process->files.had_no_map_ns : 0;
	deferred_symbols_add_file(&state->symbols, file);
}

/* Nothing announces a perf map, and it may be written as late as the exit. */
static void look_for_perf_map(struct jitdump_runtime *state, bool is_last)
{
	if (state->has_perf_map)
		return;
	struct side_files *files = &state->base.process->files;
	AUTO_FREE char *path = mem_printf("/tmp/perf-%u.map", files->inner_pid);
	int fd;
	struct error *error = files->access->open_perf_map(files, path, &fd);
	state->has_perf_map = !error;
	if (!error)
		add_file(state, &perf_map_format, fd, path);
	else if (is_last && error->system_errno != ENOENT)
		archive_sink_warn_unused(state->base.process->sink, error);
	else
		error_destroy(error);
}

static struct error *open_code_file(struct jitdump_runtime *state,
				    const struct perf_mapping *mapping, const struct image *image,
				    bool is_new)
{
	struct side_files *files = &state->base.process->files;
	/* perf may report one mapping twice. */
	is_new &= files->access->is_live;
	struct announcement announcement;
	int fd;
	if (announces_code(mapping, &announcement)) {
		if (!files->access->is_live ||
		    !seen_files_add(&state->seen, announcement.inode, is_new))
			return NULL;
		TRY(side_files_open_announced(files, &announcement, mapping->pinned_fd, &fd));
		AUTO_FREE char *name = mem_printf("the agent's file in process %u", files->pid);
		add_file(state, &jitdump_format, fd, name);
	} else if (path_is_jitdump(image->stored.path) &&
		   seen_files_add(&state->seen, mapping->inode, is_new)) {
		TRY(files->access->open_jitdump(files, mapping, &fd));
		add_file(state, &jitdump_format, fd, mapping->path);
	}
	return NULL;
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	struct error *error = open_code_file(state_of(runtime), &record->mapping, image, is_new);
	if (error)
		archive_sink_warn_unused(runtime->process->sink, error);
}

static void name_later(struct runtime *runtime, const struct frame_list *frames, uint64_t time_ns)
{
	array_for_each(frame, frames) {
		const struct opa_image *image = (*frame)->function->image;
		uint64_t addr;
		if (image->kind == OPA_IMAGE_ANONYMOUS &&
		    code_layout_to_addr(image->layout, (*frame)->offset, &addr))
			deferred_symbols_note(&state_of(runtime)->symbols, addr, time_ns,
					      frame == frames->items);
	}
}

static bool find_rule(struct runtime *runtime, const struct cpu *cpu, uint64_t addr,
		      bool is_return_address, uint64_t time_ns, struct unwind_rule *ret)
{
	(void)is_return_address;
	struct jitdump_runtime *state = state_of(runtime);
	bool is_outdated = time_ns > state->updated_ns;
	if (is_outdated)
		state->updated_ns = runtime->process->files.access->is_live
					    ? host_time_ns(CLOCK_MONOTONIC)
					    : UINT64_MAX;
	*ret = (struct unwind_rule){.kind = RULE_NONE};
	array_for_each(file, &state->symbols.files) {
		if ((*file)->format == &jitdump_format && is_outdated)
			code_file_update(*file, host_time_ns(CLOCK_MONOTONIC), false);
		runtime->process->has_changing_rules |= (*file)->has_unwinding;
		if ((*file)->has_unwinding && ret->kind == RULE_NONE)
			*ret = dump_rules_find(&state->rules, *file, cpu, addr, time_ns);
	}
	return ret->kind != RULE_NONE;
}

static uint64_t poll_files(struct runtime *runtime, uint64_t now_ns)
{
	struct jitdump_runtime *state = state_of(runtime);
	bool is_expected = !runtime->process->has_sole_runtime &&
			   now_ns < runtime->process->files.seen_ns + MAP_EXPECTED_NS;
	if (is_expected)
		look_for_perf_map(state, false);
	if (!deferred_symbols_poll(&state->symbols) && !is_expected)
		return RUNTIME_NEVER;
	uint64_t crowded_ns = state->symbols.crowded_ns;
	bool is_crowded = crowded_ns && now_ns < crowded_ns + QUICK_FOR_NS;
	return runtime_next_poll(now_ns, is_crowded ? QUICK_INTERVAL_NS : POLL_INTERVAL_NS);
}

static void flush(struct runtime *runtime)
{
	struct jitdump_runtime *state = state_of(runtime);
	if (state->symbols.segments.count)
		look_for_perf_map(state, false);
	deferred_symbols_flush(&state->symbols, false);
}

static void end_archive(struct runtime *runtime, bool has_exited)
{
	struct jitdump_runtime *state = state_of(runtime);
	if (state->symbols.segments.count)
		look_for_perf_map(state, true);
	deferred_symbols_flush(&state->symbols, has_exited);
	if (!has_exited && !runtime->process->has_sole_runtime &&
	    deferred_symbols_may_lack_names(&state->symbols))
		notes_add(
			&runtime->process->sink->warnings,
			"process %u had not yet listed some of its code when an archive ended: its "
			"named functions may be too low by what its anon rows hold",
			runtime->process->files.pid);
	deferred_symbols_forget_samples(&state->symbols);
}

static bool is_inherited(struct runtime *parent)
{
	look_for_perf_map(state_of(parent), false);
	return state_of(parent)->symbols.files.count;
}

static void inherit(struct runtime *child, const struct runtime *parent, uint64_t fork_ns)
{
	const struct jitdump_runtime *from = (const struct jitdump_runtime *)parent;
	array_for_each(file, &from->symbols.files) {
		struct code_file *copy = code_file_inherit(*file, fork_ns);
		if (copy)
			deferred_symbols_add_file(&state_of(child)->symbols, copy);
	}
	state_of(child)->seen = from->seen;
}

const struct runtime_type jitdump_runtime_type = {
	.detect = detect,
	.size = sizeof(struct jitdump_runtime),
	.init = init,
	.deinit = deinit,
	.note_mapping = note_mapping,
	.poll = poll_files,
	.flush = flush,
	.end_archive = end_archive,
	.name_later = name_later,
	.find_rule = find_rule,
	.is_inherited = is_inherited,
	.inherit = inherit,
};
