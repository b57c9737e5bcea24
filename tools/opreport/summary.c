#include "tools/opreport/summary.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "tools/opreport/options.h"
#include "tools/opreport/summary_facts.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/terminal.h"
#include "tools/query/source/hot_lines.h"
#include "tools/query/source/sources.h"
#include "tools/query/spec/options.h"
#include "tools/query/symbolize/short_name.h"

enum {
	USUAL_COLUMNS = 80,
	USUAL_LINES = 24,
	/* Three of facts, two headings, the path, what next, blank ones, and the prompt. */
	FIXED_LINES = 12,
	LEAST_ROWS = 5,
	MOST_ROWS = 24,
	PERCENT_COLUMNS = 8,
	PATH_LINES = 2,
	PATH_NAME_COLUMNS = 32,
};

/* All costs are weights of the first class. */
struct function {
	const struct symbol *symbol;
	uint64_t self, total;
	uint64_t best_callee; /* the part of the total that its heaviest calls have */
};

struct summary {
	const struct report *report;
	struct call_tree tree;
	struct function *functions;
	size_t function_count;
	size_t columns;
	struct arena arena;
};

static void summary_deinit(struct summary *summary)
{
	call_tree_deinit(&summary->tree);
	arena_deinit(&summary->arena);
}

static double percent_of(const struct summary *summary, uint64_t weight)
{
	return cost_percent((struct cost){.weight = weight}, summary->report->totals[0]);
}

PRINTF_LIKE(2, 3) static void put_line(const struct summary *summary, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = mem_vprintf(format, arguments);
	va_end(arguments);
	for (size_t end = strlen(text); end && text[end - 1] == ' ';)
		text[--end] = 0;
	terminal_put_line(summary->report->out, text, summary->columns);
}

static const char *name_of(struct summary *summary, const struct symbol *symbol, size_t columns)
{
	return arena_take(
		&summary->arena,
		name_clip(symbol_short_name(summary->report->symbolizer, symbol), columns));
}

static uint64_t total_of(const struct summary *summary, uint32_t node)
{
	return call_tree_total(&summary->tree, node)->weight;
}

/* 0 if it has none. */
static uint32_t heaviest_child(const struct summary *summary, uint32_t parent)
{
	const struct call_node *nodes = summary->tree.nodes.items;
	uint32_t best = nodes[parent].first_child;
	for (uint32_t node = best; node; node = nodes[node].next_sibling)
		best = total_of(summary, node) >= total_of(summary, best) ? node : best;
	return best;
}

static void add_up(struct summary *summary)
{
	const struct call_tree *tree = &summary->tree;
	summary->function_count = summary->report->profile->symbols.count;
	summary->functions =
		arena_zeroed(&summary->arena, summary->function_count * sizeof(struct function));
	AUTO_FREE bool *is_outermost = call_tree_find_outermost(tree);
	for (uint32_t node = 0; node < tree->nodes.count; node++) {
		const struct symbol *symbol = tree->nodes.items[node].symbol;
		if (!symbol)
			continue;
		struct function *function = &summary->functions[symbol->number];
		function->symbol = symbol;
		function->self += tally_costs(&tree->self, node)->weight;
		if (!is_outermost[node])
			continue;
		uint32_t callee = heaviest_child(summary, node);
		function->total += total_of(summary, node);
		function->best_callee += callee ? total_of(summary, callee) : 0;
	}
}

/* Every stack starts with these, so they tell nothing. */
static bool is_entry(const struct symbol *symbol)
{
	static const char *const entries[] = {"_start",
					      "__libc_start_main",
					      "__libc_start_main_impl",
					      "__libc_start_call_main",
					      "start_thread",
					      "clone",
					      "clone3",
					      "__clone",
					      "__clone3",
					      "runtime.goexit"};
	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (strcmp(symbol->raw_name, entries[i]) == 0)
			return true;
	return !*symbol->raw_name && strstr(symbol->image->name, "libc.so");
}

