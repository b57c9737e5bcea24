#include "tools/query/spec/archives.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>

#include "format/archive/session.h"
#include "format/archive/spool.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "tools/query/spec/archive_directory.h"

void found_archives_deinit(struct found_archives *found)
{
	array_deinit(&found->paths);
	map_deinit(&found->listed);
	arena_deinit(&found->arena);
}

static const char *default_directory(struct query *query)
{
	char *local = file_is_directory(SESSION_LOCAL_DIRECTORY)
			      ? realpath(SESSION_LOCAL_DIRECTORY, NULL)
			      : NULL;
	const char *directory = local ? arena_take(&query->arena, local) : SESSION_SYSTEM_DIRECTORY;
	if (query->announce_directory) {
		AUTO_FREE char *printable = text_printable(directory);
		query->announce_directory(printable);
	}
	return directory;
}

/* For a session, a session directory or a tree. */
static struct error *refuse_oprofile_data(const char *path)
{
	static const char *const places[] = {"", "/" SESSION_SAMPLES "/" SESSION_CURRENT,
					     SESSION_SYSTEM_DIRECTORY "/" SESSION_SAMPLES
								      "/" SESSION_CURRENT};
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_FREE char *session = mem_printf("%s%s", path, places[i]);
		if (session_is_of_oprofile(session)) {
			AUTO_FREE char *quoted = text_join_command(&path, 1);
			return error_create("%s was recorded by OProfile; convert it first, with: "
					    "opimport -o run.opa %s",
					    path, quoted);
		}
	}
	return NULL;
}

static struct error *missing_session(const char *directory, const char *path)
{
	AUTO(buffer_deinit) struct buffer names = {0};
	AUTO_FREE char *pattern = session_archive_path(directory, "*");
	AUTO(globfree) glob_t found = {0};
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = path_base_name(found.gl_pathv[i]);
		buffer_put_u8(&names, ' ');
		buffer_put_bytes(&names, name, strlen(name) - strlen(ARCHIVE_SUFFIX));
	}
	if (names.count)
		return error_create("No sample found: there is no %s; the sessions there are:%.*s",
				    path, (int)names.count, (const char *)names.items);
	return error_create("No sample found: there is no %s; record with operf COMMAND, or name "
			    "an archive or a --session-dir",
			    path);
}

static struct error *add_directory(struct found_archives *found, const char *directory)
{
	size_t first = found->paths.count;
	TRY(directory_list_archives(directory, &found->arena, &found->paths));
	for (size_t i = first; i < found->paths.count; i++)
		map_put_number(&found->listed, (uintptr_t)found->paths.items[i], true);
	if (found->paths.count > first)
		return NULL;
	TRY(refuse_oprofile_data(directory));
	return error_create("No sample found: there is no file named *" ARCHIVE_SUFFIX
			    " in the directory %s",
			    directory);
}

struct error *archives_add(struct found_archives *found, const char *word)
{
	const char *path = strcmp(word, "-") == 0 ? STANDARD_INPUT_PATH : word;
	if (file_is_directory(path) && !has_archive_suffix(path))
		return add_directory(found, path);
	array_push(&found->paths, path);
	return spool_is_needed(path) ? spool_add(path) : NULL;
}

static struct error *add_session(struct found_archives *found, const char *directory,
				 const char *name)
{
	bool is_path = name[0] == '/' || name[0] == '.';
	const char *bare =
		is_path ? name
			: arena_take(&found->arena,
				     mem_printf("%s/" SESSION_SAMPLES "/%s", directory, name));
	const char *path = arena_take(&found->arena, mem_printf("%s" ARCHIVE_SUFFIX, bare));
	/* OProfile's users keep a run by moving it to a name with no suffix. */
	if (access(path, F_OK) != 0 && errno == ENOENT) {
		TRY(refuse_oprofile_data(bare));
		if (access(bare, F_OK) != 0) {
			if (session_is_of_oprofile(directory))
				return refuse_oprofile_data(directory);
			return missing_session(directory, path);
		}
		path = bare;
	}
	array_push(&found->paths, path);
	return NULL;
}

/* `operf --rotate` leaves a series there, and no current session. */
static bool holds_only_series(const char *directory)
{
	AUTO_FREE char *current = session_archive_path(directory, SESSION_CURRENT);
	AUTO_FREE char *pattern = session_archive_path(directory, "operf-*Z");
	AUTO(globfree) glob_t parts = {0};
	return access(current, F_OK) != 0 && glob(pattern, GLOB_NOSORT, NULL, &parts) == 0;
}

static struct error *add_sessions(struct found_archives *found, const struct selection *selection,
				  const char *directory)
{
	if (!selection->texts[TAG_SESSION].count && holds_only_series(directory)) {
		AUTO_FREE char *samples = mem_printf("%s/" SESSION_SAMPLES, directory);
		return add_directory(found, samples);
	}
	const char *current = SESSION_CURRENT;
	const struct string_list only_current = {&current, 1, 1};
	const struct string_list *names = selection->texts[TAG_SESSION].count
						  ? &selection->texts[TAG_SESSION]
						  : &only_current;
	array_for_each(name, names)
		if (!patterns_match(&selection->texts[TAG_SESSION_EXCLUDE], *name))
			TRY(add_session(found, directory, *name));
	return NULL;
}

struct error *archives_find(struct query *query, const struct selection *selection,
			    struct found_archives *ret)
{
	array_for_each(word, &selection->texts[TAG_NONE])
		TRY(refuse_oprofile_data(*word));
	bool has_read_sessions = false;
	array_for_each(archive, &selection->texts[TAG_ARCHIVE]) {
		if (!directory_has_sessions(*archive) || has_archive_suffix(*archive)) {
			TRY(archives_add(ret, *archive));
			continue;
		}
		AUTO_FREE char *inside = mem_printf("%s" SESSION_SYSTEM_DIRECTORY, *archive);
		bool is_tree = file_is_directory(inside);
		if (is_tree)
			ret->tree = *archive;
		TRY(add_sessions(ret, selection, is_tree ? inside : *archive));
		has_read_sessions = true;
	}
	if (!has_read_sessions && (!ret->paths.count || selection->texts[TAG_SESSION].count)) {
		if (!query->session_directory)
			query->session_directory = default_directory(query);
		TRY(add_sessions(ret, selection, query->session_directory));
	}
	return ret->paths.count
		       ? NULL
		       : error_create("No sample found: session-exclude: leaves no session");
}
