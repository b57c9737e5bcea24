#include "tools/query/analysis/warnings.h"

#include <inttypes.h>

#include "format/archive/losses.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "tools/query/analysis/unnamed.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"
#include "tools/query/symbolize/excerpts.h"
#include "tools/query/symbolize/java_positions.h"

/* Nearly every recording has a few cut stacks, and reports mark them in any case. */
enum {
	NOTED_FROM_ONE_IN = 200
};

static const char *why_truncated(enum opa_unwind_status unwind_status)
{
	switch (unwind_status) {
	case OPA_UNWIND_COPY_ENDED:
		return "went beyond the kernel's copy of the stack";
	case OPA_UNWIND_NO_RULE:
		return "met code with no unwind rule";
	case OPA_UNWIND_BAD_FRAME:
		return "led outside any known code";
	case OPA_UNWIND_TOO_DEEP:
		return "had too many frames";
	case OPA_UNWIND_FRAMES_ON_HEAP:
		return "were of virtual threads whose outer frames were parked on the heap";
	case OPA_UNWIND_NATIVE_CUT:
		return "lack native frames, but no Python ones";
	case OPA_UNWIND_MANAGED_CUT:
		return "lack Python frames, but no native ones";
	default:
		return "ended for a reason that this opkit does not know";
	}
}

static void note_stacks(const struct profile *profile, struct notes *notes)
{
	struct cost costs[OPA_UNWIND_COUNT] = {0};
	array_for_each(cell, &profile->cells)
		cost_add(&costs[profile->nodes.items[cell->node].unwind_status], cell->cost);
	uint64_t by_status[OPA_UNWIND_COUNT], all = 0, cut = 0;
	for (size_t i = 0; i < OPA_UNWIND_COUNT; i++)
		all += by_status[i] = cost_count(costs[i]);
	AUTO(buffer_deinit) struct buffer reasons = {0};
	for (enum opa_unwind_status unwind_status = OPA_UNWIND_FIRST_TRUNCATED;
	     unwind_status < OPA_UNWIND_COUNT; unwind_status++) {
		if (!by_status[unwind_status])
			continue;
		AUTO_FREE char *reason =
			mem_printf("%s %" PRIu64 " %s", cut ? "," : "", by_status[unwind_status],
				   why_truncated(unwind_status));
		buffer_put_text(&reasons, reason);
		cut += by_status[unwind_status];
	}
	if (cut && cut * NOTED_FROM_ONE_IN >= all)
		notes_add(notes, "note: %" PRIu64 " of %" PRIu64 " stacks (%.2f%%) are cut:%.*s",
			  cut, all, 100.0 * (double)cut / (double)all, (int)reasons.count,
			  (const char *)reasons.items);
	if (by_status[OPA_UNWIND_UNPROVEN])
		notes_add(notes,
			  "warning: %" PRIu64
			  " stack%s followed frame pointers through code with no "
			  "unwind rules, and may lack a caller there",
			  by_status[OPA_UNWIND_UNPROVEN],
			  by_status[OPA_UNWIND_UNPROVEN] == 1 ? "" : "s");
	if (!imported_arcs_explain(profile, by_status[OPA_UNWIND_NOT_WALKED], notes) &&
	    by_status[OPA_UNWIND_NOT_WALKED])
		notes_add(notes, "note: %" PRIu64 " samples were recorded without call graphs",
			  by_status[OPA_UNWIND_NOT_WALKED]);
}

static void note_images(struct symbolizer *symbolizer, unsigned needs, struct notes *notes)
{
	const struct profile *profile = symbolizer->profile;
	size_t missing = 0;
	const struct image *example = NULL;
	array_for_each(item, &profile->images) {
		const struct image *image = *item;
		if (image->location_by_offset.count &&
		    image->stored.traits & OPA_IMAGE_IS_VOUCHED_FOR)
			notes_add(notes,
				  "warning: the names in %s rest on opimport --trust-binaries: "
				  "nothing shows that this build is the one that ran",
				  image->stored.path);
		if (!image->location_by_offset.count || image_files_of(symbolizer, image)->binary ||
		    image_is_bundled(symbolizer, image))
			continue;
		if (*image->stored.problem) {
			notes_add(notes, "warning: %s has no names: %s", image->stored.path,
				  image->stored.problem);
		} else if (needs & NEED_SOURCES && image->stored.kind == OPA_IMAGE_FILE &&
			   !image_files_of(symbolizer, image)->is_refused && !missing++) {
			example = image;
		}
	}
	AUTO_FREE char *others = mem_printf(", nor %zu other images", missing - 1);
	if (missing)
		notes_add(notes,
			  "warning: %s could not be found%s; names come from the archive, with no "
			  "lines or inlined functions (see --image-path)",
			  example->stored.path, missing > 1 ? others : "");
}

