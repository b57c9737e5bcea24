#include "record/operf/options.h"

#include "format/base/text.h"

enum {
	OPTION_NO_CALLGRAPH = OPTION_LONG_ONLY
};

const struct command operf_command = {
	.name = "operf",
	.usage = "[OPTIONS] [--] COMMAND [ARGUMENTS]",
	.summary = "Runs a command and records where it, its threads and its children spend their "
		   "time.",
	.examples = "  operf g++ -O2 -c big.cc          then: opreport -l\n"
		    "  operf -o run.opa -F 99 ./server  then, anywhere: opreport -c run.opa\n",
	.wraps_command = true,
};

static const struct option_spec specs[] = {
	{"output-file", 'o', "FILE", "record to FILE; an existing one becomes FILE.old"},
	{"session-dir", 'd', "DIR", "record into DIR, which must exist (./oprofile_data)"},
	{"append", 'a', NULL, "add to the existing recording"},
	{"frequency", 'F', "HZ", "samples for each second of CPU time (1000)"},
	{"callgraph", 'g', NULL, "record whole stacks (the default)"},
	{"no-callgraph", OPTION_NO_CALLGRAPH, NULL, "record only the sampled address"},
	{"separate-thread", 't', NULL, "have reports show threads side by side by default"},
	{"separate-cpu", 'c', NULL, "have reports show CPUs side by side by default"},
	{"vmlinux", 'k', "FILE", "tell reports where the kernel's lines and code are"},
	{"lazy-conversion", 'l', NULL, "accepted for OProfile's sake; it has no effect"},
	{"verbose", 'V', "LIST", "accepted for OProfile's sake; it has no effect"},
	{0},
};

static struct error *apply(void *settings, int key, const char *value)
{
	struct recorder_request *request = settings;
	if ((key == 'o' || key == 'd') && !*value)
		return error_create("-%c needs a path, and this one is empty", key);
	switch (key) {
	case 'o':
		request->output.path = value;
		break;
	case 'd':
		request->output.session_directory = value;
		break;
	case 'a':
		request->output.append = true;
		break;
	case 'F':
		if (!text_parse_number(value, &request->frequency_hz) || !request->frequency_hz)
			return error_create(
				"-F %s: give a whole number of samples a second, such as 1000",
				value);
		break;
	case 'g':
	case OPTION_NO_CALLGRAPH:
		request->walks_stacks = key == 'g';
		break;
	case 'k':
		return realpath(value, request->vmlinux)
			       ? NULL
			       : error_from_errno("--vmlinux: cannot use %s", value);
	case 't':
		request->default_split |= OPA_SPLIT_THREADS;
		break;
	case 'c':
		request->default_split |= OPA_SPLIT_CPUS;
		break;
	default:
		break;
	}
	return NULL;
}

struct error *operf_options_parse(char **argv, struct recorder_request *ret)
{
	*ret = (struct recorder_request){.walks_stacks = true};
	const struct option_group group = {specs, apply, ret};
	char **words;
	TRY(command_parse(&operf_command, &group, 1, argv, &words));
	if (words && !words[0])
		return error_create(
			"name a command to record, as in: operf ./program (see operf --help)");
	if (words && ret->output.path && ret->output.session_directory)
		return error_create("-o and -d both say where to record; give one of them");
	ret->command = words;
	return NULL;
}
