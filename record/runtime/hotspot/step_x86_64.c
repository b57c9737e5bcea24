/* The shapes of HotSpot's frames on x86-64, and of the code that builds and takes them down. */
#include "record/runtime/hotspot/step.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/elf/x86_decode.h"
#include "record/runtime/hotspot/blobs.h"
#include "record/runtime/hotspot/java_pcs.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/runtime/hotspot/methods.h"

#include "record/unwind/registers.h"

enum {
	RAX = 0,
	RDX = 1,
	RBX = 3,
	RDI = 5,
	R11 = 11,
	R13 = 13,
	R14 = 14,
};

enum {
	WORD = 8,
	/* Below an interpreter frame's rbp. */
	CALLER_SP_BELOW = 8,
	METHOD_BELOW = 24,
	BYTECODE_BELOW = 64, /* a word less in JDK 8 */
	/* What the search for a short string puts below the frame. */
	MAX_SEARCH_ROOM = 48,
	MAX_SEARCH_LENGTH = 160,
	/* Arguments are moved by less, and a frame that leaves the copy is no larger. */
	MAX_ARGUMENTS_SIZE = 4096,
	MAX_FRAME_SIZE = 1 << 20,
	CALL_STUB_REACH = 256,
	MAX_LOOK_AHEAD = 128,
	MAX_ADAPTER_SIZE = 4096,
	MAX_STUB_PUSHES = 14,
};

/* Instructions. */
#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define POP_RSP "\x5c"
#define RET "\xc3"
#define MOV_RBP_RSP "\x48\x8b\xec"
#define SUB_RSP_8 "\x48\x83\xec"
#define SUB_RSP_32 "\x48\x81\xec"
#define SAVE_RBP_8 "\x48\x89\x6c\x24"
#define SAVE_RBP_32 "\x48\x89\xac\x24"
#define CALL "\xe8"
#define MOV_R10 "\x49\xba"
#define CALL_R10 "\x41\xff\xd2"
#define PUSH_R13 "\x41\x55"
#define POP_RAX_MOV_R13_RSP "\x58\x4c\x8b\xec"
#define LEA_R13_CALLER_SP "\x4c\x8d\x6c\x24\x08"
#define JMP_RCX "\xff\xe1"
#define JMP_R11 "\x41\xff\xe3"

struct stepper {
	struct jvm *jvm;
	const struct stack_copy *stack;
	const uint64_t *registers;
	struct position at;
	struct java_pc *java_pc;
	struct step *step;
};

static uint64_t bytecode_below(const struct stepper *s)
{
	return BYTECODE_BELOW - (s->jvm->layout.version == 8 ? WORD : 0);
}

static bool has_code(const struct stepper *s, uint64_t addr, const char *bytes)
{
	struct cursor c = blob_code_at(s->java_pc->blob, addr);
	return c.left >= strlen(bytes) && memcmp(c.next, bytes, strlen(bytes)) == 0;
}

static bool read_word(const struct stepper *s, uint64_t addr, uint64_t *ret)
{
	if (addr >= s->at.sp && stack_copy_read(s->stack, addr, ret))
		return true;
	if (addr - s->at.sp < MAX_FRAME_SIZE)
		s->step->unwind_status = OPA_UNWIND_COPY_ENDED;
	return false;
}

static void offer(const struct stepper *s, uint64_t pc, uint64_t sp, uint64_t fp,
		  enum arrival arrival)
{
	struct step *step = s->step;
	if (step->caller_count < MAX_CALLERS && sp >= s->at.sp &&
	    (arrival == TO_NATIVE) == !jvm_heap_at(s->jvm, pc))
		step->callers[step->caller_count++] =
			(struct position){pc, sp, fp, arrival, s->java_pc->blob};
}

/* The return address is at `slot`, and rbp is still the caller's. */
static void offer_slot(const struct stepper *s, uint64_t slot, enum arrival arrival)
{
	uint64_t pc;
	if (read_word(s, slot, &pc))
		offer(s, pc, slot + WORD, s->at.fp, arrival);
}

/* The caller's rbp is at `link`, and the return address follows it. */
static void offer_link(const struct stepper *s, uint64_t link, enum arrival arrival)
{
	uint64_t fp, pc;
	if (read_word(s, link, &fp) && read_word(s, link + WORD, &pc))
		offer(s, pc, link + 2 * WORD, fp, arrival);
}

