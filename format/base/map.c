#include "format/base/map.h"

#include <string.h>

const char map_salt = 0;

static void grow(struct map *map)
{
	struct map old = *map;
	map->mask = old.entries ? 2 * old.mask + 1 : 15;
	map->entries = mem_zeroed(map->mask + 1, sizeof(*map->entries));
	for (size_t i = 0; old.entries && i <= old.mask; i++)
		if (old.entries[i].value.number)
			*map_probe(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

static void put(struct map *map, uint64_t key, union map_value value)
{
	if (!map->entries || map->count >= map->mask - map->mask / 4)
		grow(map);
	struct map_entry *entry = map_probe(map, key);
	map->count += !entry->value.number;
	*entry = (struct map_entry){key, value};
}

void map_put_number(struct map *map, uint64_t key, uint64_t number)
{
	put(map, key, (union map_value){.number = number});
}

void map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
	union map_value value = {0};
	value.pointer = pointer;
	put(map, key, value);
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key).number)
		return;
	size_t hole = (size_t)(map_probe(map, key) - map->entries);
	/* Later entries move up, so that no probe stops early at the hole. */
	for (size_t i = (hole + 1) & map->mask; map->entries[i].value.number;
	     i = (i + 1) & map->mask) {
		size_t home = (size_t)map_hash(map->entries[i].key) & map->mask;
		if (((i - home) & map->mask) >= ((i - hole) & map->mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct map_entry){0};
	map->count--;
}

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){0};
}

static uint64_t hash_bytes(const uint8_t *bytes, size_t size)
{
	uint64_t hash = size;
	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;
		if (size - at >= sizeof(word))
			memcpy(&word, bytes + at, sizeof(word));
		else
			memcpy(&word, bytes + at, size - at);
		hash = map_hash(hash) ^ word;
	}
	return map_hash(hash);
}

/* One more than the key's number, or 0. In that case *hash_ret is free for it. */
static uint64_t look_up(const struct interner *interner, const void *bytes, size_t size,
			uint64_t *hash_ret)
{
	*hash_ret = hash_bytes(bytes, size);
	for (uint64_t found; (found = map_get(&interner->by_hash, *hash_ret).number); ++*hash_ret) {
		const struct interned *key = &interner->keys.items[found - 1];
		if (key->size == size && (!size || memcmp(key->bytes, bytes, size) == 0))
			return found;
	}
	return 0;
}

bool interner_find(const struct interner *interner, const void *bytes, size_t size, uint32_t *ret)
{
	uint64_t hash, found = look_up(interner, bytes, size, &hash);
	*ret = (uint32_t)(found - 1);
	return found;
}

uint32_t intern(struct interner *interner, const void *bytes, size_t size)
{
	uint64_t hash, found = look_up(interner, bytes, size, &hash);
	if (found)
		return (uint32_t)(found - 1);
	array_push(&interner->keys,
		   (struct interned){arena_copy(&interner->arena, bytes, size), size});
	map_put_number(&interner->by_hash, hash, interner->keys.count);
	return (uint32_t)(interner->keys.count - 1);
}

const char *intern_string(struct interner *interner, const char *text)
{
	uint32_t number = intern(interner, text, strlen(text));
	return interner->keys.items[number].bytes;
}

void interner_deinit(struct interner *interner)
{
	array_deinit(&interner->keys);
	map_deinit(&interner->by_hash);
	arena_deinit(&interner->arena);
}
