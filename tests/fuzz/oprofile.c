/* One of OProfile's sample files: its path and a NUL, its session's abi file and a NUL, its bytes.
 */
#include "format/base/cursor.h"
#include "record/opimport/oprofile/file.h"
#include "record/opimport/oprofile/path.h"
#include "tests/fuzz/fuzz.h"

static bool parse_path(const char *text)
{
	AUTO(interner_deinit) struct interner strings = {0};
	struct oprofile_path path;
	if (!oprofile_path_parse(text, &strings, &path))
		return false;
	FUZZ_CHECK(*path.event && path.application.name && path.image.start <= path.image.end);
	fuzz_touch_text(path.image.name);
	fuzz_touch_text(path.callee.name);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor c = cursor_over(data, size);
	bool is_named = parse_path(cursor_string(&c));
	const char *abi_text = cursor_string(&c);
	struct oprofile_abi abi = {0};
	fuzz_file(abi_text, strlen(abi_text));
	error_destroy(oprofile_abi_read(fuzz_file_path(), &abi));
	struct oprofile_file file = {0};
	fuzz_file(c.next, c.left);
	error_destroy(oprofile_file_read(fuzz_file_path(), &abi, &file));
	FUZZ_CHECK(file.entries.count <= size);
	array_for_each(entry, &file.entries)
		FUZZ_CHECK(entry->count && entry->count <= UINT32_MAX);
	if (is_named && file.entries.count)
		fuzz_count_result();
	array_deinit(&file.entries);
	return 0;
}
