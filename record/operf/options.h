#ifndef OPKIT_OPERF_OPTIONS_H
#define OPKIT_OPERF_OPTIONS_H

#include "format/base/command_line.h"
#include "record/recorder.h"

extern const struct command operf_command;

/* ret->command is NULL if there is nothing more to do, as after --help. */
struct error *operf_options_parse(char **argv, struct recorder_request *ret);

#endif