static int by_weights(uint64_t a, uint64_t b, const struct function *left,
		      const struct function *right)
{
	return a != b || !a ? COMPARE(b, a)
			    : strcmp(left->symbol->raw_name, right->symbol->raw_name);
}

static int by_self(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return by_weights(a->self, b->self, a, b);
}

static int by_total(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	return by_weights(a->total, b->total, a, b);
}

/* One that only hands its time on would say the same as its callee, and so comes later. */
static uint64_t interest_in(const struct function *function)
{
	if (!function->total || is_entry(function->symbol))
		return 0;
	bool is_wrapper = function->best_callee >= function->total - function->total / 10 &&
			  strcmp(function->symbol->raw_name, "main") != 0;
	return is_wrapper ? function->total / 20 + 1 : function->total;
}

static int by_interest(const void *left, const void *right)
{
	return by_weights(interest_in(left), interest_in(right), left, right);
}

static const char *cell_of(struct summary *summary, const struct function *function,
			   uint64_t weight)
{
	size_t columns = summary->columns / 2 - 1;
	const char *text =
		weight ? arena_take(&summary->arena,
				    mem_printf("%5.1f%%  %s", percent_of(summary, weight),
					       name_of(summary, function->symbol,
						       columns - PERCENT_COLUMNS)))
		       : "";
	return arena_take(&summary->arena,
			  mem_printf("%s%*s", text, (int)(columns - text_columns(text)), ""));
}

static void put_functions(struct summary *summary, size_t rows)
{
	struct function *all = summary->functions;
	rows = MIN(rows, summary->function_count);
	qsort(all, summary->function_count, sizeof(*all), by_self);
	const struct function *by_own = arena_copy(&summary->arena, all, rows * sizeof(*all));
	qsort(all, summary->function_count, sizeof(*all), by_interest);
	size_t listed = 0;
	while (listed < rows && interest_in(&all[listed]))
		listed++;
	qsort(all, listed, sizeof(*all), by_total);
	put_line(summary, "%-*s %s", (int)(summary->columns / 2), "  Self  Function",
		 " Total  Function");
	for (size_t i = 0; i < rows && (by_own[i].self || i < listed); i++)
		put_line(summary, "%s  %s", cell_of(summary, &by_own[i], by_own[i].self),
			 cell_of(summary, &all[i], i < listed ? all[i].total : 0));
}

/* Returns the share of the samples that have a line. */
static double put_lines(struct summary *summary, size_t rows)
{
	AUTO(sources_deinit) struct sources sources = {.symbolizer = summary->report->symbolizer};
	AUTO(hot_lines_deinit) struct hot_lines lines;
	hot_lines_init(&lines, &summary->report->view.cells, &sources);
	uint64_t weight = 0;
	array_for_each(line, &lines)
		weight += line->costs->weight;
	put_line(summary, weight ? "  Self  Hottest lines"
				 : "No source lines: they need the binaries, built with -g, or "
				   "their debug files.");
	for (size_t i = 0; i < MIN(rows, lines.count) && lines.items[i].costs->weight; i++) {
		const struct hot_line *line = &lines.items[i];
		AUTO_FREE char *file = text_printable(path_base_name(line->source->path));
		AUTO_FREE char *clipped = text_clip(file, summary->columns / 3);
		AUTO_FREE char *place =
			mem_printf("%5.1f%%  %s:%u", percent_of(summary, line->costs->weight),
				   clipped, line->number);
		size_t used = MAX(text_columns(place), summary->columns / 2 - 1);
		put_line(summary, "%s%*s  %s", place, (int)(used - text_columns(place)), "",
			 name_of(summary, line->symbol,
				 summary->columns - MIN(used + 2, summary->columns)));
	}
	return percent_of(summary, weight);
}

