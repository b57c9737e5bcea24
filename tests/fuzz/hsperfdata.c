/* A JVM's counter file, or libmtrace's call file with its empty stretches left out. */
#include "format/jit/hsperfdata.h"

#include <sys/param.h>

#include "format/jit/call_file.h"
#include "format/jit/protocol.h"
#include "tests/fuzz/fuzz.h"

enum {
	CALLS_HEADER_SIZE = 8,
	CALLS_COUNTS_SIZE = 64
};

static void place(int fd, struct cursor *c, size_t size, off_t offset)
{
	struct cursor part = cursor_slice(c, MIN(size, c->left));
	FUZZ_CHECK(pwrite(fd, part.next, part.left, offset) == (ssize_t)part.left);
}

static void read_calls(struct cursor c)
{
	int fd = fuzz_file(NULL, 0);
	place(fd, &c, CALLS_HEADER_SIZE, 0);
	place(fd, &c, CALLS_COUNTS_SIZE, CALLS_COUNTS_AT);
	place(fd, &c, c.left, CALLS_NAMES_AT);
	AUTO(call_counts_deinit) struct call_counts counts = {0};
	if (call_file_read(fd, &counts))
		fuzz_count_result();
	array_for_each(method, &counts)
		fuzz_touch_text(method->function);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor start = cursor_over(data, size);
	if (cursor_u32(&start) == CALLS_MAGIC) {
		read_calls(cursor_over(data, size));
		return 0;
	}
	struct jvm_counters counters;
	if (hsperfdata_parse(cursor_over(data, size), &counters) && counters.present)
		fuzz_count_result();
	FUZZ_CHECK(!counters.unloaded_classes_at || counters.unloaded_classes_at + 8 <= size);
	return 0;
}
