#include "tests/fuzz/invented_memory.h"

#include <string.h>
#include <sys/param.h>

#include "tests/fuzz/fuzz.h"

struct invented_memory invented;

size_t __wrap_remote_read_some(struct remote *remote, uint64_t addr, void *bytes, size_t size)
{
	remote->is_gone = invented.is_gone;
	if (invented.is_gone || addr - BASE >= invented.size)
		return 0;
	size = MIN(size, invented.size - (size_t)(addr - BASE));
	memcpy(bytes, invented.bytes + (addr - BASE), size);
	return size;
}

bool __wrap_remote_gather(struct remote *remote, const struct remote_piece *pieces, size_t count,
			  void *bytes)
{
	char *next = bytes;
	for (size_t i = 0; i < count; next += pieces[i++].size)
		if (__wrap_remote_read_some(remote, pieces[i].addr, next, pieces[i].size) <
		    pieces[i].size)
			return false;
	return true;
}

uint64_t __wrap_host_time_ns(clockid_t clock)
{
	(void)clock;
	return invented.now_ns;
}

void check_frame(const struct opa_frame *frame)
{
	const struct opa_function *function = frame->function;
	FUZZ_CHECK(frame->offset - function->start < function->size);
	FUZZ_CHECK(strlen(function->name) <= OPA_MAX_TEXT);
	fuzz_touch(function->code, (size_t)function->size);
	for (size_t i = 0; frame->scopes && i < frame->scopes->count; i++) {
		fuzz_touch_text(frame->scopes->items[i].source->function);
		fuzz_touch_text(frame->scopes->items[i].source->file);
	}
}
