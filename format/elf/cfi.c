#include "format/elf/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/dwarf_file.h"

/* Addresses that are known to have one rule. */
struct cfi_row {
	uint64_t start, end;
	struct unwind_rule rule;
};

enum {
	ROW_BLOCK = 512
};

struct cfi_table {
	struct map row_by_block; /* the last that was found in each */
	const struct cpu *cpu;
	Dwarf_CFI *eh_frame;
	Dwarf_CFI *debug_frame;
	Dwarf *dwarf;
	Elf *dwarf_elf;
	struct arena arena;
};

/* libdw reads and inflates every debug section that it sees, so it is shown only this one. */
static bool open_debug_frame(struct cfi_table *table, const struct elf_file *file)
{
	GElf_Shdr header;
	if (!file || file->memory ||
	    (!elf_file_section(file, ".debug_frame", &header) &&
	     !elf_file_section(file, ".zdebug_frame", &header)))
		return false;
	table->dwarf_elf = elf_begin(file->fd, ELF_C_READ, NULL);
	const char *name;
	for (Elf_Scn *section = NULL;
	     (section = elf_next_section(table->dwarf_elf, section, &header, &name));) {
		if (header.sh_type == SHT_PROGBITS && !text_ends_with(name, "debug_frame")) {
			header.sh_type = SHT_NOBITS;
		} else if (!dwarf_inflate_if_zstd(table->dwarf_elf, section, &header,
						  &table->arena)) {
			continue;
		}
		gelf_update_shdr(section, &header);
	}
	table->dwarf = dwarf_begin_elf(table->dwarf_elf, DWARF_C_READ, NULL);
	table->debug_frame = dwarf_getcfi(table->dwarf);
	return true;
}

/*
 * lld 14 sorts the search table's signed distances as unsigned, which puts code that lies before
 * the table last. Without the table, libdw indexes the entries itself.
 */
static void hide_unsorted_search_table(const struct elf_file *file)
{
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4};
	enum {
		FIRST_ENTRY_AT = 12,
		ENTRY_SIZE = 8
	};
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".eh_frame_hdr", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_buf || data->d_size < FIRST_ENTRY_AT ||
	    memcmp(data->d_buf, usual, sizeof(usual)) != 0)
		return;
	struct cursor first = cursor_over(data->d_buf, data->d_size);
	cursor_bytes(&first, FIRST_ENTRY_AT - sizeof(uint32_t));
	uint64_t count = cursor_u32(&first);
	struct cursor last = first;
	cursor_bytes(&last, (count - 1) * ENTRY_SIZE);
	if ((int32_t)cursor_u32(&last) < (int32_t)cursor_u32(&first)) {
		header.sh_name = 0;
		gelf_update_shdr(section, &header);
	}
}

struct cfi_table *cfi_table_create(const struct elf_file *file, const struct elf_file *debug_file,
				   const struct cpu *cpu)
{
	struct cfi_table *table = mem_zeroed(1, sizeof(*table));
	table->cpu = cpu;
	hide_unsorted_search_table(file);
	table->eh_frame = dwarf_getcfi_elf(file->elf);
	if (!open_debug_frame(table, file))
		open_debug_frame(table, debug_file);
	return table;
}

void cfi_table_destroy(struct cfi_table *table)
{
	if (!table)
		return;
	if (table->eh_frame)
		dwarf_cfi_end(table->eh_frame);
	dwarf_end(table->dwarf);
	elf_end(table->dwarf_elf);
	arena_deinit(&table->arena);
	map_deinit(&table->row_by_block);
	free(table);
}

struct register_rule {
	Dwarf_Op room[3];
	Dwarf_Op *ops; /* with no operations: NULL if unchanged, else undefined */
	size_t count;
};

static bool read_register(Dwarf_Frame *frame, int number, struct register_rule *ret)
{
	return dwarf_frame_register(frame, number, ret->room, &ret->ops, &ret->count) == 0;
}

static bool simplify_saved(const struct cpu *cpu, const struct register_rule *rule, int16_t *ret)
{
	/* libdw 0.188 has rbx undefined where the table is silent, though the ABI preserves it. */
	*ret = 0;
	if (!rule->count)
		return true;
	if (rule->count != 2 || rule->ops[0].atom != DW_OP_call_frame_cfa ||
	    rule->ops[1].atom != DW_OP_plus_uconst)
		return false;
	int64_t offset = (int64_t)rule->ops[1].number;
	int64_t words = offset / cpu->word_size;
	*ret = (int16_t)words;
	return offset % cpu->word_size == 0 && words == *ret && words != 0;
}

static bool stack_pointer_is_cfa(const struct register_rule *rule)
{
	return !rule->count || (rule->count == 2 && rule->ops[0].atom == DW_OP_call_frame_cfa &&
				rule->ops[1].atom == DW_OP_stack_value);
}

static bool simplify(const struct cpu *cpu, Dwarf_Frame *frame, struct rule_expression cfa,
		     struct unwind_rule *ret)
{
	if (cfa.count != 1 || cfa.ops->atom != DW_OP_bregx ||
	    cfa.ops->number >= cpu->register_count ||
	    (int64_t)cfa.ops->number2 != (int32_t)cfa.ops->number2)
		return false;
	ret->cfa_register = (uint8_t)cfa.ops->number;
	ret->cfa_offset = (int32_t)cfa.ops->number2;
	struct register_rule rule;
	for (size_t i = 0; i < cpu->saved_count; i++)
		if (!read_register(frame, cpu->saved[i], &rule) ||
		    !simplify_saved(cpu, &rule, &ret->saved_at[i]))
			return false;
	return read_register(frame, cpu->stack_pointer, &rule) && stack_pointer_is_cfa(&rule);
}

