#include "tools/opreport/sheet.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "format/archive/types.h"
#include "format/base/text.h"
#include "tools/opreport/options.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/model/tally.h"
#include "tools/query/spec/options.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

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

static void put_json_facts(struct json *json, const struct report *report, bool is_old)
{
	const struct profile *profile = report->profile;
	uint64_t samples = 0;
	for (size_t i = 0; i < report->width; i++)
		samples += cost_count(report->totals[i]);
	json_number(json, is_old ? "old_samples" : "samples", samples);
	json_number(json, is_old ? "old_lost" : "lost", profile->losses[OPA_LOST_SAMPLES]);
	json_number(json, is_old ? "old_lost_records" : "lost_records",
		    profile->losses[OPA_LOST_RECORDS]);
	json_number(json, is_old ? "old_throttled" : "throttled", profile->losses[OPA_THROTTLES]);
	json_truth(json, is_old ? "old_complete" : "complete", profile->is_complete);
}

static bool has_states(const struct report *report)
{
	return report->options->query->separated & BY_STATE;
}

struct sheet sheet_begin(const struct report *report, const struct report *old, const char *kind,
			 const char *usual_fields)
{
	char *fields =
		has_states(report) && text_starts_with(usual_fields, FIELDS_CLASS)
			? mem_printf(FIELDS_CLASS ",state%s", usual_fields + strlen(FIELDS_CLASS))
			: mem_strdup(usual_fields);
	struct sheet sheet = {report, fields, fields, .json.is_spaced = true};
	if (is_json(&sheet)) {
		json_open(&sheet.json, NULL, '{');
		json_printable(&sheet.json, "report", kind);
		put_json_facts(&sheet.json, report, false);
		if (old) {
			put_json_facts(&sheet.json, old, true);
			json_printable(&sheet.json, "per",
				       cost_basis_name(report->options->query->basis));
		}
		json_open(&sheet.json, "rows", '[');
	} else if (!report->options->no_header) {
		fprintf(report->out, "%s\n", fields);
	}
	return sheet;
}

void sheet_end(struct sheet *sheet)
{
	free(sheet->fields);
	if (!is_json(sheet))
		return;
	json_break(&sheet->json);
	json_close(&sheet->json, ']');
	json_close(&sheet->json, '}');
	json_end_line(&sheet->json);
	json_flush(&sheet->json, sheet->report->out);
	json_deinit(&sheet->json);
}

struct field {
	const char *value;
	bool is_text, is_first, is_last;
};

static void put_json_field(struct sheet *sheet, struct field field)
{
	char key[32];
	snprintf(key, sizeof(key), "%.*s", (int)strcspn(sheet->next_field, ","), sheet->next_field);
	if (field.is_first) {
		json_break(&sheet->json);
		json_open(&sheet->json, NULL, '{');
	}
	(field.is_text ? json_printable : json_literal)(&sheet->json, key,
							field.value ? field.value : "null");
	if (field.is_last) {
		json_close(&sheet->json, '}');
		json_flush(&sheet->json, sheet->report->out);
	}
}

static void put_csv_field(FILE *out, struct field field)
{
	fputs(field.is_first ? "" : ",", out);
	if (field.is_text)
		write_csv_string(out, field.value);
	else if (field.value)
		fputs(field.value, out);
	fputs(field.is_last ? "\n" : "", out);
}

static void put_field(struct sheet *sheet, const char *value, bool is_text)
{
	const char *comma = strchr(sheet->next_field, ',');
	const struct field field = {value, is_text, sheet->next_field == sheet->fields, !comma};
	if (is_json(sheet))
		put_json_field(sheet, field);
	else
		put_csv_field(sheet->report->out, field);
	sheet->next_field = comma ? comma + 1 : sheet->fields;
}

PRINTF_LIKE(2, 3) static void put_bare(struct sheet *sheet, const char *format, ...)
{
	char text[DBL_MAX_10_EXP + 16];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put_field(sheet, text, false);
}

void sheet_text(struct sheet *sheet, const char *printable)
{
	put_field(sheet, printable, printable != NULL);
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
	if (has_states(sheet->report))
		sheet_text(sheet, opa_state_name((uint64_t)sample_class->state));
}

void sheet_put_cost(struct sheet *sheet, struct cost cost, struct cost whole)
{
	sheet_count(sheet, cost_count(cost));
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
	sheet_text(sheet, symbol_name(row->symbolizer, row->symbol));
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
		position = symbol_position(row->symbolizer, row->symbol);
	sheet_put_symbol_at(sheet, row, symbol_address(row->symbol), position);
}
