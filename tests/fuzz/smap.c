/* A class's source map. */
#include "format/jit/smap.h"

#include <string.h>

#include "format/base/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	AUTO_FREE char *text = mem_check(strndup(size ? (const char *)data : "", size));
	AUTO(arena_deinit) struct arena arena = {0};
	const struct smap smap = smap_parse(text, &arena);
	for (uint32_t output = 0; output < 64; output++) {
		uint32_t line = output;
		const struct smap_range *range = smap_translate(&smap, &line);
		fuzz_touch_text(range ? range->file : NULL);
		if (output == 24 && line == 8)
			fuzz_count_result();
	}
	return 0;
}
