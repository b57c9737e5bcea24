#include "tools/query/sources.h"

#include "format/base/file.h"
#include "format/base/text.h"

enum {
	MAX_SOURCE_SIZE = 256 << 20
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

static char *find_locally(const struct sources *sources, const char *recorded_path)
{
	const struct query *query = sources->profile->query;
	char *found = NULL;
	array_for_each(directory, &query->source_directories)
		if (!found)
			found = existing_file(*directory,
					      without_base(&query->source_bases, recorded_path));
	if (!found && sources->profile->search.root)
		found = existing_file(sources->profile->search.root, recorded_path);
	return found ? found : existing_file("", recorded_path);
}

/* Takes "DIRECTORY/../" out: a copy of the sources seldom has the build directory. */
static char *without_detours(const char *path)
{
	char *result = mem_strdup(path);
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

struct source *sources_get(struct sources *sources, const struct image *image,
			   const char *recorded_path)
{
	struct source *source =
		map_get(&sources->by_recorded_path, (uintptr_t)recorded_path).pointer;
	if (source)
		return source;
	const struct elf_search *search = &sources->profile->search;
	AUTO_FREE char *found = find_locally(sources, recorded_path);
	AUTO_FREE char *direct_path = without_detours(recorded_path);
	if (!found)
		found = find_locally(sources, direct_path);
	bool is_downloaded =
		!found && search->download && image->stored.identity.kind == IDENTITY_BUILD_ID;
	if (is_downloaded)
		found = search->download(search, &image->stored.identity, DOWNLOAD_SOURCE,
					 recorded_path);
	const char *path = found ? found : direct_path;
	uint32_t number = intern(&sources->paths, path, strlen(path));
	if (number == sources->all.count) {
		source = arena_zeroed(&sources->profile->arena, sizeof(*source));
		*source = (struct source){.number = number,
					  .path = sources->paths.keys.items[number].bytes,
					  .is_found = found,
					  .is_downloaded = is_downloaded,
					  .oldest_image = image};
		array_push(&sources->all, source);
	}
	source = sources->all.items[number];
	if (is_later(build_time(source->oldest_image), build_time(image)))
		source->oldest_image = image;
	map_put_pointer(&sources->by_recorded_path, (uintptr_t)recorded_path, source);
	return source;
}

/* As gcc and clang count lines: LF, CR LF and a lone CR each end one. */
static void split_lines(struct source *source)
{
	const char *next = (const char *)source->contents.items;
	const char *end = next + source->contents.count;
	if (text_starts_with(next, "\xef\xbb\xbf"))
		next += 3;
	while (next < end) {
		const char *start = next;
		while (next < end && *next != '\n' && *next != '\r')
			next++;
		array_push(&source->lines, (struct text_line){start, (size_t)(next - start)});
		next += next < end && next[0] == '\r' && next[1] == '\n' ? 2 : 1;
	}
}

bool source_read(struct sources *sources, struct source *source)
{
	if (source->has_been_read)
		return source->is_readable;
	source->has_been_read = true;
	struct error *error =
		source->is_found ? file_read_whole(source->path, MAX_SOURCE_SIZE, &source->contents)
				 : NULL;
	source->is_readable = source->is_found && !error;
	if (!source->is_readable) {
		notes_add(sources->profile->search.notes, "note: %s",
			  error ? error->message
				: "--search-dirs and --base-dirs say where sources have moved to");
		error_destroy(error);
		return false;
	}
	split_lines(source);
	struct stat status;
	if (!source->is_downloaded && stat(source->path, &status) == 0 &&
	    is_later(status.st_mtim, build_time(source->oldest_image)))
		notes_add(
			sources->profile->search.notes,
			"warning: %s is newer than %s, so the counts may stand at the wrong lines",
			source->path, source->oldest_image->stored.path);
	return true;
}
