#include "format/elf/fingerprint.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/identity.h"

/* A large section is read only in places: nearly any change moves all the code that follows it. */
enum {
	BLOCK_SIZE = 4096,
	MAX_BLOCKS = 32,
};

static uint32_t hash_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	if (!elf_file_section(file, name, &header) || header.sh_flags & SHF_COMPRESSED)
		return 0;
	const uint64_t size = htole64(header.sh_size);
	uLong hash = crc32_z(0, (const uint8_t *)&size, sizeof(size));
	uint64_t stride = MAX(BLOCK_SIZE, header.sh_size / MAX_BLOCKS);
	for (uint64_t done = 0; done < header.sh_size; done += stride) {
		uint8_t block[BLOCK_SIZE];
		size_t part = (size_t)MIN(sizeof(block), header.sh_size - done);
		if (!elf_file_read(file, header.sh_offset + done, block, part))
			return 0;
		hash = crc32_z(hash, block, part);
	}
	return (uint32_t)hash;
}

uint64_t fingerprint_of(const struct elf_file *file)
{
	if (file->identity.kind != IDENTITY_BUILD_ID || file->memory)
		return 0;
	return (uint64_t)hash_section(file, ".text") << 32 | hash_section(file, ".debug_line");
}

bool fingerprint_fits_debug_file(const struct elf_file *image, const struct elf_file *debug_file)
{
	GElf_Shdr text, header;
	const char *name;
	if (!elf_file_section(image, ".text", &text))
		return true;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(debug_file->elf, section, &header, &name));)
		if (strcmp(name, ".text") == 0 && header.sh_size != text.sh_size)
			return false;
	return !elf_file_section(debug_file, ".text", &header) ||
	       !fingerprints_differ(fingerprint_of(image), fingerprint_of(debug_file));
}
