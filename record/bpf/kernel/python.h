/* What all readers of CPython's frames know: its layout, and the form of a copied chain. */
#ifndef OPKIT_BPF_KERNEL_PYTHON_H
#define OPKIT_BPF_KERNEL_PYTHON_H

#include <stdbool.h>
#include <stdint.h>

enum {
	PYTHON_MAX_THREADS = 4096,
	PYTHON_MAX_FRAMES = 2048,
	PYTHON_MAX_TEXT = 4096,
	PYTHON_MAX_LINE_TABLE = 16 << 10,
	PYTHON_THREAD_SIZE = 184,
	PYTHON_TEXT_START_SIZE = 128,
	PYTHON_SEEN_SLOTS = 4096,
	PYTHON_OWNED_BY_GENERATOR = 1,
	PYTHON_OWNED_BY_LOOP = 3, /* or more */
	PYTHON_LAST_WITHOUT_SHIMS = 11,
};

/* Offsets in the interpreter's structures. Those that a version lacks are 0. */
struct python_layout {
	uint16_t first_interpreter, next_interpreter, first_thread;
	uint8_t minor; /* of its version */
	uint8_t next_thread, pthread, native_id;
	uint8_t thread_frame;                 /* from 3.11 to 3.12, it is in the C frame */
	uint8_t c_frame, c_caller, c_current; /* one is on the machine stack for each loop */
	uint8_t caller, code, position, owner, is_entry, frame_state, stack_depth, copy_index,
		frame_size;
	uint8_t type, size; /* of any object */
	uint8_t first_line, version, name, file, line_table, bytecode, copies, code_size;
	uint8_t bytes_start, text_state, text_kind_shift, ascii_start;
	uint8_t return_opcodes[2];
};

struct python_process {
	uint64_t runtime, code_type; /* addresses */
	uint64_t serial;
	struct python_layout layout;
};

/* Any offset of one byte is inside it. */
struct python_object {
	uint64_t words[32];
};

/* From the field to the end of its word. */
static inline uint64_t python_field(const struct python_object *object, uint8_t at)
{
	return object->words[at / 8] >> at % 8 * 8;
}

/* In 3.10, a generator that passes an exception on to another still has its stack put away. */
static inline bool python_is_passing_on(const struct python_layout *layout,
					const struct python_object *frame)
{
	return layout->stack_depth && (int32_t)python_field(frame, layout->stack_depth) > 0 &&
	       python_field(frame, layout->stack_depth + 8); /* its generator */
}

/*
 * A chain runs from the innermost frame outwards. Code may be freed a moment after it has run, so
 * its names and lines are copied with the first frame that has it.
 */
enum python_item_kind {
	PYTHON_CODE,  /* `value` is its key, and `number` its first line. Three texts follow */
	PYTHON_TEXT,  /* the name, the file or the line table, whose address is `value` */
	PYTHON_FRAME, /* `value` is its code's key, and `number` its position */
	PYTHON_LOOP,  /* the frames before it ran in the native frame that holds the address `value`
		       */
	PYTHON_END,   /* the chain is whole */
	PYTHON_RESTART, /* the frames before it are void */
};

struct python_item {
	uint8_t kind;
	uint8_t width; /* of a text's characters; 0 if it could not be read */
	uint16_t size; /* of the bytes that follow, which are padded to a multiple of 8 */
	int32_t number;
	uint64_t value;
};

static inline uint64_t python_mix(uint64_t key, uint64_t word)
{
	key = (key ^ word) * 0x9e3779b97f4a7c15U;
	return key ^ key >> 29;
}

/* Addresses are reused at once. Before 3.12 there is no version, so mix the texts in too. */
static inline uint64_t python_code_key(const struct python_process *process, uint64_t addr,
				       const struct python_object *code)
{
	const struct python_layout *layout = &process->layout;
	uint64_t key = python_mix(process->serial << 48, addr);
	key = python_mix(key, python_field(code, layout->name));
	key = python_mix(key, python_field(code, layout->file));
	key = python_mix(key, python_field(code, layout->line_table));
	key = python_mix(key, python_field(code, layout->size));
	uint64_t version = layout->version ? python_field(code, layout->version) : 0;
	return python_mix(key, version << 32 | (uint32_t)python_field(code, layout->first_line));
}

/* Of the first PYTHON_TEXT_START_SIZE bytes of a string, as those versions lay it out. */
static inline uint64_t python_text_hash(const struct python_object *text)
{
	uint64_t length = text->words[2], hash = python_mix(1, length);
	for (uint64_t word = 6, left = length; word < PYTHON_TEXT_START_SIZE / 8 && left; word++) {
		uint64_t taken = left < 8 ? left : 8;
		hash = python_mix(hash, text->words[word] << (64 - 8 * taken));
		left -= taken;
	}
	return hash;
}

struct python_text {
	uint64_t addr, size;
	uint8_t width;
};

/* Where the contents of a string or a line table are. The width is 0 if it is no such thing. */
static inline struct python_text python_text_of(const struct python_layout *layout, uint64_t addr,
						const struct python_object *header, bool is_table)
{
	uint64_t length = python_field(header, layout->size);
	/* The start of a table is of use. Part of a name could be another name. */
	if (is_table)
		return (struct python_text){
			addr + layout->bytes_start,
			length < PYTHON_MAX_LINE_TABLE ? length : PYTHON_MAX_LINE_TABLE, 1};
	uint64_t state = python_field(header, layout->text_state) >> (layout->text_kind_shift & 31);
	uint8_t width = state & 7;
	bool is_compact = state & 8, is_ascii = state & 16;
	uint64_t more = is_ascii ? 0 : layout->version ? 16 : 24;
	if (!is_compact || width > 4 || length > PYTHON_MAX_TEXT / 4)
		return (struct python_text){0};
	return (struct python_text){addr + layout->ascii_start + more, length * width, width};
}

#endif
