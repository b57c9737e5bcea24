#include "tools/query/spec/options.h"

#include <stdio.h>
#include <sys/resource.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "tools/query/spec/redactor.h"

static const struct option_spec place_specs[] = {
	{"session-dir", OPTION_SESSION_DIR, "DIR",
	 "where sessions are (./oprofile_data, else /var/lib/oprofile)"},
	{"image-path", 'p', "DIRS", "also search these trees for binaries and debug files"},
	{"root", 'R', "DIR", "look binaries up under DIR, not under /"},
	{"vmlinux", OPTION_VMLINUX, "FILE", "the recorded kernel's image, for its lines and code"},
	{"debuginfod", OPTION_DEBUGINFOD, NULL, "download what is missing from $DEBUGINFOD_URLS"},
	{"frames", OPTION_FRAMES, "KIND",
	 "all (the default), managed (Java, Python, JavaScript) or native"},
	{"verbose", 'V', "LIST", "accepted for OProfile's sake; it has no effect"},
	{.help = specification_help},
};

static const struct option_spec symbol_specs[] = {
	{"include-symbols", 'i', "LIST", "only these symbols: raw or printed names, or globs"},
	{"exclude-symbols", 'e', "LIST", "all symbols but these"},
	{"exclude-dependent", 'x', NULL, "only samples in the application's own file"},
	{"demangle", 'D', "MODE", "none, normal (the default) or smart"},
	{"merge", 'm', "LIST", "add up over cpu, tid, tgid, lib, unitmask or all"},
	{0},
};

static const struct option_spec source_specs[] = {
	{"search-dirs", 'd', "LIST", "look for sources under these directories first"},
	{"base-dirs", 'b', "LIST", "take these prefixes off source paths before that search"},
	{"allow-source", OPTION_ALLOW_SOURCE, "PATH",
	 "read this file, or any under this directory, if the profile names it"},
	{0},
};

static const struct option_spec redact_specs[] = {
	{"redact", OPTION_REDACT, NULL,
	 "remove host and user names, command lines and directories"},
	{0},
};

static const struct option_spec command_specs[] = {
	{"full-command", OPTION_FULL_COMMAND, NULL,
	 "keep the recorded command's arguments, with secrets masked"},
	{0},
};

struct error *option_parse_percent(const char *option, const char *value, double highest,
				   double *ret)
{
	char *end;
	*ret = strtod(value, &end);
	if (end == value || strcmp(end + (*end == '%'), "") != 0 || !(*ret >= 0 && *ret <= highest))
		return error_create("%s=%s: give a percentage from 0 to %.0f, such as 0.5", option,
				    value, highest);
	return NULL;
}

struct error *option_parse_choice(const char *option, const char *value, const char *const *choices,
				  unsigned *ret)
{
	AUTO(buffer_deinit) struct buffer known = {0};
	for (unsigned i = 0; choices[i]; i++) {
		if (strcasecmp(value, choices[i]) == 0) {
			*ret = i;
			return NULL;
		}
		buffer_put_bytes(&known, ", ", i ? 2 : 0);
		buffer_put_text(&known, choices[i]);
	}
	return error_create("%s=%s: choose from %.*s", option, value, (int)known.count,
			    (const char *)known.items);
}

struct error *option_parse_dimensions(struct query *query, const char *option, const char *value,
				      unsigned *ret)
{
	static const char *const merged[] = {"cpu",     "tid",      "tgid", "lib",
					     "library", "unitmask", "all",  NULL};
	static const char *const separated[] = {"cpu", "tid", "tgid", "state", NULL};
	static const unsigned bits[] = {BY_CPU,         BY_TID,       BY_TGID, BY_APPLICATION,
					BY_APPLICATION, BY_UNIT_MASK, BY_ALL};
	const char *const *names = ret == &query->separated ? separated : merged;
	AUTO(string_list_deinit) struct string_list items = {0};
	list_split(value, &query->arena, &items);
	array_for_each(item, &items) {
		unsigned choice = 0;
		TRY(option_parse_choice(option, *item, names, &choice));
		*ret |= strcmp(names[choice], "state") == 0 ? BY_STATE : bits[choice];
	}
	return NULL;
}

static struct error *check_directory(const char *option, const char *path)
{
	return file_is_directory(path) ? NULL
				       : error_create("%s: %s is not a directory", option, path);
}

static struct error *allow_source(struct query *query, const char *path)
{
	char *real = realpath(path, NULL);
	if (!real)
		return error_from_errno("--allow-source: cannot find %s", path);
	array_push(&query->allowed_sources, arena_take(&query->arena, real));
	return NULL;
}

