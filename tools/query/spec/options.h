/* The options and the start-up that the report tools share. */
#ifndef OPKIT_SPEC_OPTIONS_H
#define OPKIT_SPEC_OPTIONS_H

#include "format/base/command_line.h"
#include "format/base/notes.h"
#include "format/elf/search.h"
#include "tools/query/spec/selection.h"

enum demangling {
	DEMANGLE_NORMAL,
	DEMANGLE_NONE,
	DEMANGLE_SMART
};

/* What can be kept apart, or merged. */
enum dimension {
	BY_CPU = 1,
	BY_TID = 2,
	BY_TGID = 4,
	BY_APPLICATION = 8,
	BY_UNIT_MASK = 16,
	BY_ALL = 31,
	BY_STATE = 32, /* only ever on request, so there is no need to merge it */
};

enum frame_choice {
	FRAMES_ALL,
	FRAMES_MANAGED,
	FRAMES_NATIVE,
	FRAMES_WITHOUT_PYTHON, /* whose time is spent in the interpreter's own code, unlike a JIT's
				*/
};

enum cost_basis {
	PER_UNDECIDED,
	PER_RUN,
	PER_SECOND
};

/* Tools number their own long options from OPTION_TOOL. */
enum {
	OPTION_SESSION_DIR = OPTION_LONG_ONLY,
	OPTION_DEBUGINFOD,
	OPTION_VMLINUX,
	OPTION_ALLOW_SOURCE,
	OPTION_REDACT,
	OPTION_FULL_COMMAND,
	OPTION_FRAMES,
	OPTION_TOOL
};

struct redactor;

/* One run of a tool. It starts zeroed, and must not move. */
struct query {
	const struct command *command;
	const char *session_directory;
	const char *vmlinux;
	struct elf_search search;
	bool uses_debuginfod;
	enum demangling demangling;
	enum frame_choice frames;
	bool keeps_stored_frames; /* with FRAMES_ALL, so that a copy can still show any */
	unsigned merged;          /* dimensions */
	unsigned separated;       /* dimensions, besides those that the recording asks for */
	bool exclude_dependent;
	enum cost_basis basis; /* see cost_basis.h */
	struct string_list included_symbols, excluded_symbols;
	struct string_list source_directories, source_bases;
	struct string_list allowed_sources; /* real paths */
	struct redactor *redactor;          /* NULL without --redact */
	bool keeps_full_command;
	struct specification specification;
	bool is_answered; /* by --help or the like: there is nothing more to do */
	/* May be NULL. Gets the session directory, fit to print, if the user named none. */
	void (*announce_directory)(const char *directory);
	struct notes notes;
	struct arena arena;
};

enum shared_options {
	WITHOUT_SYMBOL_OPTIONS,
	WITH_SYMBOL_OPTIONS = 1,
	WITH_SOURCE_OPTIONS = 2,
	WITH_REDACT_OPTION = 4,
	WITH_COMMAND_OPTION = 8,
};

struct error *query_parse(struct query *query, const struct command *command,
			  struct option_group own, unsigned shared, char **argv);
/* Likewise, but the other words are left to the caller. */
struct error *query_parse_options(struct query *query, const struct command *command,
				  struct option_group own, unsigned shared, char **argv,
				  char ***words_ret);
/* As OProfile quotes it in its output. Take it before parsing, which reorders the words. */
const char *query_command_line(struct query *query, const char *name, char *const *argv);
/* For tools that take no { OLD } { NEW }. */
struct error *query_refuse_differential(const struct query *query);
/* Whether the specification picks among the samples of a process, other than by time. */
bool query_splits_processes(const struct query *query);
/* Prints the notes and the error, releases everything, and returns the exit status. */
int query_finish(struct query *query, struct error *error);

/* For the tools' own options. "5%" and "5" are the same. */
struct error *option_parse_percent(const char *option, const char *value, double highest,
				   double *ret);
/* The index of the value among `choices`, which ends with NULL. */
struct error *option_parse_choice(const char *option, const char *value, const char *const *choices,
				  unsigned *ret);
struct error *option_parse_dimensions(struct query *query, const char *option, const char *value,
				      unsigned *ret);

#endif
