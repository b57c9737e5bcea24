/* Where one build of V8 keeps what we read. Its v8dbg_ symbols give a part, its version the rest.
 */
#ifndef OPKIT_V8_LAYOUT_H
#define OPKIT_V8_LAYOUT_H

#include "format/base/error.h"
#include "format/elf/elf_file.h"

enum v8_type {
	V8_NO_OBJECT,
	V8_OTHER,
	V8_STRING,
	V8_MAP,
	V8_SHARED_INFO, /* a SharedFunctionInfo: one function of the source */
	V8_SHARED_INFO_WRAPPER,
	V8_SCOPE_INFO,
	V8_SCRIPT,
	V8_DEBUG_INFO,
	V8_BYTECODE,
	V8_INTERPRETER_DATA,
	V8_CODE,
	V8_INSTRUCTION_STREAM,
	V8_BYTE_ARRAY,
	V8_TRUSTED_BYTE_ARRAY,
	V8_FIXED_ARRAY,
	V8_TRUSTED_FIXED_ARRAY,
	V8_PROTECTED_FIXED_ARRAY,
	V8_TYPE_COUNT,
};

enum {
	V8_OPERAND_SCALES = 3,
	V8_MAX_BYTECODES = 256,
};

struct v8_heap_offsets {
	uint8_t page_metadata; /* 0 where the page itself points to its Heap */
	uint8_t page_owner;
	uint16_t state, full_count; /* in the Heap: gc_state_ and ms_count_, before gc_count_ */
};

/* Offsets are in bytes from an object's start, and indices in words. */
struct v8_version {
	uint8_t major, minor;
	uint8_t code_tables, code_stream, code_flags, code_size;
	uint8_t code_start; /* in the InstructionStream, or in the Code where there are none */
	uint8_t bytecode_positions;
	uint8_t literals_index, shared_index, inlinings_index; /* in the deoptimization data */
	bool has_leading_positions;                            /* in a ScopeInfo */
	struct v8_heap_offsets heap;
};

struct v8_layout {
	struct v8_version version;
	int32_t types[V8_TYPE_COUNT]; /* instance types; 0 where the build has none */
	int32_t function_shared, shared_name, shared_script, bytecode_start;
	/* For each scale and each bytecode. Without them, baseline code has no lines. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MAX_BYTECODES];
	size_t bytecode_count;
};

/* A quick guess, from the name and the sections. */
bool v8_may_be_in(const char *path, const struct elf_file *file);

/* Leaves the version zero if the file has no V8. Fails for one that we cannot read. */
struct error *v8_describe(const struct elf_file *file, struct v8_layout *ret);

#endif
