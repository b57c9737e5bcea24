#include "format/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <fcntl.h>
#include <lzma.h>
#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/file.h"

#define MAX_HASHED_SIZE (UINT64_C(2) << 30)

/* For a file that has its count of sections elsewhere, as it is too large for the header. */
enum {
	MAX_SIZE_WITH_MANY_SECTIONS = 32 << 20
};

bool elf_file_find_symbol(const struct elf_file *file, const char *table,
			  elf_symbol_test *is_wanted, void *context)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, table, &header);
	Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;
	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (name && symbol.st_shndx != SHN_UNDEF && is_wanted(context, name, &symbol))
			return true;
	}
	return false;
}

struct export
{
	const char *name;
	uint64_t elf_addr;
};

static bool is_export(void *context, const char *name, const GElf_Sym *symbol)
{
	struct export *export = context;
	export->elf_addr = symbol->st_value;
	return strcmp(name, export->name) == 0;
}

bool elf_file_exported_address(const struct elf_file *file, const char *name, uint64_t *ret)
{
	struct export export = {name, 0};
	bool is_found = elf_file_find_symbol(file, ".dynsym", is_export, &export);
	*ret = export.elf_addr;
	return is_found;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return false;
	if (!file->memory)
		return file_read_at(file->fd, offset, bytes, size);
	memcpy(bytes, file->memory + offset, size);
	return true;
}

typedef uint64_t checksum_step(const uint8_t *bytes, size_t size, uint64_t so_far);

static bool checksum_contents(const struct elf_file *file, checksum_step *step, uint64_t *ret)
{
	uint8_t block[65536];
	*ret = 0;
	for (uint64_t offset = 0; offset < file->size; offset += sizeof(block)) {
		size_t size = (size_t)MIN(sizeof(block), file->size - offset);
		if (!elf_file_read(file, offset, block, size))
			return false;
		*ret = step(block, size, *ret);
	}
	return true;
}

static uint64_t crc32_step(const uint8_t *bytes, size_t size, uint64_t so_far)
{
	return lzma_crc32(bytes, size, (uint32_t)so_far);
}

bool elf_file_has_crc32(const struct elf_file *file, uint32_t expected)
{
	uint64_t crc;
	return checksum_contents(file, crc32_step, &crc) && crc == expected;
}

static struct identity read_identity(const struct elf_file *file, Elf *elf)
{
	const void *build_id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);
	if (size > 0)
		return identity_from(IDENTITY_BUILD_ID, build_id, (size_t)size);
	/* It must be fast: rustc's LLVM is 200 MB with no build-id, and samples are waiting. */
	uint64_t crc;
	if (file->size > MAX_HASHED_SIZE || !checksum_contents(file, lzma_crc64, &crc))
		return (struct identity){0};
	const uint64_t hash[] = {htole64(crc), htole64(file->size)};
	return identity_from(IDENTITY_CONTENT_HASH, hash, sizeof(hash));
}

static bool next_segment(const struct elf_file *file, int *index, GElf_Phdr *ret)
{
	return *index < file->header.e_phnum && gelf_getphdr(file->elf, (*index)++, ret);
}

/*
 * libdw 0.188 uses the search table only if its section comes first, and otherwise indexes every
 * entry itself. gold and BOLT put it second, so we swap the two headers in memory.
 */
static void put_search_table_first(struct elf_file *file)
{
	GElf_Shdr frames_header, table_header;
	Elf_Scn *frames = elf_file_section(file, ".eh_frame", &frames_header);
	Elf_Scn *table = elf_file_section(file, ".eh_frame_hdr", &table_header);
	if (!file->memory && frames && table && elf_ndxscn(frames) < elf_ndxscn(table)) {
		gelf_update_shdr(frames, &table_header);
		gelf_update_shdr(table, &frames_header);
	}
}

/* libelf keeps a copy of each section that is read. */
static bool sections_overlap_widely(const struct elf_file *file)
{
	uint64_t total = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    header.sh_size <= file->size)
			total += header.sh_size;
	return total > 4 * file->size;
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
	if (header->e_phnum == PN_XNUM || sections_overlap_widely(file))
		return error_create("%s is damaged: its sections or segments are too many",
				    file->path);
	file->layout.ranges = file->ranges;
	GElf_Phdr segment;
	for (int i = 0; next_segment(file, &i, &segment) && file->layout.count < CODE_RANGES_MAX;)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			file->ranges[file->layout.count++] = (struct code_range){
				segment.p_offset, segment.p_filesz, segment.p_vaddr};
	put_search_table_first(file);
	if (!file->is_unnamed)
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

