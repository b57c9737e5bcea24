/* A perf map. */
#include "tests/fuzz/code_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	fuzz_code_file(&perf_map_format, data, size);
	return 0;
}
