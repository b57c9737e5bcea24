/* Hash tables. A zeroed one is empty. They cannot be iterated: their order differs from run to run.
 */
#ifndef OPKIT_BASE_MAP_H
#define OPKIT_BASE_MAP_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/memory.h"

union map_value {
	uint64_t number;
	void *pointer;
};

struct map_entry {
	uint64_t key;
	union map_value value; /* zero marks a free entry */
};

/* From a 64-bit key to a number or a pointer that is not zero. */
struct map {
	struct map_entry *entries;
	size_t count, mask;
};

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Its address differs from run to run, so a hostile file cannot pick keys that collide. */
extern const char map_salt;

static inline uint64_t map_hash(uint64_t key)
{
	key = (key ^ (uintptr_t)&map_salt) * 0x9e3779b97f4a7c15U;
	key = (key ^ key >> 32) * 0xd6e8feb86659fd93U;
	return key ^ key >> 32;
}

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
	size_t i = (size_t)map_hash(key) & map->mask;
	while (map->entries[i].value.number && map->entries[i].key != key)
		i = (i + 1) & map->mask;
	return &map->entries[i];
}

/* Zero if the key is absent. */
static inline union map_value map_get(const struct map *map, uint64_t key)
{
	return map->entries ? map_probe(map, key)->value : (union map_value){0};
}

void map_put_number(struct map *map, uint64_t key, uint64_t number);
void map_put_pointer(struct map *map, uint64_t key, void *pointer);
void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);

struct interned {
	const void *bytes; /* followed by a NUL; lives as long as the interner */
	size_t size;
};

/* Numbers distinct byte strings from 0, in order of first appearance. */
struct interner {
	ARRAY(struct interned) keys;
	struct map by_hash;
	struct arena arena;
};

/* A new key gets the number that `keys.count` had before the call. Clear a struct key's padding. */
uint32_t intern(struct interner *interner, const void *bytes, size_t size);
bool interner_find(const struct interner *interner, const void *bytes, size_t size, uint32_t *ret);
/* The interner's own copy: equal strings give the same pointer. */
const char *intern_string(struct interner *interner, const char *text);
void interner_deinit(struct interner *interner);

#endif
