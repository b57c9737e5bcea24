#include "record/opimport/oprofile/file.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"

#define MAGIC "DAE\n"

enum {
	MAX_ABI_SIZE = 64 << 10,
	MAX_STRUCTURE_SIZE = 1024,
	MAX_FILE_SIZE = 256 << 20,
	VERSION_AT = 4,
	VERSION_OF_0_9 = 0x11,
	VERSION_OF_1_X = 0x13,
	HEADER_SIZE_OF_0_9 = 88,
};

/* With each value on a 64-bit machine, for version 0x13. */
static const struct {
	const char *name;
	uint32_t usual;
} abi_items[ABI_ITEMS] = {
	[ABI_HEADER_SIZE] = {"sizeof_struct_opd_header", 72},
	[ABI_TABLE_HEAD_SIZE] = {"sizeof_odb_descr_t", 32},
	[ABI_NODE_SIZE] = {"sizeof_odb_node_t", 16},
	[ABI_INDEX_SIZE] = {"sizeof_odb_index_t", 4},
	[ABI_NODE_NUMBER_SIZE] = {"sizeof_odb_node_nr_t", 4},
	[ABI_KEY_SIZE] = {"sizeof_odb_key_t", 8},
	[ABI_COUNT_SIZE] = {"sizeof_odb_value_t", 4},
	[ABI_TIME_SIZE] = {"sizeof_time_t", 8},
	[ABI_CPU_TYPE_AT] = {"offsetof_header_cpu_type", 8},
	[ABI_IS_KERNEL_AT] = {"offsetof_header_is_kernel", 24},
	[ABI_SPEED_AT] = {"offsetof_header_cpu_speed", 32},
	[ABI_MTIME_AT] = {"offsetof_header_mtime", 40},
	[ABI_CAPACITY_AT] = {"offsetof_descr_size", 0},
	[ABI_USED_AT] = {"offsetof_descr_current_size", 4},
	[ABI_KEY_AT] = {"offsetof_node_key", 0},
	[ABI_COUNT_AT] = {"offsetof_node_value", 8},
};

static bool fits(uint32_t offset, uint32_t size, uint32_t largest, uint32_t room)
{
	return size >= 1 && size <= largest && offset + size <= room;
}

static bool abi_is_sound(const uint32_t *abi)
{
	uint32_t header = abi[ABI_HEADER_SIZE], head = abi[ABI_TABLE_HEAD_SIZE];
	return fits(abi[ABI_CPU_TYPE_AT], 4, 4, header) &&
	       fits(abi[ABI_IS_KERNEL_AT], 4, 4, header) && fits(abi[ABI_SPEED_AT], 8, 8, header) &&
	       fits(abi[ABI_MTIME_AT], abi[ABI_TIME_SIZE], 8, header) &&
	       fits(abi[ABI_CAPACITY_AT], abi[ABI_NODE_NUMBER_SIZE], 4, head) &&
	       fits(abi[ABI_USED_AT], abi[ABI_NODE_NUMBER_SIZE], 4, head) &&
	       fits(abi[ABI_KEY_AT], abi[ABI_KEY_SIZE], 8, abi[ABI_NODE_SIZE]) &&
	       fits(abi[ABI_COUNT_AT], abi[ABI_COUNT_SIZE], 4, abi[ABI_NODE_SIZE]) &&
	       abi[ABI_KEY_SIZE] + abi[ABI_COUNT_SIZE] <= abi[ABI_NODE_SIZE];
}

struct error *oprofile_abi_read(const char *path, struct oprofile_abi *ret)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	TRY(file_read_whole(path, MAX_ABI_SIZE, &text));
	/* It is not listed once the header has a 64-bit time. */
	struct oprofile_abi abi = {.items[ABI_TIME_SIZE] = 8, .is_known = true};
	bool is_listed[ABI_ITEMS] = {[ABI_TIME_SIZE] = true};
	char *rest;
	for (const char *name = strtok_r((char *)text.items, " \t\r\n", &rest); name;
	     name = strtok_r(NULL, " \t\r\n", &rest)) {
		const char *word = strtok_r(NULL, " \t\r\n", &rest);
		uint64_t value;
		if (!word || !text_parse_number(word, &value) || value > MAX_STRUCTURE_SIZE)
			return error_create("%s is damaged: %.60s has no valid number", path, name);
		for (size_t i = 0; i < ABI_ITEMS; i++) {
			if (strcmp(name, abi_items[i].name) == 0) {
				abi.items[i] = (uint32_t)value;
				is_listed[i] = true;
			}
		}
	}
	for (size_t i = 0; i < ABI_ITEMS; i++)
		if (!is_listed[i])
			return error_create("%s is damaged: it lacks %s", path, abi_items[i].name);
	if (!abi_is_sound(abi.items))
		return error_create("%s is damaged: its sizes and offsets do not agree", path);
	*ret = abi;
	return NULL;
}

