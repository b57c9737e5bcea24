/* A part of sampling.bpf.c: copies the chain of a Python thread's frames, as python.h describes. */
#ifndef OPKIT_BPF_KERNEL_PYTHON_WALK_H
#define OPKIT_BPF_KERNEL_PYTHON_WALK_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/piece.h"
#include "record/bpf/kernel/python.h"
#include "record/bpf/kernel/shared.h"

enum {
	CACHED_THREADS = 256,
	/* A C library keeps a thread's descriptor this near its thread pointer. */
	PTHREAD_REACH = 4096,
	LOOP_REACH = 4096, /* more than a native frame of the interpreter's loop takes */
	FULLEST_BEFORE_ITEM =
		PIECE_PAGES * PIECE_PAGE - PYTHON_MAX_LINE_TABLE - sizeof(struct python_item),
};

struct python_walk {
	struct python_process process;
	uint64_t salt, thread_pointer;
	uint64_t interpreter, thread, frame, c_frame;
	uint64_t file, file_hash;             /* of the last frame */
	uint64_t second_frame, first_c_frame; /* in 3.10 */
	uint64_t is_in_first_loop, has_subinterpreters, seeks;
	struct python_object object, code, text;
	uint64_t threads[CACHED_THREADS]; /* by tid */
	uint32_t seen[PYTHON_SEEN_SLOTS]; /* the code that this CPU has described */
};

MAP(python_walks, BPF_MAP_TYPE_PERCPU_ARRAY, struct python_walk, 0);

PROCESS_MAP(pythons, struct python_process);

/* In 3.11 and 3.12 this leads to the caller's frame too, which a new loop links to only later. */
static __always_inline void leave_c_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	walk->is_in_first_loop = false;
	walk->c_frame = read_word(walk->c_frame + layout->c_caller);
	if (!layout->thread_frame)
		walk->frame = read_word(walk->c_frame + layout->c_current);
}

/* Leaves the state in `object`. True if it is this thread's, and has a frame. */
int python_try_thread(uint64_t thread);
__noinline int python_try_thread(uint64_t thread)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk || !read_user(&walk->object, PYTHON_THREAD_SIZE, thread))
		return false;
	const struct python_layout *layout = &walk->process.layout;
	if (walk->thread_pointer - python_field(&walk->object, layout->pthread) >= PTHREAD_REACH)
		return false;
	walk->c_frame = python_field(&walk->object, layout->c_frame);
	walk->frame = layout->thread_frame ? python_field(&walk->object, layout->thread_frame)
					   : read_word(walk->c_frame + layout->c_current);
	walk->is_in_first_loop = true;
	if (!walk->frame && !layout->thread_frame)
		leave_c_frame(walk);
	return walk->frame != 0;
}

/* Returns whether the search goes on. */
int python_seek_thread(void);
__noinline int python_seek_thread(void)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk || walk->seeks++ >= PYTHON_MAX_THREADS)
		return false;
	const struct python_layout *layout = &walk->process.layout;
	if (!walk->thread) {
		uint64_t interpreter = walk->interpreter;
		walk->thread = read_word(interpreter + layout->first_thread);
		walk->interpreter = read_word(interpreter + layout->next_interpreter);
		return interpreter != 0;
	}
	if (python_try_thread(walk->thread))
		return false;
	walk->thread = python_field(&walk->object, layout->next_thread);
	return walk->thread || walk->interpreter;
}

/* Goes on from `thread` in `interpreter`'s list. */
int python_seek_state(void);
__noinline int python_seek_state(void)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return false;
	walk->frame = 0;
	for (int step = 0; step < PYTHON_MAX_THREADS && python_seek_thread(); step++)
		continue;
	return walk->frame != 0;
}

/* A thread has a state in each interpreter that it runs in, and the newest is listed first. */
int python_enter_host(void);
__noinline int python_enter_host(void)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk || !walk->has_subinterpreters)
		return false;
	walk->thread = 0;
	int is_found = python_seek_state();
	walk->is_in_first_loop = false;
	return is_found;
}

/* `contents` is the address of a text's bytes. Returns whether the sample can go on. */
int python_put(struct bpf_perf_event_data *context, uint64_t head, uint64_t value,
	       uint64_t contents);
