#include "format/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/file.h"

static bool read_bytes(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return false;
	if (!file->memory)
		return file_read_at(file->fd, offset, bytes, size);
	memcpy(bytes, file->memory + offset, size);
	return true;
}

static bool checksum_contents(const struct elf_file *file, uLong *crc_ret, uLong *adler_ret)
{
	uint8_t block[65536];
	*crc_ret = 0;
	*adler_ret = 1;
	for (uint64_t offset = 0; offset < file->size; offset += sizeof(block)) {
		size_t size = MIN(sizeof(block), file->size - offset);
		if (!read_bytes(file, offset, block, size))
			return false;
		*crc_ret = crc32_z(*crc_ret, block, size);
		*adler_ret = adler32_z(*adler_ret, block, size);
	}
	return true;
}

bool elf_file_crc32(const struct elf_file *file, uint32_t *ret)
{
	uLong crc, adler;
	bool read = checksum_contents(file, &crc, &adler);
	*ret = (uint32_t)crc;
	return read;
}

static struct identity read_identity(const struct elf_file *file, Elf *elf)
{
	const void *build_id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);
	if (size > 0)
		return identity_from(IDENTITY_BUILD_ID, build_id, (size_t)size);
	uLong crc, adler;
	if (!checksum_contents(file, &crc, &adler))
		return (struct identity){0};
	AUTO(buffer_deinit) struct buffer hash = {0};
	buffer_put_uint(&hash, crc, 4);
	buffer_put_uint(&hash, adler, 4);
	buffer_put_uint(&hash, file->size, 8);
	return identity_from(IDENTITY_CONTENT_HASH, hash.items, hash.count);
}

static bool next_segment(const struct elf_file *file, int *index, GElf_Phdr *ret)
{
	return *index < file->header.e_phnum && gelf_getphdr(file->elf, (*index)++, ret);
}

static struct error *read_headers(struct elf_file *file)
{
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header))
		return error_create("%s is not an ELF file", file->path);
	const GElf_Ehdr *header = &file->header;
	if (header->e_shoff > file->size ||
	    (uint64_t)header->e_shnum * header->e_shentsize > file->size - header->e_shoff)
		return error_create("%s is cut short or damaged: its section table is missing",
				    file->path);
	file->layout.ranges = file->ranges;
	GElf_Phdr segment;
	for (int i = 0; next_segment(file, &i, &segment) && file->layout.count < CODE_RANGES_MAX;)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			file->ranges[file->layout.count++] = (struct code_range){
				segment.p_offset, segment.p_filesz, segment.p_vaddr};
	file->identity = read_identity(file, file->elf);
	return NULL;
}

static struct elf_file *file_create(const char *path)
{
	elf_version(EV_CURRENT);
	struct elf_file *file = mem_zeroed(1, sizeof(*file));
	file->path = mem_strdup(path);
	file->fd = -1;
	return file;
}

static struct error *hand_over(struct elf_file *file, struct error *error, struct elf_file **ret)
{
	if (error)
		elf_file_destroy(file);
	else
		*ret = file;
	return error;
}

struct error *elf_file_open(const char *path, struct elf_file **ret)
{
	struct elf_file *file = file_create(path);
	struct error *error = file_open_regular(path, &file->status, &file->fd);
	if (!error) {
		file->size = (uint64_t)file->status.st_size;
		file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
		error = read_headers(file);
	}
	return hand_over(file, error, ret);
}

struct error *elf_file_from_memory(const char *name, const void *bytes, size_t size,
				   struct elf_file **ret)
{
	struct elf_file *file = file_create(name);
	file->memory = memcpy(mem_zeroed(size, 1), bytes, size);
	file->size = size;
	file->elf = elf_memory(file->memory, size);
	return hand_over(file, read_headers(file), ret);
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	fd_close_at(&file->fd);
	free(file->memory);
	free(file->path);
	free(file);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool elf_file_is_unchanged(struct elf_file *file)
{
	struct stat now;
	if (file->memory)
		return true;
	if (fstat(file->fd, &now) != 0 || now.st_size != file->status.st_size)
		return false;
	if (same_time(now.st_ctim, file->status.st_ctim))
		return true;
	/* Deleting, renaming or touching a file changes its times too, so the contents decide. */
	Elf *fresh = elf_begin(file->fd, ELF_C_READ, NULL);
	struct identity identity = read_identity(file, fresh);
	elf_end(fresh);
	if (!identity_matches(&identity, &file->identity))
		return false;
	file->status = now;
	return true;
}

Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header_ret, const char **name_ret)
{
	size_t names;
	section = elf_nextscn(elf, section);
	if (!section || !gelf_getshdr(section, header_ret) || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	const char *name = elf_strptr(elf, names, header_ret->sh_name);
	*name_ret = name ? name : "";
	return section;
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name, GElf_Shdr *header_ret)
{
	const char *found;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(file->elf, section, header_ret, &found));)
		if (strcmp(found, name) == 0)
			return section;
	return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header_ret)
{
	Elf_Scn *section = find_section(file, name, header_ret);
	return section && header_ret->sh_type != SHT_NOBITS ? section : NULL;
}

bool elf_section_is_hollow(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	return find_section(file, name, &header) && header.sh_type == SHT_NOBITS;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;
	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}

bool elf_file_read_code(const struct elf_file *file, uint64_t elf_addr, void *bytes, size_t size)
{
	uint64_t offset;
	return code_layout_to_offset(file->layout, elf_addr, &offset) &&
	       read_bytes(file, offset, bytes, size);
}

static bool needs_libraries(const struct elf_file *file, const GElf_Phdr *dynamic)
{
	Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)dynamic->p_offset,
					      dynamic->p_filesz, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_NEEDED)
			return true;
	return false;
}

bool elf_file_is_program(const struct elf_file *file)
{
	bool is_library = false;
	GElf_Phdr segment;
	for (int i = 0; next_segment(file, &i, &segment);) {
		if (segment.p_type == PT_INTERP)
			return true;
		if (segment.p_type == PT_DYNAMIC)
			is_library = needs_libraries(file, &segment);
	}
	/* What is left is a static program or the dynamic loader. */
	return !is_library && !file->memory && file->header.e_entry;
}
