#include "tools/opview/columns.h"

#include <sys/param.h>
#include <zlib.h>

#include "format/base/map.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/runtimes.h"

enum tree_column {
	TREE_HEAD,
	TREE_FRAMES,
	TREE_STEPS,
	TREE_NEW_FRAMES,
	TREE_COLUMNS
};

enum sample_column {
	SAMPLE_HEAD,
	SLOT_RUNS,
	SLOT_TIMES,
	ENTRIES_OF_NODE,
	ENTRY_FIRST_SLOTS,
	ENTRY_NEXT_SLOTS,
	ENTRY_COUNTS,
	ENTRY_WEIGHTS,
	COUNTER_TIMES,
	COUNTER_VALUES,
	SAMPLE_COLUMNS
};

void bytes_deflate(const struct buffer *bytes, struct buffer *ret)
{
	uLongf size = compressBound(bytes->count);
	ret->count = 0;
	array_reserve(ret, size);
	/* With room enough, it can fail only for want of memory. */
	mem_check(compress(ret->items, &size, bytes->items, bytes->count) == Z_OK ? ret : NULL);
	ret->count = size;
}

/* Releases the columns. */
static void pack(struct buffer *columns, size_t count, struct buffer *ret)
{
	AUTO(buffer_deinit) struct buffer joined = {0};
	for (size_t i = 0; i < count; i++) {
		buffer_put_varint(&joined, columns[i].count);
		buffer_put_bytes(&joined, columns[i].items, columns[i].count);
		array_deinit(&columns[i]);
	}
	bytes_deflate(&joined, ret);
}

struct family {
	uint32_t first_child, next_sibling;
};

/* Leaves out the nodes that pruning has emptied. The caller frees it. */
static struct family *find_families(const struct stacks *stacks, const struct model *model)
{
	AUTO_FREE uint32_t *samples = stacks_count_samples(stacks, model);
	struct family *families = mem_zeroed(stacks->nodes.count, sizeof(*families));
	for (size_t node = stacks->nodes.count; node-- > 1;) {
		struct family *parent = &families[stacks->nodes.items[node].parent];
		if (!samples[node])
			continue;
		families[node].next_sibling = parent->first_child;
		parent->first_child = (uint32_t)node;
	}
	return families;
}

static void list_depth_first(const struct stacks *stacks, const struct family *families,
			     struct id_list *order)
{
	uint32_t node = 0;
	order->count = 0;
	do {
		array_push(order, node);
		if (families[node].first_child) {
			node = families[node].first_child;
			continue;
		}
		while (node && !families[node].next_sibling)
			node = stacks->nodes.items[node].parent;
		node = families[node].next_sibling;
	} while (node);
}

static void put_frames(const struct stacks *stacks, struct buffer *column)
{
	array_for_each(key, &stacks->frames.keys) {
		struct stack_frame frame;
		memcpy(&frame, key->bytes, sizeof(frame));
		const uint32_t fields[] = {frame.function, frame.kind, frame.line,
					   frame.instruction};
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			buffer_put_varint(column, fields[i]);
	}
}

/* A frame is seen under few others, so a node gives its rank among those seen under its parent's.
 */
