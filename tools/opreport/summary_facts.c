#include "tools/opreport/summary_facts.h"

#include <inttypes.h>
#include <time.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

enum {
	FEW_SAMPLES = 100
};

static char *one_or_count(const struct interner *texts, const char *plural)
{
	return texts->keys.count == 1 ? text_printable(texts->keys.items[0].bytes)
				      : mem_printf("%zu %s", texts->keys.count, plural);
}

char *summary_subject(const struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO_FREE char *command = one_or_count(&profile->commands, "commands");
	AUTO_FREE char *host = one_or_count(&profile->hosts, "hosts");
	char date[32] = "";
	time_t start = (time_t)(profile->recorded.start_ns / 1000000000);
	struct tm parts;
	tzset();
	if (start && localtime_r(&start, &parts))
		strftime(date, sizeof(date), "%Y-%m-%d %H:%M ", &parts);
	return mem_printf("%son %s%s%s", date, *host ? host : "an unknown host",
			  *command ? ": " : "", command);
}

char *summary_size(const struct report *report)
{
	const struct profile *profile = report->profile;
	const struct event *event = profile->classes.items[0].event;
	struct cost total = report->totals[0];
	AUTO_FREE char *amount =
		opa_event_is_time(&event->stored)
			? mem_printf("%.2f s of %s", (double)total.weight / 1e9,
				     total.is_elapsed ? "threads' time" : "CPU time")
			: mem_printf("%.3g %s", (double)total.weight, event->stored.weight_unit);
	AUTO_FREE char *length = mem_printf(" in %.2f s", (double)event->covered_ns / 1e9);
	AUTO_FREE char *others = mem_printf("; event: selects among %zu", profile->classes.count);
	return mem_printf("%" PRIu64 " samples of %s, %s%s%s", cost_count(total), event->label,
			  amount, event->covered_ns ? length : "",
			  profile->classes.count > 1 ? others : "");
}

static void put_share(struct buffer *text, double percent, const char *what)
{
	AUTO_FREE char *words = percent < 0.05 ? mem_printf(", <0.1%% %s", what)
					       : mem_printf(", %.1f%% %s", percent, what);
	buffer_put_text(text, percent > 0 ? words : "");
}

char *summary_trust(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct cost cut = {0}, unwalked = {0}, unsampled = {0}, unnamed = {0},
		    total = report->totals[0];
	array_for_each(cell, &report->view.cells) {
		const struct location *leaf = cell_leaf(profile, cell);
		uint8_t status = profile->nodes.items[cell->node].unwind_status;
		if (cell_context(profile, cell)->class_number)
			continue;
		if (opa_stack_is_truncated(status))
			cost_add(&cut, cell->cost);
		if (status == OPA_UNWIND_NOT_WALKED)
			cost_add(&unwalked, cell->cost);
		if (leaf->image->stored.kind == OPA_IMAGE_UNSAMPLED)
			cost_add(&unsampled, cell->cost);
		else if (!*leaf->symbol->raw_name)
			cost_add(&unnamed, cell->cost);
	}
	struct buffer text = {0};
	double lost = (double)profile->losses[OPA_LOST_SAMPLES];
	buffer_put_text(&text, profile->is_complete ? "complete" : "INCOMPLETE");
	buffer_put_text(&text, lost > 0 ? "" : ", no samples lost");
	put_share(&text, lost > 0 ? 100 * lost / (lost + (double)profile->recorded_samples) : 0,
		  "lost");
	buffer_put_text(&text, profile->losses[OPA_THROTTLES] ? ", throttled" : "");
	buffer_put_text(&text, cut.samples || unwalked.samples ? "" : ", whole stacks");
	put_share(&text, cost_percent(cut, total), "cut stacks");
	put_share(&text, cost_percent(unwalked, total), "without stacks");
	put_share(&text, cost_percent(unsampled, total),
		  total.is_elapsed ? "unknown" : "unsampled");
	put_share(&text, cost_percent(unnamed, total), "unnamed");
	buffer_put_string(&text, cost_count(total) < FEW_SAMPLES ? ", few samples" : "");
	return (char *)text.items;
}
