#include "tools/optop/state.h"

#include <sys/param.h>
#include <time.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/when.h"

enum {
	NS_PER_MS = 1000000,
	LEAST_INTERVAL_MS = 1000,
	/* However large the profile, reading it takes no more than this part of a core. */
	LOAD_DUTY = 140,
};

uint64_t clock_ns(int clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void unload(struct state *state)
{
	state->rows.count = 0;
	free(state->problem);
	state->problem = NULL;
	if (!state->loaded)
		return;
	view_deinit(&state->view);
	state->view = (struct view){0};
	loaded_profile_deinit(state->loaded);
	free(state->loaded);
	state->loaded = NULL;
}

void state_deinit(struct state *state)
{
	unload(state);
	live_stop(&state->live);
	array_deinit(&state->pages);
	array_deinit(&state->search);
	array_deinit(&state->rows);
	arena_deinit(&state->row_arena);
	free(state->message);
	interner_deinit(&state->mark_texts);
}

static void narrow(struct selection *selection, enum tag tag, uint64_t number, struct arena *arena)
{
	const struct number_range range = {number, number};
	selection->numbers[tag].items = arena_copy(arena, &range, sizeof(range));
	selection->numbers[tag].count = 1;
}

static void choose_time(const struct state *state, struct selection *selection, struct arena *arena)
{
	if (!state->window_s && !state->paused_unix_ns)
		return;
	struct clock_range range = selection->clock ? *selection->clock : (struct clock_range){0};
	uint64_t window_ns = state->window_s * 1000000000ULL;
	uint64_t end_ns = state->paused_unix_ns ? state->paused_unix_ns : clock_ns(CLOCK_REALTIME);
	/* An idle program's archive does not say how late it is. */
	if (state->live.directory && (state->live.output_fd >= 0 || state->paused_unix_ns)) {
		range.since = (struct when){WHEN_INSTANT, .ns = window_ns ? end_ns - window_ns : 0};
		range.until = (struct when){state->paused_unix_ns ? WHEN_INSTANT : WHEN_NONE,
					    .ns = end_ns};
	} else {
		range.last_ns = window_ns;
	}
	selection->clock = arena_copy(arena, &range, sizeof(range));
}

/* A copy of the user's, which it must not outlive. A list to choose from is not narrowed itself. */
static struct selection *make_selection(const struct state *state, struct arena *arena)
{
	static const char *no = "no";
	struct selection *selection =
		arena_copy(arena, &state->query->specification.current, sizeof(*selection));
	enum page_kind kind = state_page(state)->kind;
	if (state->live.directory)
		selection->texts[TAG_ARCHIVE] =
			(struct string_list){(const char **)&state->live.directory, 1, 1};
	if (state->process && kind != PAGE_PROCESSES)
		narrow(selection, TAG_TGID, state->process - 1, arena);
	if (state->thread && kind != PAGE_PROCESSES && kind != PAGE_THREADS)
		narrow(selection, TAG_TID, state->thread - 1, arena);
	if (state->thread_state)
		narrow(selection, TAG_STATE, state->thread_state, arena);
	if (state->hides_idle) {
		narrow(selection, TAG_IDLE, 0, arena);
		selection->texts[TAG_IDLE] = (struct string_list){&no, 1, 1};
	}
	choose_time(state, selection, arena);
	return selection;
}

static unsigned needs_of(const struct state *state)
{
	enum page_kind kind = state_page(state)->kind;
	unsigned needs = NEED_SYMBOLS | NEED_STACKS | (state->live.directory ? NEED_GROWTH : 0U);
	if (kind == PAGE_SOURCE)
		return needs | NEED_SOURCES;
	return needs | NEED_NO_ADDRESSES |
	       (kind == PAGE_PROCESSES || kind == PAGE_THREADS ? NEED_REPLAY : 0U);
}

void state_load(struct state *state)
{
	uint64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	unload(state);
	notes_deinit(&state->query->notes);
	state->query->notes = (struct notes){0};
	struct loaded_profile *loaded = state->loaded = mem_zeroed(1, sizeof(*loaded));
	struct error *error =
		profile_load(loaded, state->query, make_selection(state, &loaded->profile.arena),
			     needs_of(state));
	if (error) {
		unload(state);
		state->problem = text_printable(error->message);
	} else {
		view_init_filtered(&state->view, &loaded->symbolizer, TO_CONTAINER);
	}
	error_destroy(error);
	state->needs_load = false;
	/* Listing and drawing the rows costs about a quarter as much again. */
	uint64_t spent_ns = (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns) / 4 * 5;
	state->load_interval_ms = MAX(LEAST_INTERVAL_MS, spent_ns * LOAD_DUTY / NS_PER_MS);
	state->next_load_ms = clock_ns(CLOCK_MONOTONIC) / NS_PER_MS + state->load_interval_ms;
}

/* Generated code moves, and an image may have several static functions of one name. */
static uint64_t start_of(const struct symbol *symbol)
{
	return symbol->image->stored.kind == OPA_IMAGE_JIT ? 0 : symbol->start;
}

struct mark state_mark(struct state *state, const struct row *row)
{
	const struct symbol *symbol = row->symbol;
	return symbol ? (struct mark){intern_string(&state->mark_texts, symbol->image->stored.path),
				      intern_string(&state->mark_texts, symbol->raw_name),
				      start_of(symbol)}
		      : (struct mark){.number = row->number};
}

bool mark_is_symbol(const struct mark *mark, const struct symbol *symbol)
{
	return mark->name && mark->number == start_of(symbol) &&
	       strcmp(mark->name, symbol->raw_name) == 0 &&
	       strcmp(mark->image, symbol->image->stored.path) == 0;
}