void columns_pack_tree(const struct stacks *stacks, const struct model *model,
		       struct id_list *order, struct buffer *ret)
{
	AUTO_FREE struct family *families = find_families(stacks, model);
	list_depth_first(stacks, families, order);
	struct buffer columns[TREE_COLUMNS] = {0};
	buffer_put_varint(&columns[TREE_HEAD], stacks->frames.keys.count);
	buffer_put_varint(&columns[TREE_HEAD], order->count);
	put_frames(stacks, &columns[TREE_FRAMES]);
	AUTO(map_deinit) struct map rank_by_frames = {0};
	AUTO_FREE uint32_t *ranks_under = mem_zeroed(stacks->frames.keys.count, sizeof(uint32_t));
	array_for_each(node, order) {
		struct stack stack = stacks->nodes.items[*node];
		uint32_t above = stacks->nodes.items[stack.parent].frame;
		uint64_t rank = map_get(&rank_by_frames, map_pair(above, stack.frame)).number;
		if (!rank) {
			map_put_number(&rank_by_frames, map_pair(above, stack.frame),
				       ++ranks_under[above]);
			buffer_put_varint(&columns[TREE_NEW_FRAMES], stack.frame);
		}
		const struct family *family = &families[*node];
		buffer_put_varint(&columns[TREE_STEPS], rank << 2 |
								(family->first_child ? 2U : 0U) |
								!!family->next_sibling);
	}
	pack(columns, TREE_COLUMNS, ret);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

static uint64_t exact_tick(const struct model *model)
{
	uint64_t tick_ns = 1000000;
	array_for_each(sample, &model->samples)
		tick_ns = common_divisor(sample->time_ns, tick_ns);
	return tick_ns;
}

/* A slot is a track and a tick that has samples. Returns each sample's; the caller frees that. */
static uint32_t *put_slots(const struct model *model, uint64_t tick_ns, struct buffer *columns)
{
	uint32_t *slots = mem_zeroed(model->samples.count, sizeof(*slots));
	const struct sample *samples = model->samples.items;
	uint32_t count = 0;
	for (size_t i = 0, track = 0; track < model->tracks.count; track++) {
		uint32_t first = count;
		for (uint64_t last = 0; i < model->samples.count && samples[i].track == track;
		     i++) {
			uint64_t tick = samples[i].time_ns / tick_ns;
			if (count == first || tick != last) {
				buffer_put_varint(&columns[SLOT_TIMES], tick - last);
				last = tick;
				count++;
			}
			slots[i] = count - 1;
		}
		buffer_put_varint(&columns[SLOT_RUNS], count - first);
	}
	buffer_put_varint(&columns[SAMPLE_HEAD], count);
	return slots;
}

/* An entry is the samples of one node in one slot. Its weight is told from the last one's mean. */
static void put_entries(const struct stacks *stacks, const struct model *model,
			const struct id_list *order, const uint32_t *slots, struct buffer *columns)
{
	/* Both hold one more than a sample's number. */
	AUTO_FREE uint32_t *first_of_node = mem_zeroed(stacks->nodes.count, sizeof(uint32_t));
	AUTO_FREE uint32_t *following = mem_zeroed(model->samples.count, sizeof(uint32_t));
	AUTO_FREE uint64_t *mean_of_track = mem_zeroed(model->tracks.count, sizeof(uint64_t));
	for (size_t i = model->samples.count; i-- > 0;) {
		following[i] = first_of_node[stacks->node_of_sample[i]];
		first_of_node[stacks->node_of_sample[i]] = (uint32_t)i + 1;
	}
	uint64_t all = 0, last_first = 0;
	array_for_each(node, order) {
		uint64_t entries = 0, last = 0;
		for (uint32_t next = first_of_node[*node]; next; entries++) {
			uint64_t slot = slots[next - 1];
			uint64_t *mean = &mean_of_track[model->samples.items[next - 1].track];
			struct cost cost = {0};
			do {
				cost_add(&cost,
					 cost_of_sample(model->samples.items[next - 1].weight,
							false));
				next = following[next - 1];
			} while (next && slots[next - 1] == slot);
			if (entries)
				buffer_put_varint(&columns[ENTRY_NEXT_SLOTS], slot - last);
			else
				buffer_put_difference(&columns[ENTRY_FIRST_SLOTS],
						      slot - last_first);
			last_first = entries ? last_first : slot;
			last = slot;
			buffer_put_varint(&columns[ENTRY_COUNTS], cost.samples);
			buffer_put_difference(&columns[ENTRY_WEIGHTS],
					      cost.weight - cost.samples * *mean);
			*mean = cost.weight / cost.samples;
		}
		buffer_put_varint(&columns[ENTRIES_OF_NODE], entries);
		all += entries;
	}
	buffer_put_varint(&columns[SAMPLE_HEAD], all);
}

/* Where times are coarse, only the last point before each tick is of use, besides the first. */
static void put_series(const struct counter_series *series, uint64_t offset_ns, uint64_t tick_ns,
		       struct buffer *columns)
{
	struct counter_point last = {0};
	array_for_each(point, &series->points) {
		uint64_t time_ns = offset_ns + point->time_ns;
		if (tick_ns && point != series->points.items &&
		    point != array_last(&series->points) &&
		    howmany(time_ns, tick_ns) == howmany(offset_ns + point[1].time_ns, tick_ns))
			continue;
		buffer_put_varint(&columns[COUNTER_TIMES], time_ns - last.time_ns + 1);
		buffer_put_difference(&columns[COUNTER_VALUES], point->value - last.value);
		last = (struct counter_point){time_ns, point->value};
	}
	buffer_put_varint(&columns[COUNTER_TIMES], 0);
}

static void put_counters(const struct model *model, uint64_t tick_ns, struct buffer *columns)
{
	for (const struct side *side = model->sides; side < model->sides + SIDES; side++) {
		for (size_t i = 0; i < side->runtimes.count; i++) {
			const struct recording *recording =
				&model->recordings.items[side->recording_of_runtime.items[i]];
			array_for_each(series, &side->runtimes.items[i].series)
				put_series(series, recording->offset_ns, tick_ns, columns);
		}
	}
}

void columns_pack_samples(const struct stacks *stacks, const struct model *model,
			  const struct id_list *order, struct detail detail, struct buffer *ret)
{
	struct buffer columns[SAMPLE_COLUMNS] = {0};
	uint64_t tick_ns = detail.tick_ns ? detail.tick_ns : exact_tick(model);
	const uint64_t head[] = {tick_ns, !detail.tick_ns, detail.folded_depth,
				 detail.lacks_call_places, detail.least_samples};
	for (size_t i = 0; i < COUNT_OF(head); i++)
		buffer_put_varint(&columns[SAMPLE_HEAD], head[i]);
	AUTO_FREE uint32_t *slots = put_slots(model, tick_ns, columns);
	put_entries(stacks, model, order, slots, columns);
	put_counters(model, detail.tick_ns, columns);
	pack(columns, SAMPLE_COLUMNS, ret);
}
