#include "tools/opreport/options.h"

#include <stdio.h>

#include "format/base/buffer.h"
#include "format/base/command_line.h"
#include "format/base/text.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/spec/selection.h"

enum {
	OPTION_TREE = OPTION_TOOL,
	OPTION_BOTTOM_UP,
	OPTION_FORMAT,
	OPTION_INLINES,
	OPTION_NO_INLINES,
	OPTION_SEPARATE,
	OPTION_COMPARE,
	OPTION_FAIL_ABOVE,
	OPTION_PER,
	OPTION_COUNTERS,
	OPTION_INTERVAL,
	OPTION_CALLS,
	OPTION_SUMMARY,
	OPTION_FOLD,
};

/* A tree of everything is too long to read. */
#define DEFAULT_TREE_THRESHOLD 0.5

static const struct command command = {
	.name = "opreport",
	.usage = "[OPTIONS] [SPECIFICATION]",
	.summary =
		"Shows where the samples of a recording fell: by image, symbol, address or caller.",
	.examples = "  opreport --summary               the last recording, on one screen\n"
		    "  opreport -l /var/lib/opkit since:14:05 until:14:10\n"
		    "  opreport -l -t 1                 functions with 1% or more of the last "
		    "recording\n"
		    "  opreport --tree run.opa comm:cc1plus time:2-5\n"
		    "  opreport --fail-above=5 { old.opa } { new.opa }\n",
};

static const struct option_spec specs[] = {
	{"summary", OPTION_SUMMARY, NULL,
	 "show the hottest functions, lines and path on one screen"},
	{"symbols", 'l', NULL, "list symbols, not images"},
	{"details", 'd', NULL, "list each symbol's addresses"},
	{"callgraph", 'c', NULL, "list each symbol's callers and callees"},
	{"tree", OPTION_TREE, NULL, "show the call tree, from the outermost frames down"},
	{"bottom-up", OPTION_BOTTOM_UP, NULL, "show the call tree, from the leaves up"},
	{"fold", OPTION_FOLD, NULL, "show the call tree with recursion and single calls folded"},
	{"inlines", OPTION_INLINES, NULL, "with -l, charge inlined functions as rows"},
	{"no-inlines", OPTION_NO_INLINES, NULL, "with -c or --tree, leave inlined functions out"},
	{"compare", OPTION_COMPARE, NULL,
	 "with { OLD } { NEW }, show both costs and mark real changes"},
	{"fail-above", OPTION_FAIL_ABOVE, "PCT",
	 "compare, and exit with 2 if a cost really grew by over PCT"},
	{"per", OPTION_PER, "BASIS", COST_BASIS_HELP},
	{"counters", OPTION_COUNTERS, NULL, "show each JVM's safepoints, locks, GC and JIT time"},
	{"interval", OPTION_INTERVAL, "SECONDS", "show those counters for each interval"},
	{"calls", OPTION_CALLS, NULL,
	 "list the calls that libmtrace counted, with the time for each"},
	{"debug-info", 'g', NULL, "add each symbol's source file and line"},
	{"show-address", 'w', NULL, "add each symbol's address"},
	{"accumulated", 'a', NULL, "add running totals"},
	{"threshold", 't', "PCT", "hide rows under PCT percent (0; for a tree, 0.5)"},
	{"sort", 's', "LIST", "by sample, image, app-name, symbol, debug or vma"},
	{"reverse-sort", 'r', NULL, "reverse the order"},
	{"separate", OPTION_SEPARATE, "LIST", "give each cpu, tid, tgid or state its own columns"},
	{"long-filenames", 'f', NULL, "show whole paths"},
	{"no-header", 'n', NULL, "leave out the preamble and the headings"},
	{"global-percent", '%', NULL, "make nested rows shares of the whole"},
	{"format", OPTION_FORMAT, "FORMAT", "text (the default), json or csv"},
	{"xml", 'X', NULL, "write OProfile's XML"},
	{"output-file", 'o', "FILE", "write to FILE; - is stdout"},
	{0},
};

static bool sorts_by(const struct report_options *options, enum sort_key key)
{
	for (size_t i = 0; i < options->sort_count; i++)
		if (options->sort[i] == key)
			return true;
	return false;
}

static void add_sort_key(struct report_options *options, enum sort_key key)
{
	if (!sorts_by(options, key))
		options->sort[options->sort_count++] = key;
}

