#include "tools/query/output/layout.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "tools/query/model/classes.h"

struct percent_text layout_percent(double percent)
{
	struct percent_text result;
	if (percent <= 0)
		snprintf(result.text, sizeof(result.text), "%7d", 0);
	else if (percent <= 0.001)
		snprintf(result.text, sizeof(result.text), "%7.1e", percent);
	else
		snprintf(result.text, sizeof(result.text), "%7.*f", percent < 99.99995 ? 4 : 3,
			 percent);
	return result;
}

void layout_preamble(FILE *out, const struct profile *profile, const char *prefix)
{
	fprintf(out, "%sCPU: %s, speed %.6g MHz (estimated)\n", prefix, profile->cpu_model,
		(double)profile->cpu_khz / 1000);
	const struct event *last = NULL;
	array_for_each(sample_class, &profile->classes) {
		const struct event *event = sample_class->event;
		if (event != last)
			fprintf(out,
				"%sCounted %s events (%s) with a unit mask of 0x%02" PRIx64
				" (%s) count %" PRIu64 "\n",
				prefix, event->stored.name, event->stored.description,
				event->stored.unit_mask,
				event->stored.unit_mask ? "as recorded" : "No unit mask",
				event_period(event));
		last = event;
	}
	enum axis axis = classes_axis(profile);
	array_for_each(sample_class, &profile->classes) {
		if (axis == AXIS_CPU && sample_class->cpu == NO_CPU && sample_class->event)
			fprintf(out, "%s%s, on any CPU\n", prefix,
				sample_class->event->stored.is_elapsed ? "Waiting or unknown"
								       : "Unsampled");
		else if (axis == AXIS_STATE)
			fprintf(out, "%sThreads that are %s\n", prefix,
				opa_state_name((uint64_t)sample_class->state));
		else if (axis == AXIS_CPU)
			fprintf(out, "%sSamples on CPU %" PRId64 "\n", prefix, sample_class->cpu);
		else if (axis == AXIS_TID)
			fprintf(out, "%sProcesses with a thread ID of %" PRId64 "\n", prefix,
				sample_class->tid);
		else if (axis == AXIS_TGID)
			fprintf(out, "%sProcesses with a thread group ID of %" PRId64 "\n", prefix,
				sample_class->tgid);
	}
}

void layout_xml_text(FILE *out, const char *printable)
{
	for (const char *c = printable; *c; c++) {
		static const char special[] = "&<>\"";
		static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
		const char *found = strchr(special, *c);
		if (found)
			fputs(entities[found - special], out);
		else
			putc(*c, out);
	}
}
