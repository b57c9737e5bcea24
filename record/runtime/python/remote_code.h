/* Reads a live process's code objects, and describes each as the BPF program does. */
#ifndef OPKIT_PYTHON_REMOTE_CODE_H
#define OPKIT_PYTHON_REMOTE_CODE_H

#include "format/base/buffer.h"
#include "record/bpf/kernel/python.h"
#include "record/os/remote.h"

/* The key in a frame whose code was gone before it could be read. */
#define PYTHON_UNKNOWN_CODE 0

enum {
	PYTHON_OCCUPANT_SLOTS = 512
};

/* Tells whether a process frees code and makes new code in its place. Start it zeroed. */
struct python_turnover {
	struct python_occupant {
		uint32_t addr, key; /* a part of each */
	} occupants[PYTHON_OCCUPANT_SLOTS];
	unsigned level; /* it rises with each replacement, and falls with each reading */
};

/* One replacement is what imports do. */
bool python_has_turnover(const struct python_turnover *turnover);

struct python_reader {
	const struct python_process *process;
	struct remote *memory;
	uint32_t *seen; /* PYTHON_SEEN_SLOTS marks of the code that has been described */
	uint32_t salt;  /* a new one has all code described again */
	bool has_musl;
	struct python_turnover *turnover;
};

struct python_raw_frame {
	uint64_t addr;
	uint64_t code; /* 0 for a shim */
	uint64_t position;
	uint64_t loop; /* as in PYTHON_LOOP, or 0 */
	uint32_t copy;
	bool is_unknown; /* it stands for frames that changed too quickly */
};

/* The code of several frames, read at one moment. */
struct python_batch {
	size_t count;
	uint64_t addrs[REMOTE_MAX_GATHERED], keys[REMOTE_MAX_GATHERED];
	struct python_object codes[REMOTE_MAX_GATHERED];
};

static inline void python_put_item(struct buffer *out, enum python_item_kind kind, uint64_t number,
				   uint64_t value)
{
	const struct python_item item = {(uint8_t)kind, .number = (int32_t)number, .value = value};
	buffer_put_bytes(out, &item, sizeof(item));
}

/* Appends one PYTHON_TEXT item. */
void python_read_text(struct remote *memory, const struct python_layout *layout, uint64_t addr,
		      bool is_table, struct buffer *ret);

/* Takes as many frames with code as fit. */
void python_fill_batch(const struct python_reader *reader, const struct python_raw_frame *frames,
		       const struct python_raw_frame *end, struct python_batch *batch);
bool python_is_seen(const struct python_reader *reader, uint64_t key);
/* Appends a description, unless it was seen. False if the code has gone, or is not that frame's. */
bool python_describe_code(const struct python_reader *reader, const struct python_raw_frame *frame,
			  const struct python_object *code, uint64_t key, int64_t *position_ret,
			  struct buffer *out);

#endif
