#include "format/jit/call_file.h"

#include <sys/param.h>

#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/jit/protocol.h"

enum {
	COUNT_SIZE = 16,
	/* A class, a method and a descriptor have up to 64 KB each. */
	NAMES_BLOCK = 256 << 10,
	MAX_NAMES_SIZE = 64 << 20,
};

void call_counts_deinit(struct call_counts *counts)
{
	array_deinit(counts);
	arena_deinit(&counts->names);
}

static void read_names(int fd, size_t count, struct call_counts *ret)
{
	AUTO_FREE uint8_t *block = mem_zeroed(NAMES_BLOCK, 1);
	for (size_t done = 0, used = 1; used && ret->count < count && done < MAX_NAMES_SIZE;
	     done += used) {
		ssize_t size = pread(fd, block, NAMES_BLOCK, (off_t)(CALLS_NAMES_AT + done));
		struct cursor c = cursor_over(block, (size_t)MAX(size, 0));
		for (used = 0; ret->count < count; used = (size_t)(c.next - block)) {
			struct opa_call_count method = {.may_be_low = cursor_u8(&c) &
								      CALLS_FLAG_MAY_BE_LOW};
			const char *name = cursor_string(&c);
			if (!*name)
				break;
			method.function = arena_strdup(&ret->names, name);
			array_push(ret, method);
		}
	}
}

bool call_file_read(int fd, struct call_counts *ret)
{
	uint8_t header[8];
	if (!file_read_at(fd, 0, header, sizeof(header)))
		return false;
	struct cursor c = cursor_over(header, sizeof(header));
	uint32_t magic = cursor_u32(&c), count = cursor_u32(&c);
	if (magic != CALLS_MAGIC || count > CALLS_MAX_METHODS)
		return false;
	read_names(fd, count, ret);
	AUTO_FREE uint8_t *counts = mem_zeroed(ret->count, COUNT_SIZE);
	if (!file_read_at(fd, CALLS_COUNTS_AT, counts, ret->count * COUNT_SIZE))
		ret->count = 0;
	c = cursor_over(counts, ret->count * COUNT_SIZE);
	array_for_each(method, ret) {
		method->calls = cursor_u64(&c);
		method->returns = cursor_u64(&c);
	}
	return ret->count == count;
}
