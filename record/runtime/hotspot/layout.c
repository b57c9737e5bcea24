#include "record/runtime/hotspot/layout.h"

#include "format/base/cursor.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/cpu.h"

enum {
	/* Frames and scopes have a shape that the tables do not state. It is known for 8, 11 and
	 * these. */
	OLDEST_VERSION = 17,
	NEWEST_VERSION = 25,
	MAX_ENTRIES = 8192,
	MAX_STRIDE = 256,
	NAME_SIZE = 48,
	FURTHEST_MEMBER = 4096,
	HOTSPOT_OF_JDK_8 = 25,
};

static const struct {
	const char *type, *member;
	uint8_t size;
	enum layout_style needed_by;
} fields[] = {
#define AS_ROW(name, ...) {__VA_ARGS__},
	HOTSPOT_FIELDS(AS_ROW)
#undef AS_ROW
};

/* What other versions call them. A member's name is a prefix where it ends in a bracket. */
static const struct {
	const char *type, *member;
	enum hotspot_field field;
} aliases[] = {
	{"ConstMethod", "_flags._flags", BODY_FLAGS},
	{"CodeCache", "_heap", HEAPS},
	{"GenericGrowableArray", "_len", LIST_LENGTH},
	{"InstanceKlass", "_source_file_name_index", POOL_SOURCE_FILE},
	{"nmethod", "_deoptimize_offset", APART_DEOPT_AT},
	{"nmethod", "_deoptimize_mh_offset", APART_HANDLE_DEOPT_AT},
	{"Flag", "flags", FLAGS},
	{"Flag", "numFlags", FLAG_COUNT},
	{"Flag", "_name", FLAG_NAME},
	{"Flag", "_addr", FLAG_VALUE},
	{"Flag", "_flags", FLAG_ORIGIN},
	{"Flag", "_type", FLAG_TYPE},
	{"Flag", "", SIZEOF_FLAG},
	{"Thread", "_osthread", NATIVE_THREAD},
	{"Universe", "_narrow_oop._base", REFERENCE_BASE},
	{"Universe", "_narrow_oop._shift", REFERENCE_SHIFT},
	{"CompressedOops", "_narrow_oop._base", REFERENCE_BASE},
	{"CompressedOops", "_narrow_oop._shift", REFERENCE_SHIFT},
	{"vmClasses", "_klasses[", KNOWN_CLASS_LIST},
	{"SystemDictionary", "_well_known_klasses[", KNOWN_CLASS_LIST},
};

enum export {
	MEMBERS,
	MEMBER_STRIDE,
	MEMBER_TYPE_AT,
	MEMBER_NAME_AT,
	MEMBER_IS_STATIC_AT,
	MEMBER_OFFSET_AT,
	MEMBER_ADDRESS_AT,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME_AT,
	TYPE_SIZE_AT,
	EXPORT_COUNT
};

