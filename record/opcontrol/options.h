#ifndef OPKIT_OPCONTROL_OPTIONS_H
#define OPKIT_OPCONTROL_OPTIONS_H

#include "format/base/command_line.h"
#include "format/base/notes.h"
#include "record/opcontrol/settings.h"

extern const struct command opcontrol_command;

/* Each is the key of its option. */
enum action {
	ACTION_NONE,
	ACTION_START = 's',
	ACTION_DUMP = 'd',
	ACTION_STOP = 't',
	ACTION_SHUTDOWN = 'h',
	ACTION_LIST_EVENTS = 'l',
	ACTION_INIT = OPTION_LONG_ONLY,
	ACTION_DEINIT,
	ACTION_START_DAEMON,
	ACTION_RESET,
	ACTION_SAVE,
	ACTION_STATUS,
	ACTION_END
};

/* It starts zeroed. */
struct opcontrol_options {
	enum action action;
	const char *saved_name;
	struct settings given; /* what was not given is NULL */
	bool gives_events;
	const char *last_setting; /* the name of its option; --session-dir does not count */
	bool says_setup, is_verbose, awaits_verbose_list;
	bool keeps_settings; /* rather than use --session-dir for this call only */
	bool is_answered;    /* by --help or the like: there is nothing more to do */
	struct notes notes;
};

struct error *opcontrol_options_parse(char **argv, struct opcontrol_options *ret);
void opcontrol_options_deinit(struct opcontrol_options *options);

/* Lays what was given over the settings, which then borrow from the options. */
void opcontrol_options_apply(const struct opcontrol_options *options, struct settings *settings);

#endif