static struct error *apply(void *settings, int key, const char *value)
{
	static const char *const demanglings[] = {"normal", "none", "smart", NULL};
	static const char *const frame_choices[] = {"all", "managed", "native", NULL};
	struct query *query = settings;
	unsigned choice = 0;
	switch (key) {
	case OPTION_SESSION_DIR:
		query->session_directory = value;
		return check_directory("--session-dir", value);
	case 'p':
		list_split(value, &query->arena, &query->search.directories);
		array_for_each(directory, &query->search.directories)
			TRY(check_directory("--image-path", *directory));
		break;
	case 'R':
		query->search.root = value;
		return check_directory("--root", value);
	case OPTION_VMLINUX:
		query->vmlinux = value;
		return access(value, R_OK) == 0
			       ? NULL
			       : error_from_errno("--vmlinux: cannot read %s", value);
	case OPTION_DEBUGINFOD:
		query->uses_debuginfod = true;
		break;
	case 'i':
	case 'e':
		list_split(value, &query->arena,
			   key == 'i' ? &query->included_symbols : &query->excluded_symbols);
		break;
	case 'd':
	case 'b':
		list_split(value, &query->arena,
			   key == 'd' ? &query->source_directories : &query->source_bases);
		break;
	case OPTION_ALLOW_SOURCE:
		return allow_source(query, value);
	case OPTION_REDACT:
		query->redactor = arena_zeroed(&query->arena, sizeof(*query->redactor));
		break;
	case OPTION_FULL_COMMAND:
		query->keeps_full_command = true;
		break;
	case OPTION_FRAMES:
		TRY(option_parse_choice("--frames", value, frame_choices, &choice));
		query->frames = choice;
		break;
	case 'x':
		query->exclude_dependent = true;
		break;
	case 'D':
		TRY(option_parse_choice("--demangle", value, demanglings, &choice));
		query->demangling = choice;
		break;
	case 'm':
		TRY(option_parse_dimensions(query, "--merge", value, &query->merged));
		query->merged |= query->merged & BY_TGID ? BY_TID : 0;
		break;
	default:
		break;
	}
	return NULL;
}

/* Each binary and debug file of a profile stays open. */
static void allow_most_open_files(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct error *query_parse_options(struct query *query, const struct command *command,
				  struct option_group own, unsigned shared, char **argv,
				  char ***words_ret)
{
	allow_most_open_files();
	query->command = command;
	query->search.notes = &query->notes;
	struct option_group groups[6] = {own};
	size_t count = 1;
	if (shared & WITH_REDACT_OPTION)
		groups[count++] = (struct option_group){redact_specs, apply, query};
	if (shared & WITH_COMMAND_OPTION)
		groups[count++] = (struct option_group){command_specs, apply, query};
	if (shared & WITH_SOURCE_OPTIONS)
		groups[count++] = (struct option_group){source_specs, apply, query};
	groups[count++] = (struct option_group){place_specs, apply, query};
	if (shared & WITH_SYMBOL_OPTIONS)
		groups[count++] = (struct option_group){symbol_specs, apply, query};
	TRY(command_parse(command, groups, count, argv, words_ret));
	if (*words_ret && query->source_bases.count && !query->source_directories.count)
		return error_create("--base-dirs says what to take off a path; add --search-dirs "
				    "to say what to put there");
	if (query->redactor && query->keeps_full_command)
		return error_create(
			"--full-command does not go with --redact, which removes the command");
	query->is_answered = !*words_ret;
	return NULL;
}

struct error *query_parse(struct query *query, const struct command *command,
			  struct option_group own, unsigned shared, char **argv)
{
	char **words;
	TRY(query_parse_options(query, command, own, shared, argv, &words));
	return words ? specification_parse(&query->specification, words) : NULL;
}

const char *query_command_line(struct query *query, const char *name, char *const *argv)
{
	AUTO(buffer_deinit) struct buffer line = {0};
	for (size_t i = 0; argv[i]; i++) {
		buffer_put_string(&line, i ? argv[i] : name);
		*array_last(&line) = ' ';
	}
	buffer_put_u8(&line, 0);
	return arena_printable(&query->arena, (const char *)line.items);
}

struct error *query_refuse_differential(const struct query *query)
{
	return query->specification.is_differential
		       ? error_create(
				 "differential profiles not allowed; opreport and opview take them")
		       : NULL;
}

int query_finish(struct query *query, struct error *error)
{
	/* On a terminal the notes then stand after the report, where they are seen. */
	fflush(stdout);
	command_say_notes(query->command, &query->notes);
	specification_deinit(&query->specification);
	array_deinit(&query->search.directories);
	array_deinit(&query->included_symbols);
	array_deinit(&query->excluded_symbols);
	array_deinit(&query->source_directories);
	array_deinit(&query->source_bases);
	array_deinit(&query->allowed_sources);
	if (query->redactor)
		redactor_deinit(query->redactor);
	notes_deinit(&query->notes);
	arena_deinit(&query->arena);
	return command_finish(query->command, error);
}

bool query_splits_processes(const struct query *query)
{
	static const enum tag tags[] = {
		TAG_IMAGE,  TAG_LIB_IMAGE, TAG_IMAGE_EXCLUDE, TAG_LIB_IMAGE_EXCLUDE,
		TAG_CPU,    TAG_TID,       TAG_THREAD,        TAG_FOCUS,
		TAG_IGNORE, TAG_STATE,     TAG_IDLE,          TAG_NONE};
	const struct selection *selection = &query->specification.current;
	bool splits = query->exclude_dependent;
	for (size_t i = 0; i < COUNT_OF(tags); i++)
		splits |= selection->texts[tags[i]].count || selection->numbers[tags[i]].count;
	return splits;
}
