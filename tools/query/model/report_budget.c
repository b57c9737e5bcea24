#include "tools/query/model/report_budget.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/expansion.h"

struct error *report_budget_check(const struct profile *profile)
{
	return expansion_check(&profile->expansion, profile->archives.count == 1
							    ? profile->archives.items[0]
							    : "this set of archives");
}

/* A context has no more nodes than there are frames in its stacks, or in the whole profile. */
static uint64_t most_tree_nodes(const struct profile *profile, uint64_t *frames_ret)
{
	AUTO_FREE uint32_t *depths = mem_zeroed(profile->nodes.count, sizeof(*depths));
	AUTO_FREE uint64_t *sums = mem_zeroed(profile->contexts.count, sizeof(*sums));
	for (size_t i = OPA_UNWIND_COUNT; i < profile->nodes.count; i++) {
		const struct stack_node *node = &profile->nodes.items[i];
		depths[i] = depths[node->parent] + (uint32_t)node->location->frame_count;
		*frames_ret += node->location->frame_count;
	}
	array_for_each(cell, &profile->cells)
		sums[cell->context] += depths[cell->node];
	uint64_t nodes = 0;
	for (size_t i = 0; i < profile->contexts.count; i++)
		nodes += MIN(sums[i], *frames_ret);
	return nodes;
}

struct error *report_budget_check_output(struct profile *profile)
{
	uint64_t frames = 0, nodes = most_tree_nodes(profile, &frames), table_size;
	if (__builtin_mul_overflow(frames * sizeof(struct cost), profile->classes.count,
				   &table_size))
		table_size = UINT64_MAX;
	profile->expansion.made[EXPANSION_NODES] = 0;
	expansion_add(&profile->expansion, EXPANSION_NODES, nodes);
	expansion_add(&profile->expansion, EXPANSION_WORK, table_size);
	return report_budget_check(profile);
}
