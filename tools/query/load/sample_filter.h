/*
 * Matches what a reader gives against the selection, and finds its place in the profile. Each thing
 * in a segment is matched and translated once, when the first sample needs it.
 */
#ifndef OPKIT_LOAD_SAMPLE_FILTER_H
#define OPKIT_LOAD_SAMPLE_FILTER_H

#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/map.h"
#include "tools/query/load/builder.h"
#include "tools/query/load/reshaper.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"
#include "tools/query/symbolize/symbolizer.h"

struct image_view {
	struct placed_image placed;
	bool is_named_bare;
	bool suits_as_application, suits_as_leaf;
};

struct task_view {
	bool is_matched, is_allowed;
	bool is_process_allowed;
	struct image_view application;
	void *memo; /* see replay.h */
	/* Of the task's last sample. */
	bool has_context;
	uint32_t event, context;
	int32_t cpu;
};

struct event_view {
	struct event *event; /* NULL if it is not selected */
	bool is_counted;
	double samples_a_second; /* 0 unless it was sampled at a frequency */
};

/* Small, as every step of every new stack goes through one. */
struct frame_view {
	uint32_t location; /* its number plus one; 0 until translated */
	unsigned image : 30, is_matched : 1, may_be_renamed : 1;
};

struct sample_filter {
	struct profile *profile;
	struct symbolizer *symbolizer;
	struct query *query;
	const struct selection *selection;
	unsigned needs;
	struct builder builder;
	struct reshaper reshaper;
	ARRAY(struct image_view) views_by_image; /* of the profile */

	struct opa_reader *reader;
	uint64_t size_of_earlier; /* archives */
	const struct opa_recording *recording;
	unsigned separated;
	struct span_list selected_time; /* of the recording, joined */
	bool is_unsampled;              /* the last sample */
	struct event_view events[OPA_MAX_EVENTS];

	uint64_t segment_serial;
	ARRAY(struct image_view) images;
	ARRAY(struct task_view) tasks;
	ARRAY(struct frame_view) frames;
	struct id_list nodes; /* 0 until translated */
	struct id_list untranslated;
	/* The images of frames that were named late have no numbers, so pointers serve as keys. */
	struct map renamed_views;
	struct arena segment_arena;
};

void sample_filter_init(struct sample_filter *filter, struct profile *profile,
			struct symbolizer *symbolizer, const struct selection *selection,
			unsigned needs);
void sample_filter_deinit(struct sample_filter *filter);

/* Before the reader's first sample. */
void sample_filter_enter_archive(struct sample_filter *filter, struct opa_reader *reader);

/* Before a recording's first sample. */
void sample_filter_select_time(struct sample_filter *filter, const struct opa_recording *recording);

/* Adds the builder's numbers of the selected events, unless they are in the list. */
void sample_filter_list_events(struct sample_filter *filter, const struct opa_recording *recording,
			       struct id_list *ret);

/* Both are NULL unless it is selected. The second is for a frame that is in no stack. */
struct task_view *sample_filter_sample(struct sample_filter *filter,
				       const struct opa_read_sample *read, uint32_t *node_ret);
struct task_view *sample_filter_lone_frame(struct sample_filter *filter,
					   const struct opa_segment *segment,
					   const struct opa_sample *sample,
					   const struct opa_frame *leaf);
struct location *sample_filter_location(struct sample_filter *filter,
					const struct opa_frame *frame);

/* For the last sample: its event, if it stands for unsampled time of a selected process. */
struct event *sample_filter_unsampled_event(struct sample_filter *filter,
					    const struct opa_read_sample *read);

/* For the last sample that was selected. */
uint32_t sample_filter_context(struct sample_filter *filter, struct task_view *view,
			       const struct opa_sample *sample);
void sample_filter_count_for_event(struct sample_filter *filter, const struct opa_sample *sample,
				   struct cost cost, bool is_uneven);

/* In the profile's expansion, unless it is finished. */
void sample_filter_count_expansion(const struct sample_filter *filter, enum expansion_kind kind,
				   uint64_t amount);

static inline bool sample_filter_merges_leaves(const struct sample_filter *filter)
{
	return (filter->needs & (NEED_NO_ADDRESSES | NEED_SOURCES)) == NEED_NO_ADDRESSES;
}

/* For a struct opa_leaf_merging, with the filter as its context. */
bool sample_filter_needs_only_function(void *context, const struct opa_segment *segment,
				       const struct opa_function *function);

#endif