static void offer_whole_frame(const struct stepper *s, uint64_t sp, enum arrival arrival)
{
	offer_link(s, sp + s->java_pc->blob->frame_size - 2 * WORD, arrival);
}

/* The return address is on top of the stack or in one register, the caller's sp in another. */
static void offer_in_flight(const struct stepper *s, unsigned pc_register, unsigned sp_register)
{
	uint64_t sp = s->registers[sp_register], top;
	if (sp - s->at.sp > MAX_ARGUMENTS_SIZE)
		return;
	if (read_word(s, s->at.sp, &top))
		offer(s, top, sp, s->at.fp, FROM_JAVA);
	offer(s, s->registers[pc_register], sp, s->at.fp, FROM_JAVA);
}

static bool calls_callee(const struct stepper *s)
{
	uint64_t files;
	if (has_code(s, s->at.pc - 13, MOV_R10) && has_code(s, s->at.pc - 3, CALL_R10)) {
		struct cursor c = blob_code_at(s->java_pc->blob, s->at.pc - 11);
		files = cursor_u64(&c);
	} else if (has_code(s, s->at.pc - 5, CALL)) {
		struct cursor c = blob_code_at(s->java_pc->blob, s->at.pc - 4);
		files = s->at.pc + (uint64_t)(int32_t)cursor_u32(&c);
	} else {
		return false;
	}
	return files - s->at.callee->function.run_addr < s->at.callee->function.size;
}

static bool is_proven(const struct stepper *s)
{
	enum blob_kind kind = s->java_pc->blob->kind;
	bool calls_java = s->java_pc->is_described || kind == BLOB_INTERPRETER ||
			  kind == BLOB_NATIVE_WRAPPER || kind == BLOB_UPCALL ||
			  kind == BLOB_CONTINUATION || s->at.pc == s->jvm->call_stub_return;
	switch (s->at.arrival) {
	case FROM_JAVA:
		return calls_java;
	case FROM_STUB:
		return calls_java || calls_callee(s);
	case CALLED_STUB:
		return calls_callee(s);
	default:
		return true;
	}
}

/*
 * Barriers and other slow paths save registers below the frame. They put rsp back before they
 * branch, so reading on to there tells how far it is out of place.
 */
static uint64_t extra_size(const struct stepper *s)
{
	struct cursor code = blob_code_at(s->java_pc->blob, s->at.pc);
	int64_t change = 0;
	for (size_t i = 0; i < MAX_LOOK_AHEAD; i++) {
		struct x86_instruction next = x86_decode(&code);
		int64_t moved;
		if (next.flow > X86_CALLS || !x86_moves_sp_by(&next.change, &moved))
			break;
		change += moved;
	}
	/* The way led through the epilogue. */
	if ((s->at.sp + (uint64_t)change) % 16)
		change -= (int64_t)s->java_pc->blob->frame_size - WORD;
	return change > 0 && (s->at.sp + (uint64_t)change) % 16 == 0 ? (uint64_t)change : 0;
}

static bool has_just_pushed_rbp(const struct stepper *s)
{
	uint64_t pc = s->at.pc;
	bool makes_room = has_code(s, pc, SUB_RSP_8) || has_code(s, pc, SUB_RSP_32);
	return has_code(s, pc - 1, PUSH_RBP MOV_RBP_RSP) ||
	       (makes_room &&
		(has_code(s, pc - 1, PUSH_RBP) || has_code(s, pc - 4, PUSH_RBP MOV_RBP_RSP)));
}

/* String.indexOf copies short strings to the stack, and ends with "pop %rsp". */
static bool is_in_string_search(const struct stepper *s)
{
	struct cursor code = blob_code_at(s->java_pc->blob, s->at.pc);
	if (!code.left || !memchr(code.next, POP_RSP[0], MIN(code.left, 4 * MAX_SEARCH_LENGTH)))
		return false;
	for (size_t i = 0; i < MAX_SEARCH_LENGTH; i++) {
		struct x86_instruction next = x86_decode(&code);
		if (next.change.kind == X86_POP && next.change.target == X86_RSP)
			return true;
		if (next.flow == X86_CALLS || next.flow > X86_JUMPS)
			break;
	}
	return false;
}

/* Once the copies are made, the frame's stack pointer is on top. */
static void offer_around_search(const struct stepper *s)
{
	uint64_t sp = s->at.sp, saved;
	if (read_word(s, sp, &saved) && saved > sp && saved - sp <= MAX_SEARCH_ROOM &&
	    saved % 16 == 0)
		offer_whole_frame(s, saved, FROM_JAVA);
	for (uint64_t frame = sp + sp % 16; frame - sp <= MAX_SEARCH_ROOM; frame += 16)
		offer_whole_frame(s, frame, FROM_JAVA);
}

