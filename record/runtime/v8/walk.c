#include "record/runtime/v8/walk.h"

#include <sys/param.h>

#include "format/elf/cpu.h"
#include "record/images/jit_image.h"
#include "record/os/remote.h"
#include "record/runtime/v8/heap.h"
#include "record/runtime/v8/layout.h"

/* Words below the frame pointer. */
enum slot {
	CONTEXT_SLOT = 1, /* a small integer in a frame that runs no function */
	CLOSURE_SLOT,
	BYTECODE_SLOT = 4,
	OFFSET_SLOT, /* baseline code keeps its feedback here */
	FEEDBACK_SLOT,
};

/* By DWARF number. */
enum {
	CLOSURE_REGISTER = 5,
	OFFSET_REGISTER = 9,
	BYTECODE_REGISTER = 12,
};

enum {
	FEEDBACK_SHARED = 24,
	SHARED_DATA = 8,
	MOST_PUSHES = 16, /* by a builtin that has no frame */
	EPILOGUE_SIZE = 12,
	MOST_INTERPRETER_RETURNS = 4096,
	/* For a process that has gone. */
	TRUSTED_FOR_NS = 250 * 1000 * 1000,
};

struct step {
	struct v8_walker *walker;
	const struct runtime_walk *walk;
	struct frame_list *frames;
	const struct registers *live; /* NULL unless this is the innermost frame */
	uint64_t pc, sp, fp;
	bool was_interrupted;
};

void v8_walker_deinit(struct v8_walker *walker)
{
	map_deinit(&walker->interpreter_returns);
	array_deinit(&walker->builtins);
}

bool v8_walker_is_builtin(const struct v8_walker *walker, uint64_t addr)
{
	array_for_each(range, &walker->builtins)
		if (addr - range->start < range->size)
			return true;
	return false;
}

static struct opa_frame *label(const struct v8_walker *walker, struct v8_label *own,
			       const char *name)
{
	if (!own->frame.function) {
		own->function = jit_image_function(walker->codes->image, name, 0, 1);
		own->function.code_kind = OPA_CODE_BYTECODE;
		own->frame = (struct opa_frame){.function = &own->function,
						.offset = own->function.start};
	}
	return &own->frame;
}

static struct opa_frame *unknown(struct v8_walker *walker)
{
	return label(walker, &walker->unknown, OPA_UNKNOWN_JS_NAME);
}

/* 0 if it is not in the copy. */
static uint64_t word_at(const struct step *step, uint64_t addr)
{
	uint64_t word;
	return addr >= step->sp && stack_copy_read(step->walk->stack, addr, &word) ? word : 0;
}

static uint64_t slot(const struct step *step, enum slot which)
{
	return word_at(step, step->fp - (uint64_t)which * V8_WORD);
}

static uint64_t live_register(const struct step *step, unsigned number)
{
	return step->live && step->live->known >> number & 1 ? step->live->values[number] : 0;
}

static uint64_t addr_of(const struct step *step)
{
	return step->pc - !step->was_interrupted;
}

static bool runs_function(const struct step *step)
{
	return v8_is_pointer(slot(step, CONTEXT_SLOT)) && v8_is_pointer(slot(step, CLOSURE_SLOT));
}

/* A closure that has been moved leaves this behind, until its place is used again. */
static uint64_t shared_of(const struct step *step, uint64_t closure)
{
	struct v8_heap *heap = step->walker->codes->heap;
	return v8_read_field(heap, closure, (uint64_t)heap->layout->function_shared);
}

/* A dead function still points to where its bytecode was, and another's may be there by now. */
static bool is_alive(const struct v8_code *code)
{
	return code->alive_ns && code->alive_ns >= code->calm_from_ns;
}

static bool was_in_place(const struct v8_walker *walker, const struct v8_code *code)
{
	return code->seen_ns <= walker->time_ns &&
	       code->checked_ns + TRUSTED_FOR_NS >= walker->time_ns &&
	       (code->header.tier != V8_INTERPRETED || is_alive(code));
}

static bool is_live_stack(struct remote *memory, const struct stack_copy *stack)
{
	uint8_t live[REMOTE_PAGE_SIZE];
	for (size_t done = 0; done < stack->size; done += sizeof(live)) {
		size_t size = MIN(sizeof(live), stack->size - done);
		if (!remote_read(memory, stack->addr + done, live, size) ||
		    memcmp(live, stack->bytes + done, size) != 0)
			return false;
	}
	return stack->size;
}

