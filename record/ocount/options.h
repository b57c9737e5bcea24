/* The command line of ocount. */
#ifndef OPKIT_OCOUNT_OPTIONS_H
#define OPKIT_OCOUNT_OPTIONS_H

#include "format/base/command_line.h"
#include "record/events/event.h"

enum count_mode {
	COUNT_NOTHING, /* the command line asked only for help */
	COUNT_COMMAND,
	COUNT_SYSTEM,
	COUNT_CPUS,
	COUNT_PROCESSES,
	COUNT_THREADS,
};

/* It starts zeroed. */
struct count_request {
	enum count_mode mode;
	char **command;
	struct id_list ids; /* of the CPUs, processes or threads */
	struct event_list events;
	bool separates_cpus, separates_threads;
	bool is_brief, is_verbose;
	uint64_t interval_ns;    /* 0 for one report at the end */
	uint64_t interval_limit; /* 0 for none */
	const char *output_path;
	struct arena arena;
};

extern const struct command ocount_command;

struct error *count_request_parse(char **argv, struct count_request *request);
void count_request_deinit(struct count_request *request);

static inline bool count_request_is_for_cpus(const struct count_request *request)
{
	return request->mode == COUNT_SYSTEM || request->mode == COUNT_CPUS;
}

static inline bool count_request_is_for_tasks(const struct count_request *request)
{
	return request->mode == COUNT_PROCESSES || request->mode == COUNT_THREADS;
}

#endif
