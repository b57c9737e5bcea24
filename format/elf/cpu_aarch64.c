#include "format/elf/cpu.h"

#include <dwarf.h>

#include "format/base/cursor.h"
#include "format/base/memory.h"
#include "format/elf/rule.h"

enum {
	FP = 29,
	LR,
	SP
};

enum {
	WORD = 8,
	INSTRUCTION_SIZE = 4
};

#define OP_NOP 0xd503201fU
#define OP_BTI_C 0xd503245fU
#define OP_AUTIA1716 0xd503219fU
#define OP_PUSH_X16_LR 0xa9bf7bf0U
#define OP_MOV_X8_SIGRETURN 0xd2801168U
#define OP_SVC_0 0xd4000001U

/* Past the end it is 0, which is an undefined instruction. */
static uint32_t instruction_at(const uint8_t *code, size_t size, size_t index)
{
	struct cursor c = cursor_over(code, size);
	cursor_bytes(&c, (uint64_t)index * INSTRUCTION_SIZE);
	return cursor_u32(&c);
}

static uint32_t field(uint32_t op, unsigned lowest, unsigned width)
{
	return op >> lowest & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t op, unsigned lowest, unsigned width)
{
	int32_t sign = 1 << (width - 1);
	return ((int32_t)field(op, lowest, width) ^ sign) - sign;
}

static struct unwind_rule link_register_rule(int32_t frame_size)
{
	return (struct unwind_rule){
		.kind = RULE_SIMPLE, .cfa_register = SP, .cfa_offset = frame_size};
}

/* Go keeps the return address at the bottom of every frame. */
static struct unwind_rule frame_size_rule(const struct cpu *cpu, uint32_t size)
{
	(void)cpu;
	struct unwind_rule rule = link_register_rule((int32_t)size);
	if (size / WORD > INT16_MAX)
		return (struct unwind_rule){.kind = RULE_NONE};
	rule.saved_at[0] = (int16_t)(0 - size / WORD);
	return rule;
}

static struct unwind_rule mend_table_rule(struct unwind_rule rule)
{
	/* One column cannot give both the interrupted address and the link register. */
	if (rule.is_signal_frame)
		return (struct unwind_rule){.kind = RULE_NONE};
	/* glibc's lazy binder (2.36) leaves the two words that the PLT pushed out of its frame. */
	if (rule.kind == RULE_SIMPLE && rule.saved_at[0] == 1 && !rule.saved_at[1]) {
		rule.cfa_offset = (int32_t)((uint32_t)rule.cfa_offset + 2 * WORD);
		rule.saved_at[0] = -1;
	}
	return rule;
}

static struct plt_shape plt_shape(const GElf_Shdr *section, const uint8_t code[PLT_START_SIZE])
{
	(void)section;
	bool has_header = instruction_at(code, PLT_START_SIZE, 0) == OP_PUSH_X16_LR ||
			  instruction_at(code, PLT_START_SIZE, 1) == OP_PUSH_X16_LR;
	size_t first = has_header ? 8 : 0;
	/* A landing pad, authentication, or room for them adds two instructions to the four. */
	bool is_long = instruction_at(code, PLT_START_SIZE, first) == OP_BTI_C ||
		       instruction_at(code, PLT_START_SIZE, first + 3) == OP_AUTIA1716 ||
		       instruction_at(code, PLT_START_SIZE, first + 4) == OP_NOP;
	return (struct plt_shape){.header_size = first * INSTRUCTION_SIZE,
				  .entry_size = is_long ? 24 : 16};
}

/* adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t plt_slot(const struct cpu *cpu, const struct plt_stub *stub)
{
	(void)cpu;
	size_t first = instruction_at(stub->code, stub->size, 0) == OP_BTI_C;
	uint32_t adrp = instruction_at(stub->code, stub->size, first);
	uint32_t load = instruction_at(stub->code, stub->size, first + 1);
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	int64_t pages = (int64_t)signed_field(adrp, 5, 19) * 4 + field(adrp, 29, 2);
	uint64_t page = (stub->elf_addr + first * INSTRUCTION_SIZE) / 4096 + (uint64_t)pages;
	return page * 4096 + field(load, 10, 12) * WORD;
}

static struct unwind_rule plt_rule(const struct cpu *cpu, const struct plt_stub *stub,
				   size_t distance)
{
	size_t first = instruction_at(stub->code, stub->size, 0) == OP_BTI_C;
	if (instruction_at(stub->code, stub->size, first) == OP_PUSH_X16_LR)
		return link_register_rule(distance / INSTRUCTION_SIZE > first ? 2 * WORD : 0);
	return plt_slot(cpu, stub) ? link_register_rule(0)
				   : (struct unwind_rule){.kind = RULE_NONE};
}

/*
 * When a handler returns, the stack pointer is at a siginfo_t and a ucontext_t, whose machine
 * context has x0 to x30, sp and pc in a row.
 */
enum {
	CONTEXT_X0 = 312
};

static const Dwarf_Op context_slots[] = {
	{.atom = DW_OP_breg31, .number = CONTEXT_X0 + FP * WORD},
	{.atom = DW_OP_breg31, .number = CONTEXT_X0 + LR * WORD},
	{.atom = DW_OP_breg31, .number = CONTEXT_X0 + SP * WORD},
	{.atom = DW_OP_breg31, .number = CONTEXT_X0 + (SP + 1) * WORD},
};

static const struct general_rule signal_rule = {
	.cfa = {&(const Dwarf_Op){.atom = DW_OP_breg31}, 1},
	.registers = {[FP] = {&context_slots[0], 1},
		      [LR] = {&context_slots[1], 1},
		      [SP] = {&context_slots[2], 1}},
	.pc = {&context_slots[3], 1},
};

static bool is_signal_return(const struct bare_code *code, size_t index)
{
	return instruction_at(code->around, code->around_size, index) == OP_MOV_X8_SIGRETURN &&
	       instruction_at(code->around, code->around_size, index + 1) == OP_SVC_0;
}

/*
 * The vdso has neither tables nor symbols for its inner functions, and a prologue may come late or
 * never. So code is followed forwards to a return, to see what that does to the three registers.
 */
enum origin {
	UNKNOWN,
	SUM,   /* a register as it was at the start, plus an offset */
	LOADED /* what memory held at such a sum */
};

struct value {
	enum origin origin;
	uint32_t base;
	int64_t offset;
};

struct path {
	size_t index;
	struct value registers[3]; /* from FP on */
	struct {
		struct value addr, value;
	} last_store[2]; /* of FP and LR */
};

static struct value get(const struct path *path, uint32_t number)
{
	return number >= FP ? path->registers[number - FP] : (struct value){.origin = UNKNOWN};
}

static void set(struct path *path, uint32_t number, struct value value)
{
	if (number >= FP)
		path->registers[number - FP] = value;
}

static struct value plus(struct value value, int64_t offset)
{
	return value.origin == SUM ? (struct value){SUM, value.base, value.offset + offset}
				   : (struct value){.origin = UNKNOWN};
}

static bool is_sum(struct value value, uint32_t base, int64_t offset)
{
	return value.origin == SUM && value.base == base && value.offset == offset;
}

static void transfer(struct path *path, bool is_load, uint32_t number, struct value addr)
{
	if (number != FP && number != LR)
		return;
	if (!is_load) {
		path->last_store[number - FP].addr = addr;
		path->last_store[number - FP].value = get(path, number);
		return;
	}
	struct value value = {addr.origin == SUM ? LOADED : UNKNOWN, addr.base, addr.offset};
	for (size_t i = 0; i < COUNT_OF(path->last_store); i++)
		if (addr.origin == SUM && is_sum(path->last_store[i].addr, addr.base, addr.offset))
			value = path->last_store[i].value;
	set(path, number, value);
}

/* The two bits that say so are the same for pairs and for single registers. */
enum indexing {
	POST_INDEX = 1,
	OFFSET,
	PRE_INDEX
};

