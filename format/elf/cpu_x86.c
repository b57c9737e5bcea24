#include "format/base/cursor.h"
#include "format/base/memory.h"
#include "format/elf/cpu.h"
#include "format/elf/rule.h"
#include "format/elf/x86_depth.h"
#include "format/elf/x86_entries.h"
#include "format/elf/x86_return.h"

enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R12 = 12,
	R13,
	R14,
	R15,
	RIP
};

enum {
	EBX = 3,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

enum {
	OP_PUSH_RBP = 0x55,
	OP_RET = 0xc3,
	ENDBR_SIZE = 4
};

static struct unwind_rule rule_with_frame(const struct cpu *cpu, uint32_t size)
{
	return (struct unwind_rule){.kind = RULE_SIMPLE,
				    .cfa_register = cpu->stack_pointer,
				    .cfa_offset = cpu->word_size + (int32_t)size,
				    .saved_at = {-1}};
}

static struct unwind_rule rule_after_pushes(const struct cpu *cpu, uint32_t pushes)
{
	return rule_with_frame(cpu, cpu->word_size * pushes);
}

enum stub_effect {
	STUB_NOTHING,
	STUB_PUSH,
	STUB_JUMP_THROUGH_GOT,
	STUB_JUMP_FROM_GOT_BASE
};

/* All that the PLTs of bfd, gold, lld and mold are made of. */
static const struct stub_instruction {
	uint8_t opcode[2], opcode_size, size;
	enum stub_effect effect;
} stub_instructions[] = {
	{{0xf3, 0x0f}, 2, 4, STUB_NOTHING},            /* endbr64, endbr32 */
	{{0xf2}, 1, 1, STUB_NOTHING},                  /* the bnd prefix */
	{{0x41, 0xbb}, 2, 6, STUB_NOTHING},            /* mov $index, %r11d */
	{{0xb9}, 1, 5, STUB_NOTHING},                  /* mov $index, %ecx */
	{{0x41, 0x53}, 2, 2, STUB_PUSH},               /* push %r11 */
	{{0x51}, 1, 1, STUB_PUSH},                     /* push %ecx */
	{{0x68}, 1, 5, STUB_PUSH},                     /* push $index */
	{{0xff, 0x35}, 2, 6, STUB_PUSH},               /* push slot */
	{{0xff, 0xb3}, 2, 6, STUB_PUSH},               /* push slot(%ebx) */
	{{0xff, 0x25}, 2, 6, STUB_JUMP_THROUGH_GOT},   /* jmp *slot */
	{{0xff, 0xa3}, 2, 6, STUB_JUMP_FROM_GOT_BASE}, /* jmp *slot(%ebx) */
};

static const struct stub_instruction *decode_stub(const struct plt_stub *stub, size_t at)
{
	for (size_t i = 0; i < COUNT_OF(stub_instructions); i++) {
		const struct stub_instruction *known = &stub_instructions[i];
		if (at + known->size <= stub->size &&
		    memcmp(stub->code + at, known->opcode, known->opcode_size) == 0)
			return known;
	}
	return NULL;
}

static struct plt_shape plt_shape(const GElf_Shdr *section, const uint8_t code[PLT_START_SIZE])
{
	/* Static programs do not state the size; their short entries end in a two-byte nop. */
	bool is_short = code[0] == 0xff && (code[1] == 0x25 || code[1] == 0xa3) &&
			code[6] == 0x66 && code[7] == 0x90;
	bool is_by_mold = memcmp(code, "\xf3\x0f\x1e\xfb\x51", 5) == 0; /* endbr32; push %ecx */
	return (struct plt_shape){.entry_size = section->sh_entsize == 8 || is_short ? 8 : 16,
				  .counts_from_got = is_by_mold};
}

static uint64_t plt_slot(const struct cpu *cpu, const struct plt_stub *stub)
{
	const struct stub_instruction *instruction;
	for (size_t at = 0; (instruction = decode_stub(stub, at)); at += instruction->size) {
		if (instruction->effect == STUB_NOTHING || instruction->effect == STUB_PUSH)
			continue;
		struct cursor c = cursor_over(stub->code + at + 2, 4);
		uint32_t operand = cursor_u32(&c);
		if (instruction->effect == STUB_JUMP_FROM_GOT_BASE)
			return stub->got_addr ? (uint32_t)(stub->got_addr + operand) : 0;
		/* The encoding of an absolute address came to mean one relative to %rip. */
		return cpu == &cpu_i386 ? operand
					: stub->elf_addr + at + instruction->size +
						  (uint64_t)(int32_t)operand;
	}
	return 0;
}

static struct unwind_rule plt_rule(const struct cpu *cpu, const struct plt_stub *stub,
				   size_t distance)
{
	/* The classic first entry is reached with the symbol's index already pushed. */
	uint32_t pushes = stub->code[0] == 0xff && (stub->code[1] == 0x35 || stub->code[1] == 0xb3);
	for (size_t at = 0; at < distance;) {
		const struct stub_instruction *instruction = decode_stub(stub, at);
		if (!instruction)
			return (struct unwind_rule){.kind = RULE_NONE};
		pushes += instruction->effect == STUB_PUSH;
		at += instruction->size;
	}
	return rule_after_pushes(cpu, pushes);
}

/* `ret`, or before it the `mov (%esp), REGISTER` by which 32-bit code learns its own address. */
static bool is_about_to_return(const struct bare_code *code)
{
	const uint8_t *next = code->around + code->at;
	size_t left = code->around_size - code->at;
	return (left >= 1 && next[0] == OP_RET) ||
	       (left >= 4 && next[0] == 0x8b && (next[1] & 0xc7) == 0x04 && next[2] == 0x24 &&
		next[3] == OP_RET);
}

/* push %rbp; mov %rsp, %rbp, which has two encodings. */
static bool sets_up_frame_pointer(const struct cpu *cpu, const uint8_t *code)
{
	bool is_wide = cpu == &cpu_x86_64;
	const uint8_t *move = code + 1 + is_wide;
	return code[0] == OP_PUSH_RBP && (!is_wide || code[1] == 0x48) &&
	       ((move[0] == 0x89 && move[1] == 0xe5) || (move[0] == 0x8b && move[1] == 0xec));
}

static uint32_t depth_from_start(const struct bare_code *code)
{
	enum {
		LONGEST_FUNCTION = 16 << 10
	};
	size_t start = code->in_function && code->distance <= code->at
			       ? code->at - (size_t)code->distance
			       : x86_last_target(code->around, code->around_size, code->at);
	size_t size = code->around_size - start;
	return x86_frame_depth(code->around + start,
			       size < LONGEST_FUNCTION ? size : LONGEST_FUNCTION, code->at - start);
}

static struct unwind_rule bare_code_rule(const struct cpu *cpu, const struct bare_code *code)
{
	struct unwind_rule rule = cpu->frame_pointer_rule;
	struct unwind_rule at_entry =
		cpu == &cpu_x86_64 ? x86_entry_rule(code) : (struct unwind_rule){0};
	if (at_entry.kind != RULE_NONE && (at_entry.is_signal_frame || !code->is_return_address))
		return at_entry;
	if (!code->is_return_address && is_about_to_return(code))
		return rule_after_pushes(cpu, 0);
	if (cpu == &cpu_x86_64) {
		struct unwind_rule proven = x86_returning_rule(code->around, code->around_size,
							       code->at + code->is_return_address,
							       code->is_return_address);
		if (proven.kind != RULE_NONE || at_entry.kind != RULE_NONE)
			return proven.kind != RULE_NONE ? proven : at_entry;
	}
	/* musl is compiled C, of which some never returns, and has no frame pointers. */
	uint32_t depth = cpu == &cpu_x86_64 && code->is_in_musl && code->is_far_reaching
				 ? depth_from_start(code)
				 : 0;
	if (depth) {
		rule = rule_with_frame(cpu, depth - cpu->word_size);
		rule.is_assumed = !code->in_function;
		return rule;
	}
	if (code->in_function) {
		bool has_endbr = memcmp(code->start, "\xf3\x0f\x1e", 3) == 0 &&
				 (code->start[3] & 0xfe) == 0xfa;
		size_t entry = has_endbr ? ENDBR_SIZE : 0;
		if (code->distance <= entry)
			return rule_after_pushes(cpu, 0);
		if (sets_up_frame_pointer(cpu, code->start + entry))
			return code->distance == entry + 1 ? rule_after_pushes(cpu, 1) : rule;
		/* Here the frame pointer would be the caller's, and following it would skip the
		 * caller. */
		if (!code->is_return_address)
			return (struct unwind_rule){.kind = RULE_NONE};
	}
	rule.is_assumed = true;
	return rule;
}

const struct cpu cpu_x86_64 = {
	.word_size = 8,
	.register_count = RIP + 1,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.return_address = RIP,
	.saved = {RIP, RBP, RBX, R12, R13, R14, R15},
	.saved_count = 7,
	.saved_mask = 1 << RIP | 1 << RBP | 1 << RBX | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	.frame_pointer_rule = {.kind = RULE_SIMPLE,
			       .cfa_register = RBP,
			       .cfa_offset = 16,
			       .saved_at = {-1, -2}},
	.irelative_relocation = R_X86_64_IRELATIVE,
	.plt_shape = plt_shape,
	.plt_slot = plt_slot,
	.plt_rule = plt_rule,
	.frame_size_rule = rule_with_frame,
	.bare_code_rule = bare_code_rule,
	.frame_depth = x86_frame_depth,
};

const struct cpu cpu_i386 = {
	.word_size = 4,
	.register_count = EIP + 1,
	.stack_pointer = ESP,
	.frame_pointer = EBP,
	.return_address = EIP,
	.saved = {EIP, EBP, EBX, ESI, EDI},
	.saved_count = 5,
	.saved_mask = 1 << EIP | 1 << EBP | 1 << EBX | 1 << ESI | 1 << EDI,
	.frame_pointer_rule = {.kind = RULE_SIMPLE,
			       .cfa_register = EBP,
			       .cfa_offset = 8,
			       .saved_at = {-1, -2}},
	.irelative_relocation = R_386_IRELATIVE,
	.plt_shape = plt_shape,
	.plt_slot = plt_slot,
	.plt_rule = plt_rule,
	.frame_size_rule = rule_with_frame,
	.bare_code_rule = bare_code_rule,
};
