#include "record/operf/options.h"

#include "format/archive/types.h"
#include "format/base/quantity.h"
#include "format/base/text.h"
#include "format/base/thread_pool.h"
#include "record/capture/target.h"
#include "record/events/event.h"

enum {
	OPTION_NO_CALLGRAPH = OPTION_LONG_ONLY,
	OPTION_CGROUP,
	OPTION_DURATION,
	OPTION_DELAY,
	OPTION_ROTATE,
	OPTION_KEEP,
	OPTION_THREADS,
	OPTION_NO_EXACT_JAVA,
	OPTION_WALL,
};

const struct command operf_command = {
	.name = "operf",
	.usage = "[OPTIONS] ([--] COMMAND [ARGUMENTS] | -p PID[,PID] | -s | --cgroup PATH)",
	.summary =
		"Records where a command, running processes or the whole machine spend their time.",
	.examples =
		"  operf g++ -O2 -c big.cc          then: opreport --summary\n"
		"  operf -o run.opa -F 99 ./server  then, anywhere: opreport -c run.opa\n"
		"  operf -p 1234 --duration 30      a running process, for half a minute\n"
		"  operf --wall -p 1234             its waits too; then: opreport --tree idle:no\n"
		"  operf -s -F 99 --rotate 600 --keep 1G -o /var/lib/opkit/\n",
	.wraps_command = true,
};

static const struct option_spec specs[] = {
	{"pid", 'p', "PID[,PID]",
	 "record processes and their descendants, until they end or Ctrl-C"},
	{"system-wide", 's', NULL, "record every process and the kernel, until Ctrl-C"},
	{"cgroup", OPTION_CGROUP, "PATH", "record a cgroup and those below it, until Ctrl-C"},
	{"duration", OPTION_DURATION, "SECONDS", "stop recording after this long"},
	{"delay", OPTION_DELAY, "SECONDS",
	 "leave out this much at the start; --duration follows it"},
	{"wall", OPTION_WALL, NULL,
	 "record each thread's elapsed time: running, runnable and blocked"},
	{"events", 'e', "SPEC[,SPEC]", "sample NAME[:COUNT[:MASK[:KERNEL[:USER]]]]; see ophelp"},
	{"rotate", OPTION_ROTATE, "SECONDS", "start a new archive, named by its time, this often"},
	{"keep", OPTION_KEEP, "SIZE", "delete the oldest of those beyond SIZE, such as 500M"},
	{"output-file", 'o', "FILE", "record to FILE; an existing archive becomes FILE.old"},
	{"session-dir", 'd', "DIR", "record into DIR, which must exist (./oprofile_data)"},
	{"append", 'a', NULL, "add to the existing recording"},
	{"frequency", 'F', "HZ", "samples for each second of CPU time (1000)"},
	{"callgraph", 'g', NULL, "record whole stacks (the default)"},
	{"no-callgraph", OPTION_NO_CALLGRAPH, NULL, "record only the sampled address"},
	{"no-exact-java", OPTION_NO_EXACT_JAVA, NULL,
	 "do not set DebugNonSafepoints in the command's JVMs"},
	{"separate-thread", 't', NULL, "have reports show threads side by side by default"},
	{"separate-cpu", 'c', NULL, "have reports show CPUs side by side by default"},
	{"vmlinux", 'k', "FILE", "tell reports where the kernel's lines and code are"},
	{"threads", OPTION_THREADS, "N", "threads to copy and walk stacks (one for every 16 CPUs)"},
	{"lazy-conversion", 'l', NULL, "accepted for OProfile's sake; it has no effect"},
	{"verbose", 'V', "LIST", "accepted for OProfile's sake; it has no effect"},
	{0},
};

static struct error *parse_seconds(const char *option, const char *value, double least,
				   uint64_t *ret)
{
	if (!duration_parse(value, ret) || (double)*ret < least * 1e9 || (double)*ret >= 1e18)
		return error_create("%s=%s: give seconds, from %g up, such as 30, 2.5 or 10m",
				    option, value, least);
	return NULL;
}

static struct error *parse_size(const char *value, uint64_t *ret)
{
	static const struct unit units[] = {{"B", 1},
					    {"K KB KiB", 0x1p10},
					    {"M MB MiB", 0x1p20},
					    {"G GB GiB", 0x1p30},
					    {"T TB TiB", 0x1p40},
					    {0}};
	double size;
	if (!quantity_parse(value, units, &size) || size < 1024 || size >= 1e18)
		return error_create("--keep=%s: give a size, from 1K up, such as 500M or 2G",
				    value);
	*ret = (uint64_t)size;
	return NULL;
}

