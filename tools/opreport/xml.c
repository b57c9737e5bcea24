#include "tools/opreport/xml.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/elf/elf_file.h"
#include "format/elf/source_map.h"
#include "tools/opreport/call_neighbours.h"
#include "tools/opreport/details.h"
#include "tools/opreport/xml_writer.h"
#include "tools/query/disasm/code.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	ANY_TASK = -2
};

/* Counts within an element come from the report's classes that belong to this task. */
struct task {
	int64_t tgid, tid;
};

struct listed_detail {
	const struct detail *detail;
	struct task task;
};

struct listed_symbol {
	struct symbol *symbol;
	ARRAY(struct listed_detail) details;
};

struct document {
	struct report *report;
	FILE *out;
	ARRAY(struct sample_class) classes; /* without their tasks, which are elements instead */
	size_t *class_of_column;
	struct tally own;
	struct details details;
	struct call_neighbours graph;
	struct row_list rows; /* by application and image */
	ARRAY(struct listed_symbol) symbols;
	struct map id_by_symbol;
};

static void document_deinit(struct document *document)
{
	array_for_each(symbol, &document->symbols)
		array_deinit(&symbol->details);
	array_deinit(&document->symbols);
	array_deinit(&document->classes);
	free(document->class_of_column);
	tally_deinit(&document->own);
	details_deinit(&document->details);
	call_neighbours_deinit(&document->graph);
	array_deinit(&document->rows);
	map_deinit(&document->id_by_symbol);
}

static void find_classes(struct document *document)
{
	const struct profile *profile = document->report->profile;
	AUTO(map_deinit) struct map numbers = {0};
	document->class_of_column = mem_zeroed(profile->classes.count, sizeof(size_t));
	for (size_t i = 0; i < profile->classes.count; i++) {
		const struct sample_class *column = &profile->classes.items[i];
		uint64_t key = map_pair(column->event->number, (uint32_t)column->cpu);
		if (!map_get(&numbers, key).number) {
			array_push(&document->classes, *column);
			map_put_number(&numbers, key, document->classes.count);
		}
		document->class_of_column[i] = (size_t)map_get(&numbers, key).number - 1;
	}
}

static uint64_t samples_in(const struct document *document, struct task task,
			   const struct cost *costs, size_t column)
{
	const struct sample_class *owner = &document->report->profile->classes.items[column];
	if (owner->tgid != task.tgid || (task.tid != ANY_TASK && owner->tid != task.tid))
		return 0;
	/* The schema has no weights, and its readers take shares from the counts. */
	const struct cost cost = costs[column];
	bool is_weighted = owner->event->has_varying_weights || cost.is_elapsed;
	uint64_t mean = is_weighted ? event_period(owner->event) : 0;
	return mean && cost.samples ? MAX((cost.weight + mean / 2) / mean, 1) : cost.samples;
}

static bool has_samples(const struct document *document, struct task task, const struct cost *costs)
{
	for (size_t i = 0; i < document->report->width; i++)
		if (samples_in(document, task, costs, i))
			return true;
	return false;
}

static void write_counts(const struct document *document, struct task task,
			 const struct cost *costs)
{
	AUTO_FREE uint64_t *sums = mem_zeroed(document->classes.count, sizeof(*sums));
	for (size_t i = 0; i < document->report->width; i++)
		sums[document->class_of_column[i]] += samples_in(document, task, costs, i);
	for (size_t i = 0; i < document->classes.count; i++) {
		if (document->classes.count == 1)
			fprintf(document->out, "<count>\n%" PRIu64 "</count>\n", sums[i]);
		else if (sums[i])
			fprintf(document->out, "<count  class=\"c%zu\">\n%" PRIu64 "</count>\n", i,
				sums[i]);
	}
}

static void write_sum(const struct document *document, struct task task, const struct row *rows,
		      size_t count)
{
	AUTO_FREE struct cost *sums = mem_zeroed(document->report->width, sizeof(*sums));
	for (size_t i = 0; i < count; i++)
		costs_add(sums, rows[i].costs, document->report->width);
	write_counts(document, task, sums);
}

static size_t symbol_id(struct document *document, struct symbol *symbol)
{
	if (!map_get(&document->id_by_symbol, symbol->number).number) {
		array_push(&document->symbols, (struct listed_symbol){.symbol = symbol});
		map_put_number(&document->id_by_symbol, symbol->number, document->symbols.count);
	}
	return (size_t)map_get(&document->id_by_symbol, symbol->number).number - 1;
}

static void open_named(const struct document *document, const char *element,
		       const struct image *image)
{
	fprintf(document->out, "<%s", element);
	xml_attribute(document->out, "name", image->long_name);
	fputs(">\n", document->out);
}

