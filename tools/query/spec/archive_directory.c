#include "tools/query/spec/archive_directory.h"

#include <dirent.h>

#include "format/archive/session.h"
#include "format/base/file.h"
#include "format/base/text.h"

static int is_archive(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && entry->d_type != DT_DIR &&
	       has_archive_suffix(entry->d_name);
}

struct error *directory_list_archives(const char *directory, struct arena *arena,
				      struct string_list *ret)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_archive, alphasort);
	if (count < 0)
		return error_from_errno("cannot read the directory %s", directory);
	const char *slash = text_ends_with(directory, "/") ? "" : "/";
	for (int i = 0; i < count; i++) {
		array_push(ret, arena_take(arena, mem_printf("%s%s%s", directory, slash,
							     entries[i]->d_name)));
		free(entries[i]);
	}
	free(entries);
	return NULL;
}

static bool has_archives(const char *directory)
{
	AUTO(arena_deinit) struct arena arena = {0};
	AUTO(string_list_deinit) struct string_list paths = {0};
	error_destroy(directory_list_archives(directory, &arena, &paths));
	return paths.count;
}

/* /var/lib/oprofile may also be where a series was told to go. */
bool directory_has_sessions(const char *directory)
{
	AUTO_FREE char *inside = mem_printf("%s" SESSION_SYSTEM_DIRECTORY, directory);
	AUTO_FREE char *samples = mem_printf("%s/" SESSION_SAMPLES, directory);
	AUTO_FREE char *current = session_archive_path(directory, SESSION_CURRENT);
	return file_is_directory(inside) || access(current, F_OK) == 0 ||
	       (file_is_directory(samples) && !has_archives(directory));
}

bool directory_has_recordings(const char *directory)
{
	AUTO_FREE char *inside = mem_printf("%s" SESSION_SYSTEM_DIRECTORY, directory);
	AUTO_FREE char *samples = mem_printf("%s/" SESSION_SAMPLES, directory);
	return has_archives(directory) || has_archives(samples) || file_is_directory(inside);
}