static struct error *parse_sort(struct report_options *options, const char *value)
{
	static const char *const names[] = {"sample", "image", "app-name", "symbol",
					    "debug",  "vma",   NULL};
	AUTO(string_list_deinit) struct string_list items = {0};
	list_split(value, &options->query->arena, &items);
	array_for_each(item, &items) {
		unsigned key = 0;
		TRY(option_parse_choice("--sort", *item, names, &key));
		add_sort_key(options, key);
	}
	return NULL;
}

static struct error *parse_interval(const char *value, uint64_t *ret)
{
	char *end;
	double seconds = strtod(value, &end);
	/* Counters are read every 0.05 s. */
	if (end == value || (*end && strcmp(end, "s") != 0) || !(seconds >= 0.1 && seconds <= 1e9))
		return error_create("--interval=%s: give seconds, from 0.1 up, such as 1 or 2.5",
				    value);
	*ret = (uint64_t)(seconds * 1e9 + 0.5);
	return NULL;
}

static bool *switch_of(struct report_options *options, int key)
{
	const struct {
		int key;
		bool *value;
	} switches[] = {
		{'l', &options->symbols},
		{'d', &options->details},
		{'c', &options->call_graph},
		{'g', &options->debug_info},
		{'w', &options->addresses},
		{'a', &options->accumulated},
		{'r', &options->reverse},
		{'f', &options->long_names},
		{'n', &options->no_header},
		{'%', &options->global_percent},
		{'X', &options->xml},
		{OPTION_TREE, &options->tree},
		{OPTION_INLINES, &options->inlines},
		{OPTION_NO_INLINES, &options->no_inlines},
		{OPTION_COMPARE, &options->compare},
		{OPTION_COUNTERS, &options->counters},
		{OPTION_CALLS, &options->calls},
		{OPTION_SUMMARY, &options->summary},
		{OPTION_FOLD, &options->folds},
	};
	size_t i = 0;
	while (i + 1 < COUNT_OF(switches) && switches[i].key != key)
		i++;
	return switches[i].value;
}

static struct error *apply(void *settings, int key, const char *value)
{
	static const char *const formats[] = {"text", "json", "csv", NULL};
	struct report_options *options = settings;
	unsigned choice = 0;
	switch (key) {
	case OPTION_BOTTOM_UP:
		options->tree = true;
		options->tree_direction = TREE_BOTTOM_UP;
		return NULL;
	case OPTION_FAIL_ABOVE:
		options->compare = options->has_fail_above = true;
		return option_parse_percent("--fail-above", value, 1e6, &options->fail_above);
	case OPTION_PER:
		return cost_basis_parse(value, &options->query->basis);
	case OPTION_INTERVAL:
		options->counters = true;
		return parse_interval(value, &options->interval_ns);
	case 't':
		options->has_threshold = true;
		return option_parse_percent("--threshold", value, 100, &options->threshold);
	case 's':
		return parse_sort(options, value);
	case OPTION_SEPARATE:
		TRY(option_parse_dimensions(options->query, "--separate", value,
					    &options->query->separated));
		options->query->separated |= options->query->separated & BY_TID ? BY_TGID : 0;
		return NULL;
	case OPTION_FORMAT:
		TRY(option_parse_choice("--format", value, formats, &choice));
		options->format = choice;
		return NULL;
	case 'o':
		options->output_path = value;
		return NULL;
	default:
		*switch_of(options, key) = true;
		return NULL;
	}
}

