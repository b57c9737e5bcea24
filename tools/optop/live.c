#include "tools/optop/live.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "format/base/text.h"

enum {
	MAX_SAID = 8192
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	remove(path);
	return 0;
}

static void remove_directory(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* The operf that was installed with us, which may have been given capabilities. */
static _Noreturn void run_operf(char *const *argv)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	AUTO_FREE char *own = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *beside =
		own ? mem_printf("%.*soperf", (int)(path_base_name(own) - own), own) : NULL;
	if (beside)
		execv(beside, argv);
	execvp(argv[0], argv);
	perror("cannot run operf");
	_exit(EXIT_FAILURE);
}

static _Noreturn void keep(const char *directory, char *const *argv, int lifeline, int output)
{
	static const int stops[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	sigset_t blocked, before;
	sigemptyset(&blocked);
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		sigaddset(&blocked, stops[i]);
	sigprocmask(SIG_BLOCK, &blocked, &before);
	setsid();
	dup2(lifeline, STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	close(output);
	pid_t operf = fork();
	if (operf == 0) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		run_operf(argv);
	}
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	for (char byte; read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;)
		;
	/* What it would still write is about to be removed. */
	if (operf > 0 && kill(operf, SIGKILL) == 0)
		waitpid(operf, NULL, 0);
	remove_directory(directory);
	_exit(EXIT_SUCCESS);
}

static struct error *start_keeper(struct live *live, const struct string_list *arguments)
{
	/* Short parts make the last seconds cheap to read. */
	const char *const own[] = {"operf", "--rotate=5", "--keep=256M", "-o", live->directory};
	AUTO(string_list_deinit) struct string_list argv = {0};
	for (size_t i = 0; i < COUNT_OF(own); i++)
		array_push(&argv, own[i]);
	array_for_each(argument, arguments)
		array_push(&argv, *argument);
	array_push(&argv, NULL);
	int lifeline[2] = {-1, -1}, output[2] = {-1, -1};
	bool has_pipes = pipe2(lifeline, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
	AUTO_CLOSE int keepers_lifeline = lifeline[0];
	AUTO_CLOSE int keepers_output = output[1];
	live->lifeline_fd = lifeline[1];
	live->output_fd = output[0];
	live->keeper = has_pipes ? fork() : -1;
	if (live->keeper < 0)
		return error_from_errno("cannot run operf");
	if (live->keeper > 0)
		return NULL;
	close(live->lifeline_fd);
	close(live->output_fd);
	keep(live->directory, (char *const *)argv.items, keepers_lifeline, keepers_output);
}

struct error *live_start(struct live *live, const struct string_list *arguments)
{
	const char *parent = getenv("TMPDIR");
	AUTO_FREE char *directory =
		mem_printf("%s/optop-XXXXXX", parent && *parent ? parent : "/tmp");
	if (!mkdtemp(directory))
		return error_from_errno("cannot create %s (TMPDIR says where)", directory);
	live->directory = mem_strdup(directory);
	TRY(start_keeper(live, arguments));
	do
		live_listen(live);
	while (live->output_fd >= 0 && !strstr((const char *)live->said.items, "Profiler started"));
	if (live->output_fd >= 0)
		return NULL;
	char *said = (char *)live->said.items;
	for (char *end = said; (end = strchr(end, '\n'));)
		*end = end[1] ? ' ' : 0;
	return error_create("%s", *said ? said : "operf ended before it had started");
}

void live_listen(struct live *live)
{
	struct buffer *said = &live->said;
	if (said->count > MAX_SAID) {
		memmove(said->items, said->items + said->count - MAX_SAID / 2, MAX_SAID / 2);
		said->count = MAX_SAID / 2;
	}
	array_reserve(said, MAX_SAID + 1);
	ssize_t got = read(live->output_fd, said->items + said->count, MAX_SAID);
	said->count += got > 0 ? (size_t)got : 0;
	said->items[said->count] = 0;
	if (got > 0 || (got < 0 && errno == EINTR))
		return;
	close(live->output_fd);
	live->output_fd = -1;
}

void live_stop(struct live *live)
{
	if (!live->directory)
		return;
	fd_close_at(&live->lifeline_fd);
	if (live->keeper > 0)
		TEMP_FAILURE_RETRY(waitpid(live->keeper, NULL, 0));
	fd_close_at(&live->output_fd);
	remove_directory(live->directory);
	free(live->directory);
	array_deinit(&live->said);
}