/* A built frame leaves rsp a multiple of 16, so any other value tells of an odd word on top. */
static bool step_method(struct stepper *s)
{
	const struct blob *blob = s->java_pc->blob;
	uint64_t pc = s->at.pc, sp = s->at.sp, word;
	bool is_interrupted = s->at.arrival == INTERRUPTED;
	bool has_frame = true;
	uint64_t extra = s->at.arrival == FROM_JAVA || !blob->frame_size ? 0 : extra_size(s);
	if (is_interrupted && blob->frame_size &&
	    pc - blob->function.run_addr >= blob->prologue_size && is_in_string_search(s)) {
		offer_around_search(s);
	} else if (s->at.arrival == FROM_JAVA || extra) {
		offer_whole_frame(s, sp + extra, FROM_JAVA);
	} else if (sp % 16 || !blob->frame_size) {
		offer_slot(s, sp, FROM_JAVA);
		has_frame = !s->step->caller_count;
		if (blob->frame_size)
			offer_whole_frame(s, sp + WORD, FROM_JAVA);
	} else if (is_interrupted && (has_code(s, pc, POP_RBP) || has_just_pushed_rbp(s))) {
		offer_link(s, sp, FROM_JAVA);
		has_frame = false;
	} else if (is_interrupted && pc - blob->function.run_addr < blob->prologue_size &&
		   (has_code(s, pc, SAVE_RBP_8) || has_code(s, pc, SAVE_RBP_32))) {
		offer_slot(s, sp + blob->frame_size - WORD, FROM_JAVA);
	} else {
		offer_whole_frame(s, sp, FROM_JAVA);
	}
	/* A call goes through a stub of its own method, which is no second frame of it. */
	if (!has_frame && blob->kind == BLOB_METHOD && pc >= blob->stubs &&
	    read_word(s, sp, &word) && word - blob->function.run_addr < blob->function.size)
		return true;
	if (!s->java_pc->is_described && pc - blob->function.run_addr < blob->prologue_size)
		has_frame = false;
	s->step->frame = java_pc_frame(s->jvm, s->java_pc, has_frame);
	return s->step->frame;
}

/* An interpreter frame leads to its caller even if its method cannot be told. */
static void name_by_method(const struct stepper *s, struct method *method, uint64_t bci)
{
	bool is_certain = method && method->certain_from_ns <= s->jvm->sample_ns;
	s->step->frame = is_certain ? method_frame(s->jvm, method, bci) : &s->java_pc->frame;
}

static void offer_interpreter_link(const struct stepper *s, uint64_t caller_sp)
{
	offer_link(s, s->at.fp, FROM_JAVA);
	/* Arguments may lie between the two frames. */
	if (s->step->caller_count && caller_sp > s->at.fp)
		s->step->callers[0].sp = caller_sp;
	else
		s->step->caller_count = 0;
}

static bool step_interpreter_frame(const struct stepper *s)
{
	uint64_t method_addr, bytecode, caller_sp;
	if (!read_word(s, s->at.fp - bytecode_below(s), &bytecode) ||
	    !read_word(s, s->at.fp - METHOD_BELOW, &method_addr) ||
	    !read_word(s, s->at.fp - CALLER_SP_BELOW, &caller_sp))
		return s->step->unwind_status == OPA_UNWIND_COPY_ENDED;
	struct method *method = method_at(s->jvm, method_addr);
	if (!method)
		return false;
	/* The frame has the bytecode pointer only as it was at the last call. */
	const struct opa_function *code = &method->bytecode;
	if (s->at.arrival == INTERRUPTED && s->registers[R13] - code->run_addr < code->size)
		bytecode = s->registers[R13];
	uint64_t bci = bytecode ? bytecode - code->run_addr : 0;
	if (bci >= code->size)
		return false;
	const struct codelet *codelet = blob_codelet(s->jvm, s->at.pc);
	bci -= bci && s->at.arrival != INTERRUPTED && codelet && codelet->is_a_bytecode_ahead;
	name_by_method(s, method, bci);
	offer_interpreter_link(s, caller_sp);
	return true;
}

