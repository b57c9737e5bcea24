#include "tools/optop/rows.h"

#include <sys/param.h>

#include "format/base/map.h"
#include "format/base/text.h"
#include "tools/optop/source_rows.h"
#include "tools/optop/task_rows.h"
#include "tools/query/analysis/call_graph.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

static const char keys_help[] =
	"Keys:\n"
	"  arrows, Page Up, Page Down    move; so do j, k, Home and End\n"
	"  Enter                         open a function's callers and callees\n"
	"  a                             open its annotated source\n"
	"  Escape, Left                  go back, or drop the search and what was narrowed\n"
	"  s                             sort by self or by total\n"
	"  w                             show the last 10 seconds, the last minute, or all\n"
	"  /                             search for functions, images or threads\n"
	"  p, t                          narrow to a process, or to a thread\n"
	"  x, i                          narrow to a state; hide idle threads (with --wall)\n"
	"  e                             show the next event\n"
	"  Space                         pause, while the recording goes on\n"
	"  o                             save what has been recorded, as optop-TIME.opa\n"
	"  r, n, ?                       read again now; show the notes; show these keys\n"
	"  q                             quit\n";

void rows_add_text(struct state *state, const char *text)
{
	array_push(&state->rows, (struct row){.text = arena_printable(&state->row_arena, text)});
}

void rows_set_headings(struct state *state, const char *left, const char *right, const char *text)
{
	state->headings[0] = left;
	state->headings[1] = right;
	state->headings[2] = text;
}

static int by_cost(const void *left, const void *right, void *is_by_right)
{
	const struct row *a = left, *b = right;
	int first = COMPARE(b->left.weight, a->left.weight),
	    second = COMPARE(b->right.weight, a->right.weight);
	int order = first && !(second && *(bool *)is_by_right) ? first : second;
	if (order || !a->symbol || !b->symbol)
		return order ? order : COMPARE(a->number, b->number);
	return strcmp(a->symbol->raw_name, b->symbol->raw_name);
}

void rows_sort(struct state *state, size_t first)
{
	bool is_by_right = state->is_by_total && state_page(state)->kind == PAGE_FUNCTIONS;
	if (first < state->rows.count)
		qsort_r(state->rows.items + first, state->rows.count - first, sizeof(struct row),
			by_cost, &is_by_right);
}

bool rows_search_finds(const struct state *state, const char *text)
{
	return !state->search.count || strcasestr(text, (const char *)state->search.items);
}

/* By symbol. A sample counts once in a total, however deep the recursion. The caller frees it. */
static struct row *add_up(const struct state *state)
{
	size_t count = state->loaded->profile.symbols.count, column = state_column(state);
	struct row *rows = mem_zeroed(count, sizeof(*rows));
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, &state->view);
	AUTO_FREE bool *is_outermost = call_tree_find_outermost(&tree);
	for (uint32_t node = 0; node < tree.nodes.count; node++) {
		const struct symbol *symbol = tree.nodes.items[node].symbol;
		if (!symbol)
			continue;
		struct row *row = &rows[symbol->number];
		row->symbol = symbol;
		cost_add(&row->left, tally_costs(&tree.self, node)[column]);
		if (is_outermost[node])
			cost_add(&row->right, call_tree_total(&tree, node)[column]);
	}
	return rows;
}

static void list_functions(struct state *state)
{
	rows_set_headings(state, state->is_by_total ? "Self" : "*Self",
			  state->is_by_total ? "*Total" : "Total", "Function");
	AUTO_FREE struct row *rows = add_up(state);
	for (const struct row *row = rows; row < rows + state->loaded->profile.symbols.count; row++)
		if (row->right.samples &&
		    (rows_search_finds(state, row->symbol->image->name) ||
		     rows_search_finds(state, symbol_name(state->view.symbolizer, row->symbol))))
			array_push(&state->rows, *row);
	rows_sort(state, 0);
}

