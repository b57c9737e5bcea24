#include "format/base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
	HUGE_BLOCK = 4 << 20,
	ARENA_FIRST_BLOCK = 1024,
	ARENA_LARGEST_BLOCK = 128 * 1024
};

struct arena_block {
	struct arena_block *next;
	size_t size;
	alignas(8) char bytes[];
};

void *mem_check(void *block)
{
	if (!block) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		_exit(1);
	}
	return block;
}

/* Tables of this size are hit at random, and faults on small pages would take most of the time. */
static void *with_huge_pages(void *block, size_t size)
{
	if (size >= HUGE_BLOCK) {
		size_t page = (size_t)getpagesize(), before = (uintptr_t)block % page;
		/* All of its mapping: once that is split, realloc() has to copy. */
		madvise((char *)block - before, before + malloc_usable_size(block), MADV_HUGEPAGE);
	}
	return block;
}

void *mem_zeroed(size_t count, size_t size)
{
	return with_huge_pages(mem_check(calloc(count ? count : 1, size)), count * size);
}

void *mem_resize(void *block, size_t count, size_t size)
{
	return with_huge_pages(mem_check(reallocarray(block, count ? count : 1, size)),
			       count * size);
}

char *mem_strdup(const char *text)
{
	return mem_check(strdup(text));
}

char *mem_vprintf(const char *format, va_list arguments)
{
	char *text = NULL;
	return mem_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	return text;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size > arena->left || !arena->next) {
		size_t room = arena->blocks ? 2 * arena->blocks->size : ARENA_FIRST_BLOCK;
		if (room > ARENA_LARGEST_BLOCK)
			room = ARENA_LARGEST_BLOCK;
		if (room < size)
			room = size;
		struct arena_block *block = mem_zeroed(1, sizeof(*block) + room);
		block->next = arena->blocks;
		block->size = room;
		*arena = (struct arena){block, block->bytes, room, arena->size + room};
	}
	void *result = arena->next;
	arena->next += size;
	arena->left -= size;
	return result;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_zeroed(arena, size + 1);
	if (size)
		memcpy(copy, bytes, size);
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_take(struct arena *arena, char *text)
{
	char *copy = arena_strdup(arena, text);
	free(text);
	return copy;
}

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){0};
}
