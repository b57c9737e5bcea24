/* Looks ahead in a file for the names that were given to a segment's JIT code after its samples. */
#ifndef OPKIT_ARCHIVE_NAMINGS_H
#define OPKIT_ARCHIVE_NAMINGS_H

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/map.h"

struct naming_step {
	uint64_t from_ns;
	const struct opa_frame *frame;
};

struct naming_history {
	ARRAY_FIELDS(struct naming_step);
};

struct naming_chunks {
	ARRAY_FIELDS(uint64_t); /* offsets in the file */
	uint32_t last_sequence;
};

/* It starts zeroed. */
struct namings {
	bool is_indexed, is_loaded, were_too_many, were_used;
	struct chunk_scanner scanner;
	struct column_decoder columns;
	struct expansion ahead; /* of what has been looked at out of turn */
	struct interner segment_keys;
	ARRAY(struct naming_chunks) chunks_of_segment;

	/* Of the loaded segment. */
	struct interner address_keys;
	ARRAY(struct naming_history) history_of_address;
	struct map code_holders;
	size_t weight;
	struct arena arena;
};

void namings_deinit(struct namings *namings);

bool namings_chunk_is_sound(struct namings *namings, const struct chunk *chunk,
			    struct expansion *expansion);

/* Does nothing until the loaded segment has been forgotten. `file` is not moved. */
void namings_load(struct namings *namings, const struct chunk_scanner *file, uint64_t recording_id,
		  uint32_t segment);
void namings_forget(struct namings *namings);

const struct opa_frame *namings_find(const struct namings *namings, uint64_t runtime, uint64_t addr,
				     uint64_t time_ns);

#endif