static const struct symbol *symbol_at(const struct state *state, const struct call_graph *graph,
				      size_t row)
{
	return state->loaded->profile.symbols.items[(uint32_t)graph->functions.keys.items[row]];
}

static void list_neighbours(struct state *state, const struct call_graph *graph,
			    const struct arc_index *arcs, const char *title)
{
	rows_add_text(state, title);
	size_t first = state->rows.count;
	array_for_each(end, arcs) {
		struct cost cost = tally_costs(&graph->arcs, end->arc)[state_column(state)];
		if (cost.samples && mark_is_symbol(&state_page(state)->subject,
						   symbol_at(state, graph, end->subject - 1)))
			array_push(&state->rows,
				   (struct row){.right = cost,
						.symbol = symbol_at(state, graph, end->other)});
	}
	rows_sort(state, first);
	if (state->rows.count == first)
		rows_add_text(state, "(none)");
}

/* Returns the row of the function itself. */
static size_t list_calls(struct state *state)
{
	rows_set_headings(state, "Self", "Total", "Callers and callees");
	AUTO(call_graph_deinit) struct call_graph graph;
	call_graph_init(&graph, &state->view);
	list_neighbours(state, &graph, &graph.by_callee, "Callers:");
	rows_add_text(state, "");
	size_t own = state->rows.count;
	AUTO_FREE struct row *rows = add_up(state);
	for (const struct row *row = rows; row < rows + state->loaded->profile.symbols.count; row++)
		if (row->symbol && mark_is_symbol(&state_page(state)->subject, row->symbol))
			array_push(&state->rows, *row);
	if (state->rows.count == own)
		rows_add_text(state, "The function has no samples in this time.");
	rows_add_text(state, "");
	list_neighbours(state, &graph, &graph.by_caller, "Callees:");
	return own;
}

static void add_lines(struct state *state, const char *text)
{
	AUTO_FREE char *copy = mem_strdup(text);
	for (char *rest = copy; rest && *rest;)
		rows_add_text(state, strsep(&rest, "\n"));
}

static void list_notes(struct state *state)
{
	array_for_each(note, &state->query->notes.lines.keys)
		rows_add_text(state, note->bytes);
	if (state->live.said.count)
		add_lines(state, (const char *)state->live.said.items);
	if (!state->rows.count)
		rows_add_text(state, "There are no notes.");
}

/* Returns the row that the cursor starts at. */
static size_t list_page(struct state *state)
{
	enum page_kind kind = state_page(state)->kind;
	if (kind == PAGE_HELP)
		add_lines(state, keys_help);
	else if (kind == PAGE_NOTES)
		list_notes(state);
	else if (!state->loaded)
		rows_add_text(state,
			      state->live.directory && strcasestr(state->problem, "no sample")
				      ? "There are no samples in this time and selection yet."
				      : state->problem);
	else if (kind == PAGE_CALLS)
		return list_calls(state);
	else if (kind == PAGE_SOURCE)
		return source_rows_list(state);
	else if (kind == PAGE_FUNCTIONS)
		list_functions(state);
	else
		task_rows_list(state);
	return 0;
}

static bool is_chosen(const struct page *page, const struct row *row)
{
	return row->symbol
		       ? mark_is_symbol(&page->chosen, row->symbol)
		       : !page->chosen.name && row->number && row->number == page->chosen.number;
}

void rows_list(struct state *state)
{
	struct page *page = state_page(state);
	state->rows.count = 0;
	arena_deinit(&state->row_arena);
	rows_set_headings(state, NULL, NULL, NULL);
	size_t start = list_page(state);
	if (!state->rows.count)
		rows_add_text(state, "Nothing matches.");
	page->cursor = page->has_moved ? MIN(page->cursor, state->rows.count - 1) : start;
	if (!page->has_moved || is_chosen(page, &state->rows.items[page->cursor]))
		return;
	array_for_each(row, &state->rows)
		if (is_chosen(page, row))
			page->cursor = (size_t)(row - state->rows.items);
}
