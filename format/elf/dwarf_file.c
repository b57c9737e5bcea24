#include "format/elf/dwarf_file.h"

#include <zstd.h>

#include "format/base/cursor.h"
#include "format/base/identity.h"
#include "format/base/text.h"

/* ELFCOMPRESS_ZSTD, which <elf.h> has only from glibc 2.37. */
enum {
	COMPRESSED_BY_ZSTD = 2,
	MAX_EXPANSION = 1024
};

/* libdw inflates every section that it knows, and takes any file at the dwz path unchecked. */
static bool is_hidden_from_libdw(const char *name)
{
	static const char *const endings[] = {"debug_loc",     "debug_loclists",  "debug_macro",
					      "debug_macinfo", "debug_frame",     "debug_pubnames",
					      "debug_aranges", "gnu_debugaltlink"};
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_ends_with(name, endings[i]))
			return true;
	return false;
}

bool dwarf_inflate_if_zstd(Elf *elf, Elf_Scn *section, GElf_Shdr *header, struct arena *arena)
{
	GElf_Chdr compression;
	if (!(header->sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section, &compression) ||
	    compression.ch_type != COMPRESSED_BY_ZSTD)
		return true;
	Elf_Data *data = elf_getdata(section, NULL);
	size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	if (!data || data->d_size < skipped || compression.ch_size / MAX_EXPANSION > data->d_size)
		return false;
	size_t size = (size_t)compression.ch_size;
	void *inflated = arena_zeroed(arena, size);
	if (ZSTD_decompress(inflated, size, (char *)data->d_buf + skipped,
			    data->d_size - skipped) != compression.ch_size)
		return false;
	data->d_buf = inflated;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return true;
}

static struct error *open_one(struct dwarf_file *dwarf, const struct elf_file *file)
{
	/* Mapped, so that a large file costs only the pages of the units that are looked at. */
	dwarf->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(dwarf->elf, section, &header, &name));) {
		if (is_hidden_from_libdw(name))
			header.sh_type = SHT_NOBITS;
		else if (!dwarf_inflate_if_zstd(dwarf->elf, section, &header, &dwarf->inflated))
			return error_create("%s is damaged: section %s does not decompress",
					    file->path, name);
		gelf_update_shdr(section, &header);
	}
	dwarf->dwarf = dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL);
	if (!dwarf->dwarf)
		return error_create("the debug information in %s cannot be read: %s", file->path,
				    dwarf_errmsg(-1));
	return NULL;
}

static struct error *open_shared(struct dwarf_file *dwarf, const struct elf_file *file,
				 const struct elf_search *search)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".gnu_debugaltlink", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	if (!data || !data->d_buf)
		return NULL;
	struct cursor c = cursor_over(data->d_buf, data->d_size);
	const char *link = cursor_string(&c);
	struct identity identity = identity_from(IDENTITY_BUILD_ID, c.next, c.left);
	dwarf->shared_elf_file = elf_search_shared_dwarf(search, file, link, &identity);
	if (!dwarf->shared_elf_file)
		return error_create("%s, which holds part of the debug information of %s, is "
				    "missing or of another build",
				    link, file->path);
	dwarf->shared = mem_zeroed(1, sizeof(*dwarf->shared));
	TRY(open_one(dwarf->shared, dwarf->shared_elf_file));
	dwarf_setalt(dwarf->dwarf, dwarf->shared->dwarf);
	return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
			      const struct elf_search *search)
{
	TRY(open_one(dwarf, file));
	return open_shared(dwarf, file, search);
}

static struct cursor section_contents(const struct dwarf_file *dwarf, const char *ending)
{
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(dwarf->elf, section, &header, &name));) {
		/* libdw has inflated it. */
		Elf_Data *data = text_ends_with(name, ending) ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf)
			return cursor_over(data->d_buf, data->d_size);
	}
	return (struct cursor){0};
}

struct line_sections dwarf_file_line_sections(const struct dwarf_file *dwarf)
{
	if (elf_getident(dwarf->elf, NULL)[EI_DATA] != ELFDATA2LSB)
		return (struct line_sections){0};
	return (struct line_sections){section_contents(dwarf, "debug_line"),
				      section_contents(dwarf, "debug_line_str"),
				      section_contents(dwarf, "debug_str")};
}

static void close_one(struct dwarf_file *dwarf)
{
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->elf);
	arena_deinit(&dwarf->inflated);
}

void dwarf_file_deinit(struct dwarf_file *dwarf)
{
	close_one(dwarf);
	if (dwarf->shared)
		close_one(dwarf->shared);
	free(dwarf->shared);
	elf_file_destroy(dwarf->shared_elf_file);
}
