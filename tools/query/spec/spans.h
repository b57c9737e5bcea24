/* Sets of stretches of time. */
#ifndef OPKIT_SPEC_SPANS_H
#define OPKIT_SPEC_SPANS_H

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "tools/query/spec/selection.h"

struct span_list {
	ARRAY_FIELDS(struct opa_span);
};

static inline void span_list_deinit(struct span_list *spans)
{
	array_deinit(spans);
}

/* Sorts them, and joins those that touch. Returns their length. */
uint64_t spans_join(struct span_list *spans);

/* Likewise for those that are no further apart than this. */
uint64_t spans_join_near(struct span_list *spans, uint64_t distance_ns);

/* Adds the parts of a span that lie inside, or outside, spans that have been joined. */
void spans_add_inside(struct span_list *spans, struct opa_span span,
		      const struct span_list *joined);
void spans_add_outside(struct span_list *spans, struct opa_span span,
		       const struct span_list *joined);

/* Adds what time:, since: and until: select, from the recording's start; without them, all time. */
void spans_add_selected(struct span_list *spans, const struct selection *selection,
			const struct opa_recording *recording);
/* Adds the time that the recording covers and those select, from the start of its series. */
void spans_add_covered(struct span_list *spans, const struct opa_recording_summary *summary,
		       const struct selection *selection);
/* Adds the rest of its duration, from its own start. */
void spans_add_gaps(struct span_list *spans, const struct opa_recording_summary *summary,
		    const struct selection *selection);

#endif