static const char *const export_names[EXPORT_COUNT] = {
	"gHotSpotVMStructs",
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryIsStaticOffset",
	"gHotSpotVMStructEntryOffsetOffset",
	"gHotSpotVMStructEntryAddressOffset",
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

bool hotspot_can_walk(const struct elf_file *libjvm)
{
	return libjvm && libjvm->layout.count && cpu_of_elf(&libjvm->header) == &cpu_x86_64;
}

bool hotspot_exports_find(const struct elf_file *libjvm, struct hotspot_exports *ret)
{
	_Static_assert(COUNT_OF(ret->elf_addrs) == EXPORT_COUNT, "one address for each name");
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		if (!elf_file_exported_address(libjvm, export_names[i], &ret->elf_addrs[i]))
			return false;
	return true;
}

static uint64_t number_at(const uint8_t *bytes, size_t size, uint64_t offset, size_t width)
{
	struct cursor c = cursor_over(bytes, size);
	cursor_bytes(&c, offset);
	return cursor_uint(&c, width);
}

static bool is_static_field(enum hotspot_field field)
{
	return field == VERSION || field == HEAPS || field == INTERPRETER ||
	       field == CALL_STUB_RETURN || field == FLAGS || field == FLAG_COUNT ||
	       field == COUNTERS_START || field == COUNTERS_END || field == JAVA_HEAP ||
	       field == KNOWN_CLASS_LIST || field == REFERENCE_BASE || field == REFERENCE_SHIFT ||
	       field == FIRST_THREAD || field == THREAD_LIST || field == CONTINUATION_RETURN;
}

/* Sizes measure our own buffers, whatever the process says of their kind. */
static void take_value(struct hotspot_layout *layout, enum hotspot_field field, uint64_t value,
		       bool is_static)
{
	/* Each element of an array has an entry, and the first comes first. */
	if (is_static != is_static_field(field) ||
	    (field == KNOWN_CLASS_LIST && layout->has[field]) ||
	    (!is_static && value > (fields[field].size ? FURTHEST_MEMBER : HOTSPOT_MAX_OBJECT)))
		return;
	layout->at[field] = value;
	layout->has[field] = true;
}

static void take_entry(struct hotspot_layout *layout, const char *type, const char *member,
		       uint64_t value, bool is_static)
{
	for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		if (strcmp(fields[i].member, member) == 0 && strcmp(fields[i].type, type) == 0)
			take_value(layout, (enum hotspot_field)i, value, is_static);
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (strcmp(aliases[i].type, type) == 0 &&
		    (text_ends_with(aliases[i].member, "[")
			     ? text_starts_with(member, aliases[i].member)
			     : strcmp(member, aliases[i].member) == 0))
			take_value(layout, aliases[i].field, value, is_static);
}

static bool is_wanted_type(const char *type)
{
	for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		if (strcmp(fields[i].type, type) == 0)
			return true;
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (strcmp(aliases[i].type, type) == 0)
			return true;
	return false;
}

static void read_table(struct remote *memory, const uint64_t *facts, enum export table,
		       struct hotspot_layout *ret)
{
	size_t stride = (size_t)facts[table == TYPES ? TYPE_STRIDE : MEMBER_STRIDE];
	uint64_t type_at = facts[table == TYPES ? TYPE_NAME_AT : MEMBER_TYPE_AT];
	uint8_t entry[MAX_STRIDE];
	for (size_t i = 0; i < MAX_ENTRIES && stride <= MAX_STRIDE; i++) {
		char type[NAME_SIZE], member[NAME_SIZE];
		if (!remote_read(memory, facts[table] + i * stride, entry, stride) ||
		    !remote_string(memory, number_at(entry, stride, type_at, 8), type,
				   sizeof(type)))
			return;
		if (!is_wanted_type(type))
			continue;
		if (table == TYPES) {
			take_entry(ret, type, "", number_at(entry, stride, facts[TYPE_SIZE_AT], 8),
				   false);
		} else if (remote_string(memory, number_at(entry, stride, facts[MEMBER_NAME_AT], 8),
					 member, sizeof(member))) {
			bool is_static = number_at(entry, stride, facts[MEMBER_IS_STATIC_AT], 4);
			uint64_t value_at = facts[is_static ? MEMBER_ADDRESS_AT : MEMBER_OFFSET_AT];
			take_entry(ret, type, member, number_at(entry, stride, value_at, 8),
				   is_static);
		}
	}
}

struct error *hotspot_layout_read(struct remote *memory, const struct hotspot_exports *exports,
				  uint64_t load_bias, struct hotspot_layout *ret)
{
	*ret = (struct hotspot_layout){0};
	struct remote_burst burst;
	remote_begin_burst(memory, &burst);
	uint64_t facts[EXPORT_COUNT];
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		facts[i] = remote_number(memory, load_bias + exports->elf_addrs[i], 8);
	read_table(memory, facts, MEMBERS, ret);
	read_table(memory, facts, TYPES, ret);
	remote_end_burst(memory);
	ret->style = ret->has[APART_TABLES]                                  ? TABLES_APART
		     : ret->has[INSIDE_METHOD] || !ret->has[APART_SCOPES_AT] ? TABLES_INSIDE
									     : TABLES_BY_OFFSET;
	ret->version = (uint32_t)layout_fetch(ret, memory, 0, VERSION);
	if (ret->style == TABLES_BY_OFFSET && ret->has[FIRST_THREAD])
		ret->version = ret->version == HOTSPOT_OF_JDK_8 ? 8 : ret->version ? 7 : 0;
	if (ret->version && ret->version != 8 && ret->version != 11 &&
	    (ret->version < OLDEST_VERSION || ret->version > NEWEST_VERSION))
		return error_create("it is version %u", ret->version);
	for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		if (fields[i].needed_by & ret->style && !ret->has[i])
			return error_create("it does not describe %s%s%s", fields[i].type,
					    fields[i].size ? "::" : "", fields[i].member);
	return NULL;
}

uint64_t layout_get(const struct hotspot_layout *layout, const struct hotspot_object *object,
		    enum hotspot_field field)
{
	return number_at(object->bytes, sizeof(object->bytes), layout->at[field],
			 fields[field].size);
}

uint64_t layout_fetch(const struct hotspot_layout *layout, struct remote *memory, uint64_t object,
		      enum hotspot_field field)
{
	return layout->has[field]
		       ? remote_number(memory, object + layout->at[field], fields[field].size)
		       : 0;
}
