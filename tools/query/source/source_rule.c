#include "tools/query/source/source_rule.h"

#include <fnmatch.h>
#include <pwd.h>
#include <sys/utsname.h>

#include "format/archive/types.h"
#include "format/base/file.h"
#include "format/base/file_kind.h"
#include "format/base/text.h"
#include "tools/query/spec/options.h"

enum {
	NOBODY = 65534
};

static bool holds_home(const char *directory, const char *home)
{
	AUTO_FREE char *real = home ? realpath(home, NULL) : NULL;
	return real && path_is_within(real, directory);
}

/* Being in /, /etc, /tmp or a home says nothing of what the user means by source. */
static bool is_project(const char *directory)
{
	const struct passwd *user = getpwuid(geteuid());
	struct stat status;
	return stat(directory, &status) == 0 && !(status.st_mode & S_ISVTX) &&
	       !holds_home(directory, getenv("HOME")) &&
	       !holds_home(directory, user ? user->pw_dir : NULL) &&
	       !path_is_within(directory, "/etc") &&
	       fnmatch("/@(|root|home|home/*|usr|var|var/lib|opt|srv|run)", directory,
		       FNM_EXTMATCH | FNM_PATHNAME) != 0;
}

static bool is_in_project(const char *path, const char *directory)
{
	AUTO_FREE char *real = directory ? realpath(directory, NULL) : NULL;
	return real && path_is_within(path, real) && is_project(real);
}

static bool is_of_system(const char *path)
{
	static const char *const places[] = {
		"/usr/include/*",   "/usr/src/*",           "/usr/lib*",       "/usr/share/go*",
		"/usr/local/lib*",  "/usr/local/include/*", "/usr/local/go/*", "/usr/*/include/*",
		"/opt/*/include/*", "/nix/store/*"};
	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (fnmatch(places[i], path, 0) == 0)
			return file_is_readable_by(path, NOBODY);
	return false;
}

/* C++'s standard headers have no extension. */
static bool has_source_name(const char *path)
{
	return path_is_source_like(path) ||
	       (strstr(path, "/include/") && !strchr(path_base_name(path), '.'));
}

static bool was_recorded_here(struct symbolizer *symbolizer)
{
	struct utsname system;
	uname(&system);
	array_for_each(host, &symbolizer->profile->hosts.keys)
		if (strcmp(host->bytes, system.nodename) != 0)
			return false;
	return true;
}

/* Who could have chosen the paths in an image's lines. */
struct authors {
	bool are_known; /* they are users of this machine */
	bool can_read;
};

static void add_author(struct authors *authors, uid_t user, const char *path)
{
	authors->can_read &= user == geteuid() || file_is_readable_by(path, user);
}

static struct authors authors_of(struct symbolizer *symbolizer, const struct image *image,
				 const char *path)
{
	struct image_files *files = image_files_of(symbolizer, image);
	struct authors authors = {.can_read = true};
	struct stat status;
	if (image->stored.kind == OPA_IMAGE_JIT && was_recorded_here(symbolizer)) {
		if (image->stored.owner)
			add_author(&authors, (uid_t)(image->stored.owner - 1), path);
		array_for_each(archive, &symbolizer->profile->archives)
			if (stat(*archive, &status) == 0)
				add_author(&authors,
					   S_ISREG(status.st_mode) ? status.st_uid : NOBODY, path);
		/* Root may have recorded anyone. */
		authors.are_known =
			image->stored.owner || geteuid() || file_is_readable_by(path, NOBODY);
	} else if (files->binary && files->binary->file->fd >= 0) {
		authors.are_known = true;
		add_author(&authors, files->binary->file->status.st_uid, path);
		if (files->binary->debug_file)
			add_author(&authors, files->binary->debug_file->status.st_uid, path);
	}
	return authors;
}

static bool starts_like_script(const char *path)
{
	struct stat status;
	AUTO_CLOSE int fd = -1;
	error_destroy(file_open_regular(path, &status, &fd));
	char start[2];
	return fd >= 0 && file_read_at(fd, 0, start, sizeof(start)) && memcmp(start, "#!", 2) == 0;
}

/* The user named it in the recorded command. A JIT dump cannot change that. */
static bool is_recorded_script(struct symbolizer *symbolizer, const char *path)
{
	bool is_named = false;
	array_for_each(command, &symbolizer->profile->commands.keys) {
		AUTO_FREE char *words = mem_strdup(command->bytes);
		for (char *rest = words; rest;)
			is_named |= strcmp(path_base_name(strsep(&rest, " '")),
					   path_base_name(path)) == 0;
	}
	return is_named && (has_source_name(path) || starts_like_script(path));
}

enum source_ruling source_rule_apply(struct symbolizer *symbolizer, const struct image *image,
				     const char *recorded_path, const char *real_path)
{
	const struct query *query = symbolizer->query;
	bool is_allowed = false;
	array_for_each(allowed, &query->allowed_sources) {
		if (strcmp(real_path, *allowed) == 0)
			return SOURCE_NAMED_BY_USER;
		is_allowed |= path_is_within(real_path, *allowed);
	}
	bool has_name = has_source_name(real_path);
	array_for_each(directory, &query->source_directories)
		is_allowed |= has_name && is_in_project(real_path, *directory);
	if (is_allowed || (has_name && is_of_system(real_path)))
		return SOURCE_ADMITTED;
	struct authors authors = authors_of(symbolizer, image, real_path);
	if (!authors.can_read)
		return SOURCE_NOT_OWNERS;
	if (has_name &&
	    (is_in_project(real_path, ".") || is_in_project(real_path, symbolizer->search.root)))
		return SOURCE_IN_PROJECT;
	bool is_own_jit = authors.are_known && image->stored.owner == 1ULL + geteuid();
	if (is_own_jit && is_recorded_script(symbolizer, real_path) &&
	    (is_in_project(real_path, ".") || file_is_readable_by(real_path, NOBODY)))
		return SOURCE_ADMITTED;
	/* One's own JIT may be for any language. */
	if (is_own_jit && *recorded_path != '/' && path_may_be_source(real_path) &&
	    is_in_project(real_path, ".") && file_is_public_in(real_path, "."))
		return SOURCE_IN_PROJECT;
	return has_name && authors.are_known ? SOURCE_NEEDS_TEXT : SOURCE_NEEDS_CHECKSUM;
}
