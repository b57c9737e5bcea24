/* JIT code has no binary to look into: its lines, inlining and bytes all come from the archive. */
#ifndef OPKIT_LOAD_JIT_BUILDER_H
#define OPKIT_LOAD_JIT_BUILDER_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/query/model/profile.h"

/* Set the first two members, and zero the rest. */
struct jit_builder {
	struct profile *profile;
	unsigned needs;
	const struct opa_recording *recording; /* that the frames come from */
	struct interner symbol_keys, file_keys;
	ARRAY(struct symbol *) symbols;
	struct string_list files;
	struct buffer key;
	bool has_python;
};

void jit_builder_deinit(struct jit_builder *builder);

/* All compilations of a function, and all its inlined copies, get one symbol. */
void jit_builder_fill(struct jit_builder *builder, struct location *location,
		      const struct opa_frame *frame);
/* Code is stored with a function's first leaf, which may come after its other frames. */
void jit_builder_take_code(struct jit_builder *builder, const struct location *location,
			   const struct opa_function *function);

#endif