/* libelf sets up every section at once, and a file of holes has room for billions. */
static bool has_too_many_sections(const struct elf_file *file)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	if (file->size <= MAX_SIZE_WITH_MANY_SECTIONS ||
	    !elf_file_read(file, 0, &header, sizeof(header)) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	return header.wide.e_ident[EI_CLASS] == ELFCLASS32
		       ? header.narrow.e_shoff && !header.narrow.e_shnum
		       : header.wide.e_shoff && !header.wide.e_shnum;
}

static struct error *begin_reading(struct elf_file *file)
{
	file->size = (uint64_t)file->status.st_size;
	if (has_too_many_sections(file))
		return error_create("%s passes a limit: it has over %d sections", file->path,
				    SHN_LORESERVE - 1);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	return read_headers(file);
}

struct error *elf_file_open(const char *path, struct elf_file **ret)
{
	struct elf_file *file = file_create(path);
	struct error *error = file_open_regular(path, &file->status, &file->fd);
	return hand_over(file, error ? error : begin_reading(file), ret);
}

struct error *elf_file_from_unnamed(const char *name, int fd, struct elf_file **ret)
{
	struct elf_file *file = file_create(name);
	file->is_unnamed = true;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	bool is_open = file->fd >= 0 && fstat(file->fd, &file->status) == 0;
	return hand_over(file,
			 is_open ? begin_reading(file) : error_from_errno("cannot open %s", name),
			 ret);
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

struct error *elf_file_check_unchanged(const struct elf_file *file)
{
	struct elf_file copy = *file;
	return file->is_unnamed || elf_file_is_unchanged(&copy)
		       ? NULL
		       : error_create("%s was overwritten while it was being read", file->path);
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

char *elf_file_read_string(const struct elf_file *file, uint64_t offset, uint64_t end)
{
	enum {
		BLOCK = 256,
		LONGEST = 1 << 20,
	};
	struct buffer text = {0};
	for (end = MIN(end, file->size); offset < end && text.count < LONGEST; offset += BLOCK) {
		char block[BLOCK];
		size_t size = (size_t)MIN(sizeof(block), end - offset);
		if (!elf_file_read(file, offset, block, size))
			break;
		buffer_put_bytes(&text, block, size);
		if (memchr(block, 0, size))
			return (char *)text.items;
	}
	buffer_deinit(&text);
	return mem_strdup("");
}

bool elf_file_read_code(const struct elf_file *file, uint64_t elf_addr, void *bytes, size_t size)
{
	uint64_t offset;
	return code_layout_to_offset(file->layout, elf_addr, &offset) &&
	       elf_file_read(file, offset, bytes, size);
}

bool elf_file_read_data(const struct elf_file *file, uint64_t elf_addr, void *bytes, size_t size)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && elf_addr - segment.p_vaddr < segment.p_filesz)
			return elf_file_read(file, segment.p_offset + elf_addr - segment.p_vaddr,
					     bytes, size);
	return false;
}

static bool has_entry(const struct elf_file *file, const GElf_Phdr *dynamic, int64_t tag)
{
	Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)dynamic->p_offset,
					      (size_t)dynamic->p_filesz, ELF_T_DYN);
	GElf_Dyn entry;
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return true;
	return false;
}

enum elf_role elf_file_role(const struct elf_file *file)
{
	bool has_interpreter = false, needs_libraries = false, has_soname = false;
	GElf_Phdr segment;
	for (int i = 0; next_segment(file, &i, &segment);) {
		has_interpreter |= segment.p_type == PT_INTERP;
		if (segment.p_type == PT_DYNAMIC) {
			needs_libraries = has_entry(file, &segment, DT_NEEDED);
			has_soname = has_entry(file, &segment, DT_SONAME);
		}
	}
	if (has_interpreter)
		return has_soname ? ELF_RUNNABLE_LIBRARY : ELF_DYNAMIC_PROGRAM;
	if (needs_libraries || file->memory || !file->header.e_entry)
		return ELF_LIBRARY;
	return has_soname ? ELF_LOADER : ELF_STATIC_PROGRAM;
}
