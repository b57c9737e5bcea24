#include "format/elf/x86_return.h"

#include "format/base/array.h"
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/memory.h"
#include "format/elf/x86_decode.h"

/*
 * Code that keeps the calling convention takes its frame down on every way out, by moves, loads
 * and pops. So one way is proof enough, and other instructions need not be understood.
 */
enum {
	WORD = 8,
	REGISTERS = 16,
	MAX_STORES = 16,
	MAX_STEPS = 1 << 16,
	MAX_UNTRIED = 256,
	LARGEST_FRAME = 1 << 24,
};

static const uint8_t dwarf_numbers[REGISTERS] = {0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15};
/* In the order of the CPU's `saved`, after the return address. */
static const uint8_t callee_saved[] = {X86_RBP, 3, 12, 13, 14, 15};

/* A register as it was at the start, plus an offset; or the word that was there. */
struct value {
	uint8_t base; /* X86_NO_REGISTER if it is not known */
	bool is_loaded;
	int32_t offset;
};

struct way {
	size_t at;
	struct value registers[REGISTERS + 1];
	struct {
		struct value addr, value;
	} stores[MAX_STORES];
	size_t store_count;
	/* Where rsp was at the calls on the way, as a bit for each multiple of 8 below 16. */
	uint8_t call_alignments;
};

static const struct value unknown = {X86_NO_REGISTER, false, 0};

static struct value plus(struct value value, int64_t offset)
{
	offset += value.offset;
	if ((value.is_loaded && offset != value.offset) || offset > LARGEST_FRAME ||
	    offset < -LARGEST_FRAME)
		return unknown;
	value.offset = (int32_t)offset;
	return value;
}

static bool is_address(struct value value)
{
	return value.base != X86_NO_REGISTER && !value.is_loaded;
}

static size_t find_store(const struct way *way, struct value addr)
{
	size_t i = 0;
	while (i < way->store_count &&
	       (way->stores[i].addr.base != addr.base || way->stores[i].addr.offset != addr.offset))
		i++;
	return i;
}

static struct value load(const struct way *way, struct value addr)
{
	if (!is_address(addr))
		return unknown;
	size_t i = find_store(way, addr);
	addr.is_loaded = true;
	return i < way->store_count ? way->stores[i].value : addr;
}

/* Only a register's first value is worth remembering, as what a prologue saves. */
static void store(struct way *way, struct value addr, struct value value)
{
	size_t i = find_store(way, addr);
	bool is_saved = is_address(value) && (!value.offset || value.base == X86_RSP);
	if (!is_address(addr) || i == MAX_STORES ||
	    (i == way->store_count &&
	     (!is_saved || (value.base != X86_RSP && addr.base != X86_RSP))))
		return;
	way->stores[i].addr = addr;
	way->stores[i].value = value;
	way->store_count += i == way->store_count;
}

static void apply(struct way *way, struct x86_change change)
{
	struct value *r = way->registers, value;
	switch (change.kind) {
	case X86_NOTHING:
		break;
	case X86_MOVE:
		r[change.target] = plus(r[change.source], change.offset);
		break;
	case X86_LOAD:
		r[change.target] = load(way, plus(r[change.source], change.offset));
		break;
	case X86_STORE:
		store(way, plus(r[change.target], change.offset), r[change.source]);
		break;
	case X86_PUSH:
		store(way, plus(r[X86_RSP], -WORD), r[change.source]);
		r[X86_RSP] = plus(r[X86_RSP], -WORD);
		break;
	case X86_LEAVE:
	case X86_POP:
		r[X86_RSP] = r[change.source];
		value = load(way, r[X86_RSP]);
		r[X86_RSP] = plus(r[X86_RSP], WORD);
		r[change.kind == X86_LEAVE ? X86_RBP : change.target] = value;
		break;
	}
	r[X86_NO_REGISTER] = unknown;
}

static uint8_t alignment_of(struct value addr)
{
	return addr.offset & WORD ? 2 : 1;
}

static struct unwind_rule rule_at_return(const struct way *way)
{
	const struct unwind_rule none = {.kind = RULE_NONE};
	struct value cfa = plus(way->registers[X86_RSP], WORD);
	if (!is_address(cfa) || cfa.offset < WORD || cfa.offset % WORD ||
	    find_store(way, way->registers[X86_RSP]) < way->store_count)
		return none;
	/* After a call that never returns comes another function, which leaves rsp a word off. */
	if (cfa.base == X86_RSP && way->call_alignments & ~alignment_of(cfa))
		return none;
	struct unwind_rule rule = {.kind = RULE_SIMPLE,
				   .cfa_register = dwarf_numbers[cfa.base],
				   .cfa_offset = cfa.offset,
				   .saved_at = {-1}};
	for (size_t i = 0; i < COUNT_OF(callee_saved); i++) {
		struct value value = way->registers[callee_saved[i]];
		int32_t words = (value.offset - cfa.offset) / WORD;
		if (value.is_loaded && value.base == cfa.base && words < -1 && words > INT16_MIN)
			rule.saved_at[1 + i] = (int16_t)words;
		else if (value.is_loaded || value.base != callee_saved[i] || value.offset)
			return none;
	}
	return rule;
}

struct unwind_rule x86_returning_rule(const uint8_t *code, size_t size, size_t at,
				      bool follows_call)
{
	struct unwind_rule rule = {.kind = RULE_NONE};
	AUTO(map_deinit) struct map seen_by_word = {0};
	ARRAY(struct way) untried = {0};
	struct way way = {.at = at};
	for (unsigned i = 0; i <= REGISTERS; i++)
		way.registers[i].base = (uint8_t)i;
	way.call_alignments = follows_call;
	for (size_t steps = 0; steps < MAX_STEPS && rule.kind == RULE_NONE; steps++) {
		struct cursor c = cursor_from(cursor_over(code, size), way.at);
		struct x86_instruction next = {.flow = X86_STOPS};
		uint64_t seen = map_get(&seen_by_word, way.at / 64).number, bit = UINT64_C(1)
										  << way.at % 64;
		if (way.at < size && !(seen & bit)) {
			map_put_number(&seen_by_word, way.at / 64, seen | bit);
			next = x86_decode(&c);
		}
		apply(&way, next.change);
		way.at = size - c.left;
		if (next.flow == X86_CALLS && way.registers[X86_RSP].base == X86_RSP)
			way.call_alignments |= alignment_of(way.registers[X86_RSP]);
		if (next.flow == X86_RETURNS)
			rule = rule_at_return(&way);
		if (next.flow == X86_JUMPS)
			way.at += (size_t)next.distance;
		/* A jump forwards leads towards the end, so it is taken first. */
		if (next.flow == X86_BRANCHES && untried.count < MAX_UNTRIED) {
			array_push(&untried, way);
			(next.distance > 0 ? &way : array_last(&untried))->at +=
				(size_t)next.distance;
		}
		if (next.flow <= X86_JUMPS)
			continue;
		if (!untried.count)
			break;
		way = untried.items[--untried.count];
	}
	array_deinit(&untried);
	return rule;
}
