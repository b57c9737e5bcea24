#include "format/archive/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <zlib.h>

#include "format/archive/chunk.h"
#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/session.h"
#include "format/base/file.h"
#include "format/base/file_kind.h"
#include "format/base/output_file.h"
#include "format/base/text.h"

#define QUICK_FAILURE_NS UINT64_C(5000000000)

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

static struct error *busy(const char *path)
{
	return error_create(
		"another operf is recording to %s; record elsewhere with -o FILE or -d DIR", path);
}

/* File systems that have no locks give other errors, and are recorded to all the same. */
static struct error *lock(int fd, const char *path)
{
	return flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK ? busy(path) : NULL;
}

static char *beside(const struct output *output, const char *name)
{
	return mem_printf("%.*s%s", (int)(path_base_name(output->path) - output->path),
			  output->path, name);
}

/* Until the new archive is at its name, there may be nothing there to lock. */
static struct error *claim(struct output *output)
{
	const char *base = path_base_name(output->path);
	AUTO_FREE char *name =
		mem_printf(".operf-%08lx.lock", crc32_z(0, (const uint8_t *)base, strlen(base)));
	AUTO_FREE char *path = beside(output, name);
	output->claim_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	int open_errno = errno;
	if (output->claim_fd < 0 && open_errno == EACCES && access(path, F_OK) == 0)
		return error_create("cannot create %s: another user holds or has left %s",
				    output->path, path);
	errno = open_errno;
	if (output->claim_fd < 0)
		return error_from_errno("cannot create %s", output->path);
	TRY(lock(output->claim_fd, output->path));
	/* Its last holder removes it before unlocking it. */
	struct stat status;
	if (fstat(output->claim_fd, &status) != 0 || !file_is_at(&status, path))
		return busy(output->path);
	output->claim_path = mem_strdup(path);
	return NULL;
}

static void release_claim(struct output *output)
{
	if (output->is_all_or_nothing)
		output_remove_on_signals(NULL, NULL);
	if (output->claim_path)
		unlink(output->claim_path);
	free(output->claim_path);
	output->claim_path = NULL;
	fd_close_at(&output->claim_fd);
	output->claim_fd = -1;
}

