#include "tools/optop/keys.h"

#include <curses.h>
#include <sys/param.h>
#include <time.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "tools/optop/save.h"
#include "tools/optop/screen.h"

enum {
	ESCAPE = 27,
	DELETE = 127,
	MAX_SEARCH = 200,
};

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == '\b' || key == DELETE;
}

static void cut_search(struct state *state, size_t length)
{
	state->search.count = length;
	array_reserve(&state->search, 1);
	state->search.items[length] = 0;
}

static void type(struct state *state, int key)
{
	struct buffer *search = &state->search;
	size_t length = key == ESCAPE ? 0 : search->count;
	while (is_backspace(key) && length && (search->items[--length] & 0xc0) == 0x80)
		;
	if (key >= ' ' && key <= UINT8_MAX && key != DELETE && length < MAX_SEARCH) {
		buffer_put_u8(search, (uint8_t)key);
		length++;
	}
	cut_search(state, length);
	state->is_typing = !is_enter(key) && key != ESCAPE;
	state_page(state)->has_moved = false;
}

/* False if the key is none that moves. */
static bool move_cursor(struct state *state, int key)
{
	size_t all = state->rows.count, many = screen_row_count();
	const struct {
		int key;
		size_t up, down;
	} moves[] = {{KEY_UP, 1, 0},   {'k', 1, 0}, {KEY_PPAGE, many, 0}, {KEY_HOME, all, 0},
		     {KEY_DOWN, 0, 1}, {'j', 0, 1}, {KEY_NPAGE, 0, many}, {KEY_END, 0, all}};
	for (size_t i = 0; i < COUNT_OF(moves) && all; i++) {
		if (moves[i].key != key)
			continue;
		struct page *page = state_page(state);
		page->cursor =
			MIN(page->cursor - MIN(page->cursor, moves[i].up) + moves[i].down, all - 1);
		page->has_moved = true;
		page->chosen = state_mark(state, &state->rows.items[page->cursor]);
		return true;
	}
	return false;
}

static bool is_of_tasks(enum page_kind kind)
{
	return kind == PAGE_PROCESSES || kind == PAGE_THREADS;
}

static bool needs_own_load(enum page_kind kind)
{
	return kind == PAGE_SOURCE || is_of_tasks(kind);
}

static void leave_page(struct state *state)
{
	state->needs_load |= is_of_tasks(state_page(state)->kind);
	if (is_of_tasks(state_page(state)->kind))
		cut_search(state, 0);
	state->pages.count--;
	state->needs_load |= needs_own_load(state_page(state)->kind);
}

static void open_page(struct state *state, enum page_kind kind, struct mark subject)
{
	if (state_page(state)->kind >= PAGE_PROCESSES)
		leave_page(state);
	if (is_of_tasks(kind))
		cut_search(state, 0);
	state->needs_load |= needs_own_load(kind);
	array_push(&state->pages, (struct page){.kind = kind, .subject = subject});
}

static void open_row(struct state *state, enum page_kind kind)
{
	const struct page *page = state_page(state);
	if (page->cursor >= state->rows.count)
		return;
	const struct row *row = &state->rows.items[page->cursor];
	if (row->symbol) {
		open_page(state, kind, state_mark(state, row));
	} else if (is_of_tasks(page->kind) && kind == PAGE_CALLS) {
		state->thread = page->kind == PAGE_THREADS ? row->number : 0;
		state->process = page->kind == PAGE_THREADS ? state->process : row->number;
		leave_page(state);
	} else if (page->kind == PAGE_SOURCE && kind == PAGE_CALLS) {
		open_page(state, kind, page->subject);
	}
}

static void go_back(struct state *state)
{
	if (state->pages.count > 1) {
		leave_page(state);
	} else if (state->search.count) {
		cut_search(state, 0);
	} else {
		state->needs_load =
			state->process || state->thread || state->thread_state || state->hides_idle;
		state->process = state->thread = state->thread_state = 0;
		state->hides_idle = false;
	}
}

static void save(struct state *state)
{
	if (!state->live.directory) {
		state->message = mem_strdup(
			"These archives are saved already; oparchive packs a part of them.");
		return;
	}
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now_ns / 1000000000);
	struct tm parts = {0};
	char stamp[32];
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	AUTO_FREE char *path =
		mem_printf("optop-%s.%03uZ.opa", stamp, (unsigned)(now_ns / 1000000 % 1000));
	struct error *error = save_series(state->live.directory, path);
	state->message = error ? text_printable(error->message) : mem_printf("Saved %s", path);
	error_destroy(error);
}

/* These change which samples are read. */
static bool select_samples(struct state *state, int key)
{
	if (key == 'w')
		state->window_s = state->window_s == 10 ? 60 : state->window_s ? 0 : 10;
	else if (key == 'x')
		state->thread_state = (state->thread_state + 1) % OPA_STATE_COUNT;
	else if (key == 'i')
		state->hides_idle = !state->hides_idle;
	else if (key == ' ' && state->paused_unix_ns)
		state->paused_unix_ns = 0;
	else
		return key == 'r';
	return true;
}

bool keys_handle(struct state *state, int key)
{
	if (key == KEY_RESIZE)
		return false;
	free(state->message);
	state->message = NULL;
	if ((!state->is_typing || key > UINT8_MAX) && move_cursor(state, key))
		return false;
	if (state->is_typing)
		type(state, key);
	else if (select_samples(state, key))
		state->needs_load = true;
	else if (is_enter(key) || key == KEY_RIGHT || key == 'c' || key == 'a')
		open_row(state, key == 'a' ? PAGE_SOURCE : PAGE_CALLS);
	else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
		go_back(state);
	else if (key == 'p' || key == 't')
		open_page(state, key == 'p' ? PAGE_PROCESSES : PAGE_THREADS, (struct mark){0});
	else if (key == 'n' || key == '?' || key == 'h')
		open_page(state, key == 'n' ? PAGE_NOTES : PAGE_HELP, (struct mark){0});
	else if (key == ' ' && state_is_following(state))
		state->paused_unix_ns = clock_ns(CLOCK_REALTIME);
	else if (key == 'o')
		save(state);
	else if (key == 's')
		state->is_by_total = !state->is_by_total;
	else if (key == 'e')
		state->event++;
	else if (key == '/')
		state->is_typing = true;
	else if (key == 'q')
		state->is_done = true;
	else
		return false;
	while (state->is_typing && state->pages.count > 1 && !is_of_tasks(state_page(state)->kind))
		leave_page(state);
	return true;
}