static void write_neighbours(struct document *document, struct task task, const struct row *subject,
			     enum side side)
{
	const char *element = side == CALLERS ? "callers" : "callees";
	AUTO(row_list_deinit) struct row_list rows = {0};
	AUTO_FREE struct cost *sums = mem_zeroed(document->report->width, sizeof(*sums));
	call_neighbours_list(&document->graph, subject, side, &rows, sums);
	fprintf(document->out, "<%s>\n", element);
	array_for_each(row, &rows) {
		if (row->index != SELF_ROW && !has_samples(document, task, row->costs))
			continue;
		open_named(document, "module", row->symbol->image);
		fprintf(document->out, "<symbol  idref=\"%zu\"%s>\n",
			symbol_id(document, row->symbol),
			row->index == SELF_ROW ? " self=\"true\"" : "");
		write_counts(document, task, row->costs);
		fputs("</symbol>\n</module>\n", document->out);
	}
	fprintf(document->out, "</%s>\n", element);
}

static void write_symbol(struct document *document, struct task task, const struct row *row)
{
	size_t id = symbol_id(document, row->symbol);
	struct listed_symbol *listed = &document->symbols.items[id];
	size_t first_detail = listed->details.count;
	const struct detail *detail;
	for (size_t left = details_of(&document->details, row->key, &detail); left;
	     left--, detail++)
		if (has_samples(document, task, detail->costs))
			array_push(&listed->details, (struct listed_detail){detail, task});
	fprintf(document->out, "<symbol  idref=\"%zu\"", id);
	if (listed->details.count > first_detail)
		fprintf(document->out, " detaillo=\"%zu\" detailhi=\"%zu\"", first_detail,
			listed->details.count - 1);
	fputs(">\n", document->out);
	if (document->report->options->call_graph) {
		write_neighbours(document, task, row, CALLERS);
		write_neighbours(document, task, row, CALLEES);
	}
	write_counts(document, task, row->costs);
	fputs("</symbol>\n", document->out);
}

static size_t run_of_image(const struct row *rows, size_t count)
{
	size_t length = 1;
	while (length < count && rows[length].symbol->image == rows->symbol->image &&
	       rows[length].application == rows->application)
		length++;
	return length;
}

/* The rows are of one image. */
static void write_symbols(struct document *document, struct task task, const struct row *rows,
			  size_t count, bool as_module)
{
	if (as_module)
		open_named(document, "module", rows->symbol->image);
	write_sum(document, task, rows, count);
	for (size_t i = 0; i < count; i++)
		if (report_shows(document->report, rows[i].costs))
			write_symbol(document, task, &rows[i]);
	if (as_module)
		fputs("</module>\n", document->out);
}

static void write_binaries(struct document *document)
{
	const struct task task = {NOT_SEPARATED, ANY_TASK};
	const struct row *rows = document->rows.items;
	for (size_t at = 0, count = document->rows.count; at < count;) {
		const struct image *application = rows[at].application;
		open_named(document, "binary", application);
		if (rows[at].symbol->image != application)
			write_sum(document, task, rows, 0);
		for (size_t length; at < count && rows[at].application == application;
		     at += length) {
			length = run_of_image(rows + at, count - at);
			write_symbols(document, task, rows + at, length,
				      rows[at].symbol->image != application);
		}
		fputs("</binary>\n", document->out);
	}
}

static void select_rows(const struct document *document, struct task task, struct row_list *ret)
{
	array_for_each(row, &document->rows) {
		const struct call_neighbours *graph = &document->graph;
		if (has_samples(document, task,
				graph->report ? tally_costs(&graph->graph.reach, row->index)
					      : row->costs))
			array_push(ret, *row);
	}
}

static void write_thread(struct document *document, struct task task)
{
	AUTO(row_list_deinit) struct row_list rows = {0};
	select_rows(document, task, &rows);
	if (!rows.count)
		return;
	fprintf(document->out, "<thread  tid=\"%" PRId64 "\">\n",
		task.tid == NOT_SEPARATED ? task.tgid : task.tid);
	write_sum(document, task, rows.items, rows.count);
	for (size_t at = 0, length; at < rows.count; at += length) {
		length = run_of_image(rows.items + at, rows.count - at);
		write_symbols(document, task, rows.items + at, length, true);
	}
	fputs("</thread>\n", document->out);
}

static void write_process(struct document *document, int64_t tgid)
{
	const struct task whole = {tgid, ANY_TASK};
	AUTO(row_list_deinit) struct row_list rows = {0};
	select_rows(document, whole, &rows);
	if (!rows.count)
		return;
	fprintf(document->out, "<process  pid=\"%" PRId64 "\"", tgid);
	xml_attribute(document->out, "name", rows.items->application->long_name);
	fputs(">\n", document->out);
	write_sum(document, whole, rows.items, rows.count);
	AUTO(map_deinit) struct map written = {0};
	array_for_each(column, &document->report->profile->classes) {
		if (column->tgid != tgid || map_get(&written, (uint64_t)column->tid).number)
			continue;
		map_put_number(&written, (uint64_t)column->tid, 1);
		write_thread(document, (struct task){tgid, column->tid});
	}
	fputs("</process>\n", document->out);
}

