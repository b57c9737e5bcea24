#include "tools/query/code.h"

#include "tools/query/naming.h"

const struct elf_file *image_code(struct profile *profile, struct image *image, uint64_t start,
				  uint64_t end)
{
	const struct binary *binary = image_binary(profile, image);
	return binary && end - start <= binary->file->size ? binary->file : NULL;
}

struct error *image_disassemble(const struct image *image, const struct elf_file *file,
				uint64_t start, uint64_t end, const struct string_list *arguments,
				struct disassembly *ret)
{
	(void)image;
	return disassemble(ret, file, start, end, arguments);
}
