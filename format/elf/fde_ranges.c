#include "format/elf/fde_ranges.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "format/base/cursor.h"
#include "format/base/map.h"

/* libdw splits the table into entries, but has no call that gives an entry's addresses. */

static uint64_t take_encoded(struct cursor *c, uint8_t encoding, size_t word_size)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_uint(c, word_size);
	case DW_EH_PE_udata4:
		return cursor_u32(c);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(c);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(c);
	default:
		c->overrun = true;
		return 0;
	}
}

static uint8_t address_encoding(const Dwarf_CIE *cie, size_t word_size)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation; *letter && !data.overrun; letter++) {
		if (*letter == 'R')
			return cursor_u8(&data);
		if (*letter == 'L')
			cursor_u8(&data);
		if (*letter == 'P')
			take_encoded(&data, cursor_u8(&data), word_size);
	}
	return data.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

struct function_list fde_ranges_read(const struct elf_file *file)
{
	struct function_list ranges = {0};
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_buf || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return ranges;
	size_t word_size = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	AUTO(map_deinit) struct map encoding_by_cie = {0};
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off offset = 0, next = 0;; offset = next) {
		int status =
			dwarf_next_cfi(file->header.e_ident, data, true, offset, &next, &entry);
		if (status > 0 || next <= offset)
			break;
		/* libdw moves on past an entry that it cannot use, where it can. */
		if (status < 0)
			continue;
		if (dwarf_cfi_cie_p(&entry)) {
			map_put_number(&encoding_by_cie, offset,
				       1U + address_encoding(&entry.cie, word_size));
			continue;
		}
		/* An unknown CIE comes out as DW_EH_PE_omit, which does not decode. */
		uint8_t encoding =
			(uint8_t)(map_get(&encoding_by_cie, entry.fde.CIE_pointer).number - 1);
		struct cursor c =
			cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
		uint64_t start = take_encoded(&c, encoding, word_size);
		uint64_t size = take_encoded(&c, encoding, word_size);
		if ((encoding & 0x70) == DW_EH_PE_pcrel)
			start += header.sh_addr +
				 (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
		if (!c.overrun && size && (encoding & 0xf0) <= DW_EH_PE_pcrel)
			array_push(&ranges, (struct elf_function){start, size, ""});
	}
	array_sort_by_key(&ranges);
	return ranges;
}
