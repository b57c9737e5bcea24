#include "format/base/array.h"

#include <stdbool.h>

#include "format/base/memory.h"

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = needed > 2 * *capacity ? needed : 2 * *capacity;
	return mem_resize(items, *capacity, item_size);
}

void *array_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted > *capacity)
		items = array_grow(items, capacity, wanted, item_size);
	memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return items;
}

size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		const void *item = (const char *)items + middle * item_size;
		if (*(const uint64_t *)item <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int compare_leading_u64(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t key_at(const char *items, size_t index, size_t item_size)
{
	return *(const uint64_t *)(const void *)(items + index * item_size);
}

/* One pass of a radix sort. */
static void distribute(const char *from, char *to, size_t count, size_t item_size, unsigned shift)
{
	size_t places[UINT8_MAX + 2] = {0};
	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(key_at(from, i, item_size) >> shift) + 1]++;
	for (size_t digit = 1; digit < COUNT_OF(places); digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(to + places[(uint8_t)(key_at(from, i, item_size) >> shift)]++ * item_size,
		       from + i * item_size, item_size);
}

void sort_by_leading_u64(void *items, size_t count, size_t item_size)
{
	uint64_t varying_bits = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		uint64_t last = key_at(items, i - 1, item_size), key = key_at(items, i, item_size);
		varying_bits |= last ^ key;
		is_sorted &= last <= key;
	}
	if (is_sorted)
		return;
	AUTO_FREE char *spare = mem_resize(NULL, count, item_size);
	char *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varying_bits >> shift))
			continue;
		distribute(from, to, count, item_size, shift);
		char *done = to;
		to = from;
		from = done;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}
