#include "format/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "format/base/file.h"
#include "format/base/file_kind.h"
#include "format/base/text.h"

#define MARK_ATTRIBUTE "user.opkit.output"
#define ROLE_REPORT "report"

enum {
	MAX_LINKS = 40
};

static const char *volatile unfinished_paths[2];

static void remove_unfinished(int number)
{
	for (size_t i = 0; i < COUNT_OF(unfinished_paths); i++)
		if (unfinished_paths[i])
			unlink(unfinished_paths[i]);
	raise(number);
}

void output_remove_on_signals(const char *path, const char *other_path)
{
	const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
	const struct sigaction action = {.sa_handler = remove_unfinished,
					 .sa_flags = (int)SA_RESETHAND};
	unfinished_paths[0] = path;
	unfinished_paths[1] = other_path;
	if (!path)
		return;
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct sigaction old;
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
	}
	/* The write then fails instead. */
	signal(SIGXFSZ, SIG_IGN);
}

/* An attribute outlives an edit in place, so it holds the size and the time. */
static char *mark_of(int fd, const char *role)
{
	struct stat status = {0};
	fstat(fd, &status);
	return mem_printf("%s %jd %jd.%09ld", role, (intmax_t)status.st_size,
			  (intmax_t)status.st_mtim.tv_sec, (long)status.st_mtim.tv_nsec);
}

bool output_is_ours(int fd, const char *role)
{
	char found[96] = "";
	AUTO_FREE char *mark = mark_of(fd, role);
	return fgetxattr(fd, MARK_ATTRIBUTE, found, sizeof(found) - 1) > 0 &&
	       strcmp(found, mark) == 0;
}

static char *beside(const char *path, const char *name)
{
	return mem_printf("%.*s%s", (int)(path_base_name(path) - path), path, name);
}

struct error *output_file_create(struct output_file *file, const char *path, const char *shown,
				 const char *role)
{
	AUTO_FREE char *temporary = beside(path, ".opkit-XXXXXX");
	int fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return error_from_errno("cannot write %s", shown);
	mode_t mask = umask(0);
	umask(mask);
	*file = (struct output_file){.shown = mem_strdup(shown),
				     .path = mem_strdup(path),
				     .temporary_path = mem_strdup(temporary),
				     .role = role,
				     .mode = 0666 & ~mask};
	output_remove_on_signals(file->temporary_path, NULL);
	file->stream = mem_check(fdopen(fd, "w"));
	__fsetlocking(file->stream, FSETLOCKING_BYCALLER);
	return NULL;
}

/* NULL if the path leads through /proc to an open file, as /dev/stdout does. */
static char *follow_links(const char *path)
{
	char *current = mem_strdup(path);
	char target[PATH_MAX];
	ssize_t length;
	for (int i = 0; i < MAX_LINKS && (length = readlink(current, target, PATH_MAX - 1)) > 0;
	     i++) {
		AUTO_FREE char *link = current;
		AUTO_FREE char *directory = beside(link, ".");
		struct statfs system;
		if (statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
			return NULL;
		target[length] = 0;
		current = *target == '/' ? mem_strdup(target) : beside(link, target);
	}
	return current;
}

static struct error *check_replaceable(const char *path, struct output_guard guard)
{
	struct stat status;
	AUTO_CLOSE int fd = -1;
	TRY(file_open_regular(path, &status, &fd));
	AUTO_FREE char *real = realpath(path, NULL);
	enum file_kind kind = file_kind_of(fd);
	const char *what = NULL;
	if (kind == FILE_PROGRAM)
		what = "a program";
	else if (kind == FILE_ARCHIVE || kind == FILE_FOREIGN_RECORDING)
		what = "a recording";
	else if (kind != FILE_OTHER || output_is_ours(fd, ROLE_REPORT))
		return NULL;
	else if (real && path_is_source_like(real))
		what = "a source file";
	else if (guard.identify)
		what = guard.identify(guard.context, real ? real : path, &status);
	return what ? error_create("%s is %s, and will not be overwritten; name another file to "
				   "write",
				   path, what)
		    : NULL;
}

static const char *identify_word(void *words, const char *path, const struct stat *status)
{
	(void)path;
	for (char **word = words; *word; word++)
		if (file_is_at(status, *word))
			return "an input of the command";
	return NULL;
}

struct output_guard output_guard_of_command(char **words)
{
	return (struct output_guard){identify_word, words};
}

static struct error *open_stream(struct output_file *file, const char *path)
{
	struct stat status;
	/* Opening it again would give a second offset in a file that stdout is redirected to. */
	int fd = fstat(STDOUT_FILENO, &status) == 0 && file_is_at(&status, path)
			 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
			 : open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || !(file->stream = fdopen(fd, "w")))
		return error_from_errno("cannot write %s", path);
	file->shown = mem_strdup(path);
	__fsetlocking(file->stream, FSETLOCKING_BYCALLER);
	return NULL;
}