__noinline int python_put(struct bpf_perf_event_data *context, uint64_t head, uint64_t value,
			  uint64_t contents)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || piece->has_failed ||
	    (piece->header.runtime_size > FULLEST_BEFORE_ITEM && !write_piece(context, piece)))
		return false;
	uint64_t filled = piece->header.runtime_size, size = (uint16_t)(head >> 16);
	barrier_var(filled);
	barrier_var(size);
	if (filled > FULLEST_BEFORE_ITEM || size > PYTHON_MAX_LINE_TABLE)
		return false;
	uint64_t *item = (uint64_t *)(piece->bytes + filled);
	if (size && !read_user(item + 2, (uint32_t)size, contents)) {
		head = PYTHON_TEXT;
		size = 0;
	}
	item[0] = head;
	item[1] = value;
	piece->header.runtime_size =
		(uint16_t)(filled + sizeof(struct python_item) + (size + 7) / 8 * 8);
	return true;
}

/* The first word of a struct python_item. */
static __always_inline uint64_t item_head(uint64_t kind, uint64_t number)
{
	return kind | number << 32;
}

int python_put_text(struct bpf_perf_event_data *context, uint64_t addr, int is_table);
__noinline int python_put_text(struct bpf_perf_event_data *context, uint64_t addr, int is_table)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return false;
	const struct python_layout *layout = &walk->process.layout;
	struct python_text text = {0};
	if (read_user(&walk->text, is_table ? layout->bytes_start : layout->ascii_start, addr))
		text = python_text_of(layout, addr, &walk->text, is_table);
	return python_put(context, PYTHON_TEXT | (uint64_t)text.width << 8 | text.size << 16, addr,
			  text.addr);
}

uint64_t python_hash_text(uint64_t addr);
__noinline uint64_t python_hash_text(uint64_t addr)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return 0;
	/* A short string may end where its memory does. */
	uint64_t in_page = PIECE_PAGE - addr % PIECE_PAGE;
	barrier_var(in_page);
	bool is_read = read_user(&walk->text, PYTHON_TEXT_START_SIZE, addr) ||
		       (in_page < PYTHON_TEXT_START_SIZE &&
			read_user(&walk->text, (uint32_t)in_page, addr));
	return is_read ? python_text_hash(&walk->text) : 0;
}

/* Gives the key of the code that is in `code`, after describing it if it is new. */
uint64_t python_put_code(struct bpf_perf_event_data *context, uint64_t addr);
__noinline uint64_t python_put_code(struct bpf_perf_event_data *context, uint64_t addr)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return 0;
	const struct python_layout *layout = &walk->process.layout;
	const struct python_object *code = &walk->code;
	uint64_t key = python_code_key(&walk->process, addr, code);
	uint64_t name = python_field(code, layout->name), file = python_field(code, layout->file);
	if (!layout->version) {
		if (file != walk->file)
			walk->file_hash = python_hash_text(file);
		walk->file = file;
		key = python_mix(python_mix(key, walk->file_hash), python_hash_text(name));
	}
	uint32_t *seen = &walk->seen[key % PYTHON_SEEN_SLOTS];
	uint32_t mark = (uint32_t)((key >> 32) + walk->salt);
	if (*seen == mark)
		return key;
	*seen = mark;
	python_put(context, item_head(PYTHON_CODE, python_field(code, layout->first_line)), key, 0);
	python_put_text(context, name, false);
	python_put_text(context, file, false);
	python_put_text(context, python_field(code, layout->line_table), true);
	return key;
}

/* In units of two bytes. A free-threaded build has copies of the bytecode for its threads. */
static __always_inline uint64_t position_in(const struct python_walk *walk, uint64_t code)
{
	const struct python_layout *layout = &walk->process.layout;
	uint64_t position = python_field(&walk->object, layout->position);
	uint32_t copy = (uint32_t)python_field(&walk->object, layout->copy_index);
	if (!layout->bytecode)
		return position;
	uint64_t start =
		layout->copy_index && copy
			? read_word(python_field(&walk->code, layout->copies) + 8 + 8ULL * copy)
			: code + layout->bytecode;
	return (position - start) >> 1;
}

/* Up to 3.11. A generator that passes an exception on is in the chain, but no loop runs it. */
static __always_inline bool starts_loop(const struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	if (!layout->is_entry)
		return walk->is_in_first_loop || !python_is_passing_on(layout, &walk->object);
	return (uint8_t)python_field(&walk->object, layout->is_entry) &&
	       walk->frame ==
		       read_word(read_word(walk->c_frame + layout->c_caller) + layout->c_current);
}