/* Until its frame has them, the method is in rbx and the caller's sp in r13. */
static bool step_method_entry(const struct stepper *s, const struct codelet *codelet)
{
	static const char start[] = PUSH_RBP MOV_RBP_RSP PUSH_R13;
	struct cursor code = blob_code_at(s->java_pc->blob, codelet->start);
	size_t size = code.left < codelet->end - codelet->start
			      ? code.left
			      : (size_t)(codelet->end - codelet->start);
	const uint8_t *found = size ? memmem(code.next, size, start, strlen(start)) : NULL;
	uint64_t push = found ? codelet->start + (uint64_t)(found - code.next) : UINT64_MAX;
	uint64_t depth = s->at.fp - s->at.sp, method = s->registers[RBX], sp = s->registers[R13];
	if (s->at.pc <= push) {
		offer_in_flight(s, RAX, R13);
	} else if (s->at.pc == push + 1) {
		offer_link(s, s->at.sp, FROM_JAVA);
		s->step->callers[0].sp = sp;
	} else if (depth < bytecode_below(s) && s->registers[R14] > s->at.fp) {
		if (depth >= CALLER_SP_BELOW)
			read_word(s, s->at.fp - CALLER_SP_BELOW, &sp);
		if (depth >= METHOD_BELOW)
			read_word(s, s->at.fp - METHOD_BELOW, &method);
		offer_interpreter_link(s, sp);
	} else {
		return false;
	}
	name_by_method(s, method_at(s->jvm, method), 0);
	return true;
}

static bool step_interpreter(const struct stepper *s)
{
	const struct codelet *codelet = blob_codelet(s->jvm, s->at.pc);
	if (!codelet)
		return false;
	if (s->at.arrival != INTERRUPTED || codelet->kind == CODELET_IN_FRAME)
		return step_interpreter_frame(s);
	if (codelet->kind == CODELET_ENTRY && step_method_entry(s, codelet))
		return true;
	/* r14 points to the locals, which lie above their own frame and below the caller's. */
	if (s->at.sp <= s->at.fp && s->at.fp < s->registers[R14])
		return step_interpreter_frame(s);
	s->step->frame = &s->java_pc->frame;
	if (codelet->kind == CODELET_ENTRY)
		offer_in_flight(s, RDI, R11);
	else
		offer_in_flight(s, R13, RBX);
	return true;
}

/* On the way into the interpreter, rsp moves only once r13 has the caller's. */
static bool has_set_r13(const struct stepper *s)
{
	for (uint64_t addr = s->at.pc; s->at.pc - addr < MAX_ADAPTER_SIZE; addr--) {
		if (has_code(s, addr - 4, POP_RAX_MOV_R13_RSP) ||
		    has_code(s, addr - 5, LEA_R13_CALLER_SP))
			return true;
		if (addr == s->java_pc->blob->function.run_addr || has_code(s, addr - 2, JMP_RCX) ||
		    has_code(s, addr - 3, JMP_R11))
			break;
	}
	return false;
}

static void step_adapter(const struct stepper *s)
{
	if (s->at.arrival != INTERRUPTED) {
		/* While the call site is being patched, r13 keeps the stack pointer. */
		if (!s->at.callee)
			offer_slot(s, s->registers[R13], FROM_JAVA);
	} else if (s->java_pc->blob->kind == BLOB_HANDLE_ADAPTER || has_set_r13(s)) {
		offer_in_flight(s, RAX, R13);
	} else {
		offer_slot(s, s->at.sp, FROM_JAVA);
		offer(s, s->registers[RAX], s->at.sp, s->at.fp, FROM_JAVA);
	}
}

