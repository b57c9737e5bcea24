#include "format/elf/go_table.h"

#include "format/base/text.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	INDEX_ENTRY_SIZE = 8,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	MODULE_LOWEST_WORD = 20,
	MODULE_TEXT_WORD = 22,
	MODULE_DATA_WORD = 38, /* two more from Go 1.20 */
};

/* The module's record starts with the table's own address. Before Go 1.26 it has no section. */
static struct cursor find_module(const struct elf_file *file, uint64_t table_addr, size_t word_size)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".go.module", &header);
	if (!section)
		section = elf_file_section(file, ".noptrdata", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	struct cursor c =
		data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0};
	for (struct cursor start = c; c.left; start = c)
		if (cursor_uint(&c, word_size) == table_addr)
			return start;
	return c;
}

static uint64_t word_of(struct cursor module, size_t index, size_t word_size)
{
	module = cursor_from(module, index * word_size);
	return cursor_uint(&module, word_size);
}

/* From Go 1.26 only the module's record says where the code starts. */
static void read_module(struct go_table *table, struct cursor module, size_t word_size)
{
	uint64_t text_addr = word_of(module, MODULE_TEXT_WORD, word_size);
	if (!table->text_addr && text_addr == word_of(module, MODULE_LOWEST_WORD, word_size))
		table->text_addr = text_addr;
	if (text_addr == table->text_addr)
		table->data_addr = word_of(
			module, MODULE_DATA_WORD + (table->has_first_lines ? 2 : 0), word_size);
}

void go_table_init(struct go_table *table, const struct elf_file *file)
{
	*table = (struct go_table){0};
	GElf_Shdr header;
	table->is_go = elf_file_section(file, ".go.buildinfo", &header);
	Elf_Scn *section = elf_file_section(file, ".gopclntab", &header);
	if (!section)
		section = elf_file_section(file, ".data.rel.ro.gopclntab", &header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	if (!data || !data->d_buf)
		return;
	const struct cursor whole = cursor_over(data->d_buf, data->d_size);
	struct cursor c = whole;
	uint32_t magic = cursor_u32(&c);
	cursor_u16(&c);
	table->instruction_quantum = cursor_u8(&c);
	size_t word_size = cursor_u8(&c);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || (word_size != 4 && word_size != 8))
		return;
	table->flags_offset = magic == MAGIC_1_18 ? 37 : 41;
	uint64_t function_count = cursor_uint(&c, word_size);
	cursor_uint(&c, word_size); /* files */
	table->text_addr = cursor_uint(&c, word_size);
	table->names = cursor_from(whole, cursor_uint(&c, word_size));
	table->units = cursor_from(whole, cursor_uint(&c, word_size));
	table->files = cursor_from(whole, cursor_uint(&c, word_size));
	table->pc_values = cursor_from(whole, cursor_uint(&c, word_size));
	table->functions = cursor_from(whole, cursor_uint(&c, word_size));
	table->has_first_lines = magic == MAGIC_1_20;
	read_module(table, find_module(file, header.sh_addr, word_size), word_size);
	/* Without the address, Go's code is known to start the section only if no C is linked in.
	 */
	if (!table->text_addr && !elf_file_section(file, ".eh_frame", &header) &&
	    elf_file_section(file, ".text", &header))
		table->text_addr = header.sh_addr;
	if (!c.overrun && table->text_addr &&
	    function_count < table->functions.left / INDEX_ENTRY_SIZE)
		table->function_count = function_count;
}

/* The index has an offset in the text and one to the record for each function, and a last end. */
bool go_table_find_record(const struct go_table *table, uint64_t elf_addr,
			  struct elf_function *function_ret, struct cursor *record_ret)
{
	if (!table->function_count)
		return false;
	uint64_t wanted = elf_addr - table->text_addr;
	uint64_t low = 0;
	for (uint64_t high = table->function_count; high - low > 1;) {
		uint64_t middle = low + (high - low) / 2;
		if (go_u32_at(table->functions, middle * INDEX_ENTRY_SIZE) <= wanted)
			low = middle;
		else
			high = middle;
	}
	uint32_t start = go_u32_at(table->functions, low * INDEX_ENTRY_SIZE);
	uint32_t end = go_u32_at(table->functions, (low + 1) * INDEX_ENTRY_SIZE);
	*record_ret = cursor_from(table->functions,
				  go_u32_at(table->functions, low * INDEX_ENTRY_SIZE + 4));
	struct cursor name = cursor_from(table->names, go_u32_at(*record_ret, 4));
	*function_ret =
		(struct elf_function){table->text_addr + start, end - start, cursor_string(&name)};
	return start <= wanted && wanted < end && !record_ret->overrun &&
	       go_u32_at(*record_ret, 0) == start;
}

bool go_table_find_function(const struct go_table *table, uint64_t elf_addr,
			    struct elf_function *ret)
{
	struct cursor record;
	return go_table_find_record(table, elf_addr, ret, &record);
}

/* Pairs of a change to the value, which starts at -1, and the length of code that it holds for. */
int32_t go_table_value(const struct go_table *table, uint32_t values_offset, uint64_t offset)
{
	struct cursor pairs = cursor_from(table->pc_values, values_offset);
	uint64_t value = UINT64_MAX;
	for (uint64_t end = 0; end <= offset;) {
		uint64_t change = cursor_difference(&pairs);
		if (!values_offset || pairs.overrun || (!change && end))
			return -1;
		value += change;
		end += cursor_varint(&pairs) * table->instruction_quantum;
	}
	return (int32_t)value;
}

bool go_table_find_frame(const struct go_table *table, uint64_t elf_addr, struct go_frame *ret)
{
	struct elf_function function;
	struct cursor record;
	if (!go_table_find_record(table, elf_addr, &function, &record))
		return false;
	struct cursor flags_field = cursor_from(record, table->flags_offset);
	uint8_t flags = cursor_u8(&flags_field);
	int32_t size = go_table_value(table, go_u32_at(record, 16), elf_addr - function.elf_addr);
	*ret = (struct go_frame){(uint32_t)size, flags & FLAG_TOP_FRAME, flags & FLAG_WRITES_SP};
	return size >= 0 && size < INT32_MAX / 2;
}

bool go_table_find_named(const struct go_table *table, const char *name, uint64_t *elf_addr_ret)
{
	for (uint64_t i = 0; i < table->function_count; i++) {
		struct cursor record = cursor_from(
			table->functions, go_u32_at(table->functions, i * INDEX_ENTRY_SIZE + 4));
		struct cursor text = cursor_from(table->names, go_u32_at(record, 4));
		*elf_addr_ret = table->text_addr + go_u32_at(record, 0);
		if (strcmp(cursor_string(&text), name) == 0)
			return true;
	}
	return false;
}
