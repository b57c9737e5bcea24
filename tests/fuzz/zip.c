/* A jar, or an archive of sources. */
#include "format/base/zip.h"

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	int fd = fuzz_file(data, size);
	AUTO(zip_listing_deinit) struct zip_listing listing = {0};
	AUTO(buffer_deinit) struct buffer contents = {0};
	struct zip_member member;
	bool is_open = zip_listing_open(&listing, fd), has_any = false;
	for (struct cursor name; is_open && zip_listing_next(&listing, &name, &member);) {
		fuzz_touch(name.next, name.left);
		if (member.size < 1 << 20 && zip_unpack(fd, &member, &contents)) {
			fuzz_touch(contents.items, contents.count + 1);
			has_any = true;
		}
	}
	if (has_any)
		fuzz_count_result();
	return 0;
}
