#include "format/elf/mini_debuginfo.h"

#include <lzma.h>
#include <sys/param.h>

#include "format/base/buffer.h"

enum {
	MAX_SIZE = 256 << 20,
	MAX_EXPANSION = 64,
	FREELY_UNPACKED = 64 << 10,
};

struct error *mini_debuginfo_open(const struct elf_file *file, struct elf_file **ret)
{
	*ret = NULL;
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".gnu_debugdata", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	/* An image in memory may come from an archive, and the vdso has no such section. */
	if (!data || !data->d_buf || file->memory)
		return NULL;
	AUTO(buffer_deinit) struct buffer contents = {0};
	AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_SIZE, 0);
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	uint64_t most = MIN(FREELY_UNPACKED + (uint64_t)data->d_size * MAX_EXPANSION, MAX_SIZE);
	while (status == LZMA_OK && contents.count < most) {
		array_reserve(&contents, 65536);
		stream.next_out = contents.items + contents.count;
		stream.avail_out = contents.capacity - contents.count;
		status = lzma_code(&stream, LZMA_FINISH);
		contents.count = (size_t)stream.total_out;
	}
	AUTO_FREE char *name = mem_printf("section .gnu_debugdata of %s", file->path);
	if (status != LZMA_STREAM_END)
		return error_create("%s is damaged, or unpacks to over %d KiB", name,
				    (int)(most >> 10));
	return elf_file_from_memory(name, contents.items, contents.count, ret);
}
