/*
 * A JVM's memory, as a hostile process could shape it. It starts with the values that libjvm.so
 * exports, and then the offset and count of some samples. jvm.py makes one.
 */
#include "record/runtime/hotspot/hotspot.h"

#include "format/base/cursor.h"
#include "record/runtime/hotspot/debug_flag.h"
#include "record/runtime/hotspot/jvm.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/invented_memory.h"

enum {
	STACK_SIZE = 1024,
	NS_PER_STEP = 10 * 1000 * 1000,
	/* A sample's flags. */
	IS_RETURN = 1,
	IS_EARLIER = 2,
	JVM_ENDS = 4,
};

/* The linker sends this through us. */
bool __wrap_hotspot_exports_find(const struct elf_file *libjvm, struct hotspot_exports *ret);

bool __wrap_hotspot_exports_find(const struct elf_file *libjvm, struct hotspot_exports *ret)
{
	(void)libjvm;
	for (size_t i = 0; i < COUNT_OF(ret->elf_addrs); i++)
		ret->elf_addrs[i] = BASE + i * sizeof(uint64_t);
	return true;
}

static void walk(struct hotspot *hotspot, struct registers *registers, bool was_interrupted)
{
	uint64_t sp = registers->values[cpu_x86_64.stack_pointer];
	uint8_t bytes[STACK_SIZE];
	const struct stack_copy stack = {
		sp, bytes, __wrap_remote_read_some(&(struct remote){0}, sp, bytes, sizeof(bytes)),
		sizeof(uint64_t)};
	struct frame_list frames = {0};
	struct opa_frame *leaf = hotspot_leaf(hotspot, registers->pc);
	if (leaf)
		check_frame(leaf);
	enum opa_unwind_status cut;
	if (hotspot_walk(hotspot, &stack, cursor_over(bytes, stack.size), was_interrupted,
			 registers, &frames, &cut) &&
	    frames.count > 3)
		fuzz_count_result();
	array_for_each(frame, &frames)
		check_frame(*frame);
	array_deinit(&frames);
}

/* Flags, time since the last, a byte that the JVM has changed, and the registers as offsets. */
static void take_sample(struct hotspot *hotspot, struct cursor *c)
{
	uint8_t flags = cursor_u8(c);
	invented.now_ns += (uint64_t)cursor_u8(c) * NS_PER_STEP;
	size_t changed = cursor_u16(c) % invented.size;
	invented.bytes[changed] ^= cursor_u8(c);
	invented.is_gone |= flags & JVM_ENDS;
	struct registers registers = {.pc = BASE + (uint64_t)cursor_u16(c), .known = UINT32_MAX};
	for (size_t i = 0; i < 16; i++)
		registers.values[i] = BASE + (uint64_t)cursor_u16(c);
	hotspot_begin_sample(hotspot, invented.now_ns - (flags & IS_EARLIER ? NS_PER_STEP : 0));
	if (hotspot_owns(hotspot, registers.pc))
		walk(hotspot, &registers, !(flags & IS_RETURN));
	free(hotspot_thread_name(hotspot, flags));
	hotspot_complete_counters(hotspot, &(struct jvm_counters){.is_shenandoah = true});
	hotspot_trim(hotspot);
}

static void find_flag(const struct elf_file *libjvm)
{
	struct remote memory = {0};
	struct hotspot_exports exports;
	struct hotspot_layout layout;
	struct debug_flag flag;
	__wrap_hotspot_exports_find(libjvm, &exports);
	error_destroy(hotspot_layout_read(&memory, &exports, 0, &layout));
	if (debug_flag_find(&memory, &layout, &flag))
		FUZZ_CHECK(invented.bytes[flag.addr - BASE] == flag.is_on);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor c = cursor_over(data, size), samples = c;
	cursor_bytes(&c, sizeof(struct hotspot_exports));
	cursor_bytes(&samples, cursor_u16(&c));
	uint8_t count = cursor_u8(&c);
	if (c.overrun)
		return 0;
	AUTO_FREE uint8_t *bytes = memcpy(mem_zeroed(size, 1), data, size);
	invented = (struct invented_memory){bytes, size, false, UINT64_C(10) * JVM_RECENT_NS};

	struct elf_file libjvm = {.header.e_machine = EM_X86_64, .layout = {libjvm.ranges, 1}};
	find_flag(&libjvm);
	struct jit_image image = {0};
	AUTO(notes_deinit) struct notes warnings = {0};
	struct hotspot *hotspot = hotspot_create(&(struct perf_record){.pid = (uint32_t)getpid()},
						 &libjvm, &image, &warnings);
	for (; count && samples.left; count--)
		take_sample(hotspot, &samples);
	hotspot_destroy(hotspot);
	invented.bytes = NULL;
	return 0;
}