static struct value take_address(struct path *path, uint32_t op, uint32_t indexing, int64_t offset)
{
	struct value base = get(path, field(op, 5, 5));
	if (indexing == POST_INDEX || indexing == PRE_INDEX)
		set(path, field(op, 5, 5), plus(base, offset));
	return indexing == POST_INDEX ? base : plus(base, offset);
}

static void run_pair(struct path *path, uint32_t op)
{
	bool is_vector = field(op, 26, 1);
	unsigned size = 4U << (is_vector ? field(op, 30, 2) : field(op, 31, 1));
	struct value addr =
		take_address(path, op, field(op, 23, 2), (int64_t)signed_field(op, 15, 7) * size);
	if (is_vector)
		return;
	if (size != WORD)
		addr.origin = UNKNOWN;
	transfer(path, field(op, 22, 1), field(op, 0, 5), addr);
	transfer(path, field(op, 22, 1), field(op, 10, 5), plus(addr, WORD));
}

static void run_single(struct path *path, uint32_t op)
{
	struct value addr =
		field(op, 24, 1)
			? take_address(path, op, OFFSET, field(op, 10, 12) * WORD)
			: take_address(path, op, field(op, 10, 2), signed_field(op, 12, 9));
	if (field(op, 26, 1))
		return;
	if (field(op, 30, 2) != 3)
		addr.origin = UNKNOWN;
	transfer(path, field(op, 22, 2), field(op, 0, 5), addr);
}

/* Elsewhere, register 31 as a destination is the zero register. */
static bool may_write_stack_pointer(uint32_t op)
{
	return (op & 0x3fe00000) == 0x0b200000 ||                            /* add, sub extended */
	       ((op & 0x1f800000) == 0x12000000 && field(op, 29, 2) != 3) || /* and, orr, eor */
	       (op & 0xffa0f000) == 0x04205000;                              /* addvl, addpl */
}

static void run_plain(struct path *path, uint32_t op)
{
	uint32_t target = field(op, 0, 5);
	if ((op & 0xbf800000) == 0x91000000) { /* add, sub immediate */
		int64_t amount = field(op, 10, 12) << 12 * field(op, 22, 1);
		set(path, target,
		    plus(get(path, field(op, 5, 5)), field(op, 30, 1) ? -amount : amount));
	} else if ((op & 0x3a000000) == 0x28000000) {
		run_pair(path, op);
	} else if ((op & 0x3b000000) == 0x39000000 || (op & 0x3b200000) == 0x38000000) {
		run_single(path, op);
	} else if (target != SP || may_write_stack_pointer(op)) {
		set(path, target, (struct value){.origin = UNKNOWN});
	}
}

static bool find_saved(struct value value, uint32_t number, struct value cfa, int16_t *ret)
{
	int64_t offset = value.offset - cfa.offset;
	/* A path that ran on after a call that never returns can load from anywhere. */
	bool is_in_frame = value.base == cfa.base && value.offset >= 0 && offset < 0;
	bool is_saved = value.origin == LOADED && is_in_frame && offset % WORD == 0 &&
			offset / WORD >= INT16_MIN;
	*ret = (int16_t)(is_saved ? offset / WORD : 0);
	return is_saved || is_sum(value, number, 0);
}

static bool rule_at_return(const struct path *path, struct unwind_rule *ret)
{
	struct value cfa = get(path, SP);
	*ret = link_register_rule((int32_t)cfa.offset);
	ret->cfa_register = (uint8_t)cfa.base;
	return cfa.origin == SUM && cfa.offset >= 0 && cfa.offset <= INT32_MAX &&
	       find_saved(get(path, LR), LR, cfa, &ret->saved_at[0]) &&
	       find_saved(get(path, FP), FP, cfa, &ret->saved_at[1]);
}

struct scan {
	const struct bare_code *code;
	bool is_visited[BARE_CODE_REACH * 2 / INSTRUCTION_SIZE];
	struct path pending[64];
	size_t pending_count;
};

