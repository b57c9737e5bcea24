#include "record/runtime/python/layout.h"

#include <sys/param.h>

#include "format/base/memory.h"
#include "format/base/text.h"

enum {
	OLDEST = 10,
	FIRST_WITH_TABLE = 13,
	NEWEST = 14,
	TABLE_SIZE = 1024,
	/* Neither is in the table. */
	VERSION_AFTER_FIRST_LINE = 24,
	FINAL_RELEASE = 0xf,
};

static const struct python_layout fixed_layouts[] = {
	{.minor = 10,
	 .first_interpreter = 32,
	 .first_thread = 8,
	 .next_thread = 8,
	 .pthread = 176,
	 .thread_frame = 24,
	 .c_frame = 48,
	 .c_caller = 8,
	 .caller = 24,
	 .code = 32,
	 .position = 96,
	 .frame_state = 108,
	 .stack_depth = 80,
	 .frame_size = 112,
	 .type = 8,
	 .size = 16,
	 .first_line = 40,
	 .name = 112,
	 .file = 104,
	 .line_table = 120,
	 .code_size = 128,
	 .bytes_start = 32,
	 .text_state = 32,
	 .text_kind_shift = 2,
	 .ascii_start = 48},
	{.minor = 11,
	 .first_interpreter = 40,
	 .first_thread = 16,
	 .next_thread = 8,
	 .pthread = 152,
	 .native_id = 160,
	 .c_frame = 56,
	 .c_caller = 16,
	 .c_current = 8,
	 .caller = 48,
	 .code = 32,
	 .position = 56,
	 .owner = 69,
	 .is_entry = 68,
	 .frame_size = 72,
	 .type = 8,
	 .size = 16,
	 .first_line = 72,
	 .name = 128,
	 .file = 112,
	 .line_table = 136,
	 .bytecode = 184,
	 .code_size = 144,
	 .bytes_start = 32,
	 .text_state = 32,
	 .text_kind_shift = 2,
	 .ascii_start = 48,
	 .return_opcodes = {83, 83}},
	{.minor = 12,
	 .first_interpreter = 40,
	 .first_thread = 72,
	 .next_thread = 8,
	 .pthread = 136,
	 .native_id = 144,
	 .c_frame = 56,
	 .c_caller = 8,
	 .caller = 8,
	 .position = 56,
	 .owner = 70,
	 .frame_size = 72,
	 .type = 8,
	 .size = 16,
	 .first_line = 68,
	 .version = 92,
	 .name = 128,
	 .file = 112,
	 .line_table = 136,
	 .bytecode = 192,
	 .code_size = 144,
	 .bytes_start = 32,
	 .text_state = 32,
	 .text_kind_shift = 2,
	 .ascii_start = 40,
	 .return_opcodes = {83, 121}},
};

const struct python_layout *python_fixed_layout(uint8_t minor)
{
	return minor >= OLDEST && minor < FIRST_WITH_TABLE ? &fixed_layouts[minor - OLDEST] : NULL;
}

bool python_may_be_in(const char *path, const struct elf_file *file)
{
	GElf_Shdr header;
	const char *name = path_base_name(path);
	return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
	       elf_file_section(file, ".PyRuntime", &header);
}

bool python_is_in(const struct elf_file *file)
{
	uint64_t addr;
	return elf_file_exported_address(file, "PyCode_Type", &addr) &&
	       elf_file_exported_address(file, "PyEval_EvalFrameEx", &addr);
}

struct table_reader {
	struct cursor table;
	bool is_newest, is_unfit;
};

/* The table's own layout differs by version. The places are in words. */
static uint64_t take(struct table_reader *reader, size_t place_in_13, size_t place_in_14,
		     uint64_t limit)
{
	size_t place = reader->is_newest ? place_in_14 : place_in_13;
	struct cursor c = cursor_from(reader->table, place * sizeof(uint64_t));
	uint64_t value = cursor_u64(&c);
	reader->is_unfit |= c.overrun || value > limit;
	return value;
}

static uint8_t take_small(struct table_reader *reader, size_t place_in_13, size_t place_in_14)
{
	return (uint8_t)take(reader, place_in_13, place_in_14,
			     UINT8_MAX - VERSION_AFTER_FIRST_LINE + 8);
}