/* A loop that is being entered shows its C frame before it has filled that in. */
int python_skip_first_loop(struct bpf_perf_event_data *context);
__noinline int python_skip_first_loop(struct bpf_perf_event_data *context)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk || !walk->is_in_first_loop || walk->process.layout.thread_frame)
		return false;
	leave_c_frame(walk);
	return python_put(context, PYTHON_RESTART, 0, 0);
}

/* In 3.10 a loop that ends drops its C frame before its frame, so the C frames run out early. */
int python_skip_first_frame(struct bpf_perf_event_data *context);
__noinline int python_skip_first_frame(struct bpf_perf_event_data *context)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return false;
	uint64_t second = walk->second_frame;
	walk->second_frame = 0;
	if (!second || walk->c_frame)
		return false;
	walk->frame = second;
	walk->c_frame = walk->first_c_frame;
	return python_put(context, PYTHON_RESTART, 0, 0);
}

/* Returns whether there is another. */
int python_put_frame(struct bpf_perf_event_data *context);
__noinline int python_put_frame(struct bpf_perf_event_data *context)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return false;
	const struct python_layout *layout = &walk->process.layout;
	const struct python_object *frame = &walk->object;
	uint64_t addr = walk->frame;
	if (!addr && (python_skip_first_loop(context) || python_skip_first_frame(context) ||
		      python_enter_host()))
		return true;
	if (!addr) {
		python_put(context, PYTHON_END, 0, 0);
		return false;
	}
	if (!read_user(&walk->object, layout->frame_size, addr))
		return python_skip_first_loop(context);
	walk->frame = python_field(frame, layout->caller);
	if (walk->is_in_first_loop && layout->frame_state) {
		walk->second_frame = walk->frame;
		walk->first_c_frame = walk->c_frame;
	}
	bool has_shims = layout->minor > PYTHON_LAST_WITHOUT_SHIMS;
	if (has_shims && (uint8_t)python_field(frame, layout->owner) >= PYTHON_OWNED_BY_LOOP) {
		if (layout->thread_frame)
			return python_put(context, PYTHON_LOOP, addr, 0);
		/* A shim lies beside its C frame. */
		if (walk->is_in_first_loop && addr - walk->c_frame + LOOP_REACH > 2 * LOOP_REACH)
			return python_skip_first_loop(context);
		leave_c_frame(walk);
		return python_put(context, PYTHON_LOOP, addr, 0);
	}
	/* The low bits are tags. */
	uint64_t code = python_field(frame, layout->code) & ~7ULL;
	if (!read_user(&walk->code, layout->code_size, code) ||
	    python_field(&walk->code, layout->type) != walk->process.code_type)
		return python_skip_first_loop(context);
	uint64_t key = python_put_code(context, code);
	if (!python_put(context, item_head(PYTHON_FRAME, position_in(walk, code)), key, 0))
		return false;
	if (has_shims || !starts_loop(walk))
		return true;
	uint64_t c_frame = walk->c_frame;
	leave_c_frame(walk);
	return python_put(context, PYTHON_LOOP, c_frame, 0);
}

int python_find_thread(uint32_t tid);
__noinline int python_find_thread(uint32_t tid)
{
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!walk)
		return false;
	const struct python_layout *layout = &walk->process.layout;
	uint64_t *cached = &walk->threads[tid % CACHED_THREADS];
	walk->interpreter = read_word(walk->process.runtime + layout->first_interpreter);
	walk->has_subinterpreters = read_word(walk->interpreter + layout->next_interpreter);
	if (!walk->has_subinterpreters && python_try_thread(*cached))
		return true;
	walk->thread = walk->seeks = 0;
	if (!python_seek_state())
		return false;
	*cached = walk->thread;
	return true;
}

/* A new `salt` has all code described again. */
int python_put_chain(struct bpf_perf_event_data *context, uint32_t pid, uint32_t tid,
		     uint64_t thread_pointer, uint64_t salt);
__noinline int python_put_chain(struct bpf_perf_event_data *context, uint32_t pid, uint32_t tid,
				uint64_t thread_pointer, uint64_t salt)
{
	const struct python_process *process = entry_of(&pythons, pid);
	struct python_walk *walk = entry_of(&python_walks, 0);
	if (!process || !walk)
		return 0;
	walk->process = *process;
	walk->thread_pointer = thread_pointer;
	walk->salt = salt;
	walk->file = walk->second_frame = 0;
	if (!python_find_thread(tid))
		return 0;
	for (int step = 0; step < PYTHON_MAX_FRAMES && python_put_frame(context); step++)
		continue;
	return 0;
}

#endif