static void write_processes(struct document *document)
{
	AUTO(map_deinit) struct map written = {0};
	array_for_each(column, &document->report->profile->classes) {
		if (!map_get(&written, (uint64_t)column->tgid).number)
			write_process(document, column->tgid);
		map_put_number(&written, (uint64_t)column->tgid, 1);
	}
}

static void write_position(const struct document *document, struct source_position position,
			   const char *implied_file)
{
	if (!document->report->options->debug_info || !position.file)
		return;
	if (position.file != implied_file)
		xml_attribute(document->out, "file", position.file);
	fprintf(document->out, "  line=\"%u\"", position.line);
}

static void write_symbol_table(struct document *document)
{
	struct symbolizer *symbolizer = document->report->symbolizer;
	fputs("<symboltable>\n", document->out);
	for (size_t id = 0; id < document->symbols.count; id++) {
		struct symbol *symbol = document->symbols.items[id].symbol;
		fprintf(document->out, "<symboldata  id=\"%zu\"", id);
		xml_attribute(document->out, "name", symbol_name(symbolizer, symbol));
		if (document->report->options->debug_info)
			write_position(document, symbol_position(symbolizer, symbol), NULL);
		fprintf(document->out, "  startingaddr=\"%08" PRIx64 "\"/>\n",
			symbol_address(symbol));
	}
	fputs("</symboltable>\n", document->out);
}

static void write_detail_table(struct document *document)
{
	fputs("<detailtable>\n", document->out);
	for (size_t id = 0; id < document->symbols.count; id++) {
		const struct listed_symbol *listed = &document->symbols.items[id];
		fprintf(document->out, "<symboldetails  id=\"%zu\">\n", id);
		array_for_each(item, &listed->details) {
			fprintf(document->out, "<detaildata  id=\"%td\"  vmaoffset=\"%" PRIx64 "\"",
				item - listed->details.items, item->detail->address);
			write_position(
				document, item->detail->position,
				symbol_position(document->report->symbolizer, listed->symbol).file);
			fputs(">\n", document->out);
			write_counts(document, item->task, item->detail->costs);
			fputs("</detaildata>\n", document->out);
		}
		fputs("</symboldetails>\n", document->out);
	}
	fputs("</detailtable>\n", document->out);
}

static void write_bytes_table(struct document *document)
{
	fputs("<bytestable>\n", document->out);
	for (size_t id = 0; id < document->symbols.count; id++) {
		const struct symbol *symbol = document->symbols.items[id].symbol;
		uint64_t elf_addr;
		if (!symbol->size || !image_binary_address(document->report->symbolizer,
							   symbol->image, symbol->start, &elf_addr))
			continue;
		const struct elf_file *file =
			image_code(document->report->symbolizer, symbol->image, elf_addr,
				   elf_addr + symbol->size);
		if (!file)
			continue;
		AUTO_FREE uint8_t *code = mem_zeroed((size_t)symbol->size, 1);
		if (!elf_file_read_code(file, elf_addr, code, (size_t)symbol->size))
			continue;
		struct error *change = elf_file_check_unchanged(file);
		if (change) {
			notes_add_warning(document->report->symbolizer->notes, change,
					  "its bytes are left out");
			continue;
		}
		fprintf(document->out, "<bytes  id=\"%zu\">\n", id);
		for (size_t i = 0; i < symbol->size; i++)
			fprintf(document->out, "%02X", code[i]);
		fputs("</bytes>\n", document->out);
	}
	fputs("</bytestable>\n", document->out);
}

static int compare_by_image(const void *left, const void *right, void *report)
{
	const struct row *a = left, *b = right;
	if (a->application != b->application)
		return COMPARE(a->application->number, b->application->number);
	if (a->symbol->image == b->symbol->image)
		return report_compare_rows(a, b, report);
	if (a->symbol->image == a->application || b->symbol->image == b->application)
		return a->symbol->image == a->application ? -1 : 1;
	return COMPARE(a->symbol->image->number, b->symbol->image->number);
}

void xml_print(struct report *report)
{
	const struct sample_class *first = report->profile->classes.items;
	AUTO(document_deinit) struct document document = {.report = report, .out = report->out};
	find_classes(&document);
	if (report->options->call_graph) {
		call_neighbours_init(&document.graph, report);
		array_for_each(subject, &document.graph.subjects)
			array_push(&document.rows, *subject);
	} else {
		report_tally_symbols(report, &document.own);
		report_list_rows(report, &document.own, &document.rows);
	}
	array_sort_with(&document.rows, compare_by_image, report);
	if (report->options->details)
		details_init(&document.details, report);

	xml_write_head(report, document.classes.items, document.classes.count);
	(first->tgid == NOT_SEPARATED ? write_binaries : write_processes)(&document);
	write_symbol_table(&document);
	if (report->options->details) {
		write_detail_table(&document);
		write_bytes_table(&document);
	}
	fputs("</profile>\n", report->out);
}
