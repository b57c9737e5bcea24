/* What every command shares: one table of options for getopt_long and --help, and its messages. */
#ifndef OPKIT_BASE_COMMAND_LINE_H
#define OPKIT_BASE_COMMAND_LINE_H

#include <stdbool.h>

#include "format/base/error.h"
#include "format/base/notes.h"

/* Keys below this are the letters of short options. */
enum {
	OPTION_LONG_ONLY = 256
};

/*
 * The man pages and bash completion are made from --help. Completion offers the words of a `help`
 * that lists them as "a, b or c", with any remarks in brackets, and files for a value named FILE,
 * PATH, DIR or DIRS, or whose help speaks of directories or binaries.
 */
struct option_spec {
	const char *name;
	int key;
	const char *value_name; /* NULL for a switch; "[=NAME]" if the value may be left out */
	const char *help;
};

struct option_group {
	/* Ends with an entry that has no name. Its help, if any, is a further section of --help. */
	const struct option_spec *specs;
	struct error *(*apply)(void *settings, int key, const char *value);
	void *settings;
};

struct command {
	const char *name;
	const char *usage;
	const char *summary;
	const char *examples;
	/* Options end at the first other word, and may be abbreviated, as in OProfile's operf. */
	bool wraps_command;
	bool helps_on_stderr; /* as OProfile's opcontrol does */
};

/*
 * Applies the options and leaves the other words in *words_ret, which ends with NULL. Answers
 * --help, --usage and --version itself, and then sets *words_ret to NULL. Their letters go to
 * the command's own options, if it has any with the same, and so do those of later groups.
 */
struct error *command_parse(const struct command *command, const struct option_group *groups,
			    size_t group_count, char **argv, char ***words_ret);

/* Prints "COMMAND: MESSAGE" on stderr, made safe for a terminal. */
PRINTF_LIKE(2, 3) void command_say(const struct command *command, const char *format, ...);
/* Likewise for the notes that have not been printed yet. */
void command_say_notes(const struct command *command, struct notes *notes);

/* Prints and destroys the error, if any, and checks stdout. Returns the exit status, 0 or 1. */
int command_finish(const struct command *command, struct error *error);

#endif
