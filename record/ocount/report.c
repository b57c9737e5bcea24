#include "record/ocount/report.h"

#include <inttypes.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

enum {
	LABEL_GAP = 9,
	ID_WIDTH = 10,
	COUNT_WIDTH = 25,
	MAX_DECIMALS = 12,
	UNSCALED_MIN_PERCENT = 99,
	TENTH_NS = 100000000,
};

static bool needs_scaling(const struct count_report *report)
{
	array_for_each(row, &report->rows)
		if (tally_is_known(&row->tally) &&
		    tally_percent_counted(&row->tally) < UNSCALED_MIN_PERCENT)
			return true;
	return false;
}

/* At least two, and enough for four digits of a small amount. */
static int decimals_for(long double amount)
{
	int decimals = 2;
	for (; amount > 0 && amount < 10 && decimals < MAX_DECIMALS; amount *= 10)
		decimals++;
	return decimals;
}

/* The caller frees it. */
static char *format_count(const struct count_row *row, bool is_scaled, bool is_for_table)
{
	if (!tally_is_known(&row->tally))
		return mem_strdup("not counted");
	uint64_t count = is_scaled ? tally_estimate(&row->tally) : row->tally.sum.count;
	long double amount = (long double)count * row->scale;
	AUTO_FREE char *digits = row->scale > 0 && row->scale != 1
					 ? mem_printf("%.*Lf", decimals_for(amount), amount)
					 : mem_printf("%" PRIu64, count);
	AUTO(buffer_deinit) struct buffer text = {0};
	size_t whole_digits = strcspn(digits, ".");
	for (size_t i = 0; digits[i]; i++) {
		if (is_for_table && i && i < whole_digits && (whole_digits - i) % 3 == 0)
			buffer_put_u8(&text, ',');
		buffer_put_u8(&text, (uint8_t)digits[i]);
	}
	const char *unit = is_for_table ? row->unit : NULL;
	return mem_printf("%.*s%s%s", (int)text.count, (const char *)text.items, unit ? " " : "",
			  unit ? unit : "");
}

static void print_seconds(uint64_t tenths, bool keeps_zero_tenths, FILE *out)
{
	fprintf(out, "%" PRIu64, tenths / 10);
	if (tenths % 10 || keeps_zero_tenths)
		fprintf(out, ".%" PRIu64, tenths % 10);
}

static void print_duration(uint64_t duration_ns, FILE *out)
{
	fputs("Events were actively counted for ", out);
	if (duration_ns / TENTH_NS < 10) {
		fprintf(out, "%" PRIu64 " nanoseconds.\n", duration_ns);
		return;
	}
	uint64_t tenths = (duration_ns + TENTH_NS / 2) / TENTH_NS;
	if (tenths >= 600)
		fprintf(out, "%" PRIu64 " minutes and ", tenths / 600);
	print_seconds(tenths % 600, true, out);
	fputs(" seconds.\n", out);
}

void count_report_print_table(const struct count_report *report, FILE *out)
{
	fputc('\n', out);
	if (report->unix_time_ns) {
		fputs("Current time (seconds since epoch): ", out);
		print_seconds(report->unix_time_ns / TENTH_NS, true, out);
		fputc('\n', out);
	} else {
		print_duration(report->duration_ns, out);
	}
	bool is_scaled = needs_scaling(report);
	AUTO_FREE char *subject = text_printable(report->subject);
	fprintf(out, "Event counts (%s) for %s:\n", is_scaled ? "scaled" : "actual", subject);

	int label_width = 0;
	array_for_each(row, &report->rows)
		if ((int)strlen(row->label) + LABEL_GAP > label_width)
			label_width = (int)strlen(row->label) + LABEL_GAP;
	fprintf(out, "\t%-*s", label_width, "Event");
	if (report->id_heading)
		fprintf(out, "%-*s", ID_WIDTH, report->id_heading);
	fprintf(out, "%-*s%% time counted\n", COUNT_WIDTH, "Count");
	array_for_each(row, &report->rows) {
		AUTO_FREE char *count = format_count(row, is_scaled, true);
		fprintf(out, "\t%-*s", label_width, row->label);
		if (report->id_heading)
			fprintf(out, "%-*" PRIu32, ID_WIDTH, row->id);
		fprintf(out, "%-*s %.2f\n", COUNT_WIDTH - 1, count,
			tally_percent_counted(&row->tally));
	}
}

void count_report_print_brief(const struct count_report *report, FILE *out)
{
	fputc('\n', out);
	if (report->unix_time_ns) {
		fputs("t:", out);
		print_seconds(report->unix_time_ns / TENTH_NS, false, out);
		fputc('\n', out);
	}
	bool is_scaled = needs_scaling(report);
	array_for_each(row, &report->rows) {
		AUTO_FREE char *count = format_count(row, is_scaled, false);
		const char *quote = strchr(row->label, ',') ? "\"" : "";
		if (report->id_heading)
			fprintf(out, "%" PRIu32 ",", row->id);
		fprintf(out, "%s%s%s,%s,%.2f\n", quote, row->label, quote, count,
			tally_percent_counted(&row->tally));
	}
}
