#include "record/runtime/v8/layout.h"

#include <stddef.h>
#include <string.h>

#include "format/base/memory.h"
#include "format/base/text.h"

#define VERSION_PREFIX "_ZN2v88internal7Version6m"
#define SIZES_NAME "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

enum {
	SMALLEST_FILE = 8 << 20,
	TAGGED_SIZE = 8, /* 4 where pointers are compressed */
};

/* Those of Node 18 to 24. */
static const struct v8_version versions[] = {
	{10, 2, 16, 0, 48, 40, 128, 32, 2, 6, 7, false, {0, 16, 576, 616}},
	{10, 8, 16, 0, 48, 40, 128, 32, 2, 6, 7, false, {0, 16, 608, 648}},
	{11, 3, 16, 32, 48, 56, 16, 32, 2, 6, 7, false, {0, 16, 552, 576}},
	{11, 8, 8, 24, 40, 44, 32, 32, 2, 6, 7, false, {0, 16, 484, 512}},
	{12, 4, 8, 32, 48, 52, 32, 24, 2, 6, 7, false, {8, 24, 408, 432}},
	{12, 9, 8, 32, 48, 52, 32, 24, 2, 6, 7, true, {8, 64, 456, 480}},
	{13, 6, 8, 32, 52, 56, 32, 24, 3, 7, 8, true, {8, 64, 544, 568}},
};

struct description {
	const struct elf_file *file;
	struct v8_layout layout;
	int32_t major, minor, tagged_size;
};

#define AT(member) offsetof(struct description, member)

/* The rest of a name gives a field's C++ type, which changes between versions. */
static const struct {
	const char *prefix;
	size_t at;
	bool is_optional;
} facts[] = {
	{"type_Map__", AT(layout.types[V8_MAP]), false},
	{"type_SharedFunctionInfo__", AT(layout.types[V8_SHARED_INFO]), false},
	{"type_SharedFunctionInfoWrapper__", AT(layout.types[V8_SHARED_INFO_WRAPPER]), true},
	{"type_ScopeInfo__", AT(layout.types[V8_SCOPE_INFO]), false},
	{"type_Script__", AT(layout.types[V8_SCRIPT]), false},
	{"type_DebugInfo__", AT(layout.types[V8_DEBUG_INFO]), true},
	{"type_BytecodeArray__", AT(layout.types[V8_BYTECODE]), false},
	{"type_InterpreterData__", AT(layout.types[V8_INTERPRETER_DATA]), true},
	{"type_Code__", AT(layout.types[V8_CODE]), false},
	{"type_InstructionStream__", AT(layout.types[V8_INSTRUCTION_STREAM]), true},
	{"type_ByteArray__", AT(layout.types[V8_BYTE_ARRAY]), false},
	{"type_TrustedByteArray__", AT(layout.types[V8_TRUSTED_BYTE_ARRAY]), true},
	{"type_FixedArray__", AT(layout.types[V8_FIXED_ARRAY]), false},
	{"type_TrustedFixedArray__", AT(layout.types[V8_TRUSTED_FIXED_ARRAY]), true},
	{"type_ProtectedFixedArray__", AT(layout.types[V8_PROTECTED_FIXED_ARRAY]), true},
	{"class_JSFunction__shared__", AT(layout.function_shared), false},
	{"class_SharedFunctionInfo__name_or_scope_info__", AT(layout.shared_name), false},
	{"class_SharedFunctionInfo__script", AT(layout.shared_script), false},
	{"class_BytecodeArray__data__", AT(layout.bytecode_start), false},
};

bool v8_may_be_in(const char *path, const struct elf_file *file)
{
	GElf_Shdr header;
	const char *name = path_base_name(path);
	/* A program that is made from Node's own binary keeps this section. */
	return file->size >= SMALLEST_FILE &&
	       (text_starts_with(name, "node") || text_starts_with(name, "libnode") ||
		elf_file_section(file, "lpstub", &header));
}

static int32_t *fact_at(struct description *description, size_t index)
{
	return (int32_t *)((char *)description + facts[index].at);
}

static int32_t *place_for(struct description *description, const char *name)
{
	if (text_starts_with(name, VERSION_PREFIX)) {
		name += strlen(VERSION_PREFIX);
		return strcmp(name, "ajor_E") == 0   ? &description->major
		       : strcmp(name, "inor_E") == 0 ? &description->minor
						     : NULL;
	}
	if (!text_starts_with(name, "v8dbg_"))
		return NULL;
	name += strlen("v8dbg_");
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		if (text_starts_with(name, facts[i].prefix))
			return fact_at(description, i);
	return strcmp(name, "TaggedSize") == 0 ? &description->tagged_size : NULL;
}

static bool take_sizes(void *context, const char *name, const GElf_Sym *symbol)
{
	struct description *description = context;
	struct v8_layout *layout = &description->layout;
	if (!description || strcmp(name, SIZES_NAME) != 0)
		return false;
	if (symbol->st_size <= sizeof(layout->bytecode_sizes) &&
	    elf_file_read_data(description->file, symbol->st_value, layout->bytecode_sizes,
			       (size_t)symbol->st_size))
		layout->bytecode_count = (size_t)symbol->st_size / V8_OPERAND_SCALES;
	return true;
}

static bool take_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct description *description = context;
	int32_t *place = place_for(description, name);
	if (place)
		elf_file_read_data(description->file, symbol->st_value, place, sizeof(*place));
	else
		take_sizes(context, name, symbol);
	return false;
}

struct error *v8_describe(const struct elf_file *file, struct v8_layout *ret)
{
	struct description description = {.file = file};
	elf_file_find_symbol(file, ".dynsym", take_symbol, &description);
	if (!description.major && !description.tagged_size)
		return NULL;
	if (file->header.e_machine != EM_X86_64)
		return error_create("opkit reads JavaScript frames only on x86-64");
	for (size_t i = 0; i < COUNT_OF(versions); i++)
		if (versions[i].major == description.major &&
		    versions[i].minor == description.minor)
			description.layout.version = versions[i];
	if (!description.layout.version.major)
		return error_create("its V8 is %d.%d, and opkit reads those of Node 18 to 24",
				    description.major, description.minor);
	bool is_known = description.tagged_size == TAGGED_SIZE;
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		is_known &= facts[i].is_optional || *fact_at(&description, i) > 0;
	if (!is_known)
		return error_create("its V8 was built with a layout that opkit does not know");
	if (!description.layout.bytecode_count)
		elf_file_find_symbol(file, ".symtab", take_sizes, &description);
	*ret = description.layout;
	return NULL;
}
