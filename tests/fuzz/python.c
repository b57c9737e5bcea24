/*
 * A Python's memory, as a hostile process could shape it. It starts with a minor version, and the
 * type of code objects and `_PyRuntime` follow. interpreters.py makes one.
 */
#include "record/bpf/kernel/python.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/map.h"
#include "record/images/jit_image.h"
#include "record/runtime/python/codes.h"
#include "record/runtime/python/layout.h"
#include "record/runtime/python/merge.h"
#include "record/runtime/python/remote_walk.h"
#include "record/stream/perf_record.h"
#include "record/unwind/unwind.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/invented_memory.h"

enum {
	CODE_TYPE = BASE + 8,
	RUNTIME = BASE + 16,
	THREAD_ID = 7,
	NATIVE_FRAMES = 4,
};

/* Returns how many frames have a source. */
static size_t merge(struct python_codes *codes, struct cursor chain, bool is_late)
{
	struct opa_function function = jit_image_function(codes->image, "native", 0, 1);
	struct opa_frame native = {.function = &function, .offset = function.start};
	struct frame_list frames = {0};
	struct addr_list sps = {0};
	for (size_t i = 0; i < NATIVE_FRAMES; i++) {
		array_push(&frames, &native);
		array_push(&sps, BASE + i * invented.size / (NATIVE_FRAMES - 1));
	}
	const struct perf_record record = {.sample = {.runtime_data = chain.next,
						      .runtime_size = chain.left,
						      .is_runtime_late = is_late}};
	struct python_merger merger = {0};
	python_merge(&merger, codes, &record, &sps, &frames, OPA_UNWIND_WHOLE);
	size_t named = 0;
	array_for_each(frame, &frames) {
		check_frame(*frame);
		named += (*frame)->scopes != NULL;
	}
	python_merger_deinit(&merger);
	array_deinit(&frames);
	array_deinit(&sps);
	return named;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	struct cursor all = cursor_over(data, size);
	uint8_t minor = size ? data[0] : 0;
	struct python_process process = {RUNTIME, CODE_TYPE, 1, {0}};
	if (python_fixed_layout(minor))
		process.layout = *python_fixed_layout(minor);
	else if (!python_layout_parse(cursor_from(all, RUNTIME - BASE), minor, &process.layout))
		return 0;
	AUTO_FREE uint8_t *bytes = memcpy(mem_zeroed(size, 1), data, size);
	invented = (struct invented_memory){.bytes = bytes, .size = size};

	struct remote memory = {0};
	AUTO_FREE uint32_t *seen = mem_zeroed(PYTHON_SEEN_SLOTS, sizeof(*seen));
	struct python_turnover turnover = {0};
	const struct python_reader reader = {&process, &memory, seen, 0, false, &turnover};
	struct jit_image image = {0};
	struct python_codes codes = {.layout = &process.layout, .memory = &memory, .image = &image};
	struct map state_by_id = {0};
	python_list_threads(&reader, &state_by_id);
	size_t named = 0;
	for (int is_running = 0; is_running < 2; is_running++) {
		AUTO(buffer_deinit) struct buffer chain = {0};
		python_read_chain(&reader, map_get(&state_by_id, THREAD_ID).number, THREAD_ID,
				  is_running, &chain);
		named += merge(&codes, cursor_over(chain.items, chain.count), is_running);
	}
	if (named == 4)
		fuzz_count_result();
	/* What the BPF program sends comes from the same memory. */
	merge(&codes, all, false);
	python_codes_trim(&codes);
	python_codes_deinit(&codes);
	map_deinit(&state_by_id);
	invented.bytes = NULL;
	return 0;
}
