#include "tools/opreport/xml_writer.h"

#include <inttypes.h>

#include "format/base/buffer.h"
#include "format/base/text.h"
#include "tools/opreport/options.h"
#include "tools/query/model/classes.h"
#include "tools/query/output/layout.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

static void write_attribute(FILE *out, const char *name, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	fprintf(out, " %s=\"", name);
	layout_xml_text(out, printable);
	putc('"', out);
}

void xml_attribute(FILE *out, const char *name, const char *text)
{
	putc(' ', out);
	write_attribute(out, name, text);
}

static void write_list(FILE *out, const char *name, const struct string_list *items)
{
	AUTO(buffer_deinit) struct buffer joined = {0};
	array_for_each(item, items) {
		buffer_put_string(&joined, *item);
		if (item != array_last(items))
			*array_last(&joined) = ',';
	}
	if (joined.count)
		xml_attribute(out, name, (const char *)joined.items);
}

static void write_options(const struct report *report)
{
	static const char *const dimension_names[] = {"cpu", "tid", "tgid", "lib", "unitmask"};
	const struct report_options *options = report->options;
	const struct query *query = options->query;
	FILE *out = report->out;
	fputs("<options", out);
	write_list(out, "session", &query->specification.current.texts[TAG_SESSION]);
	if (options->debug_info)
		xml_attribute(out, "debuginfo", "true");
	if (options->details)
		xml_attribute(out, "details", "true");
	if (query->exclude_dependent)
		xml_attribute(out, "excludedependent", "true");
	write_list(out, "excludesymbols", &query->excluded_symbols);
	write_list(out, "includesymbols", &query->included_symbols);
	write_list(out, "imagepath", &query->search.directories);
	AUTO(string_list_deinit) struct string_list merged = {0};
	for (size_t i = 0; i < COUNT_OF(dimension_names); i++)
		if (query->merged >> i & 1)
			array_push(&merged, dimension_names[i]);
	write_list(out, "merge", &merged);
	fputs(" />\n", out);
}

static void write_setup(const struct report *report)
{
	FILE *out = report->out;
	fputs("<setup>\n", out);
	const struct event *last = NULL;
	array_for_each(sample_class, &report->profile->classes) {
		const struct event *event = sample_class->event;
		if (event == last)
			continue;
		fprintf(out, "<eventsetup  id=\"%u\"", event->number);
		write_attribute(out, "eventname", event->stored.name);
		fprintf(out, " unitmask=\"%" PRIu64 "\" setupcount=\"%" PRIu64 "\"/>\n",
			event->stored.unit_mask, event_period(event));
		last = event;
	}
	fputs("</setup>\n", out);
}

void xml_write_head(const struct report *report, const struct sample_class *classes,
		    size_t class_count)
{
	const struct profile *profile = report->profile;
	FILE *out = report->out;
	fputs("<?xml version=\"1.0\" ?>\n<profile  schemaversion=\"3.1\"", out);
	write_attribute(out, "cputype",
			strcmp(profile->machine, "x86_64") == 0 ? "x86-64" : profile->machine);
	write_attribute(out, "processor", profile->cpu_model);
	if (classes[0].cpu != NOT_SEPARATED)
		fprintf(out, " separatedcpus=\"%" PRIu64 "\"", profile->cpu_count);
	fprintf(out, " mhz=\"%.6g\"", (double)profile->cpu_khz / 1000);
	write_attribute(out, "title", report->options->command_line);
	fputs(">\n", out);
	write_options(report);
	write_setup(report);
	if (class_count < 2)
		return;
	fputs("<classes>\n", out);
	for (size_t i = 0; i < class_count; i++) {
		fprintf(out, "<class  name=\"c%zu\"", i);
		if (classes[i].cpu != NOT_SEPARATED && classes[i].cpu != NO_CPU)
			fprintf(out, " cpu=\"%" PRId64 "\"", classes[i].cpu);
		if (classes[0].event != classes[class_count - 1].event)
			fprintf(out, " event=\"%u\"", classes[i].event->number);
		if (classes[i].event->stored.unit_mask)
			fprintf(out, " mask=\"%" PRIu64 "\"", classes[i].event->stored.unit_mask);
		fputs("/>\n", out);
	}
	fputs("</classes>\n", out);
}
