#include "tools/opreport/counters.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "format/jit/hsperfdata.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"

enum {
	MAX_INTERVALS = 1000000
};

#define FIELDS "pid,process,from,to,counter,value,unit,program"

struct stretch {
	const struct runtime *runtime;
	uint64_t from_ns, to_ns;
	bool is_total; /* values count from the JVM's start, not from `from_ns` */
};

struct stretch_list {
	ARRAY_FIELDS(struct stretch);
};

static void stretch_list_deinit(struct stretch_list *stretches)
{
	array_deinit(stretches);
}

static void add_range(const struct report *report, const struct runtime *runtime,
		      struct number_range range, struct stretch_list *ret)
{
	uint64_t interval_ns = report->options->interval_ns;
	uint64_t from_ns = range.first, end_ns = MIN(range.last, runtime->last_ns);
	/* The intervals of all JVMs line up. */
	if (interval_ns && from_ns < runtime->first_ns)
		from_ns += (runtime->first_ns - from_ns) / interval_ns * interval_ns;
	while (from_ns < end_ns && end_ns > runtime->first_ns && ret->count <= MAX_INTERVALS) {
		uint64_t to_ns =
			from_ns + MIN(end_ns - from_ns, interval_ns ? interval_ns : UINT64_MAX);
		array_push(ret, (struct stretch){runtime, from_ns, to_ns, false});
		from_ns = to_ns;
	}
}

static void list_stretches(const struct report *report, struct stretch_list *ret)
{
	const struct selection *selection = &report->options->query->specification.current;
	bool is_divided = selection_has_time(selection) || report->options->interval_ns;
	array_for_each(runtime, &report->profile->runtimes) {
		AUTO(span_list_deinit) struct span_list spans = {0};
		if (is_divided)
			spans_add_selected(
				&spans, selection,
				&(struct opa_recording){.start_unix_ns = runtime->origin_unix_ns});
		array_for_each(span, &spans)
			add_range(report, runtime,
				  (struct number_range){span->start_ns, span->end_ns - 1}, ret);
		if (!is_divided)
			array_push(ret, (struct stretch){runtime, runtime->first_ns,
							 runtime->last_ns, true});
	}
}

struct error *counters_check(const struct report *report)
{
	AUTO(stretch_list_deinit) struct stretch_list stretches = {0};
	list_stretches(report, &stretches);
	if (stretches.count > MAX_INTERVALS)
		return error_create(
			"--interval gives over %d intervals: choose a longer one, or add time:",
			MAX_INTERVALS);
	if (!stretches.count)
		return error_create(
			"no counters found: %s",
			report->profile->runtimes.count
				? "no JVM was running at the selected time"
				: "no JVM was recorded, or the specification selects none");
	return NULL;
}

/* False where the JVM lacks the counter, or it went backwards. */
static bool value_of(const struct stretch *stretch, const struct opa_counter *counter,
		     uint64_t *ret)
{
	const struct counter_series *series = runtime_series(stretch->runtime, counter->name);
	if (!series || stretch->to_ns < series->points.items[0].time_ns)
		return false;
	uint64_t last = series_value_at(series, stretch->to_ns);
	uint64_t first = stretch->is_total || counter->is_level
				 ? 0
				 : series_value_at(series, stretch->from_ns);
	*ret = last - first;
	return last >= first;
}

static void print_counter(const struct report *report, struct sheet *sheet,
			  const struct stretch *stretch, const struct opa_counter *counter)
{
	uint64_t value = 0;
	bool is_known = value_of(stretch, counter, &value);
	bool is_time = strcmp(counter->unit, OPA_TIME_UNIT) == 0;
	const char *unit = is_time ? "ms" : counter->unit;
	if (!sheet) {
		AUTO_FREE char *text = !is_known ? mem_strdup("n/a")
				       : is_time ? mem_printf("%.3f", (double)value / 1e6)
						 : mem_printf("%" PRIu64, value);
		fprintf(report->out, "%-30s %14s %s\n", counter->name, text, unit);
		return;
	}
	sheet_count(sheet, stretch->runtime->pid);
	sheet_text(sheet, stretch->runtime->process_name);
	sheet_real(sheet, (double)stretch->from_ns / 1e9);
	sheet_real(sheet, (double)stretch->to_ns / 1e9);
	sheet_text(sheet, counter->name);
	if (is_known && !is_time)
		sheet_count(sheet, value);
	else
		sheet_real(sheet, is_known ? (double)value / 1e6 : NAN);
	sheet_text(sheet, unit);
	sheet_text(sheet, runtime_label(stretch->runtime));
}

static void print_heading(const struct report *report, const struct stretch *stretch)
{
	fprintf(report->out, "# JVM %" PRIu64 " (%s), ", stretch->runtime->pid,
		runtime_label(stretch->runtime));
	/* An archive from before format 1.3 has only the recording's clock. */
	uint64_t to_ns = stretch->is_total && stretch->runtime->uptime_ns
				 ? stretch->runtime->uptime_ns
				 : stretch->to_ns;
	if (stretch->is_total)
		fputs("totals from its start", report->out);
	else
		fprintf(report->out, "from %.3f s", (double)stretch->from_ns / 1e9);
	fprintf(report->out, " to %.3f s\n", (double)to_ns / 1e9);
}

static void note_gaps(const struct runtime *runtime, struct notes *notes)
{
	if (!runtime->series.count)
		notes_add(notes,
			  "note: JVM %" PRIu64 " has no counters: it ran with -XX:-UsePerfData, or "
			  "could not be read in time",
			  runtime->pid);
	array_for_each(series, &runtime->series)
		if (series->points.items[0].time_ns > runtime->first_ns)
			notes_add(notes,
				  "note: in JVM %" PRIu64 ", %s is counted only from %.3f s on",
				  runtime->pid, series->counter.name,
				  (double)series->points.items[0].time_ns / 1e9);
}

void counters_print(const struct report *report)
{
	array_for_each(runtime, &report->profile->runtimes)
		note_gaps(runtime, &report->options->query->notes);
	AUTO(stretch_list_deinit) struct stretch_list stretches = {0};
	list_stretches(report, &stretches);
	bool is_text = report->options->format == FORMAT_TEXT;
	struct sheet sheet =
		is_text ? (struct sheet){0} : sheet_begin(report, NULL, "counters", FIELDS);
	array_for_each(stretch, &stretches) {
		if (is_text && stretch != stretches.items)
			putc('\n', report->out);
		if (is_text && !report->options->no_header)
			print_heading(report, stretch);
		for (size_t i = 0; i < JVM_COUNTER_COUNT; i++) {
			struct opa_counter counter = jvm_counter(i);
			print_counter(report, is_text ? NULL : &sheet, stretch, &counter);
		}
	}
	if (!is_text)
		sheet_end(&sheet);
}