/* Follows the heaviest callee for as long as that outweighs a function's own code. */
static void list_path(struct summary *summary, struct string_list *steps)
{
	AUTO(map_deinit) struct map listed = {0};
	double shown = 100;
	for (uint32_t node = heaviest_child(summary, 0), next; node; node = next) {
		const struct symbol *symbol = summary->tree.nodes.items[node].symbol;
		next = heaviest_child(summary, node);
		if (next &&
		    (total_of(summary, next) <= tally_costs(&summary->tree.self, node)->weight ||
		     (steps->count && percent_of(summary, total_of(summary, next)) < 1)))
			next = 0;
		if (!symbol ||
		    (next && (is_entry(symbol) || map_get(&listed, symbol->number).number)))
			continue;
		map_put_number(&listed, symbol->number, true);
		double percent = percent_of(summary, total_of(summary, node));
		const char *name =
			name_of(summary, symbol, MIN(PATH_NAME_COLUMNS, summary->columns / 3));
		bool has_dropped = percent < 0.9 * shown || !next;
		array_push(steps, has_dropped ? arena_take(&summary->arena,
							   mem_printf("%s %.0f%%", name, percent))
					      : name);
		shown = has_dropped ? percent : shown;
	}
}

/* The first step, and those from `from` on. Returns how many lines that takes. */
static size_t wrap_path(const struct summary *summary, const struct string_list *steps, size_t from,
			struct buffer *ret)
{
	ret->count = 0;
	buffer_put_text(ret, "Hottest path:");
	size_t lines = 1, used = ret->count;
	for (size_t i = 0; i < steps->count; i = i ? i + 1 : from) {
		AUTO_FREE char *step =
			mem_printf("%s %s%s", i ? " >" : "", i == from && from > 1 ? "... > " : "",
				   steps->items[i]);
		if (used + text_columns(step) > summary->columns) {
			buffer_put_text(ret, "\n ");
			lines++;
			used = 1;
		}
		buffer_put_text(ret, step);
		used += text_columns(step);
	}
	buffer_put_string(ret, "\n");
	return lines;
}

static void put_path(struct summary *summary)
{
	AUTO(string_list_deinit) struct string_list steps = {0};
	AUTO(buffer_deinit) struct buffer text = {0};
	list_path(summary, &steps);
	size_t from = MAX(steps.count, summary->columns + 1) - summary->columns;
	while (wrap_path(summary, &steps, from, &text) > PATH_LINES && from + 1 < steps.count)
		from++;
	fputs((const char *)text.items, summary->report->out);
}

/* A command is of no use unless it is whole, so this line alone may be too long. */
static void put_next(const struct summary *summary, double with_lines)
{
	const struct report *report = summary->report;
	fprintf(report->out, "Next: %s%s\n",
		with_lines >= 30 && !report->totals[0].is_elapsed ? "opannotate"
								  : "opreport --tree --fold",
		report->options->subject);
}

/* Notes stand below the report, and must not push its top off the screen. */
static size_t count_rows(const struct summary *summary, size_t lines)
{
	size_t taken = FIXED_LINES;
	array_for_each(note, &summary->report->symbolizer->notes->lines.keys)
		taken +=
			howmany(strlen("opreport: ") + text_columns(note->bytes), summary->columns);
	return MIN(MAX(lines - MIN(lines, taken), LEAST_ROWS), MOST_ROWS);
}

void summary_print(const struct report *report)
{
	struct terminal_size size = terminal_size_of(report->out);
	AUTO(summary_deinit)
	struct summary summary = {report, .columns = size.columns
							     ? MAX(size.columns, USUAL_COLUMNS / 2)
							     : USUAL_COLUMNS};
	size_t rows = count_rows(&summary, size.lines ? size.lines : USUAL_LINES);
	call_tree_init(&summary.tree, &report->view);
	add_up(&summary);
	AUTO_FREE char *subject = summary_subject(report);
	AUTO_FREE char *amount = summary_size(report);
	AUTO_FREE char *trust = summary_trust(report);
	put_line(&summary, "Recorded %s", subject);
	put_line(&summary, "%s", amount);
	put_line(&summary, "Trust: %s", trust);
	putc('\n', report->out);
	put_functions(&summary, rows - rows * 2 / 5);
	putc('\n', report->out);
	double with_lines = put_lines(&summary, rows * 2 / 5);
	putc('\n', report->out);
	put_path(&summary);
	put_next(&summary, with_lines);
}
