#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <time.h>

#include "format/base/command_line.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "tools/optop/keys.h"
#include "tools/optop/live.h"
#include "tools/optop/rows.h"
#include "tools/optop/screen.h"
#include "tools/optop/state.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

enum {
	OPTION_CGROUP = OPTION_TOOL,
	OPTION_WALL,
	OPTION_EVENTS,
};

enum {
	LIVE_WINDOW_S = 10,
	FIRST_LOAD_MS = 600, /* operf first writes a little before this */
	MAX_WAIT_MS = 60000,
};

static const struct command command = {
	.name = "optop",
	.usage = "[OPTIONS] [-p PID[,PID] | -s | --cgroup PATH | SPECIFICATION]",
	.summary = "Shows in a terminal what is hot right now, or browses archives.",
	.examples = "  optop -p 1234                    a running process; ? lists the keys\n"
		    "  optop -s                         the whole machine\n"
		    "  optop /var/lib/opkit since:14:05 until:14:10\n",
};

static const struct option_spec specs[] = {
	{"pid", 'p', "PID[,PID]", "record and show these processes and their descendants"},
	{"system-wide", 's', NULL, "record and show every process and the kernel"},
	{"cgroup", OPTION_CGROUP, "PATH", "record and show a cgroup and those below it"},
	{"wall", OPTION_WALL, NULL, "record each thread's elapsed time"},
	{"frequency", 'F', "HZ", "samples for each second of CPU time (with -p 250, else 99)"},
	{"events", OPTION_EVENTS, "SPEC[,SPEC]", "sample these, as operf does"},
	{0},
};

struct top_options {
	struct query *query;
	struct string_list arguments; /* operf's */
	bool has_target, has_processes, has_rate;
};

static volatile sig_atomic_t is_told_to_stop;

static void on_stop(int signal_number)
{
	is_told_to_stop = signal_number;
}

static struct error *apply(void *settings, int key, const char *value)
{
	struct top_options *options = settings;
	const struct option_spec *spec = specs;
	while (spec->key != key)
		spec++;
	array_push(&options->arguments,
		   arena_take(&options->query->arena,
			      mem_printf("--%s%s%s", spec->name, value ? "=" : "",
					 value ? value : "")));
	options->has_target |= key == 'p' || key == 's' || key == OPTION_CGROUP;
	options->has_processes |= key == 'p';
	options->has_rate |= key == 'F' || key == OPTION_EVENTS;
	return NULL;
}

static struct error *parse(struct top_options *options, char **argv)
{
	struct query *query = options->query;
	char **words;
	TRY(query_parse_options(query, &command, (struct option_group){specs, apply, options},
				WITH_SYMBOL_OPTIONS | WITH_SOURCE_OPTIONS, argv, &words));
	if (query->is_answered)
		return NULL;
	/* Unquoted, the shell gives each pid of `-p $(pgrep NAME)` as a word of its own. */
	for (uint64_t pid; options->has_processes && *words && text_parse_number(*words, &pid);
	     words++)
		TRY(apply(options, 'p', *words));
	TRY(specification_parse(&query->specification, words));
	const struct selection *selection = &query->specification.current;
	if (options->arguments.count && !options->has_target)
		return error_create(
			"--wall, -F and --events are for recording: add -p, -s or --cgroup");
	if (options->has_target &&
	    (selection->texts[TAG_ARCHIVE].count || selection->texts[TAG_SESSION].count ||
	     selection_has_time(selection)))
		return error_create(
			"-p, -s and --cgroup record now, so they do not go with archives or times");
	if (!options->has_rate)
		TRY(apply(options, 'F', options->has_processes ? "250" : "99"));
	query->merged |= BY_CPU | BY_TID | BY_TGID | BY_APPLICATION;
	return query_refuse_differential(query);
}

/* False once the terminal has gone. Signals arrive only in here, so none is missed. */
static bool wait_for_news(struct state *state, int input_fd, const sigset_t *unblocked)
{
	struct live *live = &state->live;
	struct pollfd polled[] = {{input_fd, POLLIN, 0},
				  {live->directory ? live->output_fd : -1, POLLIN, 0}};
	uint64_t now_ms = clock_ns(CLOCK_MONOTONIC) / 1000000;
	uint64_t wait_ms = state_is_following(state)
				   ? state->next_load_ms - MIN(state->next_load_ms, now_ms)
				   : MAX_WAIT_MS;
	ppoll(polled, COUNT_OF(polled),
	      &(struct timespec){(time_t)(wait_ms / 1000), (long)(wait_ms % 1000) * 1000000},
	      unblocked);
	if (polled[1].revents) {
		live_listen(live);
		state->needs_load |= live->output_fd < 0 && !state->paused_unix_ns;
	}
	state->needs_load |= state_is_following(state) &&
			     clock_ns(CLOCK_MONOTONIC) / 1000000 >= state->next_load_ms;
	return !(polled[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static void show(struct state *state, int input_fd)
{
	static const int stops[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	sigset_t blocked, unblocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGWINCH);
	for (size_t i = 0; i < COUNT_OF(stops); i++) {
		sigaddset(&blocked, stops[i]);
		sigaction(stops[i], &(struct sigaction){.sa_handler = on_stop}, NULL);
	}
	sigprocmask(SIG_BLOCK, &blocked, &unblocked);
	for (bool has_changed = true; !state->is_done && !is_told_to_stop;) {
		if (state->needs_load || has_changed) {
			if (state->needs_load)
				state_load(state);
			rows_list(state);
		}
		int key = getch();
		has_changed = key != ERR && keys_handle(state, key);
		if (key != ERR)
			continue;
		screen_draw(state);
		state->is_done = !wait_for_news(state, input_fd, &unblocked);
	}
}

static struct error *prepare(struct state *state, const struct top_options *options)
{
	array_push(&state->pages, (struct page){.kind = PAGE_FUNCTIONS});
	if (!options->has_target) {
		state_load(state);
		return state->problem ? error_create("%s", state->problem) : NULL;
	}
	TRY(live_start(&state->live, &options->arguments));
	state->window_s = LIVE_WINDOW_S;
	state->problem = mem_strdup("Recording...");
	state->load_interval_ms = FIRST_LOAD_MS;
	state->next_load_ms = clock_ns(CLOCK_MONOTONIC) / 1000000 + FIRST_LOAD_MS;
	return NULL;
}

static struct error *run(const struct top_options *options)
{
	if (!isatty(STDOUT_FILENO))
		return error_create("the output is not a terminal; opreport --summary prints a "
				    "profile as text");
	AUTO(state_deinit) struct state state = {.query = options->query};
	TRY(prepare(&state, options));
	progress_disable();
	/* Standard input may have brought the archive. */
	FILE *input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!input)
		return error_from_errno("cannot read keys from /dev/tty");
	struct error *error = screen_open(input);
	if (!error) {
		show(&state, fileno(input));
		screen_close();
	}
	if (input != stdin)
		fclose(input);
	/* They were there to be read, and name files that are about to go. */
	options->query->notes.taken = options->query->notes.lines.keys.count;
	return error;
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct top_options options = {.query = &query};
	struct error *error = parse(&options, argv);
	if (!error && !query.is_answered)
		error = run(&options);
	array_deinit(&options.arguments);
	return query_finish(&query, error);
}
