#include "format/elf/x86_entries.h"

#include <dwarf.h>
#include <string.h>

#include "format/base/memory.h"

/* A register in the ucontext at the stack pointer, by its place there. */
#define SAVED(place)                                                                  \
	{                                                                             \
		&(const Dwarf_Op){.atom = DW_OP_breg7, .number = 40 + 8 * (place)}, 1 \
	}

static const struct general_rule after_signal = {
	.cfa = {&(const Dwarf_Op){.atom = DW_OP_breg7}, 1},
	.registers = {SAVED(13), SAVED(12), SAVED(14), SAVED(11), SAVED(9), SAVED(8), SAVED(10),
		      SAVED(15), SAVED(0), SAVED(1), SAVED(2), SAVED(3), SAVED(4), SAVED(5),
		      SAVED(6), SAVED(7), SAVED(16)},
};

const struct unwind_rule x86_64_signal_rule = {
	.kind = RULE_GENERAL, .is_signal_frame = true, .general = &after_signal};

enum entry_kind {
	SIGNAL_RETURN,
	FIBER_END,
	AFTER_CLONE,
	IN_MUSL_ONLY,
};

/* In hexadecimal, with ".." for any byte. The address may be anywhere in the first `reach` bytes.
 */
static const struct entry {
	const char *code;
	uint8_t reach;
	enum entry_kind kind;
} entries[] = {
	/* mov $15, %rax; syscall */
	{"48c7c00f0000000f05", 10, SIGNAL_RETURN},
	{"b80f0000000f05", 8, SIGNAL_RETURN},
	/* glibc's makecontext: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	{"4889dc488b3c244885ff", 1, FIBER_END},
	/* Boost's make_fcontext: xor %rdi, %rdi; call _exit; hlt */
	{"4831ffe8........f4", 1, FIBER_END},
	{"f30f1efa4831ffe8........f4", 1, FIBER_END},
	/* syscall; test %rax, %rax; jl; jz; ret, in glibc. In musl the child goes on: xor %ebp,
	   %ebp */
	{"0f054885c07c..74..c3", 8, AFTER_CLONE},
	{"0f0585c075..31ed", 7, AFTER_CLONE},
	/* What main or a thread's function returns goes straight to an exit. */
	{"89c7e8", 1, IN_MUSL_ONLY},
	{"4889c7e8", 1, IN_MUSL_ONLY},
	{"4863f8e8", 1, IN_MUSL_ONLY},
	/* clone: mov %eax, %edi; xor %eax, %eax; mov $60, %al; syscall */
	{"89c731c0b03c0f05", 1, IN_MUSL_ONLY},
};

static bool matches(const char *pattern, const uint8_t *code, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	for (size_t i = 0; pattern[2 * i]; i++)
		if (i == size ||
		    (pattern[2 * i] != '.' && (pattern[2 * i] != digits[code[i] >> 4] ||
					       pattern[2 * i + 1] != digits[code[i] & 15])))
			return false;
	return true;
}

/* call *%REGISTER, call *(%REGISTER) or call *OFFSET(%REGISTER). */
static bool follows_indirect_call(const uint8_t *code, size_t at)
{
	return at >= 3 && ((code[at - 2] == 0xff && (code[at - 1] & 0x38) == 0x10) ||
			   (code[at - 3] == 0xff && (code[at - 2] & 0xf8) == 0x50));
}

struct unwind_rule x86_entry_rule(const struct bare_code *code)
{
	size_t at = code->at + code->is_return_address;
	for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
		bool is_found = false;
		for (size_t back = 0; back < entry->reach && back <= at && at <= code->around_size;
		     back++)
			is_found |= matches(entry->code, code->around + at - back,
					    code->around_size - at + back);
		if (is_found && entry->kind == SIGNAL_RETURN)
			return x86_64_signal_rule;
		if (is_found && entry->kind == FIBER_END)
			return (struct unwind_rule){.kind = RULE_OUTERMOST,
						    .is_signal_frame = true};
		if (is_found && entry->kind == AFTER_CLONE)
			return (struct unwind_rule){.kind = RULE_SIMPLE,
						    .follows_clone = true,
						    .cfa_register = cpu_x86_64.stack_pointer,
						    .cfa_offset = cpu_x86_64.word_size,
						    .saved_at = {-1}};
		if (is_found && code->is_in_musl && code->is_return_address &&
		    follows_indirect_call(code->around, at))
			return (struct unwind_rule){.kind = RULE_OUTERMOST};
	}
	return (struct unwind_rule){.kind = RULE_NONE};
}
