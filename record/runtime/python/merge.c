#include "record/runtime/python/merge.h"

#include "format/base/cursor.h"
#include "format/base/text.h"
#include "record/bpf/kernel/python.h"
#include "record/images/jit_image.h"

#define LOOP_NAME "_PyEval_EvalFrameDefault"

void python_merger_deinit(struct python_merger *merger)
{
	array_deinit(&merger->python);
	array_deinit(&merger->merged);
	array_deinit(&merger->runs);
}

/* Returns whether it is whole. */
static bool take_chain(struct python_merger *merger, struct python_codes *codes,
		       const struct perf_record *record)
{
	struct cursor chain = cursor_over(record->sample.runtime_data, record->sample.runtime_size);
	bool is_whole = false;
	merger->python.count = merger->runs.count = 0;
	for (struct python_item item; python_codes_take(codes, &chain, &item);) {
		struct opa_frame *frame =
			item.kind == PYTHON_FRAME
				? python_codes_frame(codes, &item, record->kind == RECORDED_WAIT)
				: NULL;
		if (frame)
			array_push(&merger->python, frame);
		else if (item.kind == PYTHON_LOOP)
			array_push(&merger->runs,
				   (struct python_run){merger->python.count, item.value});
		else if (item.kind == PYTHON_RESTART)
			merger->python.count = merger->runs.count = 0;
		is_whole = item.kind == PYTHON_END;
	}
	return is_whole;
}

static void add_frames(struct frame_list *to, const struct frame_list *from, size_t start,
		       size_t end)
{
	for (size_t i = start; i < end; i++)
		array_push(to, from->items[i]);
}

static void add_after_divider(struct python_merger *merger, struct jit_image *image,
			      const struct frame_list *native, bool is_whole)
{
	if (!merger->divider.function) {
		merger->divider_function = jit_image_function(image, OPA_DIVIDER_NAME, 0, 1);
		merger->divider = (struct opa_frame){.function = &merger->divider_function,
						     .offset = merger->divider_function.start};
	}
	add_frames(&merger->merged, &merger->python, 0, merger->python.count);
	array_push(&merger->merged, &merger->divider);
	if (!is_whole)
		array_push(&merger->merged, &merger->divider);
	add_frames(&merger->merged, native, 0, native->count);
}

static uint64_t sp_of(const struct addr_list *sps, size_t frame)
{
	return frame < sps->count ? sps->items[frame] : 0;
}

/* Returns how many of the Python frames have found their native frame. */
static size_t interleave(struct python_merger *merger, const struct addr_list *sps,
			 const struct frame_list *native)
{
	size_t placed = 0, run = 0;
	bool follows_loop = false;
	for (size_t i = 0; i < native->count; i++) {
		uint64_t start = sp_of(sps, i), end = sp_of(sps, i + 1);
		/* With -X perf, each loop is called through a piece of code that names its
		 * function. */
		if (follows_loop &&
		    native->items[i]->function->image->kind == OPA_IMAGE_ANONYMOUS) {
			follows_loop = false;
			continue;
		}
		follows_loop = false;
		/* The frames at the end of a cut chain have not come to their loop's mark. */
		if (run == merger->runs.count && placed < merger->python.count &&
		    text_starts_with(native->items[i]->function->name, LOOP_NAME)) {
			add_frames(&merger->merged, &merger->python, placed, merger->python.count);
			placed = merger->python.count;
		}
		for (; run < merger->runs.count && start && start <= merger->runs.items[run].loop &&
		       merger->runs.items[run].loop < end;
		     run++) {
			add_frames(&merger->merged, &merger->python, placed,
				   merger->runs.items[run].end);
			placed = merger->runs.items[run].end;
			follows_loop = true;
		}
		array_push(&merger->merged, native->items[i]);
	}
	return placed;
}

enum opa_unwind_status python_merge(struct python_merger *merger, struct python_codes *codes,
				    const struct perf_record *record, const struct addr_list *sps,
				    struct frame_list *frames, enum opa_unwind_status unwind_status)
{
	bool is_whole = take_chain(merger, codes, record);
	bool is_cut = opa_stack_is_truncated(unwind_status);
	if (!merger->python.count)
		return unwind_status;
	merger->merged.count = 0;
	if (record->sample.is_runtime_late) {
		add_after_divider(merger, codes->image, frames, is_whole);
	} else {
		size_t placed = interleave(merger, sps, frames);
		/* What the native walk did not reach lies further out. */
		if (is_cut)
			add_frames(&merger->merged, &merger->python, placed, merger->python.count);
		if (is_cut && is_whole)
			unwind_status = OPA_UNWIND_NATIVE_CUT;
		else if (!is_cut && (!is_whole || placed < merger->python.count))
			unwind_status = OPA_UNWIND_MANAGED_CUT;
	}
	frames->count = 0;
	add_frames(frames, &merger->merged, 0, merger->merged.count);
	return unwind_status;
}
