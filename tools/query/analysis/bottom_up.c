#include "tools/query/analysis/bottom_up.h"

#include "tools/query/model/tally.h"

static struct climber climber_at(const struct bottom_up *up, uint32_t at, uint32_t leaf)
{
	const struct call_node *node = &up->tree->nodes.items[at];
	return (struct climber){symbol_key(node->context->application, node->symbol), at, leaf};
}

static struct climber_run sorted(struct bottom_up *up, struct climber_run run)
{
	if (run.count)
		qsort(up->climbers.items + run.first, run.count, sizeof(struct climber),
		      compare_leading_u64);
	return run;
}

struct climber_run bottom_up_init(struct bottom_up *up, const struct call_tree *tree)
{
	*up = (struct bottom_up){.tree = tree};
	for (uint32_t node = 0; node < tree->nodes.count; node++)
		if (costs_have_samples(tally_costs(&tree->self, node), tree->self.width))
			array_push(&up->climbers, climber_at(up, node, node));
	return sorted(up, (struct climber_run){0, up->climbers.count});
}

void bottom_up_deinit(struct bottom_up *up)
{
	array_deinit(&up->climbers);
}

struct climber_run bottom_up_take(const struct bottom_up *up, struct climber_run *rest,
				  struct cost *sums)
{
	const struct tally *self = &up->tree->self;
	const struct climber *climbers = up->climbers.items + rest->first;
	struct climber_run taken = {rest->first, 0};
	memset(sums, 0, self->width * sizeof(*sums));
	for (; taken.count < rest->count && climbers[taken.count].key == climbers->key;
	     taken.count++)
		costs_add(sums, tally_costs(self, climbers[taken.count].leaf), self->width);
	*rest = (struct climber_run){rest->first + taken.count, rest->count - taken.count};
	return taken;
}

struct climber_run bottom_up_climb(struct bottom_up *up, struct climber_run run)
{
	struct climber *climbers = up->climbers.items + run.first;
	size_t kept = 0;
	for (size_t i = 0; i < run.count; i++) {
		uint32_t caller = up->tree->nodes.items[climbers[i].at].parent;
		if (up->tree->nodes.items[caller].symbol)
			climbers[kept++] = climber_at(up, caller, climbers[i].leaf);
	}
	return sorted(up, (struct climber_run){run.first, kept});
}