static struct error *parse_frequency(const char *value, uint64_t *ret)
{
	static const struct unit units[] = {{"Hz", 1}, {"k kHz", 1000}, {0}};
	double hertz = 0;
	bool is_number = quantity_parse(value, units, &hertz);
	*ret = is_number ? (uint64_t)(hertz + 0.5) : 0;
	if (!*ret || hertz - (double)*ret > 1e-6 || (double)*ret - hertz > 1e-6)
		return error_create(
			"-F %s: give a whole number of samples a second, such as 99 or 1k", value);
	return NULL;
}

/* The options that say what to record, and for how long. */
static struct error *apply_scope(struct operf_options *options, int key, const char *value)
{
	struct recorder_request *request = &options->request;
	uint64_t count;
	switch (key) {
	case 'p':
		options->scopes_given |= 1U << TARGET_PROCESSES;
		return target_add_processes(&request->target, value);
	case 's':
		options->scopes_given |= 1U << TARGET_SYSTEM;
		request->target.kind = TARGET_SYSTEM;
		return NULL;
	case OPTION_CGROUP:
		options->scopes_given |= 1U << TARGET_CGROUP;
		return target_set_cgroup(&request->target, value);
	case 'e':
		return events_parse(value, EVENT_SAMPLED, &request->arena, &request->events);
	case OPTION_DURATION:
		return parse_seconds("--duration", value, 0.01, &request->duration_ns);
	case OPTION_DELAY:
		return parse_seconds("--delay", value, 0, &request->delay_ns);
	case OPTION_ROTATE:
		return parse_seconds("--rotate", value, 0.1, &request->rotation_ns);
	case OPTION_KEEP:
		return parse_size(value, &request->kept_size);
	case OPTION_THREADS:
		if (!text_parse_number(value, &count) || !count || count > THREAD_POOL_MAX_SIZE)
			return error_create("--threads=%s: give a number from 1 to %d", value,
					    THREAD_POOL_MAX_SIZE);
		request->thread_count = (unsigned)count;
		return NULL;
	default:
		return NULL;
	}
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct operf_options *options = settings;
	struct recorder_request *request = &options->request;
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
		return parse_frequency(value, &request->frequency_hz);
	case 'g':
	case OPTION_NO_CALLGRAPH:
		request->walks_stacks = key == 'g';
		break;
	case OPTION_NO_EXACT_JAVA:
		request->leaves_java_alone = true;
		break;
	case OPTION_WALL:
		request->is_wall = true;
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
		return apply_scope(options, key, value);
	}
	return NULL;
}

static struct error *check_combination(const struct operf_options *options)
{
	const struct recorder_request *request = &options->request;
	if (!options->scopes_given)
		return error_create("name a command to record, as in: operf ./program; or give -p "
				    "PID or -s (see operf --help)");
	if (options->scopes_given & (options->scopes_given - 1))
		return error_create("give only one of a command, -p, -s and --cgroup; --duration "
				    "SECONDS limits a recording's time");
	if (request->is_wall && request->events.count)
		return error_create("--wall records elapsed time, so it does not go with -e");
	if (request->output.path && request->output.session_directory)
		return error_create("-o and -d both say where to record; give one of them");
	if (request->kept_size && !request->rotation_ns)
		return error_create("--keep limits the archives of --rotate: add --rotate SECONDS");
	if (request->rotation_ns && request->output.append)
		return error_create(
			"--rotate writes new archives, so it does not go with --append");
	return NULL;
}

static bool is_number(const char *word)
{
	return word && *word && !word[strspn(word, "0123456789")];
}

/* Unquoted, the shell gives each pid of `-p $(pgrep NAME)` as a word of its own. */
static struct error *parse_words(char **argv, struct operf_options *options, char ***words_ret)
{
	const struct option_group group = {specs, apply, options};
	for (;;) {
		TRY(command_parse(&operf_command, &group, 1, argv, words_ret));
		argv = *words_ret;
		if (!argv || options->request.target.kind != TARGET_PROCESSES || !is_number(*argv))
			return NULL;
		/* It then stands where the parser expects the program's name. */
		TRY(target_add_processes(&options->request.target, *argv));
	}
}

struct error *operf_options_parse(char **argv, struct operf_options *ret)
{
	struct recorder_request *request = &ret->request;
	request->walks_stacks = true;
	char **words;
	TRY(parse_words(argv, ret, &words));
	ret->is_answered = !words;
	if (!words)
		return NULL;
	ret->command = words[0] ? words : NULL;
	request->program = words[0];
	ret->scopes_given |= ret->command ? 1U << TARGET_COMMAND : 0;
	AUTO(string_list_deinit) struct string_list described = {0};
	if (!ret->command)
		array_push(&described, operf_command.name);
	for (char *const *word = ret->command ? ret->command : argv + 1; *word; word++)
		array_push(&described, *word);
	request->description =
		arena_take(&request->arena, text_join_command(described.items, described.count));
	return check_combination(ret);
}

void operf_options_deinit(struct operf_options *options)
{
	recorder_request_deinit(&options->request);
}
