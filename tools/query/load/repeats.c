#include "tools/query/load/repeats.h"

#include "format/base/identity.h"

enum item_kind {
	ITEM_SAMPLE,
	ITEM_OTHER,
	ITEM_LOSS,
	ITEM_COUNTERS,
	ITEM_CALLS
};

void repeats_deinit(struct repeats *repeats)
{
	map_deinit(&repeats->most_in_a_copy);
	map_deinit(&repeats->in_this_copy);
	array_deinit(&repeats->calls);
	interner_deinit(&repeats->wait_keys);
	array_for_each(seen, &repeats->seen_times) {
		array_deinit(&seen->earlier);
		array_deinit(&seen->latest);
	}
	array_deinit(&repeats->seen_times);
}

void repeats_enter_copy(struct repeats *repeats, uint64_t recording_id, bool is_first)
{
	repeats->recording_id = recording_id;
	repeats->is_first_copy = is_first;
	repeats->copies++;
	map_deinit(&repeats->in_this_copy);
}

static uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < size; i++)
		hash = map_hash(hash + ((const uint8_t *)bytes)[i]);
	return hash;
}

/* One copy may hold equal items, and all of those count. */
static bool admit(struct repeats *repeats, const uint64_t *words, size_t count)
{
	uint64_t hash = repeats->recording_id;
	for (size_t i = 0; i < count; i++)
		hash = map_hash(hash) + words[i];
	uint64_t most = map_get(&repeats->most_in_a_copy, hash).number;
	uint64_t here =
		1 + (repeats->is_first_copy ? most : map_get(&repeats->in_this_copy, hash).number);
	if (!repeats->is_first_copy)
		map_put_number(&repeats->in_this_copy, hash, here);
	if (here > most)
		map_put_number(&repeats->most_in_a_copy, hash, here);
	return here > most;
}

bool repeats_admit_sample(struct repeats *repeats, const struct opa_read_sample *read)
{
	const struct opa_sample *sample = &read->sample;
	/* OProfile's samples have no times. An image's identity is the same in every bundle. */
	const struct identity *identity =
		&read->segment->frames.items[read->leaf]->function->image->identity;
	const uint64_t words[] = {
		ITEM_SAMPLE,
		sample->time_ns,
		sample->weight,
		map_pair((uint32_t)sample->task->pid, (uint32_t)sample->task->tid),
		map_pair(sample->event, (uint32_t)sample->cpu),
		sample->task->state,
		sample->time_ns || sample->task->runtime
			? 0
			: hash_bytes(identity->bytes, identity->size)};
	return admit(repeats, words, COUNT_OF(words));
}

void repeats_add_new_time(struct repeats *repeats, const struct opa_sample *sample, uint32_t node,
			  struct span_list *ret)
{
	const uint64_t key[] = {repeats->recording_id, sample->task->tid, sample->task->state,
				node};
	uint32_t number = intern(&repeats->wait_keys, key, sizeof(key));
	struct seen_time *seen = array_slot(&repeats->seen_times, number);
	if (seen->copy != repeats->copies) {
		array_for_each(span, &seen->latest)
			array_push(&seen->earlier, *span);
		spans_join(&seen->earlier);
		seen->latest.count = 0;
		seen->copy = repeats->copies;
	}
	const struct opa_span span = {sample->time_ns, sample->time_ns + sample->weight};
	array_push(&seen->latest, span);
	spans_add_outside(ret, span, &seen->earlier);
}

bool repeats_admit_other(struct repeats *repeats, const struct opa_sample *sample,
			 const uint64_t key[3])
{
	const uint64_t words[] = {
		ITEM_OTHER,
		key[0],
		key[1],
		key[2],
		map_pair((uint32_t)sample->task->pid, (uint32_t)sample->task->tid),
		map_pair(sample->event, (uint32_t)sample->cpu)};
	return admit(repeats, words, COUNT_OF(words));
}

bool repeats_admit_loss(struct repeats *repeats, const struct opa_loss_report *loss)
{
	const uint64_t words[] = {ITEM_LOSS, loss->kind, loss->count, loss->time_ns, loss->event};
	return admit(repeats, words, COUNT_OF(words));
}

bool repeats_admit_reading(struct repeats *repeats, struct opa_reading *reading)
{
	const uint64_t counters[] = {ITEM_COUNTERS, reading->runtime, reading->time_ns};
	bool is_new = (reading->counter_count || !reading->call_count) &&
		      admit(repeats, counters, COUNT_OF(counters));
	if (!is_new)
		reading->counter_count = 0;
	repeats->calls.count = 0;
	for (size_t i = 0; i < reading->call_count; i++) {
		const struct opa_call_count *method = &reading->calls[i];
		const uint64_t words[] = {ITEM_CALLS, reading->runtime, method->calls,
					  hash_bytes(method->function, strlen(method->function))};
		if (admit(repeats, words, COUNT_OF(words)))
			array_push(&repeats->calls, *method);
	}
	reading->calls = repeats->calls.items;
	reading->call_count = repeats->calls.count;
	return is_new || reading->call_count;
}
