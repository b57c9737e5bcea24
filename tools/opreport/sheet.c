#include "tools/opreport/sheet.h"

#include <inttypes.h>
#include <math.h>

#include "format/archive/types.h"
#include "format/base/text.h"
#include "tools/opreport/options.h"
#include "tools/query/cost_basis.h"
#include "tools/query/layout.h"
#include "tools/query/names.h"
#include "tools/query/naming.h"
#include "tools/query/tally.h"

static bool is_json(const struct sheet *sheet)
{
	return sheet->report->options->format == FORMAT_JSON;
}

static void write_csv_string(FILE *out, const char *printable)
{
	bool is_quoted = strpbrk(printable, ",;\"");
	fputs(is_quoted ? "\"" : "", out);
	/* A spreadsheet would run it as a formula. */
	char first = printable[strspn(printable, " ")];
	if (first && strchr("=+-@", first))
		putc('\'', out);
	for (const char *c = printable; *c; c++) {
		if (*c == '"')
			putc('"', out);
		putc(*c, out);
	}
	fputs(is_quoted ? "\"" : "", out);
}

static void write_json_facts(FILE *out, const char *prefix, const struct report *report)
{
	const struct profile *profile = report->profile;
	uint64_t samples = 0;
	for (size_t i = 0; i < report->width; i++)
		samples += report->totals[i].samples;
	fprintf(out,
		"\"%ssamples\": %" PRIu64 ", \"%slost\": %" PRIu64 ", \"%slost_records\": %" PRIu64
		", \"%sthrottled\": %" PRIu64 ", \"%scomplete\": %s, ",
		prefix, samples, prefix, profile->losses[OPA_LOST_SAMPLES], prefix,
		profile->losses[OPA_LOST_RECORDS], prefix, profile->losses[OPA_THROTTLES], prefix,
		profile->is_complete ? "true" : "false");
}

struct sheet sheet_begin(const struct report *report, const struct report *old, const char *kind,
			 const char *fields)
{
	struct sheet sheet = {report, fields, fields, false};
	if (is_json(&sheet)) {
		fprintf(report->out, "{\"report\": \"%s\", ", kind);
		write_json_facts(report->out, "", report);
		if (old) {
			write_json_facts(report->out, "old_", old);
			fprintf(report->out, "\"per\": \"%s\", ",
				cost_basis_name(report->options->query->basis));
		}
		fputs("\"rows\": [", report->out);
	} else if (!report->options->no_header) {
		fprintf(report->out, "%s\n", fields);
	}
	return sheet;
}

void sheet_end(struct sheet *sheet)
{
	if (is_json(sheet))
		fputs("\n]}\n", sheet->report->out);
}

static void begin_field(struct sheet *sheet)
{
	FILE *out = sheet->report->out;
	bool is_first = sheet->next_field == sheet->fields;
	if (!is_json(sheet)) {
		fputs(is_first ? "" : ",", out);
		return;
	}
	if (is_first)
		fputs(sheet->has_rows ? ",\n{" : "\n{", out);
	fprintf(out, "%s\"%.*s\": ", is_first ? "" : ", ", (int)strcspn(sheet->next_field, ","),
		sheet->next_field);
}

static void end_field(struct sheet *sheet)
{
	const char *comma = strchr(sheet->next_field, ',');
	sheet->next_field = comma ? comma + 1 : sheet->fields;
	if (!comma) {
		putc(is_json(sheet) ? '}' : '\n', sheet->report->out);
		sheet->has_rows = true;
	}
}

PRINTF_LIKE(2, 3) static void put_bare(struct sheet *sheet, const char *format, ...)
{
	begin_field(sheet);
	va_list arguments;
	va_start(arguments, format);
	vfprintf(sheet->report->out, format, arguments);
	va_end(arguments);
	end_field(sheet);
}

void sheet_text(struct sheet *sheet, const char *printable)
{
	if (!printable) {
		put_bare(sheet, "%s", is_json(sheet) ? "null" : "");
		return;
	}
	begin_field(sheet);
	(is_json(sheet) ? layout_json_string : write_csv_string)(sheet->report->out, printable);
	end_field(sheet);
}

void sheet_truth(struct sheet *sheet, bool value)
{
	put_bare(sheet, "%s", value ? "true" : "false");
}

void sheet_count(struct sheet *sheet, uint64_t count)
{
	put_bare(sheet, "%" PRIu64, count);
}

void sheet_real(struct sheet *sheet, double value)
{
	if (isfinite(value))
		put_bare(sheet, "%.4f", value);
	else
		sheet_text(sheet, NULL);
}

static void put_optional(struct sheet *sheet, bool is_present, uint64_t count)
{
	if (is_present)
		sheet_count(sheet, count);
	else
		sheet_text(sheet, NULL);
}

void sheet_raw_text(struct sheet *sheet, const char *text)
{
	AUTO_FREE char *printable = text && *text ? text_printable(text) : NULL;
	sheet_text(sheet, printable);
}

void sheet_put_class(struct sheet *sheet, const struct sample_class *sample_class)
{
	const int64_t numbers[] = {sample_class->tgid, sample_class->tid,
				   sample_class->cpu == NO_CPU ? NOT_SEPARATED : sample_class->cpu};
	sheet_text(sheet, sample_class->event->label);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		put_optional(sheet, numbers[i] != NOT_SEPARATED, (uint64_t)numbers[i]);
}

void sheet_put_cost(struct sheet *sheet, struct cost cost, struct cost whole)
{
	sheet_count(sheet, cost.samples);
	sheet_count(sheet, cost.weight);
	sheet_real(sheet, cost_percent(cost, whole));
}

void sheet_put_symbol_at(struct sheet *sheet, const struct row *row, uint64_t address,
			 struct source_position position)
{
	char hex[24];
	snprintf(hex, sizeof(hex), "0x%" PRIx64, address);
	sheet_text(sheet, row_has_application(row) ? row->application->long_name : NULL);
	sheet_text(sheet, row->symbol->image->long_name);
	sheet_text(sheet, symbol_name(row->profile, row->symbol));
	sheet_raw_text(sheet, row->symbol->raw_name);
	sheet_truth(sheet, row->symbol->is_inlined);
	sheet_text(sheet, address || row->symbol->size ? hex : NULL);
	sheet_raw_text(sheet, position.file);
	put_optional(sheet, position.file, position.line);
}

void sheet_put_symbol(struct sheet *sheet, const struct row *row)
{
	struct source_position position = {0};
	if (sheet->report->options->debug_info)
		position = symbol_position(row->profile, row->symbol);
	sheet_put_symbol_at(sheet, row, symbol_address(row->symbol), position);
}
