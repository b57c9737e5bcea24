/* When the archives were recorded: which of them a selection needs at all, and what lies between.
 */
#ifndef OPKIT_LOAD_CALENDAR_H
#define OPKIT_LOAD_CALENDAR_H

#include "format/archive/reader.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "tools/query/load/run_index.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"

struct dated_part {
	struct opa_recording_summary summary; /* only its numbers */
	uint32_t family;                      /* its host and command */
	uint32_t input;
	uint64_t start_ns; /* since 1970 */
	bool is_unread;
};

/* It starts zeroed. */
struct calendar {
	ARRAY(struct dated_part) parts;
	struct interner families;
	struct span_list recorded; /* only with since: or until: */
};

void calendar_deinit(struct calendar *calendar);

/*
 * Resolves since: and until:, and drops the inputs that lie outside them. If `may_drop_parts`, it
 * does so for the parts of a series outside time: too. Fails if the clock leaves none.
 */
struct error *calendar_select(struct calendar *calendar, struct input_list *inputs,
			      const struct selection *selection, bool may_drop_parts,
			      struct notes *notes);
/* For each recording that has been read. */
void calendar_add(struct calendar *calendar, const struct opa_recording_summary *summary,
		  const struct selection *selection);

void calendar_note_recorded(const struct calendar *calendar, struct notes *notes);
/* Says what time was selected, and which gaps it has. */
void calendar_note_selected(struct calendar *calendar, const struct selection *selection,
			    struct notes *notes);

#endif
