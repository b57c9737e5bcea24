#include "format/base/array.h"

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
