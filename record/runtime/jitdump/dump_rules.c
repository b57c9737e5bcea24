#include "record/runtime/jitdump/dump_rules.h"

#include <sys/param.h>

#include "format/base/cursor.h"
#include "format/elf/cfi.h"
#include "format/jit/code_index.h"

enum {
	MOST_RULES = 1 << 17
};

void dump_rules_deinit(struct dump_rules *rules)
{
	map_deinit(&rules->number_by_place);
	array_deinit(&rules->found);
}

static const struct code_piece *piece_at(struct code_file *file, uint64_t addr, uint64_t time_ns)
{
	struct piece_list pieces = {0};
	struct code_history history = {0};
	code_index_find(&file->index, addr, time_ns, &pieces);
	code_history_of(&pieces, time_ns, time_ns, &history);
	const struct code_piece *piece = history.items[0].piece;
	array_deinit(&pieces);
	array_deinit(&history);
	return piece;
}

struct unwind_rule dump_rules_find(struct dump_rules *rules, struct code_file *file,
				   const struct cpu *cpu, uint64_t addr, uint64_t time_ns)
{
	const struct code_piece *piece = piece_at(file, addr, time_ns);
	if (!piece || !piece->unwinding_distance)
		return (struct unwind_rule){.kind = RULE_NONE};
	uint64_t offset = addr - piece->addr;
	uint64_t place = map_hash(map_hash(piece->record_at) + piece->from_ns) + offset;
	uint64_t number = map_get(&rules->number_by_place, place).number;
	if (number)
		return rules->found.items[number - 1];
	if (rules->found.count == MOST_RULES)
		dump_rules_deinit(rules);
	/* perf inject puts the table right after the code, and its addresses count from there. */
	array_push(&rules->found,
		   cfi_find_simple(jitdump_eh_frame(file, piece),
				   roundup(piece->size, sizeof(uint64_t)), cpu, offset));
	map_put_number(&rules->number_by_place, place, rules->found.count);
	return *array_last(&rules->found);
}
