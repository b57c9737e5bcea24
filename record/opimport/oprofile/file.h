/* The contents of one of OProfile's sample files: a header, and a table from keys to counts. */
#ifndef OPKIT_OPROFILE_FILE_H
#define OPKIT_OPROFILE_FILE_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"

enum oprofile_abi_item {
	ABI_HEADER_SIZE,
	ABI_TABLE_HEAD_SIZE,
	ABI_NODE_SIZE,
	ABI_INDEX_SIZE,
	ABI_NODE_NUMBER_SIZE,
	ABI_KEY_SIZE,
	ABI_COUNT_SIZE,
	ABI_TIME_SIZE,
	ABI_CPU_TYPE_AT,
	ABI_IS_KERNEL_AT,
	ABI_SPEED_AT,
	ABI_MTIME_AT,
	ABI_CAPACITY_AT,
	ABI_USED_AT,
	ABI_KEY_AT,
	ABI_COUNT_AT,
	ABI_ITEMS
};

/* The files are C structures of the machine that recorded, which its `abi` file describes. */
struct oprofile_abi {
	uint32_t items[ABI_ITEMS];
	bool is_known;
};

struct error *oprofile_abi_read(const char *path, struct oprofile_abi *ret);

struct oprofile_entry {
	uint64_t key;
	uint64_t count; /* from 1 to UINT32_MAX */
};

struct oprofile_file {
	uint64_t cpu_type, cpu_khz;
	uint64_t mtime_unix_s; /* of its image, or for arcs the caller's */
	bool is_kernel;
	bool is_cut; /* some of its entries are missing */
	ARRAY(struct oprofile_entry) entries;
};

/* On success the caller releases the entries. */
struct error *oprofile_file_read(const char *path, const struct oprofile_abi *abi,
				 struct oprofile_file *ret);

#endif
