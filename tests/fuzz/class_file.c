/* A class file, through libmtrace's rewriter. What comes out must be sound again. */
#include "agent/mtrace/rewrite.h"
#include "format/base/memory.h"
#include "tests/fuzz/fuzz.h"

static bool wants(void *context, const struct method_name *name)
{
	(void)context;
	AUTO(bytes_deinit) struct bytes printable = {0};
	name_put_printable(&printable, name->method);
	for (size_t i = 0; i < printable.size; i++)
		FUZZ_CHECK(printable.data[i] >= ' ');
	return true;
}

static const char *number(void *context, const struct member *method, uint32_t *ret)
{
	fuzz_touch(method->name.descriptor.chars, method->name.descriptor.length);
	*ret = (*(uint32_t *)context)++;
	return NULL;
}

static void left_unchanged(void *context, const struct method_name *name, const char *reason)
{
	(void)context;
	fuzz_touch(name->holder.chars, name->holder.length);
	fuzz_touch_text(reason);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	uint32_t numbered = 0;
	const struct rewrite_client client = {wants, number, left_unchanged, &numbered};
	AUTO(class_file_deinit) struct class_file file;
	AUTO(bytes_deinit) struct bytes out = {0};
	if (class_file_init(&file, data, size) || rewrite_class(&file, &client, &out) || !out.size)
		return 0;
	fuzz_count_result();
	AUTO(class_file_deinit) struct class_file again;
	FUZZ_CHECK(!class_file_init(&again, out.data, out.size));
	FUZZ_CHECK(class_file_refers_to(&again, COUNTER_CLASS));
	return 0;
}
