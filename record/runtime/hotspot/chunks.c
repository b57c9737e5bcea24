#include "record/runtime/hotspot/chunks.h"

#include "format/archive/types.h"
#include "record/bpf/kernel/java.h"
#include "record/runtime/hotspot/blobs.h"
#include "record/runtime/hotspot/java_pcs.h"
#include "record/runtime/hotspot/layout.h"
#include "record/runtime/hotspot/methods.h"
#include "record/unwind/registers.h"

/* Words below an interpreter frame's rbp. In a chunk, links to the stack are counted from there. */
enum {
	WORD = 8,
	CALLER_SP_SLOT = 1,
	METHOD_SLOT = 3,
	LOCALS_SLOT = 7,
	BYTECODE_SLOT = 8,
};

struct chunk {
	struct stack_copy copy;
	uint64_t sp, unextended_sp; /* the second is above the arguments of an interpreted callee */
};

static uint64_t word_at(const struct chunk *chunk, uint64_t addr)
{
	uint64_t word;
	return stack_copy_read(&chunk->copy, addr, &word) ? word : 0;
}

static struct opa_frame *step_interpreted(struct jvm *jvm, struct chunk *chunk, uint64_t end)
{
	uint64_t link = chunk->sp - 2 * WORD, fp = link + word_at(chunk, link) * WORD;
	struct method *method = method_at(jvm, word_at(chunk, fp - METHOD_SLOT * WORD));
	if (!method || method->certain_from_ns > jvm->sample_ns)
		return NULL;
	uint64_t bci = word_at(chunk, fp - BYTECODE_SLOT * WORD) - method->bytecode.run_addr;
	uint64_t locals = fp + word_at(chunk, fp - LOCALS_SLOT * WORD) * WORD;
	chunk->sp = locals + WORD >= end ? end : fp + 2 * WORD;
	chunk->unextended_sp = fp + word_at(chunk, fp - CALLER_SP_SLOT * WORD) * WORD;
	return bci < method->bytecode.size ? method_frame(jvm, method, bci) : NULL;
}

static struct opa_frame *step_compiled(struct jvm *jvm, struct chunk *chunk, uint64_t pc,
				       struct java_pc *java_pc)
{
	const struct blob *blob = java_pc->blob;
	if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
		java_pc = java_pc_at(
			jvm, word_at(chunk, chunk->unextended_sp + blob->original_pc_at), true);
	chunk->sp = chunk->unextended_sp += blob->frame_size;
	return java_pc && java_pc->blob == blob && java_pc->is_described
		       ? java_pc_frame(jvm, java_pc, true)
		       : NULL;
}

static bool walk_chunk(struct jvm *jvm, struct stack_copy copy, struct frame_list *frames)
{
	struct chunk chunk = {copy, copy.addr + JAVA_CHUNK_MARGIN, copy.addr + JAVA_CHUNK_MARGIN};
	uint64_t end = copy.addr + copy.size;
	while (chunk.sp < end) {
		uint64_t pc = word_at(&chunk, chunk.sp - WORD), inner_sp = chunk.sp;
		struct java_pc *java_pc = java_pc_at(jvm, pc, true);
		if (!java_pc || frames->count >= OPA_MAX_DEPTH)
			return false;
		struct opa_frame *frame = java_pc->blob->kind == BLOB_INTERPRETER
						  ? step_interpreted(jvm, &chunk, end)
						  : step_compiled(jvm, &chunk, pc, java_pc);
		if (!frame || chunk.sp <= inner_sp)
			return false;
		array_push(frames, frame);
	}
	return true;
}

/* While it yields, frames are in the chunk and still on the stack. */
static bool is_yielding(const struct frame_list *frames)
{
	array_for_each(frame, frames)
		if (strcmp((*frame)->function->name, "Ljdk/internal/vm/Continuation;doYield()I") ==
		    0)
			return true;
	return false;
}

bool chunks_walk(struct jvm *jvm, struct cursor copy, struct frame_list *frames,
		 struct position *carrier_ret)
{
	size_t depth = frames->count;
	for (bool is_sound = !is_yielding(frames); is_sound;) {
		uint64_t addr = cursor_u64(&copy), size = cursor_u64(&copy);
		const uint8_t *bytes = cursor_bytes(&copy, size);
		if (copy.overrun)
			break;
		if (!size) {
			if (!jvm->continuation_return)
				jvm->continuation_return = jvm_fetch(jvm, 0, CONTINUATION_RETURN);
			*carrier_ret = (struct position){jvm->continuation_return, addr, 0,
							 FROM_JAVA, NULL};
			return true;
		}
		is_sound = walk_chunk(jvm, (struct stack_copy){addr, bytes, (size_t)size, WORD},
				      frames);
	}
	frames->count = depth;
	return false;
}
