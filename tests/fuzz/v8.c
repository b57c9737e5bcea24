/*
 * Node's memory, as a hostile process could shape it. It starts with a sample's pc, stack pointer
 * and frame pointer, and a byte to change before the second walk. interpreters.py makes one.
 */
#include "format/base/cursor.h"
#include "format/elf/cpu.h"
#include "record/images/jit_image.h"
#include "record/runtime/runtime.h"
#include "record/runtime/v8/codes.h"
#include "record/runtime/v8/heap.h"
#include "record/runtime/v8/layout.h"
#include "record/runtime/v8/walk.h"
#include "record/unwind/registers.h"
#include "record/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/invented_memory.h"

enum {
	BUILTINS = 0x8000,
	BUILTINS_SIZE = 0x1000,
	FIRST_TYPE = 200,
	BYTECODES = 16,
};

static bool owns(void *context, uint64_t addr)
{
	return v8_walker_is_builtin(context, addr) || addr - BASE < invented.size;
}

static void add_nothing(void *context, uint64_t addr, struct frame_list *frames)
{
	(void)context, (void)addr, (void)frames;
}

/* Returns how many functions it has named, with a line. */
static size_t walk(struct v8_walker *walker, struct registers registers)
{
	const struct stack_copy stack = {BASE, invented.bytes, invented.size, V8_WORD};
	const struct runtime_walk lent = {&stack, {0}, true, owns, add_nothing, walker};
	struct frame_list frames = {0};
	enum opa_unwind_status cut;
	walker->time_ns = ++invented.now_ns;
	walker->motion = V8_MOTION_UNKNOWN;
	v8_leaf(walker, registers.pc);
	v8_walk(walker, &lent, &registers, &frames, &cut);
	size_t named = 0;
	array_for_each(frame, &frames) {
		check_frame(*frame);
		for (size_t i = 0; (*frame)->scopes && i < (*frame)->scopes->count; i++)
			named += (*frame)->scopes->items[i].line != 0;
	}
	array_deinit(&frames);
	return named;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor c = cursor_over(data, size);
	struct registers registers = {.pc = cursor_u32(&c), .known = UINT32_MAX};
	registers.values[cpu_x86_64.stack_pointer] = cursor_u32(&c);
	registers.values[cpu_x86_64.frame_pointer] = cursor_u32(&c);
	uint16_t changed = cursor_u16(&c);
	uint8_t change = cursor_u8(&c);
	if (c.overrun)
		return 0;
	AUTO_FREE uint8_t *bytes = memcpy(mem_zeroed(size, 1), data, size);
	invented = (struct invented_memory){.bytes = bytes, .size = size};

	struct v8_layout layout = {
		.version = {12, 4, 8, 32, 48, 52, 32, 24, 2, 6, 7, false, {0, 16, 0, 8}},
		.function_shared = 32,
		.shared_name = 16,
		.shared_script = 32,
		.bytecode_start = 64,
		.bytecode_count = BYTECODES};
	for (int type = V8_MAP; type < V8_TYPE_COUNT; type++)
		layout.types[type] = FIRST_TYPE + type;
	memset(layout.bytecode_sizes, 2, sizeof(layout.bytecode_sizes));
	struct remote memory = {0};
	struct jit_image image = {0};
	struct v8_heap heap = {.layout = &layout, .memory = &memory};
	struct v8_codes codes = {
		.heap = &heap, .image = &image, .functions.heap = &heap, .collections.heap = &heap};
	struct v8_walker walker = {.codes = &codes};
	array_push(&walker.builtins, (struct v8_range){BUILTINS, BUILTINS_SIZE});
	if (walk(&walker, registers) == 4)
		fuzz_count_result();
	bytes[changed % size] ^= change;
	walk(&walker, registers);
	v8_walker_deinit(&walker);
	v8_codes_deinit(&codes);
	v8_heap_deinit(&heap);
	invented.bytes = NULL;
	return 0;
}
