#include "record/ocount/report.h"

#include <inttypes.h>

#include "format/base/memory.h"
#include "format/base/text.h"

enum {
	LABEL_GAP = 9,
	ID_WIDTH = 10,
	COUNT_WIDTH = 25,
	COUNT_TEXT_SIZE = 32,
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

static const char *format_count(const struct tally *tally, bool is_scaled, bool has_commas,
				char text[COUNT_TEXT_SIZE])
{
	if (!tally_is_known(tally))
		return "not counted";
	uint64_t count = is_scaled ? tally_estimate(tally) : tally->sum.count;
	char *start = text + COUNT_TEXT_SIZE - 1;
	*start = 0;
	for (unsigned digits = 0; count || !digits; digits++, count /= 10) {
		if (has_commas && digits && digits % 3 == 0)
			*--start = ',';
		*--start = (char)('0' + count % 10);
	}
	return start;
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
		char text[COUNT_TEXT_SIZE];
		fprintf(out, "\t%-*s", label_width, row->label);
		if (report->id_heading)
			fprintf(out, "%-*" PRIu32, ID_WIDTH, row->id);
		fprintf(out, "%-*s %.2f\n", COUNT_WIDTH - 1,
			format_count(&row->tally, is_scaled, true, text),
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
		char text[COUNT_TEXT_SIZE];
		const char *quote = strchr(row->label, ',') ? "\"" : "";
		if (report->id_heading)
			fprintf(out, "%" PRIu32 ",", row->id);
		fprintf(out, "%s%s%s,%s,%.2f\n", quote, row->label, quote,
			format_count(&row->tally, is_scaled, false, text),
			tally_percent_counted(&row->tally));
	}
}
