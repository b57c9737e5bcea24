#ifndef OPKIT_OPERF_OPTIONS_H
#define OPKIT_OPERF_OPTIONS_H

#include "format/base/command_line.h"
#include "record/session/recorder.h"

extern const struct command operf_command;

/* It starts zeroed. */
struct operf_options {
	struct recorder_request request;
	char *const *command;  /* NULL unless one is to be run */
	unsigned scopes_given; /* a bit for each kind */
	bool is_answered;      /* by --help or the like: there is nothing more to do */
};

struct error *operf_options_parse(char **argv, struct operf_options *ret);
void operf_options_deinit(struct operf_options *options);

#endif
