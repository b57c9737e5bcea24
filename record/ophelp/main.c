#include <inttypes.h>
#include <stdio.h>

#include "format/base/command_line.h"
#include "record/events/catalog.h"
#include "record/events/event.h"
#include "record/events/generic.h"
#include "record/events/listing.h"
#include "record/events/model.h"
#include "record/events/probe.h"

enum {
	OPTION_CALLGRAPH = OPTION_LONG_ONLY
};

static const struct command ophelp_command = {
	.name = "ophelp",
	.usage = "[OPTIONS] [EVENT...]",
	.summary = "Lists the events that this machine can count, or prints the code of one.",
	.examples = "  ophelp\n"
		    "  ophelp --check-events cycles:100000 page-faults:100\n",
};

static const struct option_spec specs[] = {
	{"get-cpu-type", 'r', NULL, "print the type of CPU"},
	{"get-default-event", 'd', NULL, "print the event that operf would choose"},
	{"check-events", 'e', NULL, "fail unless the EVENTs can be sampled"},
	{"ignore-count", 'i', NULL, "with -e: the EVENTs are to be counted, as by ocount"},
	{"callgraph", OPTION_CALLGRAPH, "DEPTH", "accepted for OProfile's sake; it has no effect"},
	{"unit-mask", 'u', NULL, "print the unit mask of EVENT"},
	{"extra-mask", 'E', NULL, "print the edge, any, invert and threshold bits of EVENT"},
	{"cpu-type", 'c', "TYPE", "answer for another CPU, such as i386/skylake"},
	{"xml", 'X', NULL, "list the events as XML"},
	{0},
};

struct query {
	int action; /* the key of its option; 0 for none */
	bool ignores_count;
	const char *cpu_type;
	struct catalog catalog;
	struct event_list events;
};

static void query_deinit(struct query *query)
{
	catalog_deinit(&query->catalog);
	array_deinit(&query->events);
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct query *query = settings;
	if (key == 'i') {
		query->ignores_count = true;
	} else if (key == 'c') {
		query->cpu_type = value;
	} else if (key != OPTION_CALLGRAPH) {
		if (query->action && query->action != key)
			return error_create("give only one of -r, -d, -e, -u, -E and -X");
		query->action = key;
	}
	return NULL;
}

static struct error *add_events(struct query *query, const char *text)
{
	struct arena *arena = &query->catalog.arena;
	if (query->ignores_count) {
		size_t count_before = query->events.count;
		struct error *error = events_parse(text, EVENT_COUNTED, arena, &query->events);
		if (!error)
			return NULL;
		/* The count that is to be ignored may be there all the same. */
		error_destroy(error);
		query->events.count = count_before;
	}
	return events_parse(text, EVENT_SAMPLED, arena, &query->events);
}

static struct error *check_events(struct query *query, char **words)
{
	for (; *words; words++)
		TRY(add_events(query, *words));
	enum event_use use = query->ignores_count ? EVENT_COUNTED : EVENT_SAMPLED;
	array_for_each(event, &query->events) {
		int errnum = query->catalog.is_foreign ? 0 : probe_event(event, use);
		if (errnum)
			return probe_explain(event, errnum, query->events.count);
	}
	for (size_t i = 0; i < query->events.count; i++)
		printf("%zu ", i);
	putchar('\n');
	return NULL;
}

static struct error *print_default_event(struct query *query)
{
	TRY(add_events(query, EVENT_DEFAULT));
	bool is_foreign = query->catalog.is_foreign;
	bool has_cycles = is_foreign || !probe_event(query->events.items, EVENT_SAMPLED);
	printf("%s:0:%d:1\n",
	       has_cycles ? EVENT_DEFAULT_CLASSIC ":100000" : EVENT_FALLBACK ":1000000",
	       is_foreign || !probe_own_process(true));
	return NULL;
}

static struct error *print_mask(struct query *query, const char *text)
{
	const uint64_t x86_extra_bits = 0xffa40000;
	TRY(add_events(query, text));
	const struct event *event = query->events.items;
	uint64_t raw_code = event->codes[0].type == PERF_TYPE_RAW ? event->codes[0].config : 0;
	printf("%" PRIu64 "\n",
	       query->action == 'u' ? event->stored.unit_mask : raw_code & x86_extra_bits);
	return NULL;
}

/* The CPU's own number where libpfm4 knows it, and otherwise the kernel's. */
static struct error *print_code(struct query *query, const char *name)
{
	struct model_events model = {0};
	model_list(&query->catalog.arena, &model);
	AUTO_FREE struct model_event *known = model.items;
	for (size_t i = 0; i < model.count; i++)
		if (strcasecmp(known[i].name, name) == 0 && !generic_event_find(name)) {
			printf("%" PRIu64 "\n", known[i].number);
			return NULL;
		}
	struct error *cause = add_events(query, name);
	if (cause) {
		struct error *error =
			error_create("No such event \"%s\" (%s)", name, cause->message);
		error_destroy(cause);
		return error;
	}
	const struct event *event = query->events.items;
	int errnum = query->catalog.is_foreign ? 0 : probe_event(event, EVENT_COUNTED);
	if (errnum)
		return probe_explain(event, errnum, 1);
	printf("%" PRIu64 "\n", event->codes[0].config);
	return NULL;
}

static struct error *check_word_count(int action, char **words)
{
	bool needs_event = action == 'e' || action == 'u' || action == 'E';
	if (needs_event && !words[0])
		return error_create("-%c needs an event, such as cpu-clock:100000", action);
	if (action == 'e' || !words[0])
		return NULL;
	const char *surplus = needs_event || !action ? words[1] : words[0];
	return surplus ? error_create("%s: one argument too many (see ophelp --help)", surplus)
		       : NULL;
}

static struct error *answer(struct query *query, char **words)
{
	TRY(check_word_count(query->action, words));
	TRY(catalog_choose_cpu(&query->catalog, query->cpu_type));
	switch (query->action) {
	case 'r':
		puts(query->catalog.cpu_type);
		return NULL;
	case 'd':
		return print_default_event(query);
	case 'e':
		return check_events(query, words);
	case 'u':
	case 'E':
		return print_mask(query, words[0]);
	default:
		break;
	}
	if (words[0])
		return print_code(query, words[0]);
	TRY(catalog_fill(&query->catalog));
	if (query->action == 'X')
		listing_print_xml(&query->catalog);
	else
		listing_print_text(&query->catalog);
	return NULL;
}

int main(int argc, char **argv)
{
	(void)argc;
	AUTO(query_deinit) struct query query = {0};
	const struct option_group group = {specs, apply, &query};
	char **words;
	struct error *error = command_parse(&ophelp_command, &group, 1, argv, &words);
	return command_finish(&ophelp_command, error || !words ? error : answer(&query, words));
}