static bool was_unmoved(const struct step *step, const struct v8_code *code)
{
	struct v8_walker *walker = step->walker;
	uint64_t closure = slot(step, CLOSURE_SLOT);
	bool is_own = code->function && closure && closure == code->last_closure;
	if (v8_codes_was_unmoved(walker->codes, code, walker->time_ns)) {
		if (is_own)
			code->function->closure = closure;
		return true;
	}
	/* The code is new or has moved, but the closure was this function's before, and still is.
	 */
	if (is_own && closure == code->function->closure && code->checked_ns >= walker->time_ns)
		return true;
	/* A thread that still waits may be the first sign of its isolate, whose past is unknown. */
	if (walker->motion == V8_MOTION_UNKNOWN)
		walker->motion = is_live_stack(walker->codes->heap->memory, step->walk->stack)
					 ? V8_STANDS_STILL
					 : V8_HAS_MOVED_ON;
	return walker->motion == V8_STANDS_STILL && code->checked_ns >= walker->time_ns;
}

static bool is_run_by(const struct step *step, struct v8_code *code, uint64_t closure)
{
	if (closure && closure == code->last_closure && is_alive(code))
		return true;
	if (!closure || shared_of(step, closure) != code->header.shared)
		return false;
	code->last_closure = closure;
	code->alive_ns = step->walker->time_ns;
	return true;
}

/* `is_certain` says that the slot is no leftover of an earlier frame. */
static struct v8_code *find_bytecode(const struct step *step, uint64_t bytecode, uint64_t closure,
				     bool is_certain)
{
	struct v8_walker *walker = step->walker;
	if (!v8_is_pointer(bytecode))
		return NULL;
	struct v8_code *code = v8_codes_known_bytecode(walker->codes, bytecode, walker->time_ns);
	if (code && ((is_certain && was_in_place(walker, code)) || is_run_by(step, code, closure)))
		return code;
	code = v8_codes_add_bytecode(walker->codes, bytecode, shared_of(step, closure));
	/* Unlike a closure, feedback is seldom moved. */
	for (enum slot feedback = OFFSET_SLOT; !code && is_certain && feedback <= FEEDBACK_SLOT;
	     feedback++)
		code = v8_codes_add_bytecode(
			walker->codes, bytecode,
			v8_read_field(walker->codes->heap, slot(step, feedback), FEEDBACK_SHARED));
	if (code && !is_alive(code)) {
		code->last_closure = 0;
		code->alive_ns = walker->time_ns;
	}
	return code;
}

/* The slot is written only before a call. */
static int64_t bytecode_offset(const struct step *step, const struct v8_code *code)
{
	uint64_t saved = slot(step, OFFSET_SLOT), from_array = (uint64_t)v8_integer(saved);
	if (step->live)
		from_array = live_register(step, BYTECODE_REGISTER) == code->header.pointer
				     ? live_register(step, OFFSET_REGISTER)
				     : 0;
	uint64_t offset = code->header.pointer + from_array - code->header.start;
	return !v8_is_pointer(saved) && offset < code->header.size ? (int64_t)offset : -1;
}

/* NULL if nothing shows that the interpreter runs this frame. */
static struct opa_frame *interpreted_frame(const struct step *step)
{
	struct v8_walker *walker = step->walker;
	if (!runs_function(step))
		return NULL;
	bool is_certain = map_get(&walker->interpreter_returns, step->pc).number;
	struct v8_code *code = find_bytecode(step, slot(step, BYTECODE_SLOT),
					     slot(step, CLOSURE_SLOT), is_certain);
	if (!code)
		return is_certain ? unknown(walker) : NULL;
	if (!step->was_interrupted && v8_walker_is_builtin(walker, step->pc) &&
	    walker->interpreter_returns.count < MOST_INTERPRETER_RETURNS)
		map_put_number(&walker->interpreter_returns, step->pc, 1);
	return was_unmoved(step, code)
		       ? v8_codes_frame(walker->codes, code, bytecode_offset(step, code))
		       : unknown(walker);
}

