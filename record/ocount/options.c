#include "record/ocount/options.h"

#include <fcntl.h>

#include "format/base/text.h"
#include "record/os/host.h"

enum {
	INTERVAL_STEP_MS = 100
};

const struct command ocount_command = {
	.name = "ocount",
	.usage = "[OPTIONS] ([--] COMMAND [ARGUMENTS] | -s | -C CPUS | -p PIDS | -r TIDS)",
	.summary = "Counts events in a command, in running processes or threads, or on CPUs.",
	.examples = "  ocount -e cycles,instructions ./program\n"
		    "  ocount -e page-faults,context-switches -p 1234 -t\n"
		    "  ocount -e cpu-migrations -s -i 1000:10 -b\n",
	.wraps_command = true,
};

static const struct option_spec specs[] = {
	{"events", 'e', "LIST", "each NAME[:MASK[:KERNEL[:USER]]]; see ophelp (cycles)"},
	{"system-wide", 's', NULL, "count on all CPUs"},
	{"cpu-list", 'C', "CPUS", "count on these CPUs, as in 2,4-11"},
	{"process-list", 'p', "PIDS", "count in these processes and their children"},
	{"thread-list", 'r', "TIDS", "count in just these threads"},
	{"separate-cpu", 'c', NULL, "a row for each CPU, with -s or -C"},
	{"separate-thread", 't', NULL, "a row for each thread, with -p or -r"},
	{"time-interval", 'i', "MS[:N]", "print the increase every MS milliseconds, N times"},
	{"brief-format", 'b', NULL, "print comma-separated values"},
	{"output-file", 'f', "FILE", "print to FILE"},
	{"verbose", 'V', NULL, "show the codes that the kernel is given"},
	{0},
};

static struct error *set_mode(struct count_request *request, enum count_mode mode)
{
	if (request->mode && request->mode != mode)
		return error_create("give only one of a command, -s, -C, -p and -r");
	request->mode = mode;
	return NULL;
}

static struct error *add_task_ids(int key, const char *value, struct id_list *ids)
{
	size_t count_before = ids->count;
	AUTO_FREE char *bad_word = task_list_parse(value, ids);
	if (bad_word)
		return error_create("-%c: %s is no process or thread id", key, bad_word);
	return ids->count > count_before
		       ? NULL
		       : error_create("-%c needs an id, and its list is empty", key);
}

static struct error *set_interval(struct count_request *request, const char *value)
{
	AUTO_FREE char *copy = mem_strdup(value);
	char *limit = copy;
	uint64_t ms;
	request->interval_limit = 0;
	if (!text_parse_number(strsep(&limit, ":"), &ms) || !ms || ms > UINT32_MAX ||
	    (limit && !text_parse_number(limit, &request->interval_limit)))
		return error_create("-i %s: give milliseconds, and perhaps a number of intervals, "
				    "as in 1000 or 1000:5",
				    value);
	uint64_t steps = (ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS;
	request->interval_ns = (steps ? steps : 1) * INTERVAL_STEP_MS * 1000000;
	return NULL;
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct count_request *request = settings;
	switch (key) {
	case 'e':
		return events_parse(value, EVENT_COUNTED, &request->arena, &request->events);
	case 's':
		return set_mode(request, COUNT_SYSTEM);
	case 'C':
		TRY(set_mode(request, COUNT_CPUS));
		return cpu_list_parse(value, &request->ids)
			       ? NULL
			       : error_create("-C %s: give a list of CPUs, as in 2,4-11", value);
	case 'p':
	case 'r':
		TRY(set_mode(request, key == 'p' ? COUNT_PROCESSES : COUNT_THREADS));
		return add_task_ids(key, value, &request->ids);
	case 'i':
		return set_interval(request, value);
	case 'f':
		request->output_path = value;
		return NULL;
	default:
		request->separates_cpus |= key == 'c';
		request->separates_threads |= key == 't';
		request->is_brief |= key == 'b';
		request->is_verbose |= key == 'V';
		return NULL;
	}
}

struct error *count_request_parse(char **argv, struct count_request *request)
{
	const struct option_group group = {specs, apply, request};
	TRY(command_parse(&ocount_command, &group, 1, argv, &request->command));
	if (!request->command) {
		request->mode = COUNT_NOTHING;
		return NULL;
	}
	if (request->command[0])
		TRY(set_mode(request, COUNT_COMMAND));
	if (!request->mode)
		return error_create(
			"name a command to count, or give -s, -C, -p or -r (see ocount --help)");
	if (request->separates_cpus && !count_request_is_for_cpus(request))
		return error_create("--separate-cpu works only with -s or -C");
	if (request->separates_threads && !count_request_is_for_tasks(request))
		return error_create("--separate-thread works only with -p or -r");
	/* Its number would go to one of our own descriptors, and the counts nowhere. */
	if (!request->output_path && fcntl(STDOUT_FILENO, F_GETFD) < 0)
		return error_create("cannot write the output: it is closed; name a file with -f");
	return NULL;
}

void count_request_deinit(struct count_request *request)
{
	array_deinit(&request->ids);
	array_deinit(&request->events);
	arena_deinit(&request->arena);
}
