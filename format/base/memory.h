/* Allocation that cannot fail, scope guards, and arenas. Running out of memory ends the program. */
#ifndef OPKIT_BASE_MEMORY_H
#define OPKIT_BASE_MEMORY_H

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Ends the program when an allocator, ours or a library's, has returned NULL. */
__attribute__((returns_nonnull)) void *mem_check(void *block);

/* The caller frees each of these. */
void *mem_zeroed(size_t count, size_t size);
void *mem_resize(void *block, size_t count, size_t size);
char *mem_strdup(const char *text);
PRINTF_LIKE(1, 2) char *mem_printf(const char *format, ...);
PRINTF_LIKE(1, 0) char *mem_vprintf(const char *format, va_list arguments);

static inline void mem_free_at(void *variable)
{
	free(*(void **)variable);
}

static inline void fd_close_at(const int *variable)
{
	if (*variable >= 0)
		close(*variable);
}

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(mem_free_at)
#define AUTO_CLOSE AUTO(fd_close_at)

/* Blocks that are freed together. A zeroed arena is empty; so is one after arena_deinit(). */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t size; /* of all its blocks */
};

void *arena_zeroed(struct arena *arena, size_t size);
/* The copy is followed by a NUL, so that it can serve as a string. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
/* Moves a string from the heap into the arena. */
char *arena_take(struct arena *arena, char *text);
void arena_deinit(struct arena *arena);

#endif