static void note_generated_code(const struct profile *profile, unsigned needs, struct notes *notes)
{
	struct cost all = {0}, unnamed = {0};
	array_for_each(cell, &profile->cells) {
		cost_add(&all, cell->cost);
		if (cell_leaf(profile, cell)->image->stored.kind == OPA_IMAGE_ANONYMOUS)
			cost_add(&unnamed, cell->cost);
	}
	if (cost_count(unnamed) && cost_count(unnamed) * NOTED_FROM_ONE_IN >= cost_count(all))
		notes_add(
			notes,
			"note: %" PRIu64
			" samples are in generated code that no JVM, jitdump or perf map has named",
			cost_count(unnamed));
	if (needs & NEED_SOURCES)
		java_positions_note(profile, notes);
}

static void note_rebuilds(const struct profile *profile, struct notes *notes)
{
	AUTO(interner_deinit) struct interner paths = {0};
	array_for_each(image, &profile->images) {
		const char *path = (*image)->stored.path;
		size_t known = paths.keys.count;
		if ((*image)->location_by_offset.count &&
		    intern(&paths, path, strlen(path)) < known)
			notes_add(notes,
				  "note: several builds of %s were recorded; each has rows of its "
				  "own",
				  path);
	}
}

static void note_unsampled(const struct profile *profile, struct notes *notes)
{
	AUTO_FREE uint64_t(*weights)[2] = mem_zeroed(profile->events.count + 1, sizeof(*weights));
	array_for_each(cell, &profile->cells) {
		const struct sample_class *of_cell =
			&profile->classes.items[cell_context(profile, cell)->class_number];
		bool is_unsampled =
			cell_leaf(profile, cell)->image->stored.kind == OPA_IMAGE_UNSAMPLED;
		weights[of_cell->event->number][is_unsampled] += cell->cost.weight;
	}
	array_for_each(item, &profile->events) {
		const struct event *event = *item;
		uint64_t sampled = weights[event->number][false],
			 shown = weights[event->number][true];
		bool is_elapsed = event->stored.is_elapsed;
		(is_elapsed ? unknown_stack_note : unsampled_note)(notes, sampled + shown, shown);
		if (sampled && event->unsampled_weight > shown + (is_elapsed ? sampled / 50 : 0))
			notes_add(notes,
				  "note: the selection leaves out %s of %.2f%% of "
				  "its own size; some of that may belong in it",
				  is_elapsed ? OPA_UNKNOWN_STACK_NAME : OPA_UNSAMPLED_NAME,
				  100.0 * (double)(event->unsampled_weight - shown) /
					  (double)(sampled + shown));
	}
}

void warnings_add(struct symbolizer *symbolizer, unsigned needs)
{
	const struct profile *profile = symbolizer->profile;
	struct notes *notes = symbolizer->notes;
	array_for_each(event, &profile->events)
		if ((*event)->stored.is_elapsed)
			notes_add(notes,
				  "note: a sample of %s is a millisecond of one thread's time",
				  (*event)->stored.name);
		else if ((*event)->has_varying_weights)
			notes_add(notes,
				  "note: samples of %s differ in weight; percentages are shares "
				  "of the %s counted, not of the samples",
				  (*event)->stored.name, (*event)->stored.weight_unit);
	if (profile->has_divided_stacks && symbolizer->query->frames == FRAMES_ALL &&
	    !symbolizer->query->keeps_stored_frames)
		notes_add(notes,
			  "note: without BPF, Python's frames are read just after each sample, "
			  "and stand alone; --frames=native shows the native ones");
	if (!(needs & NEED_FEWER_NOTES))
		note_unsampled(profile, notes);
	note_rebuilds(profile, notes);
	if (needs & NEED_SYMBOLS) {
		note_images(symbolizer, needs, notes);
		note_generated_code(profile, needs, notes);
		unnamed_note(symbolizer);
	}
	if (needs & NEED_STACKS && !(needs & NEED_FEWER_NOTES))
		note_stacks(profile, notes);
}