static struct opa_frame *baseline_frame(const struct step *step, const struct v8_code *code,
					uint64_t closure)
{
	struct v8_walker *walker = step->walker;
	bool is_in_frame = slot(step, BYTECODE_SLOT) == code->header.data;
	struct v8_code *bytecode = find_bytecode(step, code->header.data, closure,
						 is_in_frame || was_in_place(walker, code));
	if (!bytecode || !was_unmoved(step, bytecode) || (!is_in_frame && !was_unmoved(step, code)))
		return NULL;
	size_t index = array_count_up_to(&code->positions, addr_of(step) - code->header.start);
	return v8_codes_frame(walker->codes, bytecode,
			      index ? (int64_t)code->positions.items[index - 1].value : 0);
}

/* NULL unless it is proven. */
static struct opa_frame *compiled_frame(const struct step *step, struct v8_code *code,
					uint64_t closure)
{
	struct v8_walker *walker = step->walker;
	if (!code)
		return NULL;
	if (code->header.tier == V8_BASELINE)
		return baseline_frame(step, code, closure);
	if (code->header.tier == V8_REGEXP)
		return label(walker, &walker->regexp, OPA_REGEXP_NAME);
	if (code->header.tier != V8_OPTIMIZED ||
	    !(is_run_by(step, code, closure) || was_in_place(walker, code)) ||
	    !was_unmoved(step, code))
		return NULL;
	return v8_codes_frame(walker->codes, code, (int64_t)(addr_of(step) - code->header.start));
}

/* Where the return address is, in code that has not yet made its frame or has left it; else 0. */
static uint64_t frameless_return(const struct step *step, const struct v8_code *code)
{
	static const uint8_t leaves[] = {0x48, 0x8b, 0xe5, 0x5d};
	if (!code)
		return 0;
	/* Baseline code calls a builtin to make its frame. */
	if (addr_of(step) - code->header.start < code->frame_from &&
	    (code->header.tier != V8_BASELINE || slot(step, BYTECODE_SLOT) != code->header.data))
		return step->sp + (word_at(step, step->sp) == step->fp ? V8_WORD : 0);
	if (!step->was_interrupted || code->header.tier != V8_OPTIMIZED ||
	    !step->walk->owns(step->walk->context, word_at(step, step->sp)))
		return 0;
	uint8_t before[EPILOGUE_SIZE];
	if (!remote_read(step->walker->codes->heap->memory, step->pc - sizeof(before), before,
			 sizeof(before)))
		return 0;
	const uint8_t *left = memmem(before, sizeof(before), leaves, sizeof(leaves));
	const uint8_t *rest = left ? left + sizeof(leaves) : NULL;
	/* Other code follows the return, which takes its arguments off the stack. */
	return rest && !memchr(rest, 0xc2, (size_t)(before + sizeof(before) - rest)) ? step->sp : 0;
}

static void add_frame(struct step *step, struct opa_frame *frame)
{
	if (frame)
		array_push(step->frames, frame);
	else
		step->walk->add_plain_frame(step->walk->context, addr_of(step), step->frames);
}

static void return_through(struct step *step, uint64_t addr)
{
	step->pc = word_at(step, addr);
	step->sp = addr + V8_WORD;
	step->was_interrupted = false;
}

/* Returns whether the frame pointer was its own. */
static bool add_generated(struct step *step)
{
	struct v8_walker *walker = step->walker;
	struct v8_code *code = v8_codes_at(walker->codes, addr_of(step), walker->time_ns);
	uint64_t return_at = frameless_return(step, code);
	uint64_t closure = return_at ? 0 : slot(step, CLOSURE_SLOT);
	struct opa_frame *frame = NULL;
	if (!walker->keeps_machine_code) {
		frame = compiled_frame(step, code,
				       closure ? closure : live_register(step, CLOSURE_REGISTER));
		bool is_function = code ? code->header.tier >= V8_BASELINE : runs_function(step);
		/* A copy of a builtin has no object, or one with no function. */
		if (!frame && (!code || code->header.tier == V8_NO_FUNCTION))
			frame = interpreted_frame(step);
		if (!frame && is_function)
			frame = unknown(walker);
	}
	add_frame(step, frame);
	if (return_at)
		return_through(step, return_at);
	return !return_at;
}

static bool is_builtin_closure(const struct step *step)
{
	struct v8_heap *heap = step->walker->codes->heap;
	const struct v8_object shared =
		v8_read_object(heap, shared_of(step, slot(step, CLOSURE_SLOT)));
	/* It has neither bytecode nor a ScopeInfo. */
	return shared.type == V8_SHARED_INFO &&
	       v8_read_object(heap, v8_field(&shared, heap->layout->shared_name)).type !=
		       V8_SCOPE_INFO;
}

