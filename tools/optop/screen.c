#include "tools/optop/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <locale.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/text.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/terminal.h"
#include "tools/query/symbolize/short_name.h"

enum {
	HEAD_LINES = 3,
	FOOT_LINES = 1,
	COST_COLUMNS = 17,
	IMAGE_FROM_COLUMNS = 60,
	ESCAPE_DELAY_MS = 50,
};

/* There is only the one terminal. */
static SCREEN *screen;

struct error *screen_open(FILE *input)
{
	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, input);
	if (screen && !tigetstr("cup"))
		screen_close();
	const char *type = getenv("TERM");
	if (!screen)
		return error_create(
			"cannot draw on a terminal with TERM=%s; try TERM=xterm, or use "
			"opreport --summary",
			type ? type : "");
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return NULL;
}

void screen_close(void)
{
	endwin();
	delscreen(screen);
	screen = NULL;
}

size_t screen_row_count(void)
{
	return (size_t)MAX(LINES - HEAD_LINES - FOOT_LINES, 1);
}

PRINTF_LIKE(3, 4) static void draw_line(int y, attr_t look, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	/* Curses would spell out each byte that the locale lacks. */
	for (char *c = text; MB_CUR_MAX == 1 && *c; c++)
		if (*c & 0x80)
			*c = '?';
	AUTO_FREE char *clipped = text_clip(text, (size_t)COLS);
	if (move(y, 0) == ERR)
		return;
	attr_set(look, 0, NULL);
	hline(' ' | look, COLS);
	addstr(clipped);
}

static void draw_title(const struct state *state)
{
	const char *mode = !state->live.directory      ? "archives"
			   : state->paused_unix_ns     ? "PAUSED"
			   : state->live.output_fd < 0 ? "ENDED"
						       : "live";
	AUTO_FREE char *time = state->window_s ? mem_printf("last %u s", state->window_s)
					       : mem_strdup("all the time");
	if (!state->loaded) {
		draw_line(0, A_BOLD, "optop  %s  %s", mode, time);
		return;
	}
	const struct event *event = state->loaded->profile.classes.items[state_column(state)].event;
	struct cost total = state->view.totals[state_column(state)];
	AUTO_FREE char *load = mem_printf(total.is_elapsed ? ", %.2f threads" : ", %.2f CPUs",
					  (double)total.weight / (double)MAX(event->covered_ns, 1));
	draw_line(0, A_BOLD, "optop  %s  %s  %" PRIu64 " samples of %s in %.1f s%s", mode, time,
		  cost_count(total), event->label, (double)event->covered_ns / 1e9,
		  opa_event_is_time(&event->stored) && event->covered_ns ? load : "");
}

PRINTF_LIKE(3, 4) static void add_if(struct buffer *text, bool holds, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *words = mem_vprintf(format, arguments);
	va_end(arguments);
	buffer_put_text(text, holds ? words : "");
	buffer_put_text(text, holds ? "  " : "");
}

static void draw_conditions(const struct state *state)
{
	size_t warnings = 0;
	array_for_each(note, &state->query->notes.lines.keys)
		warnings += strncasecmp(note->bytes, "warning", strlen("warning")) == 0;
	uint64_t lost = state->loaded ? state->loaded->profile.losses[OPA_LOST_SAMPLES] : 0;
	AUTO_FREE char *search =
		text_printable(state->search.count ? (const char *)state->search.items : "");
	AUTO(buffer_deinit) struct buffer text = {0};
	add_if(&text, lost, "%" PRIu64 " LOST", lost);
	add_if(&text, warnings, "%zu warning%s (n)", warnings, warnings == 1 ? "" : "s");
	add_if(&text, state->process, "tgid:%" PRIu64, state->process - 1);
	add_if(&text, state->thread, "tid:%" PRIu64, state->thread - 1);
	add_if(&text, state->thread_state, "state:%s", opa_state_name(state->thread_state));
	add_if(&text, state->hides_idle, "idle:no");
	add_if(&text, *search, "search: %s", search);
	add_if(&text, state_is_following(state), "updates every %.0f s",
	       (double)state->load_interval_ms / 1000);
	buffer_put_u8(&text, 0);
	draw_line(1, A_NORMAL, "%s", (const char *)text.items);
}

static char *share_text(const struct state *state, struct cost cost)
{
	return cost.samples
		       ? mem_printf("%6.2f%%",
				    cost_percent(cost, state->view.totals[state_column(state)]))
		       : mem_strdup("");
}

static size_t image_columns(void)
{
	return COLS < IMAGE_FROM_COLUMNS ? 0 : (size_t)COLS / 5;
}

static void draw_row(const struct state *state, int y, const struct row *row, attr_t look)
{
	if (!state->headings[0]) {
		draw_line(y, look, "%s", row->text);
		return;
	}
	AUTO_FREE char *left = share_text(state, row->left);
	AUTO_FREE char *right = share_text(state, row->right);
	if (!row->symbol) {
		draw_line(y, look, "%7s %7s  %s", left, right, row->text);
		return;
	}
	size_t room = (size_t)MAX(COLS - COST_COLUMNS - 1, 0) - image_columns();
	AUTO_FREE char *name =
		name_clip(symbol_short_name(state->view.symbolizer, row->symbol), room);
	draw_line(y, look, "%7s %7s  %s%*s %s", left, right, name, (int)(room - text_columns(name)),
		  "", image_columns() ? row->symbol->image->name : "");
}

/* Notes are sentences, so they take as many lines as they need. */
static int draw_wrapped(int y, const char *text, attr_t look)
{
	for (size_t left = strlen(text); y < LINES - FOOT_LINES;) {
		size_t length = MIN(left, (size_t)COLS);
		const char *space = length < left ? memrchr(text, ' ', length) : NULL;
		length = space ? (size_t)(space - text) + 1 : left;
		draw_line(y++, look, "%.*s", (int)length, text);
		text += length;
		if (!(left -= length))
			break;
	}
	return y;
}

void screen_draw(struct state *state)
{
	struct page *page = state_page(state);
	size_t room = screen_row_count();
	bool is_prose = !state->headings[0];
	if (is_prose)
		page->top = page->cursor;
	else if (!page->has_moved)
		page->top = page->cursor - MIN(page->cursor, room / 2);
	page->top =
		MIN(MAX(page->top, page->cursor + 1 - MIN(page->cursor + 1, room)), page->cursor);
	erase();
	draw_title(state);
	draw_conditions(state);
	if (!is_prose)
		draw_line(2, A_REVERSE, "%7s %7s  %s", state->headings[0], state->headings[1],
			  state->headings[2]);
	int y = HEAD_LINES;
	for (size_t i = page->top; i < state->rows.count && y < LINES - FOOT_LINES; i++) {
		if (is_prose)
			y = draw_wrapped(y, state->rows.items[i].text, A_NORMAL);
		else
			draw_row(state, y++, &state->rows.items[i],
				 i == page->cursor ? A_REVERSE : A_NORMAL);
	}
	AUTO_FREE char *typed =
		text_printable(state->search.count ? (const char *)state->search.items : "");
	if (state->is_typing || state->message)
		draw_line(LINES - 1, A_BOLD, "%s%s", state->message ? "" : "/",
			  state->message ? state->message : typed);
	else
		draw_line(LINES - 1, A_BOLD,
			  "q quit  ? help  Enter calls  a source  s sort  w window  / search  "
			  "Space pause");
	refresh();
}
