#include "format/archive/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "format/archive/chunk.h"
#include "format/archive/session.h"
#include "format/base/file.h"
#include "format/base/text.h"

static struct error *make_directory(const char *path)
{
	if (mkdir(path, 0777) != 0 && errno != EEXIST)
		return error_from_errno("cannot create %s (-o FILE or -d DIR records elsewhere)",
					path);
	return NULL;
}

struct error *output_make_session(const char *directory, char **samples_ret)
{
	struct stat status;
	if (directory && stat(directory, &status) != 0)
		return error_from_errno("cannot use the session directory %s", directory);
	if (!directory)
		TRY(make_directory(SESSION_LOCAL_DIRECTORY));
	*samples_ret =
		mem_printf("%s/" SESSION_SAMPLES, directory ? directory : SESSION_LOCAL_DIRECTORY);
	return make_directory(*samples_ret);
}

static struct error *choose_session_paths(struct output *output, const char *directory)
{
	AUTO_FREE char *samples = NULL;
	TRY(output_make_session(directory, &samples));
	directory = directory ? directory : SESSION_LOCAL_DIRECTORY;
	output->path = session_archive_path(directory, SESSION_CURRENT);
	output->displaced_path = session_archive_path(directory, SESSION_PREVIOUS);
	output->log_path = mem_printf("%s/operf.log", samples);
	return NULL;
}

/* File systems that have no locks give other errors, and are recorded to all the same. */
static struct error *lock(int fd, const char *path)
{
	if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_create(
			"another operf is recording to %s; record elsewhere with -o FILE or -d DIR",
			path);
	return NULL;
}

static struct error *open_for_append(struct output *output)
{
	output->fd = open(output->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (output->fd < 0)
		return error_from_errno("cannot append to %s", output->path);
	TRY(lock(output->fd, output->path));
	output->size_before = lseek(output->fd, 0, SEEK_END);
	if (output->size_before == 0)
		return NULL;
	struct chunk_scanner scanner;
	struct error *error = chunk_scanner_init(&scanner, output->path);
	chunk_scanner_deinit(&scanner);
	return error;
}

static const char *volatile unfinished_path;

static void remove_unfinished(int number)
{
	if (unfinished_path)
		unlink(unfinished_path);
	raise(number);
}

static void remove_on_signals(const char *path)
{
	const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};
	const struct sigaction action = {.sa_handler = remove_unfinished,
					 .sa_flags = (int)SA_RESETHAND};
	unfinished_path = path;
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct sigaction old;
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
	/* The write then fails instead. */
	signal(SIGXFSZ, SIG_IGN);
}

static struct error *open_new(struct output *output)
{
	AUTO_CLOSE int existing =
		open(output->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (existing >= 0)
		TRY(lock(existing, output->path));
	int directory_length = (int)(path_base_name(output->path) - output->path);
	AUTO_FREE char *temporary = mem_printf("%.*soperf-XXXXXX", directory_length, output->path);
	output->fd = mkostemp(temporary, O_CLOEXEC | O_APPEND);
	if (output->fd < 0)
		return error_from_errno("cannot create %s", output->path);
	output->temporary_path = mem_strdup(temporary);
	if (output->is_all_or_nothing)
		remove_on_signals(output->temporary_path);
	return lock(output->fd, output->path);
}

struct error *output_init(struct output *output, const struct output_request *request)
{
	*output = (struct output){
		.fd = -1, .size_before = -1, .is_all_or_nothing = request->is_all_or_nothing};
	if (request->path) {
		output->path = mem_strdup(request->path);
		output->displaced_path = mem_printf("%s.old", request->path);
	} else {
		TRY(choose_session_paths(output, request->session_directory));
	}
	struct stat status;
	bool exists = lstat(output->path, &status) == 0;
	if (!exists && errno != ENOENT)
		return error_from_errno("cannot create %s", output->path);
	/* Moving aside something like /dev/null or /dev/stdout would break the machine. */
	if (exists && !S_ISREG(status.st_mode))
		return error_create("cannot write %s: it is %s, not a regular file", output->path,
				    S_ISDIR(status.st_mode) ? "a directory"
							    : "a link, a pipe or a device");
	return exists && request->append ? open_for_append(output) : open_new(output);
}

struct error *output_spare(const struct output *output, const struct stat *input)
{
	if (file_is_at(input, output->path) || file_is_at(input, output->displaced_path))
		return error_create("writing %s would replace an input; choose another name",
				    output->path);
	return NULL;
}

static struct error *cannot_displace(const struct output *output)
{
	return error_from_errno("cannot move %s to %s", output->path, output->displaced_path);
}

/* Only the last step deletes anything, so that a failure can be undone. */
static struct error *give_name(struct output *output)
{
	AUTO_FREE char *aside = mem_printf("%s.old", output->temporary_path);
	bool has_earlier = rename(output->path, aside) == 0;
	if (!has_earlier && errno != ENOENT)
		return cannot_displace(output);
	bool is_named = rename(output->temporary_path, output->path) == 0;
	if (is_named && (!has_earlier || rename(aside, output->displaced_path) == 0))
		return NULL;
	struct error *error = is_named ? cannot_displace(output)
				       : error_from_errno("cannot create %s", output->path);
	if (is_named && rename(output->path, output->temporary_path) != 0) {
		free(output->temporary_path);
		output->temporary_path = NULL;
	}
	if (!has_earlier || (output->temporary_path && rename(aside, output->path) == 0))
		return error;
	struct error *longer =
		error_create("%s; the earlier file is now %s", error->message, aside);
	error_destroy(error);
	return longer;
}

struct error *output_commit(struct output *output)
{
	if (output->is_all_or_nothing && fsync(output->fd) != 0)
		return error_from_errno("cannot write %s", output->path);
	unfinished_path = NULL;
	struct error *error = output->temporary_path ? give_name(output) : NULL;
	output->is_committed = !error || !output->is_all_or_nothing;
	if (error && output->is_committed && output->temporary_path) {
		free(output->path);
		output->path = mem_strdup(output->temporary_path);
	}
	return error;
}

void output_deinit(struct output *output)
{
	if (!output->is_committed && output->temporary_path)
		unlink(output->temporary_path);
	/* Should this fail, readers report the stump as an incomplete recording. */
	if (!output->is_committed && output->size_before >= 0)
		(void)!ftruncate(output->fd, output->size_before);
	unfinished_path = NULL;
	fd_close_at(&output->fd);
	free(output->path);
	free(output->log_path);
	free(output->displaced_path);
	free(output->temporary_path);
	*output = (struct output){.fd = -1, .size_before = -1};
}
