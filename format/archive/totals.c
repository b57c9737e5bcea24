#include "format/archive/totals.h"

#include "format/archive/columns.h"

void totals_deinit(struct totals *totals)
{
	array_deinit(&totals->list);
	map_deinit(&totals->group_by_key);
	map_deinit(&totals->row_by_key);
}

bool totals_suit(const struct opa_recording *recording, const struct opa_sample *sample,
		 const struct opa_frame *leaf)
{
	uint64_t kind = leaf->function->image->kind;
	return kind != OPA_IMAGE_JIT && kind != OPA_IMAGE_ANONYMOUS &&
	       (kind != OPA_IMAGE_UNSAMPLED || sample->cpu == OPA_UNKNOWN_CPU) &&
	       !recording->events[sample->event].is_elapsed;
}

struct total *totals_add(struct totals *totals, const struct opa_sample *sample, unsigned root,
			 uint32_t key)
{
	uint64_t group_key = map_pair(sample->task->application->slot.number,
				      sample->event * OPA_UNWIND_COUNT + root);
	/* A group goes by its first row. Both maps count rows from 1. */
	uint32_t group = (uint32_t)map_get(&totals->group_by_key, group_key).number;
	uint32_t task = group ? totals->list.items[group - 1].task : sample->task->slot.number;
	if (!group) {
		group = (uint32_t)totals->list.count + 1;
		map_put_number(&totals->group_by_key, group_key, group);
	}
	uint64_t row = map_get(&totals->row_by_key, map_pair(group, key)).number;
	if (!row) {
		array_push(&totals->list,
			   (struct total){task, sample->event, .root = (uint8_t)root});
		row = totals->list.count;
		map_put_number(&totals->row_by_key, map_pair(group, key), row);
	}
	struct total *total = &totals->list.items[row - 1];
	total->is_uneven |= total->samples * sample->weight != total->weight;
	total->samples++;
	total->weight += sample->weight;
	return total;
}

void totals_put(const struct totals *totals, struct buffer *columns)
{
	uint64_t leaf = 0, mean = 0;
	array_for_each(total, &totals->list) {
		buffer_put_varint(&columns[COLUMN_TASK], total->task);
		buffer_put_varint(&columns[COLUMN_EVENT], total->event);
		buffer_put_u8(&columns[COLUMN_NODE_LOW], total->root);
		buffer_put_difference(&columns[COLUMN_FUNCTION_HIGH], total->leaf - leaf);
		buffer_put_varint(&columns[COLUMN_LEAF_OFFSET], total->place);
		buffer_put_varint(&columns[COLUMN_LEAF], 2 * total->samples + total->is_uneven);
		buffer_put_difference(&columns[COLUMN_WEIGHT],
				      total->weight - total->samples * mean);
		leaf = total->leaf;
		mean = total->weight / total->samples;
	}
}

bool totals_parse(struct cursor *columns, struct totals *ret)
{
	for (uint64_t leaf = 0, mean = 0; columns[COLUMN_TASK].left;) {
		uint64_t task = cursor_varint(&columns[COLUMN_TASK]);
		uint64_t event = cursor_varint(&columns[COLUMN_EVENT]);
		uint8_t root = cursor_u8(&columns[COLUMN_NODE_LOW]);
		leaf += cursor_difference(&columns[COLUMN_FUNCTION_HIGH]);
		uint64_t place = cursor_varint(&columns[COLUMN_LEAF_OFFSET]);
		uint64_t count = cursor_varint(&columns[COLUMN_LEAF]), samples = count / 2;
		uint64_t weight = samples * mean + cursor_difference(&columns[COLUMN_WEIGHT]);
		if (task >= SEGMENT_MAX_ENTRIES || event >= OPA_MAX_EVENTS ||
		    root >= OPA_UNWIND_COUNT || leaf >= SEGMENT_MAX_ENTRIES || !samples ||
		    samples > SEGMENT_MAX_INDEXED || ret->list.count == SEGMENT_MAX_INDEXED)
			return false;
		array_push(&ret->list,
			   (struct total){(uint32_t)task, (uint32_t)event, (uint32_t)leaf, root,
					  count % 2, place, samples, weight});
		mean = weight / samples;
	}
	return !columns_overran(columns);
}