bool python_layout_parse(struct cursor table, uint8_t minor, struct python_layout *ret)
{
	struct table_reader r = {table, minor == NEWEST,
				 table.left < 8 || memcmp(table.next, "xdebugpy", 8) != 0};
	bool has_copies = take(&r, 2, 2, 1) && r.is_newest;
	*ret = (struct python_layout){.minor = minor, .text_kind_shift = has_copies ? 8 : 2};
	ret->first_interpreter = (uint16_t)take(&r, 5, 5, UINT16_MAX);
	ret->next_interpreter = (uint16_t)take(&r, 8, 8, UINT16_MAX);
	ret->first_thread = (uint16_t)take(&r, 9, 9, UINT16_MAX);
	ret->next_thread = (uint8_t)take(&r, 21, 24, PYTHON_THREAD_SIZE - 8);
	ret->thread_frame = (uint8_t)take(&r, 23, 26, PYTHON_THREAD_SIZE - 8);
	ret->pthread = (uint8_t)take(&r, 24, 27, PYTHON_THREAD_SIZE - 8);
	ret->native_id = (uint8_t)take(&r, 25, 28, PYTHON_THREAD_SIZE - 8);
	ret->caller = take_small(&r, 29, 32);
	ret->code = take_small(&r, 30, 33);
	ret->position = take_small(&r, 31, 34);
	ret->owner = take_small(&r, 33, 36);
	ret->file = take_small(&r, 35, 40);
	ret->name = take_small(&r, 37, 42);
	ret->line_table = take_small(&r, 38, 43);
	ret->first_line = (uint8_t)take(&r, 39, 44, UINT8_MAX - VERSION_AFTER_FIRST_LINE);
	ret->bytecode = (uint8_t)take(&r, 43, 48, UINT8_MAX);
	ret->type = take_small(&r, 45, 51);
	ret->size = take_small(&r, 65, 75);
	ret->bytes_start = take_small(&r, 66, 76);
	ret->text_state = take_small(&r, 68, 78);
	ret->ascii_start = take_small(&r, 70, 80);
	ret->copy_index = has_copies ? take_small(&r, 0, 38) : 0;
	ret->copies = has_copies ? take_small(&r, 0, 49) : 0;
	ret->version = (uint8_t)(ret->first_line + VERSION_AFTER_FIRST_LINE);
	ret->frame_size = (uint8_t)(ret->owner + 1);
	ret->code_size = (uint8_t)(MAX(ret->line_table, ret->copies) + 8);
	ret->return_opcodes[0] = r.is_newest ? 35 : 36;
	ret->return_opcodes[1] = r.is_newest ? 35 : 103;
	return !r.is_unfit && ret->bytecode && ret->thread_frame && ret->native_id;
}

/* As PY_VERSION_HEX. Only 3.11 and later say it, but one function came with 3.10. */
static uint32_t version_of(const struct elf_file *file)
{
	uint64_t addr;
	uint32_t version = 0;
	if (elf_file_exported_address(file, "Py_Version", &addr))
		elf_file_read_data(file, addr, &version, sizeof(version));
	else if (elf_file_exported_address(file, "PyIter_Send", &addr))
		version = 3 << 24 | OLDEST << 16 | FINAL_RELEASE << 4;
	return version;
}

struct error *python_describe(const struct elf_file *file, struct python_process *ret)
{
	uint32_t version = version_of(file);
	uint8_t minor = (uint8_t)(version >> 16), table[TABLE_SIZE];
	uint64_t addr;
	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return error_create("it is for neither x86-64 nor aarch64");
	if (!version)
		return error_create("it is older than 3.%d", OLDEST);
	if (version >> 24 != 3 || minor < OLDEST || minor > NEWEST ||
	    (minor < FIRST_WITH_TABLE && (version >> 4 & 15) != FINAL_RELEASE))
		return error_create("version %u.%u is not known", version >> 24, minor);
	if (!elf_file_exported_address(file, "_PyRuntime", &ret->runtime) ||
	    !elf_file_exported_address(file, "PyCode_Type", &ret->code_type))
		return error_create("it does not export _PyRuntime");
	const struct python_layout *fixed = python_fixed_layout(minor);
	if (fixed)
		ret->layout = *fixed;
	/* A build that traces references has two more words in each object. */
	if (fixed ? elf_file_exported_address(file, "_Py_ForgetReference", &addr)
		  : !elf_file_read_data(file, ret->runtime, table, sizeof(table)) ||
			    !python_layout_parse(cursor_over(table, sizeof(table)), minor,
						 &ret->layout))
		return error_create("its layout is not that of 3.%u", minor);
	return NULL;
}
