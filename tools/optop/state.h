/* What the user is looking at, and the profile that it is drawn from. */
#ifndef OPKIT_OPTOP_STATE_H
#define OPKIT_OPTOP_STATE_H

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/optop/live.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/profile.h"
#include "tools/query/spec/options.h"

enum page_kind {
	PAGE_FUNCTIONS,
	PAGE_CALLS,
	PAGE_SOURCE,
	PAGE_PROCESSES,
	PAGE_THREADS,
	PAGE_NOTES,
	PAGE_HELP,
};

/* Stands for a function, or with no name for a process or thread, from one profile to the next. */
struct mark {
	const char *image, *name;
	uint64_t number;
};

struct page {
	enum page_kind kind;
	struct mark subject;
	bool has_moved; /* the cursor then stays with `chosen`, wherever that goes */
	struct mark chosen;
	size_t cursor, top;
};

struct row {
	struct cost left, right;
	const struct symbol *symbol; /* its name then is the text */
	const char *text;
	uint64_t number; /* one more than a process's or a thread's id; else 0 */
};

/* It starts zeroed, but for the query. */
struct state {
	struct query *query;
	struct live live;
	ARRAY(struct page) pages; /* the last is shown */
	bool is_by_total, hides_idle, is_typing, is_done;
	struct buffer search; /* with an uncounted NUL */
	unsigned window_s;    /* 0 for all the time */
	uint64_t paused_unix_ns;
	uint64_t process, thread; /* as a row's number */
	uint64_t thread_state;
	size_t event;

	struct loaded_profile *loaded; /* NULL if there is nothing to show */
	struct view view;
	char *problem; /* why there is not */
	bool needs_load;
	uint64_t next_load_ms, load_interval_ms;

	ARRAY(struct row) rows;
	const char *headings[3];
	struct arena row_arena;
	char *message; /* until the next key */
	struct interner mark_texts;
};

void state_deinit(struct state *state);

static inline struct page *state_page(const struct state *state)
{
	return array_last(&state->pages);
}

static inline bool state_is_following(const struct state *state)
{
	return state->live.directory && state->live.output_fd >= 0 && !state->paused_unix_ns;
}

/* The class whose costs are shown. */
static inline size_t state_column(const struct state *state)
{
	return state->event % state->loaded->profile.classes.count;
}

/* Reads what the page needs, and says when to do so again. */
void state_load(struct state *state);

struct mark state_mark(struct state *state, const struct row *row);
bool mark_is_symbol(const struct mark *mark, const struct symbol *symbol);

uint64_t clock_ns(int clock);

#endif
