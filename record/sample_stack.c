#include "record/sample_stack.h"

#include "format/base/text.h"

struct chain_part {
	const uint64_t *addrs;
	size_t length;
};

struct site_finder {
	const struct stack_sources *sources;
	const struct walk *walk;
	struct hotspot *hotspot; /* NULL unless the process is a JVM */
	struct site java_code;
};

static struct chain_part chain_after(const struct perf_sample *sample,
				     enum perf_callchain_context marker)
{
	struct chain_part part = {0};
	for (size_t i = 0; i < sample->chain_length; i++) {
		if (!part.addrs && sample->chain[i] == (uint64_t)marker)
			part.addrs = &sample->chain[i + 1];
		else if (part.addrs && sample->chain[i] >= (uint64_t)PERF_CONTEXT_MAX)
			break;
		else if (part.addrs)
			part.length++;
	}
	return part;
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t addr)
{
	return addr - mapping->start + mapping->image_offset;
}

static struct site *find_site(void *context, uint64_t addr, bool is_return_address)
{
	struct site_finder *finder = context;
	const struct mapping *mapping = address_space_find(&finder->sources->process->space, addr);
	if (!mapping)
		return NULL;
	if (mapping->image->is_generated && finder->hotspot && hotspot_owns(finder->hotspot, addr))
		return &finder->java_code;
	return image_site_with_rule(mapping->image, finder->walk->cpu, offset_in(mapping, addr),
				    is_return_address);
}

static void add_lone_user_frame(const struct stack_sources *sources, uint64_t addr,
				struct frame_list *frames)
{
	const struct mapping *mapping = address_space_find(&sources->process->space, addr);
	struct site *site = mapping ? image_site(mapping->image, offset_in(mapping, addr))
				    : image_site(sources->unmapped, addr);
	array_push(frames, &site->frame);
}

static bool walk_java(void *context, bool was_interrupted, struct registers *registers,
		      struct frame_list *frames, enum opa_ending *cut_ret)
{
	const struct site_finder *finder = context;
	size_t depth = frames->count;
	if (hotspot_walk(finder->hotspot, &finder->walk->stack, was_interrupted, registers, frames,
			 cut_ret))
		return true;
	if (frames->count == depth)
		add_lone_user_frame(finder->sources, registers->pc - !was_interrupted, frames);
	return false;
}

static struct hotspot *begin_sample(const struct process *process, uint64_t time_ns)
{
	struct hotspot *hotspot = process->runtime ? process->runtime->hotspot : NULL;
	if (hotspot)
		hotspot_begin_sample(hotspot, time_ns);
	return hotspot;
}

static void add_user_leaf(const struct stack_sources *sources, const struct perf_record *record,
			  struct frame_list *frames)
{
	uint64_t addr = record->sample.ip;
	struct hotspot *hotspot = begin_sample(sources->process, record->time_ns);
	const struct mapping *mapping = address_space_find(&sources->process->space, addr);
	struct opa_frame *frame =
		hotspot && mapping && mapping->image->is_generated && hotspot_owns(hotspot, addr)
			? hotspot_leaf(hotspot, addr)
			: NULL;
	if (frame)
		array_push(frames, frame);
	else
		add_lone_user_frame(sources, addr, frames);
}

/*
 * The kernel's copy stops at the first page that was never touched, and frame pointers carry on
 * from there up to libc, which keeps none. But only one place calls its start of a thread.
 */
static enum opa_ending join_thread_root(struct frame_list *frames, enum opa_ending ending)
{
	struct opa_frame *last = *array_last(frames);
	if (last->function->image->kind != OPA_IMAGE_FILE)
		return ending;
	struct image *image = (struct image *)last->function->image;
	if (ending == OPA_ENDING_COPY_ENDED && last == image->thread_start) {
		array_push(frames, image->thread_root);
		return OPA_ENDING_WHOLE;
	}
	if (ending == OPA_ENDING_WHOLE && !image->thread_start && frames->count > 2 &&
	    array_last(frames)[-1]->function->image == &image->stored &&
	    array_last(frames)[-2]->function->image != &image->stored &&
	    text_starts_with(path_base_name(image->stored.path), "libc.so")) {
		image->thread_start = array_last(frames)[-1];
		image->thread_root = last;
	}
	return ending;
}

static enum opa_ending add_user_frames(const struct stack_sources *sources,
				       const struct perf_record *record, struct frame_list *frames)
{
	const struct perf_sample *sample = &record->sample;
	struct walk walk = {.find_site = find_site, .walk_runtime = walk_java};
	walk.cpu = sources->sampled_cpu->load_registers(sample, &walk.registers);
	struct site_finder finder = {.sources = sources,
				     .walk = &walk,
				     .hotspot = begin_sample(sources->process, record->time_ns)};
	walk.context = &finder;
	walk.runtime_site = &finder.java_code;
	walk.stack = (struct stack_copy){walk.registers.values[walk.cpu->stack_pointer],
					 sample->stack, sample->stack_size, walk.cpu->word_size};
	/* The chain starts with the leaf's own address. */
	struct chain_part chain = chain_after(sample, PERF_CONTEXT_USER);
	if (chain.length) {
		walk.chain = chain.addrs + 1;
		walk.chain_length = chain.length - 1;
	}
	size_t kernel_depth = frames->count;
	enum opa_ending ending = unwind(&walk, frames);
	if (frames->count == kernel_depth)
		add_lone_user_frame(sources, walk.registers.pc, frames);
	return join_thread_root(frames, ending);
}

enum opa_ending sample_stack(const struct stack_sources *sources, const struct perf_record *record,
			     struct frame_list *ret)
{
	const struct perf_sample *sample = &record->sample;
	ret->count = 0;
	if (sample->in_kernel) {
		struct chain_part chain = chain_after(sample, PERF_CONTEXT_KERNEL);
		array_push(ret, kernel_frame(sources->kernel, sample->ip, false));
		for (size_t i = 1; i < chain.length; i++)
			array_push(ret, kernel_frame(sources->kernel, chain.addrs[i], true));
		/* The kernel stops at its limit without saying so. */
		if (chain.length >= PERF_MAX_STACK_DEPTH)
			return OPA_ENDING_TOO_DEEP;
		if (sources->sampled_cpu &&
		    (!sample->register_count || sources->process->is_in_exec))
			return OPA_ENDING_KERNEL_ONLY;
	}
	if (sources->sampled_cpu && sample->register_count)
		return add_user_frames(sources, record, ret);
	if (!sample->in_kernel)
		add_user_leaf(sources, record, ret);
	return sources->sampled_cpu ? OPA_ENDING_NO_RULE : OPA_ENDING_NOT_WALKED;
}