/* rbp may still be that of some outer frame, so only a call of this very stub proves it. */
static void step_stub(const struct stepper *s)
{
	const struct blob *blob = s->java_pc->blob;
	uint64_t pc = s->at.pc, sp = s->at.sp, fp, word;
	bool is_interrupted = s->at.arrival == INTERRUPTED;
	bool is_native_door = blob->kind == BLOB_UPCALL ||
			      pc - s->jvm->call_stub_return + CALL_STUB_REACH < 2 * CALL_STUB_REACH;
	if (is_interrupted && (pc == blob->function.run_addr || has_code(s, pc, RET) ||
			       has_code(s, pc, PUSH_RBP MOV_RBP_RSP))) {
		offer_slot(s, sp, FROM_STUB);
		offer_slot(s, sp, TO_NATIVE);
	} else if (is_interrupted &&
		   (s->at.fp == sp || has_code(s, pc - 1, PUSH_RBP MOV_RBP_RSP))) {
		offer_link(s, sp, FROM_STUB);
		offer_link(s, sp, TO_NATIVE);
	} else if (is_native_door && (!is_interrupted || s->at.fp - sp < CALL_STUB_REACH)) {
		offer_link(s, s->at.fp, TO_NATIVE);
	}
	/* A safepoint's stub returns to wherever it stopped the thread. */
	if (blob->frame_size && !is_interrupted)
		offer_whole_frame(s, sp, s->at.arrival == FROM_NATIVE ? FROM_NATIVE : FROM_STUB);
	offer_link(s, s->at.fp, CALLED_STUB);
	/* The entry barrier keeps a word between rbp and the return address. */
	if (read_word(s, s->at.fp, &fp) && read_word(s, s->at.fp + 2 * WORD, &word))
		offer(s, word, s->at.fp + 3 * WORD, fp, CALLED_STUB);
	if (blob->frame_size && is_interrupted && s->at.fp == sp + blob->frame_size - 2 * WORD)
		offer_whole_frame(s, sp, FROM_STUB);
	for (uint64_t i = 0; is_interrupted && i <= MAX_STUB_PUSHES; i++)
		offer_slot(s, sp + i * WORD, CALLED_STUB);
}

/* Both kinds run straight through, and pop the address that threw into rdx before they jump. */
static void step_exception_stub(const struct stepper *s)
{
	const struct blob *blob = s->java_pc->blob;
	int64_t depth = blob->kind == BLOB_RETHROWER ? WORD : 0, moved;
	for (struct cursor code = blob->code;
	     code.left && blob->code.left - code.left < s->at.pc - blob->function.run_addr;) {
		struct x86_instruction next = x86_decode(&code);
		depth -= x86_moves_sp_by(&next.change, &moved) ? moved : 0;
	}
	if (depth <= 0)
		offer(s, s->registers[RDX], s->at.sp, s->at.fp, FROM_JAVA);
	else
		offer_slot(s, s->at.sp + (uint64_t)depth - WORD, FROM_JAVA);
}

/* A frame that is to be deoptimised returns to a handler, and keeps the true address inside. */
static bool undo_deoptimisation(struct stepper *s)
{
	const struct blob *blob = s->java_pc->blob;
	if (s->at.arrival == INTERRUPTED || blob->kind != BLOB_METHOD ||
	    (s->at.pc != blob->deopt_handlers[0] && s->at.pc != blob->deopt_handlers[1]))
		return true;
	if (!read_word(s, s->at.sp + blob->original_pc_at, &s->at.pc))
		return false;
	s->java_pc = java_pc_at(s->jvm, s->at.pc, true);
	return s->java_pc && s->java_pc->blob == blob;
}

bool hotspot_step(struct jvm *jvm, const struct stack_copy *stack,
		  const struct registers *registers, struct position at, struct step *ret)
{
	ret->frame = NULL;
	ret->caller_count = 0;
	ret->unwind_status = OPA_UNWIND_BAD_FRAME;
	struct stepper s = {jvm,
			    stack,
			    registers->values,
			    at,
			    java_pc_at(jvm, at.pc, at.arrival != INTERRUPTED),
			    ret};
	if (!s.java_pc || !undo_deoptimisation(&s) || !is_proven(&s))
		return false;
	switch (s.java_pc->blob->kind) {
	case BLOB_METHOD:
	case BLOB_NATIVE_WRAPPER:
		return step_method(&s);
	case BLOB_INTERPRETER:
		return step_interpreter(&s);
	case BLOB_DISPATCH:
		offer_slot(&s, at.sp, FROM_JAVA);
		offer_slot(&s, at.sp, TO_NATIVE);
		break;
	case BLOB_UNWINDER:
		offer_slot(&s, at.sp | WORD, FROM_JAVA);
		break;
	case BLOB_RETHROWER:
	case BLOB_CATCHER:
		if (at.arrival == INTERRUPTED)
			step_exception_stub(&s);
		step_stub(&s);
		break;
	case BLOB_ADAPTER:
	case BLOB_HANDLE_ADAPTER:
		step_adapter(&s);
		break;
	case BLOB_CONTINUATION:
		/* The outermost frame that was thawed returns here, to have the next ones thawed.
		 */
		ret->unwind_status = OPA_UNWIND_FRAMES_ON_HEAP;
		if (at.arrival == FROM_JAVA)
			return true;
		break;
	default:
		step_stub(&s);
	}
	ret->frame = &s.java_pc->frame;
	return true;
}
