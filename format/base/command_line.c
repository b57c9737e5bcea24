#include "format/base/command_line.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

enum {
	HELP_COLUMN = 32,
	/* Added to the key of a standard option whose letter the command has taken. */
	LETTER_TAKEN = 1 << 20,
};

enum {
	STANDARD_HELP,
	STANDARD_USAGE,
	STANDARD_VERSION,
};

static const struct option_spec standard_specs[] = {
	[STANDARD_HELP] = {"help", 'h', NULL, "show this help"},
	[STANDARD_USAGE] = {"usage", 'u', NULL, "show the usage line"},
	[STANDARD_VERSION] = {"version", 'v', NULL, "show the version"},
	{0},
};

struct parser {
	const struct command *command;
	ARRAY(const struct option_spec *) specs;
	ARRAY(const struct option_group *) groups; /* of each spec; NULL for a standard one */
	ARRAY(struct option) long_options;
	struct buffer short_options;
	const char *further_help;
	struct option_spec standard[COUNT_OF(standard_specs)];
};

static void parser_deinit(struct parser *parser)
{
	array_deinit(&parser->specs);
	array_deinit(&parser->groups);
	array_deinit(&parser->long_options);
	array_deinit(&parser->short_options);
}

static bool has_optional_value(const struct option_spec *spec)
{
	return spec->value_name && text_starts_with(spec->value_name, "[=");
}

static bool is_taken(const struct parser *parser, int key)
{
	array_for_each(spec, &parser->specs)
		if ((*spec)->key == key)
			return true;
	return false;
}

static bool has_letter(const struct parser *parser, const struct option_spec *spec)
{
	size_t first = 0;
	while (parser->specs.items[first]->key != spec->key)
		first++;
	return spec->key < OPTION_LONG_ONLY && parser->specs.items[first] == spec;
}

static void add_specs(struct parser *parser, const struct option_spec *specs,
		      const struct option_group *group)
{
	const struct option_spec *spec = specs;
	for (; spec->name; spec++) {
		int has_value = spec->value_name ? required_argument : no_argument;
		if (has_optional_value(spec))
			has_value = optional_argument;
		array_push(&parser->specs, spec);
		array_push(&parser->groups, group);
		array_push(&parser->long_options,
			   (struct option){spec->name, has_value, NULL, spec->key});
		if (!has_letter(parser, spec))
			continue;
		buffer_put_u8(&parser->short_options, (uint8_t)spec->key);
		if (spec->value_name)
			buffer_put_u8(&parser->short_options, ':');
		if (has_optional_value(spec))
			buffer_put_u8(&parser->short_options, ':');
	}
	if (spec->help)
		parser->further_help = spec->help;
}

static void add_standard_specs(struct parser *parser)
{
	memcpy(parser->standard, standard_specs, sizeof(standard_specs));
	for (struct option_spec *spec = parser->standard; spec->name; spec++)
		if (is_taken(parser, spec->key))
			spec->key += LETTER_TAKEN;
	add_specs(parser, parser->standard, NULL);
}

static void print_help(const struct parser *parser, FILE *stream)
{
	fprintf(stream, "\n%s\n\nOptions:\n", parser->command->summary);
	array_for_each(item, &parser->specs) {
		const struct option_spec *spec = *item;
		int width = has_letter(parser, spec) ? fprintf(stream, "  -%c, ", spec->key)
						     : fprintf(stream, "      ");
		width += fprintf(stream, "--%s", spec->name);
		if (spec->value_name)
			width += fprintf(stream, "%s%s", has_optional_value(spec) ? "" : "=",
					 spec->value_name);
		fprintf(stream, "%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "",
			spec->help);
	}
	if (parser->further_help)
		fprintf(stream, "\n%s", parser->further_help);
	fprintf(stream, "\nExamples:\n%s", parser->command->examples);
}

