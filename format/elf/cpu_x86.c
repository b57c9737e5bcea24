#include "format/base/cursor.h"
#include "format/base/memory.h"
#include "format/elf/cpu.h"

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
	OP_PUSH_RBP = 0x55,
	OP_RET = 0xc3
};

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

static struct unwind_rule frame_size_rule(uint32_t size)
{
	return (struct unwind_rule){.kind = RULE_SIMPLE,
				    .cfa_register = RSP,
				    .cfa_offset = 8 + (int32_t)size,
				    .saved_at = {-1}};
}

static struct unwind_rule rule_after_pushes(uint32_t pushes)
{
	return frame_size_rule(8 * pushes);
}

enum stub_effect {
	STUB_NOTHING,
	STUB_PUSH,
	STUB_JUMP_THROUGH_GOT
};

/* All that the PLTs of bfd, gold, lld and mold are made of. */
static const struct stub_instruction {
	uint8_t opcode[2], opcode_size, size;
	enum stub_effect effect;
} stub_instructions[] = {
	{{0xf3, 0x0f}, 2, 4, STUB_NOTHING},          /* endbr64 */
	{{0xf2}, 1, 1, STUB_NOTHING},                /* the bnd prefix */
	{{0x41, 0xbb}, 2, 6, STUB_NOTHING},          /* mov $index, %r11d */
	{{0x41, 0x53}, 2, 2, STUB_PUSH},             /* push %r11 */
	{{0x68}, 1, 5, STUB_PUSH},                   /* push $index */
	{{0xff, 0x35}, 2, 6, STUB_PUSH},             /* push slot(%rip) */
	{{0xff, 0x25}, 2, 6, STUB_JUMP_THROUGH_GOT}, /* jmp *slot(%rip) */
};

static const struct stub_instruction *decode_stub(const uint8_t *code, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(stub_instructions); i++) {
		const struct stub_instruction *known = &stub_instructions[i];
		if (known->size <= size && memcmp(code, known->opcode, known->opcode_size) == 0)
			return known;
	}
	return NULL;
}

static size_t plt_entry_size(const GElf_Shdr *section, const uint8_t code[CPU_CODE_WINDOW])
{
	/* Static programs do not state the size; their short entries end in a two-byte nop. */
	bool is_short = code[0] == 0xff && code[1] == 0x25 && code[6] == 0x66 && code[7] == 0x90;
	return section->sh_entsize == 8 || is_short ? 8 : 16;
}

static uint64_t plt_slot(const uint8_t *entry, size_t size, uint64_t elf_addr)
{
	const struct stub_instruction *instruction;
	for (size_t at = 0; (instruction = decode_stub(entry + at, size - at));
	     at += instruction->size) {
		if (instruction->effect == STUB_JUMP_THROUGH_GOT) {
			struct cursor operand = cursor_over(entry + at + 2, 4);
			return elf_addr + at + instruction->size +
			       (uint64_t)(int32_t)cursor_u32(&operand);
		}
	}
	return 0;
}

static struct unwind_rule plt_rule(const uint8_t *entry, size_t size, size_t distance)
{
	/* The classic first entry is reached with the symbol's index already pushed. */
	uint32_t pushes = entry[0] == 0xff && entry[1] == 0x35;
	for (size_t at = 0; at < distance;) {
		const struct stub_instruction *instruction = decode_stub(entry + at, size - at);
		if (!instruction)
			return (struct unwind_rule){.kind = RULE_NONE};
		pushes += instruction->effect == STUB_PUSH;
		at += instruction->size;
	}
	return rule_after_pushes(pushes);
}

static struct unwind_rule bare_code_rule(const struct bare_code *code)
{
	static const uint8_t prologues[][4] = {{OP_PUSH_RBP, 0x48, 0x89, 0xe5},
					       {OP_PUSH_RBP, 0x48, 0x8b, 0xec}};
	struct unwind_rule rule = cpu_x86_64.frame_pointer_rule;
	if (!code->is_return_address && code->at_address[0] == OP_RET)
		return rule_after_pushes(0);
	if (code->in_function) {
		size_t entry =
			memcmp(code->start, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
		if (code->distance <= entry)
			return rule_after_pushes(0);
		for (size_t i = 0; i < COUNT_OF(prologues); i++)
			if (memcmp(code->start + entry, prologues[i], sizeof(prologues[i])) == 0)
				return code->distance == entry + 1 ? rule_after_pushes(1) : rule;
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
	.plt_entry_size = plt_entry_size,
	.plt_slot = plt_slot,
	.plt_rule = plt_rule,
	.frame_size_rule = frame_size_rule,
	.bare_code_rule = bare_code_rule,
};

enum {
	EBX = 3,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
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
};
