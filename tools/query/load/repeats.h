/*
 * Lets each sample of a recording count once, though it comes in several copies. They may overlap
 * in any way, as bundles of different selections do, so each item is known by what it holds.
 */
#ifndef OPKIT_LOAD_REPEATS_H
#define OPKIT_LOAD_REPEATS_H

#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/query/spec/spans.h"

struct seen_time {
	struct span_list earlier, latest;
	uint64_t copy; /* that the latest are from */
};

/* It starts zeroed. */
struct repeats {
	uint64_t recording_id;
	bool is_first_copy;
	struct map most_in_a_copy, in_this_copy; /* counts, by an item's hash */
	ARRAY(struct opa_call_count) calls;
	/* Elapsed time, by thread, state and stack. */
	struct interner wait_keys;
	ARRAY(struct seen_time) seen_times;
	uint64_t copies;
};

void repeats_deinit(struct repeats *repeats);
void repeats_enter_copy(struct repeats *repeats, uint64_t recording_id, bool is_first);

/* Each says whether no earlier copy had the item. */
bool repeats_admit_sample(struct repeats *repeats, const struct opa_read_sample *read);
/* For a sample of elapsed time that was admitted, which `time:` may have cut in another copy. */
void repeats_add_new_time(struct repeats *repeats, const struct opa_sample *sample, uint32_t node,
			  struct span_list *ret);
bool repeats_admit_other(struct repeats *repeats, const struct opa_sample *sample,
			 const uint64_t key[3]);
bool repeats_admit_loss(struct repeats *repeats, const struct opa_loss_report *loss);
/* Leaves in it what is new, which is valid until the next call. */
bool repeats_admit_reading(struct repeats *repeats, struct opa_reading *reading);

#endif