static struct error *check_combination(const struct report_options *o)
{
	const struct query *query = o->query;
	bool is_differential = query->specification.is_differential;
	bool filters_symbols = query->included_symbols.count || query->excluded_symbols.count;
	const struct {
		bool is_broken;
		const char *rule;
	} rules[] = {
		{o->summary && (o->symbols || o->counters || o->calls || o->xml ||
				is_differential || o->format != FORMAT_TEXT || query->separated),
		 "--summary is a report of its own, as text, on one profile: give no other"},
		{(o->counters || o->calls) &&
			 (o->counters + o->calls + o->symbols + o->xml + is_differential > 1),
		 "--counters and --calls are reports of their own, on one profile: give no other"},
		{(o->counters || o->calls) && query_splits_processes(query),
		 "counters and call counts are for whole processes: select by tgid:, comm: or "
		 "host:"},
		{o->calls && selection_has_time(&query->specification.current),
		 "call counts are for the whole recording: leave out time:, since: and until:"},
		{o->xml && (o->accumulated || o->global_percent || o->tree ||
			    o->format != FORMAT_TEXT),
		 "-X does not go with -a, -%, --tree or --format"},
		{o->xml && query->separated & BY_STATE,
		 "OProfile's XML has no place for states: choose one with state:, or use --format"},
		{o->compare && !is_differential,
		 "--compare and --fail-above need two profiles: { OLD } { NEW }"},
		{query->basis && !is_differential, "--per needs two profiles: { OLD } { NEW }"},
		{!o->symbols && (o->debug_info || o->accumulated || o->addresses ||
				 (filters_symbols && !o->calls) || sorts_by(o, SORT_VMA)),
		 "-g, -a, -w, -i, -e and -s vma are about symbols: add -l"},
		{is_differential && (o->call_graph || o->details || o->xml || o->tree),
		 "differential profiles do not go with -c, -d, -X or --tree"},
		{is_differential && !o->symbols, "differential profiles list symbols: add -l"},
		{o->call_graph + o->details + o->tree > 1,
		 "-c, -d and --tree are different reports: give one"},
		{o->symbols && o->global_percent && !o->details && !o->call_graph,
		 "-% is about nested rows: with -l, add -d or -c"},
		{query->merged & BY_APPLICATION && query->exclude_dependent,
		 "-m lib does not go with -x, and -m all includes lib"},
		{o->inlines && o->no_inlines, "--inlines and --no-inlines contradict each other"},
		{o->tree && filters_symbols,
		 "-i and -e do not go with --tree: use focus:NAME and ignore:NAME"},
	};
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (rules[i].is_broken)
			return error_create("%s", rules[i].rule);
	return NULL;
}

/* In OProfile's words. */
static void announce_directory(const char *directory)
{
	fprintf(stderr, "Using %s/samples/ for samples directory.\n", directory);
}

static void put_word(struct buffer *text, const char *option, const char *value)
{
	if (!value)
		return;
	AUTO_FREE char *word = mem_printf("%s%s", option, value);
	AUTO_FREE char *quoted = text_join_command((const char *const[]){word}, 1);
	buffer_put_u8(text, ' ');
	buffer_put_text(text, quoted);
}

static const char *describe_subject(struct query *query, char *const *words)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	put_word(&text, "--session-dir=", query->session_directory);
	put_word(&text, "--root=", query->search.root);
	array_for_each(directory, &query->search.directories)
		put_word(&text, "--image-path=", *directory);
	for (; *words; words++)
		put_word(&text, "", *words);
	buffer_put_u8(&text, 0);
	return arena_printable(&query->arena, (const char *)text.items);
}

struct error *report_options_parse(struct report_options *options, struct query *query, char **argv)
{
	options->query = query;
	options->command_line = query_command_line(query, command.name, argv);
	query->announce_directory = announce_directory;
	char **words;
	TRY(query_parse_options(query, &command, (struct option_group){specs, apply, options},
				WITH_SYMBOL_OPTIONS, argv, &words));
	if (query->is_answered)
		return NULL;
	TRY(specification_parse(&query->specification, words));
	options->subject = describe_subject(query, words);
	options->tree |= options->folds;
	if (options->summary) {
		query->merged |= BY_CPU | BY_TID | BY_TGID;
		query->announce_directory = NULL;
	}
	/* Call counts are always added up, but need each JVM's time apart. */
	if (options->calls)
		query->merged &= ~(unsigned)BY_TGID;
	options->addresses |= options->details;
	options->symbols |= options->details || options->call_graph || options->tree ||
			    options->inlines || options->compare;
	TRY(check_combination(options));
	if (options->call_graph || options->tree)
		options->inlines = !options->no_inlines;
	if (options->tree && !options->has_threshold)
		options->threshold = DEFAULT_TREE_THRESHOLD;
	if (options->xml && options->sort_count) {
		notes_add(&query->notes, "warning: -s is ignored with -X");
		options->sort_count = 0;
	}
	options->sorts_by_line = sorts_by(options, SORT_DEBUG);
	for (enum sort_key key = 0; key < SORT_KEYS; key++)
		add_sort_key(options, key);
	return NULL;
}
