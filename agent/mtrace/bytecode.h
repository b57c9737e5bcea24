/* Puts probes into a method's instructions: one at the start, and one before each return. */
#ifndef OPKIT_MTRACE_BYTECODE_H
#define OPKIT_MTRACE_BYTECODE_H

#include "agent/bytes.h"
#include "agent/mtrace/class_cursor.h"
#include "format/base/cursor.h"

/* Indexes in the constant pool. */
struct probe_constants {
	uint16_t method_number, on_call, on_return;
};

/* Where each instruction goes. */
struct relocation {
	uint32_t *new_offsets;
	uint32_t old_size, new_size;
	/* An offset was asked for that is neither an instruction's nor the end. */
	bool has_missed;
};

/* NULL, or why the code cannot take probes. Call relocation_deinit() even then. */
const char *relocation_init(struct relocation *relocation, struct cursor code);
void relocation_deinit(struct relocation *relocation);

/* A return gives the offset of its probe, and offset 0 that after the first probe. */
uint16_t relocate(struct relocation *relocation, int64_t old_offset);

/* NULL, or why a branch cannot follow its target. */
const char *bytecode_put_probed(struct bytes *out, struct cursor code,
				struct relocation *relocation, struct probe_constants constants);

#endif
