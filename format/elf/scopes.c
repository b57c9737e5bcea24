#include "format/elf/scopes.h"

#include <dwarf.h>

enum {
	MAX_NESTING = 1024
};

void range_index_add(struct range_index *index, Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		/* Linkers move the ranges of discarded code to 0 or 1, where they would cover live
		 * code. */
		if (start > 1 && start < end)
			array_push(index, (struct addr_range){start, end, owner, 0});
}

static int compare_ranges(const void *left, const void *right)
{
	const struct addr_range *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->owner, b->owner);
}

static uint32_t find_holder(const struct range_index *index, size_t number, uint64_t addr)
{
	for (int level = 0; number && level < MAX_NESTING; level++) {
		if (addr < index->items[number - 1].end)
			return (uint32_t)number;
		number = index->items[number - 1].enclosing;
	}
	return 0;
}

void range_index_finish(struct range_index *index)
{
	array_sort(index, compare_ranges);
	for (size_t i = 0; i < index->count; i++)
		index->items[i].enclosing = find_holder(index, i, index->items[i].start);
}

uint32_t range_index_innermost(const struct range_index *index, uint64_t addr)
{
	uint32_t number = find_holder(index, array_count_up_to(index, addr), addr);
	return number ? index->items[number - 1].owner : 0;
}

static bool may_hold_code(Dwarf_Die *die, int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
		return !dwarf_hasattr(die, DW_AT_declaration);
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

/* Returns the scope that the entry's children are in. */
static uint32_t visit(struct scopes *scopes, Dwarf_Die *die, int tag, uint32_t around)
{
	if (tag != DW_TAG_subprogram && (tag != DW_TAG_inlined_subroutine || !around))
		return around;
	size_t ranges_before = scopes->ranges.count;
	range_index_add(&scopes->ranges, die, (uint32_t)scopes->all.count + 1);
	if (tag == DW_TAG_subprogram && scopes->ranges.count == ranges_before)
		return 0;
	array_push(&scopes->all, (struct scope){*die, tag == DW_TAG_subprogram ? 0 : around});
	return (uint32_t)scopes->all.count;
}

bool scopes_read(struct scopes *scopes, Dwarf_Die *unit)
{
	/* For each level of the tree: the next entry to visit, and the scope that it is in. */
	ARRAY(struct scope) pending = {0};
	Dwarf_Die next;
	int status = dwarf_child(unit, &next);
	bool is_sound = status >= 0;
	if (status == 0)
		array_push(&pending, (struct scope){next, 0});
	/* Entries lie in the order of this walk; a damaged sibling link could make it repeat them.
	 */
	for (const char *visited = NULL; pending.count && is_sound;) {
		struct scope current = pending.items[--pending.count];
		status = dwarf_siblingof(&current.die, &next);
		is_sound = status >= 0 && (const char *)current.die.addr > visited;
		visited = current.die.addr;
		if (status == 0)
			array_push(&pending, (struct scope){next, current.inlined_into});
		int tag = dwarf_tag(&current.die);
		if (!is_sound || !may_hold_code(&current.die, tag))
			continue;
		uint32_t scope = visit(scopes, &current.die, tag, current.inlined_into);
		if (pending.count < MAX_NESTING && dwarf_child(&current.die, &next) == 0)
			array_push(&pending, (struct scope){next, scope});
	}
	array_deinit(&pending);
	range_index_finish(&scopes->ranges);
	return is_sound;
}

void scopes_deinit(struct scopes *scopes)
{
	array_deinit(&scopes->all);
	array_deinit(&scopes->ranges);
}
