#include "record/runtime/hotspot/stubs.h"

#include <sys/param.h>

#include "format/base/map.h"
#include "record/images/jit_image.h"
#include "record/os/remote.h"

enum {
	WORD = 8,
	MOST_STUBS = 4096,
	LARGEST_STUB = 1 << 20,
	LARGEST_DATA = 16 << 20,
	NAME_SIZE = 96,
	MALLOC_ALIGNMENT = 16,
	LAST_WITH_INDEX = 8,
};

/* A StubCodeDesc, which no table for debuggers describes. */
struct description {
	uint64_t next, name, start, end;
};

static bool is_in_libjvm(const struct jvm *jvm, uint64_t addr)
{
	return jvm->load_bias <= addr && addr < jvm->data_end;
}

static bool read_description(struct jvm *jvm, uint64_t addr, struct description *ret)
{
	uint64_t words[6];
	if (!remote_read(&jvm->memory, addr, words, sizeof(words)))
		return false;
	const uint64_t *range = &words[jvm->layout.version <= LAST_WITH_INDEX ? 4 : 3];
	*ret = (struct description){words[0], words[2], range[0], range[1]};
	/* One that is being made has no end yet. */
	return is_in_libjvm(jvm, words[1]) && is_in_libjvm(jvm, ret->name) &&
	       jvm_heap_at(jvm, ret->start) && (!ret->end || ret->end - ret->start < LARGEST_STUB);
}

/* One word of the library's data leads to the list. Its symbol is often stripped. */
static uint64_t find_list(struct jvm *jvm)
{
	size_t size = (size_t)MIN(jvm->data_end - jvm->data_start, LARGEST_DATA);
	AUTO_FREE uint64_t *words = mem_zeroed(size / WORD + 1, WORD);
	AUTO(map_deinit) struct map tried = {0};
	size_t count = remote_read_some(&jvm->memory, jvm->data_start, words, size) / WORD;
	/* Statics lie in the order of their files' names, so it is late among them. */
	while (count-- > 0) {
		uint64_t word = words[count];
		struct description first, second;
		if (word % MALLOC_ALIGNMENT || word < REMOTE_PAGE_SIZE || word >> 47 ||
		    is_in_libjvm(jvm, word) || jvm_heap_at(jvm, word) ||
		    map_get(&tried, word).number)
			continue;
		map_put_number(&tried, word, 1);
		if (read_description(jvm, word, &first) &&
		    read_description(jvm, first.next, &second))
			return jvm->data_start + count * WORD;
	}
	return 0;
}

/* The newest is first, and stubs are never freed. */
static void read_new_stubs(struct jvm *jvm)
{
	struct jvm_cache *cache = &jvm->cache;
	uint64_t head = remote_number(&jvm->memory, jvm->stub_list, WORD),
		 known = cache->newest_stub;
	struct description found;
	for (uint64_t addr = head, steps = 0;
	     addr != known && steps < MOST_STUBS && cache->stubs.count < MOST_STUBS &&
	     read_description(jvm, addr, &found);
	     addr = found.next, steps++) {
		char name[NAME_SIZE];
		if (found.end <= found.start ||
		    !remote_string(&jvm->memory, found.name, name, sizeof(name)) || !*name)
			continue;
		if (cache->newest_stub == known)
			cache->newest_stub = addr;
		const struct opa_function function =
			jit_image_function(jvm->image, arena_strdup(&cache->arena, name),
					   found.start, found.end - found.start);
		array_push(&cache->stubs,
			   (struct stub){found.start,
					 arena_copy(&cache->arena, &function, sizeof(function))});
	}
	array_sort_by_key(&cache->stubs);
}

static struct opa_function *known_stub_at(const struct jvm *jvm, uint64_t addr)
{
	size_t begun = array_count_up_to(&jvm->cache.stubs, addr);
	struct opa_function *function = begun ? jvm->cache.stubs.items[begun - 1].function : NULL;
	return function && addr - function->run_addr < function->size ? function : NULL;
}

struct opa_function *stub_at(struct jvm *jvm, uint64_t addr)
{
	if (!jvm->has_sought_stubs)
		jvm->stub_list = find_list(jvm);
	jvm->has_sought_stubs = true;
	if (jvm->stub_list && !known_stub_at(jvm, addr))
		read_new_stubs(jvm);
	return known_stub_at(jvm, addr);
}
