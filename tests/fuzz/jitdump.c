/* A jitdump, with the records that our agents add. */
#include "tests/fuzz/code_file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	fuzz_code_file(&jitdump_format, data, size);
	return 0;
}
