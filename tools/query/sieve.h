/*
 * Judges what a reader gives against the selection, and finds its place in the profile. Each thing
 * in a segment is judged and translated once, when the first sample needs it.
 */
#ifndef OPKIT_QUERY_SIEVE_H
#define OPKIT_QUERY_SIEVE_H

#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/map.h"
#include "tools/query/builder.h"
#include "tools/query/profile.h"
#include "tools/query/selection.h"

struct image_view {
	struct placed_image placed;
	bool is_named_bare;
	bool suits_as_application, suits_as_leaf;
};

struct task_view {
	bool is_judged, is_allowed;
	bool is_process_allowed;
	struct image_view application;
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
	unsigned image : 30, is_judged : 1, may_be_renamed : 1;
};

struct sieve {
	struct profile *profile;
	const struct selection *selection;
	unsigned needs;
	struct builder builder;

	struct opa_reader *reader;
	uint64_t size_of_earlier; /* archives */
	const struct opa_recording *recording;
	unsigned separated;
	bool is_unsampled; /* the last sample */
	struct event_view events[OPA_MAX_EVENTS];

	uint64_t segment_serial, segments_entered;
	ARRAY(struct image_view) images;
	ARRAY(struct task_view) tasks;
	ARRAY(struct frame_view) frames;
	struct id_list nodes; /* 0 until translated */
	struct id_list untranslated;
	/* The images of frames that were named late have no numbers, so pointers serve as keys. */
	struct map renamed_views;
	struct arena renamed_arena;
};

void sieve_init(struct sieve *sieve, struct profile *profile, const struct selection *selection,
		unsigned needs);
void sieve_deinit(struct sieve *sieve);

/* Before the reader's first sample. */
void sieve_enter_archive(struct sieve *sieve, struct opa_reader *reader);

/* Adds the builder's numbers of the selected events, unless they are in the list. */
void sieve_list_events(struct sieve *sieve, const struct opa_recording *recording,
		       struct id_list *ret);

/* Both are NULL unless it is selected. An arc's callee is judged as a sample's leaf would be. */
struct task_view *sieve_sample(struct sieve *sieve, const struct opa_read_sample *read,
			       uint32_t *node_ret);
struct task_view *sieve_arc(struct sieve *sieve, const struct opa_segment *segment,
			    const struct opa_arc *stored, struct arc *ends_ret);

/* For the last sample: its event, if it stands for unsampled time of a selected process. */
struct event *sieve_unsampled_event(struct sieve *sieve, const struct opa_read_sample *read);

/* For the last sample or arc that was selected. */
uint32_t sieve_context(struct sieve *sieve, struct task_view *view,
		       const struct opa_sample *sample);
void sieve_count_for_event(struct sieve *sieve, const struct opa_sample *sample);

/* In the profile's expansion, unless it is finished. */
void sieve_count_expansion(const struct sieve *sieve, enum expansion_kind kind, uint64_t amount);

/* For a struct opa_blur, with the sieve as its context. */
bool sieve_may_blur(void *context, const struct opa_segment *segment,
		    const struct opa_function *function);

#endif
