/* The header of a line table. The same bytes serve as its two sections of strings. */
#include "format/elf/line_header.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor all = cursor_over(data, size);
	struct line_file_list files = {0};
	if (line_header_read(&(struct line_sections){all, all, all}, 0, &files) && files.count)
		fuzz_count_result();
	array_for_each(file, &files) {
		fuzz_touch_text(file->directory);
		fuzz_touch_text(file->name);
		fuzz_touch(file->md5, file->md5 ? MD5_SIZE : 0);
	}
	array_deinit(&files);
	return 0;
}
