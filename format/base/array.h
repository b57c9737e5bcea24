/* Growing arrays. A zeroed array is empty. Growth moves the items, so pointers into one go stale.
 */
#ifndef OPKIT_BASE_ARRAY_H
#define OPKIT_BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_FIELDS(type)       \
	__typeof__(type) *items; \
	size_t count, capacity
#define ARRAY(type)                 \
	struct {                    \
		ARRAY_FIELDS(type); \
	}

struct string_list {
	ARRAY_FIELDS(const char *);
};

struct id_list {
	ARRAY_FIELDS(uint32_t);
};

__attribute__((returns_nonnull)) void *array_grow(void *items, size_t *capacity, size_t needed,
						  size_t item_size);
__attribute__((returns_nonnull)) void *array_extend(void *items, size_t *count, size_t *capacity,
						    size_t wanted, size_t item_size);

#define array_item_size(a) sizeof(__typeof__(*(a)->items))

/* Makes room for `extra` more items. */
#define array_reserve(a, extra)                                                            \
	((void)((!(a)->items || (a)->capacity - (a)->count < (size_t)(extra)) &&           \
		((a)->items = array_grow((a)->items, &(a)->capacity, (a)->count + (extra), \
					 array_item_size(a)))))

/* The value must not itself change the array. */
#define array_push(a, ...) \
	(array_reserve(a, 1), (a)->items[(a)->count] = (__VA_ARGS__), (void)(a)->count++)

/* Likewise, and the later items move up. */
#define array_insert(a, index, ...)                              \
	(array_reserve(a, 1),                                    \
	 memmove((a)->items + (index) + 1, (a)->items + (index), \
		 ((a)->count - (index)) * array_item_size(a)),   \
	 (a)->items[index] = (__VA_ARGS__), (void)(a)->count++)

/* Points to the item at `index`, after appending zeroed ones until there is one. */
#define array_slot(a, index)                                                                       \
	((__typeof__(*(a)->items) *)((index) < (a)->count                                          \
					     ? (a)->items                                          \
					     : ((a)->items = array_extend((a)->items, &(a)->count, \
									  &(a)->capacity,          \
									  (index) + (size_t)1,     \
									  array_item_size(a)))) +  \
	 (index))

/* `item` points into the array. The rest keep their order. */
#define array_remove(a, item)            \
	((void)memmove(item, (item) + 1, \
		       (--(a)->count - (size_t)((item) - (a)->items)) * array_item_size(a)))

#define array_last(a) (&(a)->items[(a)->count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared */
#define array_for_each(item, a)                          \
	for (__typeof__(*(a)->items) *item = (a)->items; \
	     (item) && (item) < (a)->items + (a)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define array_sort(a, compare) \
	((a)->count ? qsort((a)->items, (a)->count, array_item_size(a), compare) : (void)0)

#define array_sort_with(a, compare, context)                                                \
	((a)->count ? qsort_r((a)->items, (a)->count, array_item_size(a), compare, context) \
		    : (void)0)

#define array_deinit(a) \
	(free((a)->items), (a)->items = NULL, (void)((a)->count = (a)->capacity = 0))

static inline void string_list_deinit(struct string_list *list)
{
	array_deinit(list);
}

static inline void id_list_deinit(struct id_list *list)
{
	array_deinit(list);
}

/* For items that begin with a uint64_t and are sorted by it: how many have one of at most `key`. */
size_t sorted_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key);
/* Likewise, how many have a lower one: the place of the first that has at least `key`. */
static inline size_t sorted_count_below(const void *items, size_t count, size_t item_size,
					uint64_t key)
{
	return key ? sorted_count_up_to(items, count, item_size, key - 1) : 0;
}

int compare_leading_u64(const void *left, const void *right);

/* Stable, and many times quicker than qsort() on a large table. */
void sort_by_leading_u64(void *items, size_t count, size_t item_size);

#define array_sort_by_key(a) sort_by_leading_u64((a)->items, (a)->count, array_item_size(a))

#define array_count_up_to(a, key) \
	sorted_count_up_to((a)->items, (a)->count, array_item_size(a), key)

#define array_count_below(a, key) \
	sorted_count_below((a)->items, (a)->count, array_item_size(a), key)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