static void answer_standard_option(const struct parser *parser, int key)
{
	FILE *stream = parser->command->helps_on_stderr ? stderr : stdout;
	/* Scripts take the version from the third word. */
	if (key == parser->standard[STANDARD_VERSION].key)
		printf("%s: opkit %s\n", parser->command->name, OPKIT_VERSION);
	else
		fprintf(stream, "Usage: %s %s\n", parser->command->name, parser->command->usage);
	if (key == parser->standard[STANDARD_HELP].key)
		print_help(parser, stream);
}

static struct error *bad_option(const struct parser *parser, const char *word, const char *problem)
{
	return error_create("%s: %s (see %s --help)", word, problem, parser->command->name);
}

static struct error *rejected_option(const struct parser *parser, const char *last_word, int key)
{
	const char letter[] = {'-', (char)optopt, 0};
	if (key == ':')
		return bad_option(parser, last_word, "missing argument");
	array_for_each(spec, &parser->specs)
		if ((*spec)->key == optopt)
			return bad_option(parser, last_word, "takes no argument");
	return bad_option(parser, optopt ? letter : last_word,
			  !optopt && parser->command->wraps_command ? "unknown or ambiguous option"
								    : "unknown option");
}

static struct error *apply_options(struct parser *parser, char **argv, char ***words_ret)
{
	int argc = 0;
	while (argv[argc])
		argc++;
	optind = 0;
	for (;;) {
		int long_index = -1;
		optopt = 0;
		int key = getopt_long(argc, argv, (const char *)parser->short_options.items,
				      parser->long_options.items, &long_index);
		if (key == -1)
			break;
		if (key == '?' && optopt == '?')
			key = parser->standard[STANDARD_HELP].key;
		if (key == '?' || key == ':')
			return rejected_option(parser, argv[optind - 1], key);
		/* An abbreviation that works today would break when another option is added. */
		if (long_index >= 0 && !parser->command->wraps_command) {
			const char *word = argv[optind - 1 - (optarg == argv[optind - 1])];
			if (strcspn(word + 2, "=") != strlen(parser->specs.items[long_index]->name))
				return bad_option(parser, word, "unknown option");
		}
		size_t i = long_index >= 0 ? (size_t)long_index : 0;
		while (parser->specs.items[i]->key != key)
			i++;
		const struct option_group *group = parser->groups.items[i];
		if (!group) {
			answer_standard_option(parser, key);
			return NULL;
		}
		TRY(group->apply(group->settings, key, optarg));
	}
	*words_ret = argv + optind;
	return NULL;
}

struct error *command_parse(const struct command *command, const struct option_group *groups,
			    size_t group_count, char **argv, char ***words_ret)
{
	AUTO(parser_deinit) struct parser parser = {.command = command};
	if (command->wraps_command)
		buffer_put_u8(&parser.short_options, '+');
	buffer_put_u8(&parser.short_options, ':');
	for (size_t i = 0; i < group_count; i++)
		add_specs(&parser, groups[i].specs, &groups[i]);
	add_standard_specs(&parser);
	buffer_put_u8(&parser.short_options, 0);
	array_push(&parser.long_options, (struct option){0});
	*words_ret = NULL;
	return apply_options(&parser, argv, words_ret);
}

void command_say(const struct command *command, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *message = mem_vprintf(format, arguments);
	va_end(arguments);
	AUTO_FREE char *printable = text_printable(message);
	fprintf(stderr, "%s: %s\n", command->name, printable);
}

void command_say_notes(const struct command *command, struct notes *notes)
{
	for (const char *line; (line = notes_take(notes));)
		command_say(command, "%s", line);
}

int command_finish(const struct command *command, struct error *error)
{
	if (!error && (fflush(stdout) != 0 || ferror(stdout)))
		error = error_from_errno("cannot write the output");
	if (!error)
		return 0;
	command_say(command, "%s", error->message);
	error_destroy(error);
	return 1;
}
