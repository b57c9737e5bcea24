#include "tools/query/sources.h"

#include <limits.h>

#include "format/base/file.h"
#include "format/base/text.h"

enum {
	MAX_SOURCE_SIZE = 256 << 20,
	MAX_SOURCE_LINES = 1 << 21,
};

void sources_deinit(struct sources *sources)
{
	array_for_each(source, &sources->all) {
		array_deinit(&(*source)->contents);
		array_deinit(&(*source)->lines);
	}
	array_deinit(&sources->all);
	interner_deinit(&sources->paths);
	map_deinit(&sources->by_recorded_path);
}

/* The caller frees it. */
static char *existing_file(const char *directory, const char *path)
{
	AUTO_FREE char *joined = mem_printf("%s%s%s", directory, *directory ? "/" : "", path);
	struct stat status;
	return stat(joined, &status) == 0 && S_ISREG(status.st_mode) ? realpath(joined, NULL)
								     : NULL;
}

static const char *without_base(const struct string_list *bases, const char *path)
{
	array_for_each(base, bases) {
		size_t length = strlen(*base);
		while (length && (*base)[length - 1] == '/')
			length--;
		if (strncmp(path, *base, length) == 0 && path[length] == '/')
			return path + length;
	}
	return path;
}

static char *find_locally(const struct profile *profile, const char *recorded_path)
{
	const struct query *query = profile->query;
	char *found = NULL;
	array_for_each(directory, &query->source_directories)
		if (!found)
			found = existing_file(*directory,
					      without_base(&query->source_bases, recorded_path));
	if (!found && profile->search.root)
		found = existing_file(profile->search.root, recorded_path);
	return found ? found : existing_file("", recorded_path);
}

/* Takes "DIRECTORY/../" out: a copy of the sources seldom has the build directory. */
static char *without_detours(const char *path)
{
	char *result = mem_strdup(path);
	if (strlen(path) > PATH_MAX)
		return result;
	for (char *from = result, *dots; (dots = strstr(from, "/../"));) {
		char *start = dots;
		while (start > result && start[-1] != '/')
			start--;
		if (strspn(start, ".") == (size_t)(dots - start)) {
			from = dots + 1;
		} else {
			memmove(start, dots + 4, strlen(dots + 4) + 1);
			from = start > result ? start - 1 : result;
		}
	}
	return result;
}

/* A copy of the binary may be younger than the build. The archive has the time, but only in
 * seconds. */
static struct timespec build_time(const struct image *image)
{
	struct timespec here =
		image->binary ? image->binary->file->status.st_mtim : (struct timespec){0};
	if (!image->stored.mtime_unix_s || (uint64_t)here.tv_sec == image->stored.mtime_unix_s)
		return here;
	return (struct timespec){(time_t)image->stored.mtime_unix_s, 999999999};
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* The caller frees the path. */
static struct source locate(struct profile *profile, const struct image *image,
			    const char *recorded_path, char **path_ret)
{
	const struct identity *identity = &image->stored.identity;
	struct attachment_list attached =
		attachments_find(&profile->attachments, OPA_ROLE_SOURCE, identity, recorded_path);
	if (attached.count) {
		*path_ret = mem_strdup(attached.items[0]->stored.path);
		return (struct source){.is_found = true, .attachment = attached.items[0]};
	}
	const struct elf_search *search = &profile->search;
	AUTO_FREE char *direct_path = without_detours(recorded_path);
	char *found = find_locally(profile, recorded_path);
	if (!found)
		found = find_locally(profile, direct_path);
	bool is_downloaded = !found && search->download && identity->kind == IDENTITY_BUILD_ID;
	if (is_downloaded)
		found = search->download(search, identity, DOWNLOAD_SOURCE, recorded_path);
	*path_ret = found ? found : mem_strdup(direct_path);
	return (struct source){.is_found = found, .is_downloaded = is_downloaded};
}

struct source *sources_get(struct sources *sources, const struct image *image,
			   const char *recorded_path)
{
	struct source *source =
		map_get(&sources->by_recorded_path, (uintptr_t)recorded_path).pointer;
	if (source)
		return source;
	AUTO_FREE char *path = NULL;
	struct source located = locate(sources->profile, image, recorded_path, &path);
	/* Two bundles may have two versions of a file. */
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, path);
	buffer_put_varint(&key, located.attachment ? located.attachment->stored.checksum : 0);
	located.number = intern(&sources->paths, key.items, key.count);
	if (located.number == sources->all.count) {
		located.path = sources->paths.keys.items[located.number].bytes;
		located.oldest_image = image;
		array_push(&sources->all,
			   arena_copy(&sources->profile->arena, &located, sizeof(located)));
	}
	source = sources->all.items[located.number];
	if (is_later(build_time(source->oldest_image), build_time(image)))
		source->oldest_image = image;
	map_put_pointer(&sources->by_recorded_path, (uintptr_t)recorded_path, source);
	return source;
}

/* As gcc and clang count lines: LF, CR LF and a lone CR each end one. */
static struct error *split_lines(struct source *source)
{
	const char *next = (const char *)source->contents.items;
	const char *end = next + source->contents.count;
	if (text_starts_with(next, "\xef\xbb\xbf"))
		next += 3;
	while (next < end) {
		if (source->lines.count == MAX_SOURCE_LINES) {
			array_deinit(&source->lines);
			return error_create("%s passes a limit: it has over %d lines", source->path,
					    MAX_SOURCE_LINES);
		}
		const char *start = next;
		while (next < end && *next != '\n' && *next != '\r')
			next++;
		array_push(&source->lines, (struct text_line){start, (size_t)(next - start)});
		next += next < end && next[0] == '\r' && next[1] == '\n' ? 2 : 1;
	}
	return NULL;
}

bool source_read(struct sources *sources, struct source *source)
{
	if (source->has_been_read)
		return source->is_readable;
	source->has_been_read = true;
	struct error *error = NULL;
	if (source->attachment)
		error = attachments_load(&sources->profile->attachments, source->attachment,
					 &source->contents);
	else if (source->is_found)
		error = file_read_whole(source->path, MAX_SOURCE_SIZE, &source->contents);
	if (source->is_found && !error)
		error = split_lines(source);
	source->is_readable = source->is_found && !error;
	if (!source->is_readable) {
		notes_add(sources->profile->search.notes, "note: %s",
			  error ? error->message
				: "--search-dirs and --base-dirs say where sources have moved to");
		error_destroy(error);
		return false;
	}
	struct stat status;
	source->is_stale =
		source->attachment
			? source->attachment->stored.is_stale
			: !source->is_downloaded && stat(source->path, &status) == 0 &&
				  is_later(status.st_mtim, build_time(source->oldest_image));
	if (source->is_stale)
		notes_add(
			sources->profile->search.notes,
			"warning: %s is newer than %s, so the counts may stand at the wrong lines",
			source->path, source->oldest_image->stored.path);
	return true;
}