static void add_branch(struct scan *scan, struct path path, int32_t distance)
{
	path.index += (size_t)distance;
	if (scan->pending_count < COUNT_OF(scan->pending))
		scan->pending[scan->pending_count++] = path;
}

/* True if the path ends in a return. The branches that it does not take are left pending. */
static bool follow(struct scan *scan, struct path *path)
{
	for (; path->index < COUNT_OF(scan->is_visited) && !scan->is_visited[path->index];
	     path->index++) {
		scan->is_visited[path->index] = true;
		uint32_t op =
			instruction_at(scan->code->around, scan->code->around_size, path->index);
		if (op == 0xd65f03c0 || (op & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
			return true;
		if ((op & 0xfc000000) == 0x14000000) { /* b */
			add_branch(scan, *path, signed_field(op, 0, 26));
			return false;
		}
		if ((op & 0xfc000000) == 0x94000000 ||
		    (op & 0xfeff0000) == 0xd63f0000) /* bl, blr */
			set(path, LR, (struct value){.origin = UNKNOWN});
		else if ((op & 0xff000000) == 0x54000000 || (op & 0x7e000000) == 0x34000000)
			add_branch(scan, *path, signed_field(op, 5, 19)); /* b.cond, cbz, cbnz */
		else if ((op & 0x7e000000) == 0x36000000)
			add_branch(scan, *path, signed_field(op, 5, 14)); /* tbz, tbnz */
		else if ((op & 0xfe000000) == 0xd6000000 || (op & 0xffe00000) == 0xd4200000 ||
			 op <= UINT16_MAX) /* br, brk, udf */
			return false;
		else
			run_plain(path, op);
	}
	return false;
}

static struct unwind_rule bare_code_rule(const struct cpu *cpu, const struct bare_code *code)
{
	size_t index = (code->at + code->is_return_address) / INSTRUCTION_SIZE;
	if (is_signal_return(code, index) || is_signal_return(code, index - 1))
		return (struct unwind_rule){
			.kind = RULE_GENERAL, .is_signal_frame = true, .general = &signal_rule};
	struct path path = {
		.index = index,
		.registers = {{SUM, FP, 0},
			      {code->is_return_address ? UNKNOWN : SUM, LR, 0},
			      {SUM, SP, 0}},
	};
	struct scan scan = {.code = code, .pending = {path}, .pending_count = 1};
	struct unwind_rule rule;
	while (scan.pending_count) {
		path = scan.pending[--scan.pending_count];
		if (follow(&scan, &path) && rule_at_return(&path, &rule))
			return rule;
	}
	/* In a leaf the frame pointer may be the caller's, and following it would skip the caller.
	 */
	if (!code->is_return_address)
		return (struct unwind_rule){.kind = RULE_NONE};
	rule = cpu->frame_pointer_rule;
	rule.is_assumed = true;
	return rule;
}

const struct cpu cpu_aarch64 = {
	.word_size = WORD,
	.register_count = SP + 1,
	.stack_pointer = SP,
	.frame_pointer = FP,
	.return_address = LR,
	.has_link_register = true,
	/* The sizes that Linux can give to a process's address space, commonest first. */
	.signed_address_widths = {48, 39, 47, 42, 52, 36},
	/* Calls also preserve x19 to x28, but no compiler finds a frame through those. */
	.saved = {LR, FP},
	.saved_count = 2,
	.saved_mask = 1U << LR | 1U << FP,
	.frame_pointer_rule = {.kind = RULE_SIMPLE,
			       .cfa_register = FP,
			       .cfa_offset = 2 * WORD,
			       .saved_at = {-1, -2}},
	.irelative_relocation = R_AARCH64_IRELATIVE,
	.mend_table_rule = mend_table_rule,
	.plt_shape = plt_shape,
	.plt_slot = plt_slot,
	.plt_rule = plt_rule,
	.frame_size_rule = frame_size_rule,
	.bare_code_rule = bare_code_rule,
};
