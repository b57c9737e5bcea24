/* A stored command line. */
#include <string.h>

#include "format/base/command_text.h"
#include "format/base/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	AUTO_FREE char *line = mem_check(strndup(size ? (const char *)data : "", size));
	AUTO_FREE char *masked = command_mask_secrets(line);
	AUTO_FREE char *shortened = command_shorten(line);
	fuzz_touch_text(shortened);
	if (strcmp(masked, line) != 0)
		fuzz_count_result();
	return 0;
}
