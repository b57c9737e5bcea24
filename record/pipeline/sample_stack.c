#include "record/pipeline/sample_stack.h"

#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "record/images/address_space.h"
#include "record/pipeline/mapping_check.h"
#include "record/runtime/runtime.h"
#include "record/runtime/runtime_set.h"
#include "record/unwind/go_stacks.h"

/* The most frames that come before main. */
enum {
	ENTRY_FRAMES = 3,
	MAX_REPAIRS = 8,
};

/* A walk of one sample. If it meets an outdated mapping, that is repaired and the walk repeated. */
struct attempt {
	struct stack_sources sources;
	uint64_t time_ns;
	size_t kernel_depth;
	bool may_repair, has_sought_gap;
	uint64_t outdated_addr;                                     /* or 0 */
	const struct mapping *first_unconfirmed, *last_unconfirmed; /* see find_doubtful() */
	const struct mapping *doubtful;                             /* counts as unmapped */
	struct addr_list sps; /* only where an interpreter's frames are to be merged in */
};

struct chain_part {
	const uint64_t *addrs;
	size_t length;
};

struct entry_finder {
	struct attempt *attempt;
	const struct walk *walk;
	struct unwind_entry runtime_code; /* stands for any address that a runtime owns */
	struct runtime *owner;            /* of the last such address */
	const struct mapping *last_mapping;
	struct cursor runtime_data;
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

bool sample_follows_exec(const struct process *process, const struct perf_sample *sample)
{
	if (sample->stack_size || !sample->in_kernel)
		return true;
	struct chain_part chain = chain_after(sample, PERF_CONTEXT_USER);
	return !sample->register_count && chain.length &&
	       address_space_find(&process->space, chain.addrs[0]);
}

static uint64_t offset_in(const struct mapping *mapping, uint64_t addr)
{
	return addr - mapping->start + mapping->image_offset;
}

static const struct mapping *find_mapping(struct attempt *attempt, uint64_t addr)
{
	const struct process *process = attempt->sources.process;
	struct mapping *mapping = address_space_find(&process->space, addr);
	if (!mapping || mapping == attempt->doubtful ||
	    !mapping_is_valid_at(mapping, attempt->time_ns))
		return NULL;
	if (!attempt->sources.images)
		return mapping;
	if (attempt->outdated_addr || !mapping_check(process, mapping, attempt->time_ns)) {
		if (attempt->may_repair && !attempt->outdated_addr)
			attempt->outdated_addr = addr;
		return NULL;
	}
	if (mapping_is_unconfirmed(process, mapping, attempt->time_ns)) {
		attempt->last_unconfirmed = mapping;
		if (!attempt->first_unconfirmed)
			attempt->first_unconfirmed = mapping;
	}
	return mapping;
}

static struct runtime *find_owner(const struct attempt *attempt, const struct mapping *mapping,
				  uint64_t addr)
{
	struct runtime_set *runtimes = attempt->sources.process->runtimes;
	return runtimes && mapping ? runtime_set_find_owner(runtimes, mapping->image, addr,
							    attempt->sources.has_missed)
				   : NULL;
}

static struct unwind_entry *find_entry(void *context, uint64_t addr, bool is_return_address)
{
	struct entry_finder *finder = context;
	struct attempt *attempt = finder->attempt;
	if (!mapping_holds(finder->last_mapping, addr))
		finder->last_mapping = find_mapping(attempt, addr);
	const struct mapping *mapping = finder->last_mapping;
	if (!mapping)
		return NULL;
	struct runtime *owner = find_owner(attempt, mapping, addr);
	if (owner) {
		finder->owner = owner;
		return &finder->runtime_code;
	}
	struct unwind_entry *known =
		map_get(&mapping->image->entry_by_offset, offset_in(mapping, addr)).pointer;
	struct runtime_set *runtimes = attempt->sources.process->runtimes;
	bool may_change =
		mapping->image->is_generated && runtimes && runtimes->process.has_changing_rules;
	if (known && known->has_rule && !may_change)
		return known;
	if (attempt->sources.has_missed) {
		*attempt->sources.has_missed = true;
		return NULL;
	}
	if (known)
		known->has_rule = false;
	known = image_entry_with_rule(mapping->image, finder->walk->cpu, offset_in(mapping, addr),
				      is_return_address);
	struct unwind_rule rule;
	if (mapping->image->is_generated &&
	    runtime_set_find_rule(runtimes, finder->walk->cpu, addr, is_return_address,
				  attempt->time_ns, &rule))
		known->rule = rule;
	return known;
}

static uint32_t find_depth(void *context, struct unwind_entry *entry)
{
	bool *has_missed = ((const struct entry_finder *)context)->attempt->sources.has_missed;
	if (!entry->has_depth && has_missed)
		*has_missed = true;
	else if (!entry->has_depth)
		image_find_depth(entry);
	return entry->depth;
}

static void add_lone_user_frame(struct attempt *attempt, uint64_t addr, struct frame_list *frames)
{
	const struct mapping *mapping = find_mapping(attempt, addr);
	if (!mapping && addr && attempt->may_repair && !attempt->outdated_addr &&
	    !attempt->has_sought_gap && mapping_check_may_fill_gap(attempt->sources.process)) {
		attempt->outdated_addr = addr;
		attempt->has_sought_gap = true;
	}
	struct image *image = mapping ? mapping->image : attempt->sources.unmapped;
	uint64_t offset = mapping ? offset_in(mapping, addr) : addr;
	struct unwind_entry *entry = attempt->sources.has_missed
					     ? map_get(&image->entry_by_offset, offset).pointer
					     : image_entry(image, offset);
	if (entry)
		array_push(frames, &entry->frame);
	else if (attempt->sources.has_missed)
		*attempt->sources.has_missed = true;
}

static void add_kernel_frame(struct attempt *attempt, uint64_t addr, bool is_return_address,
			     struct frame_list *frames)
{
	struct opa_frame *frame =
		attempt->sources.has_missed
			? kernel_known_frame(attempt->sources.kernel, addr, is_return_address,
					     attempt->time_ns)
			: kernel_frame(attempt->sources.kernel, addr, is_return_address);
	if (frame)
		array_push(frames, frame);
	else if (attempt->sources.has_missed)
		*attempt->sources.has_missed = true;
}

static bool is_in_libc(const struct opa_frame *frame)
{
	const struct opa_image *image = frame->function->image;
	return image->kind == OPA_IMAGE_FILE &&
	       text_starts_with(path_base_name(image->path), "libc.so");
}

static size_t chain_limit(const struct perf_sample *sample)
{
	return sample->chain_limit ? sample->chain_limit : PERF_MAX_STACK_DEPTH;
}

/* libc keeps no frame pointers, so a chain that is whole can end at any of these. */
static bool is_near_entry(const struct opa_frame *frame, const struct opa_frame *callee)
{
	static const char *const names[] = {
		"_start",       "__libc_start_main", "__libc_start_call_main",
		"start_thread", "_dl_start_user",    "runtime.goexit"};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (text_starts_with(frame->function->name, names[i]) &&
		    strchr("@.", frame->function->name[strlen(names[i])]))
			return true;
	return is_in_libc(frame) && strcmp(callee->function->name, "main") == 0;
}

/* Nothing says why the kernel's walk ended, so only a name shows that it went all the way. */
static enum opa_unwind_status add_user_chain(struct attempt *attempt,
					     const struct perf_sample *sample,
					     struct chain_part chain, struct frame_list *frames)
{
	size_t kernel_depth = frames->count;
	/* With precise sampling, the chain starts some instructions after the sample. */
	add_lone_user_frame(attempt, sample->in_kernel ? chain.addrs[0] : sample->ip, frames);
	for (size_t i = 1; i < chain.length &&
			   address_space_find(&attempt->sources.process->space, chain.addrs[i] - 1);
	     i++)
		add_lone_user_frame(attempt, chain.addrs[i] - 1, frames);
	for (size_t i = frames->count; i > kernel_depth + 1 && i + ENTRY_FRAMES > frames->count;
	     i--)
		if (is_near_entry(frames->items[i - 1], frames->items[i - 2]))
			return OPA_UNWIND_UNPROVEN;
	return frames->count >= chain_limit(sample) ? OPA_UNWIND_TOO_DEEP : OPA_UNWIND_NO_RULE;
}

static bool is_owned(void *context, uint64_t addr)
{
	const struct entry_finder *finder = context;
	const struct attempt *attempt = finder->attempt;
	return find_owner(attempt, address_space_find(&attempt->sources.process->space, addr),
			  addr) == finder->owner;
}

static void add_plain_frame(void *context, uint64_t addr, struct frame_list *frames)
{
	add_lone_user_frame(((struct entry_finder *)context)->attempt, addr, frames);
}

static void add_gap(void *context, struct frame_list *frames)
{
	add_lone_user_frame(((struct entry_finder *)context)->attempt, 0, frames);
}

static void take_other_stack(const struct process *process, const struct perf_sample *sample,
			     struct walk *walk)
{
	struct go_other_stack other;
	if (!process->runtimes || !process->runtimes->process.has_go_stacks ||
	    sample->runtime_size < sizeof(other))
		return;
	memcpy(&other, sample->runtime_data, sizeof(other));
	walk->other_stack =
		(struct stack_copy){other.addr, sample->runtime_data + sizeof(other),
				    sample->runtime_size - sizeof(other), sizeof(uint64_t)};
	walk->other_pc = other.pc;
}

static bool walk_runtime(void *context, bool was_interrupted, struct registers *registers,
			 struct frame_list *frames, enum opa_unwind_status *status_ret)
{
	const struct entry_finder *finder = context;
	size_t depth = frames->count;
	const struct runtime_walk own = {&finder->walk->stack, finder->runtime_data,
					 was_interrupted,      is_owned,
					 add_plain_frame,      context};
	if (finder->owner->type->unwinder->walk(finder->owner, &own, registers, frames, status_ret))
		return true;
	if (frames->count == depth)
		add_lone_user_frame(finder->attempt, registers->pc - !was_interrupted, frames);
	return false;
}

static void add_user_leaf(struct attempt *attempt, const struct perf_record *record,
			  struct frame_list *frames)
{
	uint64_t addr = record->sample.ip;
	runtime_set_begin_sample(attempt->sources.process->runtimes, record);
	const struct mapping *mapping = address_space_find(&attempt->sources.process->space, addr);
	struct runtime *owner = find_owner(attempt, mapping, addr);
	struct opa_frame *frame = owner ? owner->type->unwinder->leaf(owner, addr) : NULL;
	if (frame)
		array_push(frames, frame);
	else
		add_lone_user_frame(attempt, addr, frames);
}

/*
 * The kernel's copy stops at the first page that was never touched, and frame pointers carry on
 * from there up to libc, which keeps none. But only one place calls its start of a thread.
 */
static enum opa_unwind_status join_thread_root(struct attempt *attempt, struct frame_list *frames,
					       enum opa_unwind_status unwind_status)
{
	if (!frames->count)
		return unwind_status;
	struct opa_frame *last = *array_last(frames);
	if (last->function->image->kind != OPA_IMAGE_FILE)
		return unwind_status;
	struct image *image = (struct image *)last->function->image;
	if (unwind_status == OPA_UNWIND_COPY_ENDED && last == image->thread_start) {
		array_push(frames, image->thread_root);
		return OPA_UNWIND_WHOLE;
	}
	if (unwind_status == OPA_UNWIND_COPY_ENDED &&
	    strcmp(last->function->name, "start_thread") == 0 && is_in_libc(last))
		return OPA_UNWIND_WHOLE;
	if (unwind_status == OPA_UNWIND_WHOLE && !image->thread_start && frames->count > 2 &&
	    array_last(frames)[-1]->function->image == &image->stored &&
	    array_last(frames)[-2]->function->image != &image->stored && is_in_libc(last) &&
	    !attempt->sources.has_missed) {
		image->thread_start = array_last(frames)[-1];
		image->thread_root = last;
	}
	return unwind_status;
}

/* Only the stack that a thread was born on is sure to last as long as it does. */
static bool is_thread_root(const struct opa_frame *frame)
{
	const struct opa_image *image = frame->function->image;
	return image->kind == OPA_IMAGE_FILE && frame == ((const struct image *)image)->thread_root;
}

static const struct cpu *load_registers(const struct sampled_cpu *sampled,
					const struct perf_record *record, struct registers *ret)
{
	const struct perf_sample *sample = &record->sample;
	if (record->kind != RECORDED_WAIT)
		return sampled->load_registers(sample, ret);
	ret->pc = sample->registers[WAIT_PC];
	bool is_wide = (sample->registers[WAIT_SP] | ret->pc) > UINT32_MAX;
	const struct cpu *cpu = is_wide || !sampled->narrow ? sampled->wide : sampled->narrow;
	ret->values[cpu->stack_pointer] = sample->registers[WAIT_SP];
	ret->known = 1U << cpu->stack_pointer;
	if (!cpu->has_link_register) {
		ret->values[cpu->return_address] = ret->pc;
		ret->known |= 1U << cpu->return_address;
	}
	return cpu;
}

static enum opa_unwind_status add_user_frames(struct attempt *attempt,
					      const struct perf_record *record,
					      struct frame_list *frames)
{
	const struct perf_sample *sample = &record->sample;
	uint64_t top = 0;
	struct walk walk = {.find_entry = find_entry,
			    .walk_runtime = walk_runtime,
			    .find_depth = find_depth,
			    .add_gap = add_gap,
			    .top_ret = &top};
	walk.cpu = load_registers(attempt->sources.sampled_cpu, record, &walk.registers);
	struct entry_finder finder = {
		.attempt = attempt,
		.walk = &walk,
		.runtime_data = cursor_over(sample->runtime_data, sample->runtime_size)};
	runtime_set_begin_sample(attempt->sources.process->runtimes, record);
	walk.context = &finder;
	walk.sps_ret = sample->runtime_size ? &attempt->sps : NULL;
	walk.runtime_entry = &finder.runtime_code;
	walk.stack = (struct stack_copy){walk.registers.values[walk.cpu->stack_pointer],
					 sample->stack, sample->stack_size, walk.cpu->word_size};
	take_other_stack(attempt->sources.process, sample, &walk);
	/* The chain starts with the leaf's own address. */
	struct chain_part chain = chain_after(sample, PERF_CONTEXT_USER);
	if (chain.length) {
		walk.chain = chain.addrs + 1;
		walk.chain_length = chain.length - 1;
	}
	/* Exec replaces the memory some time before the record that says so. */
	if (sample->in_kernel && !sample->stack_size &&
	    !address_space_find(&attempt->sources.process->space, walk.registers.pc))
		return OPA_UNWIND_KERNEL_ONLY;
	size_t kernel_depth = frames->count;
	enum opa_unwind_status unwind_status = unwind(&walk, frames);
	if (frames->count == kernel_depth)
		add_lone_user_frame(attempt, walk.registers.pc, frames);
	/* The top may be that of an earlier thread with this tid. */
	if (unwind_status == OPA_UNWIND_COPY_ENDED)
		stack_tops_set(attempt->sources.tops, record->tid, 0);
	else if (unwind_status == OPA_UNWIND_WHOLE && top && is_thread_root(*array_last(frames)))
		stack_tops_set(attempt->sources.tops, record->tid, top);
	return join_thread_root(attempt, frames, unwind_status);
}

static enum opa_unwind_status walk_once(struct attempt *attempt, const struct perf_record *record,
					struct frame_list *ret)
{
	const struct perf_sample *sample = &record->sample;
	ret->count = attempt->sps.count = 0;
	if (sample->in_kernel) {
		struct chain_part chain = chain_after(sample, PERF_CONTEXT_KERNEL);
		add_kernel_frame(attempt, sample->ip, false, ret);
		for (size_t i = 1; i < chain.length; i++)
			add_kernel_frame(attempt, chain.addrs[i], true, ret);
		attempt->kernel_depth = ret->count;
		/* The kernel stops at its limit without saying so. */
		if (chain.length >= chain_limit(sample))
			return OPA_UNWIND_TOO_DEEP;
		if (sample->omits_user_stack && !attempt->sources.process->is_kernel_thread)
			return OPA_UNWIND_NO_RULE;
		if (attempt->sources.sampled_cpu &&
		    (!sample->register_count || attempt->sources.process->is_in_exec))
			return OPA_UNWIND_KERNEL_ONLY;
	}
	if (attempt->sources.sampled_cpu && sample->register_count)
		return add_user_frames(attempt, record, ret);
	struct chain_part chain = chain_after(sample, PERF_CONTEXT_USER);
	if (!attempt->sources.sampled_cpu && chain.length && !attempt->sources.process->is_in_exec)
		return add_user_chain(attempt, sample, chain, ret);
	if (!sample->in_kernel)
		add_user_leaf(attempt, record, ret);
	else if (sample->chain_length)
		return OPA_UNWIND_KERNEL_ONLY;
	return attempt->sources.sampled_cpu || sample->omits_user_stack ? OPA_UNWIND_NO_RULE
									: OPA_UNWIND_NOT_WALKED;
}

static bool has_one_frame_in(const struct frame_list *frames, const struct mapping *mapping)
{
	size_t count = 0;
	array_for_each(frame, frames)
		count += (*frame)->function->image == &mapping->image->stored;
	return count == 1;
}

/*
 * For a library that had gone before it could be confirmed, the stack is the only evidence. Its
 * rules would not lead through other code to a second frame in it, nor from a callee to the root.
 */
static const struct mapping *find_doubtful(const struct attempt *attempt,
					   const struct frame_list *frames,
					   enum opa_unwind_status unwind_status)
{
	const struct mapping *first = attempt->first_unconfirmed, *last = attempt->last_unconfirmed;
	/* With no callers recorded, no sample has such evidence. */
	if (unwind_status == OPA_UNWIND_NOT_WALKED && first->seen_ns)
		return NULL;
	if (frames->items[attempt->kernel_depth]->function->image == &first->image->stored &&
	    has_one_frame_in(frames, first) &&
	    mapping_can_be_closed(attempt->sources.process, first))
		return first;
	if (opa_stack_is_truncated(unwind_status) &&
	    (*array_last(frames))->function->image == &last->image->stored &&
	    has_one_frame_in(frames, last) && mapping_can_be_closed(attempt->sources.process, last))
		return last;
	return NULL;
}

static enum opa_unwind_status
walk_until_sound(struct attempt *attempt, const struct perf_record *record, struct frame_list *ret)
{
	const struct stack_sources *sources = &attempt->sources;
	enum opa_unwind_status unwind_status = walk_once(attempt, record, ret);
	if (sources->has_missed) {
		*sources->has_missed |= attempt->outdated_addr || attempt->first_unconfirmed;
		return unwind_status;
	}
	for (int repairs = 1; attempt->outdated_addr; repairs++) {
		mapping_check_repair(sources->process, sources->images, attempt->outdated_addr,
				     record->time_ns);
		attempt->may_repair = repairs < MAX_REPAIRS;
		attempt->outdated_addr = 0;
		attempt->first_unconfirmed = NULL;
		unwind_status = walk_once(attempt, record, ret);
	}
	attempt->may_repair = false;
	attempt->doubtful =
		attempt->first_unconfirmed ? find_doubtful(attempt, ret, unwind_status) : NULL;
	return attempt->doubtful ? walk_once(attempt, record, ret) : unwind_status;
}

enum opa_unwind_status sample_stack(const struct stack_sources *sources,
				    const struct perf_record *record, struct frame_list *ret)
{
	struct attempt attempt = {
		.sources = *sources, .time_ns = record->time_ns, .may_repair = sources->images};
	enum opa_unwind_status unwind_status = walk_until_sound(&attempt, record, ret);
	unwind_status = runtime_set_merge(sources->process->runtimes, record, &attempt.sps, ret,
					  unwind_status);
	array_deinit(&attempt.sps);
	return unwind_status;
}