struct error *output_file_open(struct output_file *file, const char *path,
			       struct output_guard guard)
{
	if (!path || strcmp(path, "-") == 0) {
		*file = (struct output_file){.stream = stdout, .shown = mem_strdup("the output")};
		__fsetlocking(stdout, FSETLOCKING_BYCALLER);
		return NULL;
	}
	struct stat status;
	bool exists = stat(path, &status) == 0;
	if (!exists && errno != ENOENT)
		return error_from_errno("cannot write %s", path);
	if (exists && S_ISBLK(status.st_mode))
		return error_create("%s is a disk, and will not be overwritten", path);
	if (exists && S_ISREG(status.st_mode) && status.st_size)
		TRY(check_replaceable(path, guard));
	AUTO_FREE char *target = follow_links(path);
	if (!target || (exists && !S_ISREG(status.st_mode)))
		return open_stream(file, path);
	/* A rename would get past write protection, and past fs.protected_regular. */
	AUTO_CLOSE int probe =
		exists ? open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600) : -1;
	if (exists && probe < 0)
		return error_from_errno("cannot write %s", path);
	TRY(output_file_create(file, target, path, ROLE_REPORT));
	if (!exists)
		return NULL;
	file->mode = status.st_mode & 0777;
	int fd = fileno(file->stream);
	/* Only root can keep the owner. The rights of a group must not pass to another. */
	if (fchown(fd, status.st_uid, status.st_gid) != 0 &&
	    fchown(fd, (uid_t)-1, status.st_gid) != 0)
		file->mode &= ~(mode_t)S_IRWXG | (file->mode & S_IRWXO) << 3;
	return NULL;
}

void output_file_copy_of(struct output_file *file, const char *original)
{
	AUTO_FREE char *directory = file->temporary_path ? beside(file->path, ".") : NULL;
	if (!directory || file_is_public_in(original, directory))
		return;
	file->mode &= S_IRWXU;
	/* Whoever owned the earlier file may be among those who cannot read the original. */
	(void)!fchown(fileno(file->stream), geteuid(), (gid_t)-1);
}

struct error *output_file_publish(struct output_file *file)
{
	if (fflush(file->stream) != 0 || ferror(file->stream))
		return error_from_errno("cannot write %s", file->shown);
	if (!file->temporary_path)
		return NULL;
	int fd = fileno(file->stream);
	AUTO_FREE char *mark = mark_of(fd, file->role);
	/* Some file systems have no attributes, and some no modes. */
	fsetxattr(fd, MARK_ATTRIBUTE, mark, strlen(mark), 0);
	fchmod(fd, file->mode);
	/* Network file systems report a full disk only when a descriptor is closed. */
	if (close(dup(fd)) != 0 || rename(file->temporary_path, file->path) != 0)
		return error_from_errno("cannot write %s", file->shown);
	output_remove_on_signals(NULL, NULL);
	free(file->temporary_path);
	file->temporary_path = NULL;
	return NULL;
}

struct error *output_file_finish(struct output_file *file, struct error *earlier)
{
	struct error *error = earlier ? earlier : output_file_publish(file);
	output_file_deinit(file);
	return error;
}

void output_file_deinit(struct output_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->temporary_path) {
		unlink(file->temporary_path);
		output_remove_on_signals(NULL, NULL);
	}
	free(file->shown);
	free(file->path);
	free(file->temporary_path);
	*file = (struct output_file){0};
}
