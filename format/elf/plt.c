#include "format/elf/plt.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "format/base/text.h"

static uint64_t find_got(const struct plt *plt)
{
	bool counts_from_got = false;
	for (size_t i = 0; i < plt->section_count; i++)
		counts_from_got |= plt->sections[i].shape.counts_from_got;
	/* Where all is bound at once, GNU ld merges the two. */
	GElf_Shdr header;
	bool has_got = (!counts_from_got && elf_file_section(plt->file, ".got.plt", &header)) ||
		       elf_file_section(plt->file, ".got", &header);
	return has_got ? header.sh_addr : 0;
}

void plt_init(struct plt *plt, const struct elf_file *file, const struct cpu *cpu)
{
	*plt = (struct plt){.file = file, .cpu = cpu};
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL;
	     cpu && plt->section_count < PLT_MAX_SECTIONS &&
	     (section = elf_next_section(file->elf, section, &header, &name));) {
		uint8_t code[PLT_START_SIZE] = {0};
		if ((text_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0) &&
		    elf_file_read_code(file, header.sh_addr, code,
				       (size_t)MIN(sizeof(code), header.sh_size)))
			plt->sections[plt->section_count++] = (struct plt_section){
				header.sh_addr, header.sh_size, cpu->plt_shape(&header, code)};
	}
	plt->got_addr = find_got(plt);
}

void plt_deinit(struct plt *plt)
{
	map_deinit(&plt->name_by_slot);
	map_deinit(&plt->name_offset_by_slot);
	arena_deinit(&plt->arena);
}

static bool read_stub(const struct plt *plt, uint64_t elf_addr, struct plt_stub *ret)
{
	for (size_t i = 0; i < plt->section_count; i++) {
		const struct plt_section *section = &plt->sections[i];
		const struct plt_shape *shape = &section->shape;
		uint64_t distance = elf_addr - section->elf_addr;
		if (distance >= section->size)
			continue;
		*ret = (struct plt_stub){section->elf_addr, plt->got_addr, shape->header_size, {0}};
		if (distance >= shape->header_size) {
			ret->elf_addr =
				elf_addr - (distance - shape->header_size) % shape->entry_size;
			ret->size = shape->entry_size;
		}
		return elf_file_read_code(plt->file, ret->elf_addr, ret->code, ret->size);
	}
	return false;
}

/* 32-bit x86 keeps a relocation's addend in the word that it applies to. */
static uint32_t addend_at(const struct elf_file *file, uint64_t elf_addr)
{
	uint32_t word = 0;
	GElf_Phdr segment;
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && elf_addr - segment.p_vaddr < segment.p_filesz)
			elf_file_read(file, segment.p_offset + elf_addr - segment.p_vaddr, &word,
				      sizeof(word));
	return le32toh(word);
}

static bool read_relocation(const struct plt *plt, Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;
	if (data->d_type != ELF_T_REL)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
	if (GELF_R_TYPE(plain.r_info) == plt->cpu->irelative_relocation)
		ret->r_addend = addend_at(plt->file, plain.r_offset);
	return true;
}

static void read_relocations(struct plt *plt, struct symtab *symtab, Elf *elf, Elf_Scn *section,
			     const GElf_Shdr *header)
{
	Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
	GElf_Shdr symbol_header, strings;
	Elf_Data *symbols =
		gelf_getshdr(symbol_section, &symbol_header) &&
				gelf_getshdr(elf_getscn(elf, symbol_header.sh_link), &strings) &&
				strings.sh_type == SHT_STRTAB
			? elf_getdata(symbol_section, NULL)
			: NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela relocation;
	for (int i = 0; data && read_relocation(plt, data, i, &relocation); i++) {
		GElf_Sym symbol;
		int index = (int)GELF_R_SYM(relocation.r_info);
		const char *name =
			GELF_R_TYPE(relocation.r_info) == plt->cpu->irelative_relocation
				? symtab_indirect_name(symtab, (uint64_t)relocation.r_addend)
				: NULL;
		if (name && *name)
			map_put_pointer(&plt->name_by_slot, relocation.r_offset, (void *)name);
		else if (index && symbols && gelf_getsym(symbols, index, &symbol) &&
			 symbol.st_name && symbol.st_name < strings.sh_size &&
			 strings.sh_offset <= INT64_MAX)
			map_put_number(&plt->name_offset_by_slot, relocation.r_offset,
				       strings.sh_offset + symbol.st_name);
	}
}

static void read_names(struct plt *plt, struct symtab *symtab)
{
	/* libelf keeps what it has read until the handle ends, and these tables are megabytes. */
	Elf *elf = plt->file->memory ? plt->file->elf : elf_begin(plt->file->fd, ELF_C_READ, NULL);
	GElf_Shdr header;
	const char *name;
	for (Elf_Scn *section = NULL; (section = elf_next_section(elf, section, &header, &name));)
		if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    header.sh_flags & SHF_ALLOC)
			read_relocations(plt, symtab, elf, section, &header);
	if (elf != plt->file->elf)
		elf_end(elf);
	plt->names_are_read = true;
}

static const char *target_of(struct plt *plt, uint64_t slot)
{
	const char *name = map_get(&plt->name_by_slot, slot).pointer;
	uint64_t offset = map_get(&plt->name_offset_by_slot, slot).number;
	AUTO_FREE char *read =
		name || !offset ? NULL : elf_file_read_string(plt->file, offset, UINT64_MAX);
	if (read && *read) {
		name = arena_strdup(&plt->arena, read);
		map_put_pointer(&plt->name_by_slot, slot, (void *)name);
	}
	return name;
}

bool plt_find_function(struct plt *plt, struct symtab *symtab, uint64_t elf_addr,
		       struct elf_function *ret)
{
	struct plt_stub stub;
	if (!read_stub(plt, elf_addr, &stub))
		return false;
	if (!plt->names_are_read)
		read_names(plt, symtab);
	const char *target = target_of(plt, plt->cpu->plt_slot(plt->cpu, &stub));
	*ret = (struct elf_function){stub.elf_addr, stub.size,
				     target ? arena_take(&plt->arena, mem_printf("%s@plt", target))
					    : ""};
	return true;
}

bool plt_find_rule(const struct plt *plt, uint64_t elf_addr, struct unwind_rule *ret)
{
	struct plt_stub stub;
	if (!read_stub(plt, elf_addr, &stub))
		return false;
	*ret = plt->cpu->plt_rule(plt->cpu, &stub, (size_t)(elf_addr - stub.elf_addr));
	return true;
}