/* Further up the stack, an address may be a leftover of an earlier call. */
static bool is_callers_address(const struct step *step, uint64_t at)
{
	struct v8_walker *walker = step->walker;
	if (at == step->sp)
		return true;
	struct v8_code *code = v8_codes_at(walker->codes, word_at(step, at) - 1, walker->time_ns);
	return code &&
	       (code->header.tier == V8_BASELINE
			? code->header.data == slot(step, BYTECODE_SLOT)
			: code->function && is_run_by(step, code, slot(step, CLOSURE_SLOT)));
}

/* Most builtins make no frame, and the frame pointer is then that of the function that called. */
static bool add_interrupted_builtin(struct step *step)
{
	struct v8_walker *walker = step->walker;
	uint64_t at = step->sp, end = step->sp + (uint64_t)MOST_PUSHES * V8_WORD;
	end = end < step->fp ? end : step->fp;
	while (at < end && !step->walk->owns(step->walk->context, word_at(step, at)))
		at += V8_WORD;
	uint64_t caller = at < end ? word_at(step, at) : 0;
	bool is_from_interpreter = map_get(&walker->interpreter_returns, caller).number;
	/* The handler of a bytecode is part of the function that is being interpreted. */
	struct step in_interpreter = *step;
	in_interpreter.pc = is_from_interpreter && at == step->sp ? caller : step->pc;
	bool is_from_generated = caller && !v8_walker_is_builtin(walker, caller);
	struct opa_frame *frame =
		is_from_generated && at == step->sp && in_interpreter.pc == step->pc
			? NULL
			: interpreted_frame(&in_interpreter);
	add_frame(step, frame);
	if (frame || !runs_function(step) || is_builtin_closure(step))
		return true;
	if (is_from_generated && is_callers_address(step, at)) {
		return_through(step, at);
		return false;
	}
	add_frame(step, unknown(walker));
	return true;
}

bool v8_walk(struct v8_walker *walker, const struct runtime_walk *walk, struct registers *registers,
	     struct frame_list *frames, enum opa_unwind_status *status_ret)
{
	const struct cpu *cpu = &cpu_x86_64;
	struct step step = {walker,
			    walk,
			    frames,
			    walk->was_interrupted ? registers : NULL,
			    registers->pc,
			    registers->values[cpu->stack_pointer],
			    registers->values[cpu->frame_pointer],
			    walk->was_interrupted};
	*status_ret = OPA_UNWIND_NO_RULE;
	if (!(registers->known >> cpu->frame_pointer & 1))
		return false;
	do {
		bool has_frame = true;
		if (!v8_walker_is_builtin(walker, addr_of(&step)))
			has_frame = add_generated(&step);
		else if (step.was_interrupted)
			has_frame = add_interrupted_builtin(&step);
		else
			add_frame(&step, interpreted_frame(&step));
		step.live = NULL;
		uint64_t fp = step.fp;
		*status_ret = frames->count >= OPA_MAX_DEPTH ? OPA_UNWIND_TOO_DEEP
			      : fp < step.sp                 ? OPA_UNWIND_BAD_FRAME
							     : OPA_UNWIND_COPY_ENDED;
		if (*status_ret != OPA_UNWIND_COPY_ENDED)
			return false;
		if (has_frame) {
			step.fp = word_at(&step, fp);
			return_through(&step, fp + V8_WORD);
		}
		if (!step.pc)
			return false;
	} while (walk->owns(walk->context, step.pc - 1));
	*registers = (struct registers){.pc = step.pc};
	registers->values[cpu->stack_pointer] = step.sp;
	registers->values[cpu->frame_pointer] = step.fp;
	registers->values[cpu->return_address] = step.pc;
	registers->known =
		1U << cpu->stack_pointer | 1U << cpu->frame_pointer | 1U << cpu->return_address;
	return true;
}

struct opa_frame *v8_leaf(struct v8_walker *walker, uint64_t addr)
{
	if (walker->keeps_machine_code || v8_walker_is_builtin(walker, addr))
		return NULL;
	const struct stack_copy nothing = {.word_size = V8_WORD};
	const struct runtime_walk walk = {.stack = &nothing};
	const struct step step = {
		.walker = walker, .walk = &walk, .pc = addr, .was_interrupted = true};
	return compiled_frame(&step, v8_codes_at(walker->codes, addr, walker->time_ns), 0);
}