static struct rule_expression keep(struct cfi_table *table, const Dwarf_Op *ops, size_t count)
{
	return (struct rule_expression){arena_copy(&table->arena, ops, count * sizeof(*ops)),
					count};
}

static const struct general_rule *keep_general(struct cfi_table *table, Dwarf_Frame *frame,
					       struct rule_expression cfa)
{
	struct general_rule *general = arena_zeroed(&table->arena, sizeof(*general));
	general->cfa = keep(table, cfa.ops, cfa.count);
	for (int i = 0; i < table->cpu->register_count; i++) {
		struct register_rule rule;
		if (!read_register(frame, i, &rule))
			continue;
		if (rule.count)
			general->registers[i] = keep(table, rule.ops, rule.count);
		else
			general->unchanged |= table->cpu->saved_mask & 1U << i;
	}
	return general;
}

static struct unwind_rule boil_down(struct cfi_table *table, Dwarf_Frame *frame)
{
	struct unwind_rule rule = {.kind = RULE_NONE};
	struct register_rule return_address;
	Dwarf_Op *ops;
	size_t count;
	bool is_signal_frame = false;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	rule.is_signal_frame = is_signal_frame;
	if (column != table->cpu->return_address || !read_register(frame, column, &return_address))
		return rule;
	if (!return_address.count && return_address.ops) {
		rule.kind = RULE_OUTERMOST;
	} else if (dwarf_frame_cfa(frame, &ops, &count) == 0 && count) {
		struct rule_expression cfa = {ops, count};
		rule.kind = simplify(table->cpu, frame, cfa, &rule) ? RULE_SIMPLE : RULE_GENERAL;
		if (rule.kind == RULE_GENERAL)
			rule.general = keep_general(table, frame, cfa);
	}
	return rule;
}

struct unwind_rule cfi_table_find(struct cfi_table *table, uint64_t elf_addr)
{
	struct cfi_row *row = map_get(&table->row_by_block, elf_addr / ROW_BLOCK).pointer;
	if (row && row->start <= elf_addr && elf_addr < row->end)
		return row->rule;
	Dwarf_Frame *frame = NULL;
	if (dwarf_cfi_addrframe(table->eh_frame, elf_addr, &frame) != 0 &&
	    dwarf_cfi_addrframe(table->debug_frame, elf_addr, &frame) != 0)
		return (struct unwind_rule){.kind = RULE_NONE};
	struct unwind_rule rule = boil_down(table, frame);
	if (!row) {
		row = arena_zeroed(&table->arena, sizeof(*row));
		map_put_pointer(&table->row_by_block, elf_addr / ROW_BLOCK, row);
	}
	/* After DW_CFA_restore_state, the start that libdw gives is that of the remembered row. */
	*row = (struct cfi_row){elf_addr, .rule = table->cpu->mend_table_rule
							  ? table->cpu->mend_table_rule(rule)
							  : rule};
	dwarf_frame_info(frame, NULL, &row->end, NULL);
	free(frame);
	return row->rule;
}

/* libdw reads a table only from an ELF file. */
struct unwind_rule cfi_find_simple(struct cursor eh_frame, uint64_t frame_addr,
				   const struct cpu *cpu, uint64_t addr)
{
	struct wrapper {
		Elf64_Ehdr header;
		Elf64_Shdr sections[3];
		char names[16];
	} wrapper = {
		.header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			   .e_type = ET_DYN,
			   .e_machine = cpu == &cpu_x86_64 ? EM_X86_64 : EM_AARCH64,
			   .e_version = EV_CURRENT,
			   .e_shoff = offsetof(struct wrapper, sections),
			   .e_ehsize = sizeof(Elf64_Ehdr),
			   .e_shentsize = sizeof(Elf64_Shdr),
			   .e_shnum = 3,
			   .e_shstrndx = 1},
		.sections = {[1] = {.sh_type = SHT_STRTAB,
				    .sh_offset = offsetof(struct wrapper, names),
				    .sh_size = sizeof(wrapper.names)},
			     [2] = {.sh_name = 1,
				    .sh_type = SHT_PROGBITS,
				    .sh_flags = SHF_ALLOC,
				    .sh_addr = frame_addr,
				    .sh_offset = sizeof(struct wrapper),
				    .sh_size = eh_frame.left}},
		.names = "\0.eh_frame"};
	AUTO(buffer_deinit) struct buffer file = {0};
	buffer_put_bytes(&file, &wrapper, sizeof(wrapper));
	buffer_put_bytes(&file, eh_frame.next, eh_frame.left);
	elf_version(EV_CURRENT);
	struct cfi_table *table = mem_zeroed(1, sizeof(*table));
	table->cpu = cpu;
	table->dwarf_elf = elf_memory((char *)file.items, file.count);
	table->eh_frame = dwarf_getcfi_elf(table->dwarf_elf);
	struct unwind_rule rule = cfi_table_find(table, addr);
	cfi_table_destroy(table);
	return rule.kind == RULE_SIMPLE && cpu->word_size == sizeof(uint64_t)
		       ? rule
		       : (struct unwind_rule){0};
}