struct contents {
	const uint8_t *bytes;
	size_t size;
	bool is_big_endian;
};

/* The caller has checked the bounds. */
static uint64_t number_at(const struct contents *contents, size_t offset, size_t size)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 |
			contents->bytes[offset + (contents->is_big_endian ? i : size - 1 - i)];
	return value;
}

struct table {
	size_t start;
	uint64_t used; /* node 0, which holds nothing, included */
};

/* The table doubles as it grows, and a file is as long as its nodes and as many buckets. */
static bool find_table(const struct contents *contents, const uint32_t *abi, struct table *ret)
{
	size_t head = abi[ABI_HEADER_SIZE];
	ret->start = head + abi[ABI_TABLE_HEAD_SIZE];
	if (contents->size < ret->start)
		return false;
	uint64_t capacity =
		number_at(contents, head + abi[ABI_CAPACITY_AT], abi[ABI_NODE_NUMBER_SIZE]);
	ret->used = number_at(contents, head + abi[ABI_USED_AT], abi[ABI_NODE_NUMBER_SIZE]);
	return ret->used && ret->used <= capacity && !(capacity & (capacity - 1)) &&
	       contents->size - ret->start <= capacity * (abi[ABI_NODE_SIZE] + abi[ABI_INDEX_SIZE]);
}

static void read_header(const struct contents *contents, const uint32_t *abi,
			struct oprofile_file *file)
{
	uint64_t bits = number_at(contents, abi[ABI_SPEED_AT], sizeof(bits));
	double mhz;
	memcpy(&mhz, &bits, sizeof(mhz));
	file->cpu_khz = mhz > 0 && mhz < 1e6 ? (uint64_t)(mhz * 1000 + 0.5) : 0;
	file->cpu_type = number_at(contents, abi[ABI_CPU_TYPE_AT], 4);
	file->is_kernel = number_at(contents, abi[ABI_IS_KERNEL_AT], 4) != 0;
	file->mtime_unix_s = number_at(contents, abi[ABI_MTIME_AT], abi[ABI_TIME_SIZE]);
}

static void read_entries(const struct contents *contents, const uint32_t *abi, struct table table,
			 struct oprofile_file *file)
{
	size_t present = (contents->size - table.start) / abi[ABI_NODE_SIZE];
	file->is_cut = present < table.used;
	for (size_t i = 1; i < MIN(present, table.used); i++) {
		size_t node = table.start + i * abi[ABI_NODE_SIZE];
		const struct oprofile_entry entry = {
			number_at(contents, node + abi[ABI_KEY_AT], abi[ABI_KEY_SIZE]),
			number_at(contents, node + abi[ABI_COUNT_AT], abi[ABI_COUNT_SIZE])};
		if (entry.count)
			array_push(&file->entries, entry);
	}
}

struct error *oprofile_file_read(const char *path, const struct oprofile_abi *abi,
				 struct oprofile_file *ret)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	TRY(file_read_whole(path, MAX_FILE_SIZE, &bytes));
	if (bytes.count < VERSION_AT + 4 || memcmp(bytes.items, MAGIC, strlen(MAGIC)) != 0)
		return error_create("%s does not begin as a sample file does", path);
	/* The version is below 256, so it shows the byte order. */
	const struct contents contents = {bytes.items, bytes.count, !bytes.items[VERSION_AT]};
	uint64_t version = number_at(&contents, VERSION_AT, 4);
	if (version < VERSION_OF_0_9 || version > VERSION_OF_1_X)
		return error_create("%s has version 0x%" PRIx64 "; opimport reads 0x%x to 0x%x",
				    path, version, VERSION_OF_0_9, VERSION_OF_1_X);
	uint32_t usual[ABI_ITEMS];
	for (size_t i = 0; i < ABI_ITEMS; i++)
		usual[i] = abi_items[i].usual;
	if (version == VERSION_OF_0_9)
		usual[ABI_HEADER_SIZE] = HEADER_SIZE_OF_0_9;
	/* Each run rewrites the abi file, so an older session beside it may not fit it. */
	struct table table;
	const uint32_t *layout = abi->items;
	if (!abi->is_known || !find_table(&contents, layout, &table)) {
		layout = usual;
		if (!find_table(&contents, layout, &table))
			return error_create("%s is damaged, or %s", path,
					    abi->is_known ? "not laid out as the abi file says"
							  : "needs its session's abi file");
	}
	*ret = (struct oprofile_file){0};
	read_header(&contents, layout, ret);
	read_entries(&contents, layout, table, ret);
	return NULL;
}