static struct error *open_for_append(struct output *output)
{
	output->fd = open(output->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (output->fd < 0)
		return error_from_errno("cannot append to %s", output->path);
	TRY(lock(output->fd, output->path));
	struct stat status;
	if (fstat(output->fd, &status) != 0 || !file_is_at(&status, output->path))
		return busy(output->path);
	output->size_before = lseek(output->fd, 0, SEEK_END);
	if (output->size_before == 0)
		return NULL;
	struct chunk_scanner scanner;
	struct error *error = chunk_scanner_init(&scanner, output->path);
	chunk_scanner_deinit(&scanner);
	return error;
}

/* Locks the archive at one of the two names. *fd_ret is -1 if there is nothing to keep. */
static struct error *hold(const struct output *output, const char *path, int *fd_ret)
{
	fd_close_at(fd_ret);
	*fd_ret = -1;
	struct stat status;
	if (lstat(path, &status) != 0)
		return errno == ENOENT ? NULL : error_from_errno("cannot create %s", path);
	/* Moving aside something like /dev/null or /dev/stdout would break the machine. */
	if (!S_ISREG(status.st_mode))
		return error_create("cannot write %s: it is %s, not a regular file", path,
				    S_ISDIR(status.st_mode) ? "a directory"
							    : "a link, a pipe or a device");
	if (!status.st_size)
		return NULL;
	TRY(file_open_regular(path, &status, fd_ret));
	if (file_kind_of(*fd_ret) != FILE_ARCHIVE && !file_is_archive(path))
		return error_create("%s is not an opkit archive, and will not be %s; move it away, "
				    "or choose another name",
				    path,
				    path == output->path ? "moved or overwritten"
							 : "overwritten by the earlier recording");
	return lock(*fd_ret, path);
}

static struct error *hold_earlier(struct output *output)
{
	TRY(hold(output, output->path, &output->earlier_fd));
	if (output->earlier_fd < 0)
		return NULL;
	struct stat status;
	/* Two names of one file: it is locked already. */
	if (fstat(output->earlier_fd, &status) == 0 && file_is_at(&status, output->displaced_path))
		return NULL;
	return hold(output, output->displaced_path, &output->older_fd);
}

static struct error *open_new(struct output *output)
{
	TRY(hold_earlier(output));
	AUTO_FREE char *temporary = beside(output, "operf-XXXXXX");
	output->fd = mkostemp(temporary, O_CLOEXEC | O_APPEND);
	if (output->fd < 0)
		return error_from_errno("cannot create %s", output->path);
	output->temporary_path = mem_strdup(temporary);
	if (output->is_all_or_nothing)
		output_remove_on_signals(output->temporary_path, output->claim_path);
	return lock(output->fd, output->path);
}

struct error *output_init(struct output *output, const struct output_request *request)
{
	*output = (struct output){.fd = -1,
				  .claim_fd = -1,
				  .earlier_fd = -1,
				  .older_fd = -1,
				  .size_before = -1,
				  .is_all_or_nothing = request->is_all_or_nothing};
	if (request->path) {
		output->path = mem_strdup(request->path);
		output->displaced_path = mem_printf("%s.old", request->path);
	} else {
		TRY(choose_session_paths(output, request->session_directory));
	}
	struct stat status;
	if (lstat(output->path, &status) == 0) {
		if (!S_ISREG(status.st_mode))
			return hold(output, output->path, &output->earlier_fd);
		if (request->append)
			return open_for_append(output);
	}
	TRY(claim(output));
	/* It may have been made since the first look. */
	return request->append && access(output->path, F_OK) == 0 ? open_for_append(output)
								  : open_new(output);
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

/* True also if that cannot be told. */
static bool has_samples(const char *path)
{
	struct opa_reader *reader = NULL;
	error_destroy(opa_reader_create(path, &reader));
	struct opa_read_sample sample;
	bool has_any = !reader || opa_reader_next(reader, &sample);
	struct error *flaw = has_any ? NULL : opa_reader_check(reader);
	has_any |= flaw != NULL;
	error_destroy(flaw);
	opa_reader_destroy(reader);
	return has_any;
}

/* As after a mistyped argument. An interpreter can take seconds to say so. */
static bool holds_only_quick_failures(const char *path)
{
	struct opa_reader *reader = NULL;
	error_destroy(opa_reader_create(path, &reader));
	if (!reader)
		return false;
	opa_reader_skim(reader, NULL);
	bool has_only = opa_reader_summary(reader)->recordings.count;
	array_for_each(summary, &opa_reader_summary(reader)->recordings)
		has_only &= (*summary)->has_failed && (*summary)->duration_ns < QUICK_FAILURE_NS;
	opa_reader_destroy(reader);
	return has_only;
}

/* Why the earlier archive is worth less than the one before it, or NULL. */
static const char *why_not_to_keep(const struct output *output)
{
	if (output->older_fd < 0 || !has_samples(output->displaced_path))
		return NULL;
	if (!has_samples(output->path))
		return "had no samples";
	return holds_only_quick_failures(output->path) &&
			       !holds_only_quick_failures(output->displaced_path)
		       ? "was of a command that failed at once"
		       : NULL;
}

static struct error *take_place(struct output *output)
{
	/* A conversion takes time, in which other files may have appeared. */
	if (output->is_all_or_nothing)
		TRY(hold_earlier(output));
	bool has_earlier = output->earlier_fd >= 0;
	const char *flaw = has_earlier ? why_not_to_keep(output) : NULL;
	if (has_earlier && !flaw) {
		TRY(give_name(output));
		output->has_displaced = true;
		output->notice = mem_printf("the earlier %s is now %s", output->path,
					    output->displaced_path);
		return NULL;
	}
	if (rename(output->temporary_path, output->path) != 0)
		return error_from_errno("cannot create %s", output->path);
	if (has_earlier)
		output->notice = mem_printf("the earlier %s %s, so %s stays as it is", output->path,
					    flaw, output->displaced_path);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	if (output->is_all_or_nothing && fsync(output->fd) != 0)
		return error_from_errno("cannot write %s", output->path);
	if (output->is_all_or_nothing)
		output_remove_on_signals(NULL, NULL);
	struct error *error = output->temporary_path ? take_place(output) : NULL;
	release_claim(output);
	output->is_committed = !error || !output->is_all_or_nothing;
	if (error && output->is_committed && output->temporary_path) {
		free(output->path);
		output->path = mem_strdup(output->temporary_path);
	}
	return error;
}

/* It has had no name since the recording began, so that a killed recorder leaves no third file. */
static struct error *restore_older(const struct output *output)
{
	AUTO(output_file_deinit) struct output_file file = {0};
	TRY(output_file_create(&file, output->displaced_path, output->displaced_path, "archive"));
	int fd = fileno(file.stream);
	struct stat status;
	ssize_t copied = fstat(output->older_fd, &status) == 0 ? 1 : -1;
	for (off_t offset = 0; copied > 0;)
		copied = sendfile(fd, output->older_fd, &offset, 1 << 30);
	if (copied < 0)
		return error_from_errno("cannot write %s", file.shown);
	file.mode = status.st_mode & (fchown(fd, status.st_uid, status.st_gid) == 0 ? 0777 : 0700);
	futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
	return output_file_publish(&file);
}

bool output_withdraw(struct output *output, struct notes *notes)
{
	if (!output->has_displaced || !has_samples(output->displaced_path) ||
	    rename(output->displaced_path, output->path) != 0)
		return false;
	struct error *error = output->older_fd < 0 ? NULL : restore_older(output);
	if (error)
		notes_add_warning(notes, error, "the recording that was there is lost");
	return true;
}

void output_deinit(struct output *output)
{
	if (!output->is_committed && output->temporary_path)
		unlink(output->temporary_path);
	/* Should this fail, readers report the stump as an incomplete recording. */
	if (!output->is_committed && output->size_before >= 0)
		(void)!ftruncate(output->fd, output->size_before);
	/* Only output_init() sets these. */
	if (output->path) {
		release_claim(output);
		fd_close_at(&output->earlier_fd);
		fd_close_at(&output->older_fd);
	}
	fd_close_at(&output->fd);
	free(output->notice);
	free(output->path);
	free(output->log_path);
	free(output->displaced_path);
	free(output->temporary_path);
	*output = (struct output){.fd = -1, .size_before = -1};
}
