#include "tools/query/source/java_sources.h"

#include <fts.h>

#include "format/base/cursor.h"
#include "format/base/file.h"

#include "format/base/text.h"

enum {
	MOST_ENTRIES = 1 << 20,
};

void java_sources_deinit(struct java_sources *sources)
{

	array_deinit(&sources->all);
	array_deinit(&sources->first_by_name);
	interner_deinit(&sources->names);
	arena_deinit(&sources->arena);
}

bool java_sources_may_have(const char *recorded_path)
{
	static const char *const endings[] = {".java", ".kt", ".scala", ".groovy", ".clj"};
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (text_ends_with(recorded_path, endings[i]))
			return true;
	return false;
}

static void add_source(struct java_sources *sources, struct java_source source)
{
	const char *name = path_base_name(source.path);
	uint32_t *first =
		array_slot(&sources->first_by_name, intern(&sources->names, name, strlen(name)));
	source.next_namesake = *first;
	array_push(&sources->all, source);
	*first = (uint32_t)sources->all.count;
}

static void add_archive(struct java_sources *sources, const char *path, struct notes *notes)
{
	struct stat status;
	AUTO_CLOSE int fd = -1;
	AUTO(zip_listing_deinit) struct zip_listing listing = {0};
	error_destroy(file_open_regular(path, &status, &fd));
	if (!zip_listing_open(&listing, fd))
		notes_add(notes,
			  "warning: the sources in %s are not used: it is no readable zip archive",
			  path);
	struct java_source source = {.archive = arena_strdup(&sources->arena, path)};
	for (struct cursor name; sources->all.count < MOST_ENTRIES &&
				 zip_listing_next(&listing, &name, &source.member);) {
		AUTO_FREE char *whole =
			mem_printf("%s/%.*s", path, (int)name.left, (const char *)name.next);
		if (!java_sources_may_have(whole) || strstr(whole, "/../"))
			continue;
		source.path = arena_strdup(&sources->arena, whole);
		add_source(sources, source);
	}
}

static int by_name_backwards(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*right)->fts_name, (*left)->fts_name);
}

void java_sources_add(struct java_sources *sources, const char *path, struct notes *notes)
{
	AUTO_FREE char *real = realpath(path, NULL);
	FTS *tree = real ? fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR,
				    by_name_backwards)
			 : NULL;
	FTSENT *entry;
	for (size_t count = 0; tree && count < MOST_ENTRIES && (entry = fts_read(tree)); count++) {
		const char *name = entry->fts_name;
		if (entry->fts_info == FTS_D && entry->fts_level && name[0] == '.')
			fts_set(tree, entry, FTS_SKIP);
		if (entry->fts_info != FTS_F)
			continue;
		if (java_sources_may_have(name))
			add_source(sources,
				   (struct java_source){
					   .path = arena_strdup(&sources->arena, entry->fts_path)});
		else if (!entry->fts_level || text_ends_with(name, "-sources.jar") ||
			 strcmp(name, "src.zip") == 0)
			add_archive(sources, entry->fts_path, notes);
	}
	if (tree)
		fts_close(tree);
}

static const struct java_source *numbered(const struct java_sources *sources, uint32_t number)
{
	return number ? &sources->all.items[number - 1] : NULL;
}

const struct java_source *java_sources_find(const struct java_sources *sources,
					    const char *recorded_path,
					    const struct java_source *previous)
{
	const char *name = path_base_name(recorded_path);
	uint32_t number;
	if (!interner_find(&sources->names, name, strlen(name), &number))
		return NULL;
	const struct java_source *first = numbered(sources, sources->first_by_name.items[number]);
	/* Only Java makes a file's directory follow its package. */
	if (!first->next_namesake && !text_ends_with(name, ".java"))
		return previous ? NULL : first;
	AUTO_FREE char *ending = mem_printf("/%s", recorded_path);
	const struct java_source *source =
		previous ? numbered(sources, previous->next_namesake) : first;
	while (source && !text_ends_with(source->path, ending))
		source = numbered(sources, source->next_namesake);
	return source;
}

struct error *java_source_unpack(const struct java_source *source, size_t limit, struct buffer *ret)
{
	if (source->member.size > limit)
		return error_create("%s passes a limit: it has over %zu bytes", source->path,
				    limit);
	struct stat status;
	AUTO_CLOSE int fd = -1;
	TRY(file_open_regular(source->archive, &status, &fd));
	return zip_unpack(fd, &source->member, ret)
		       ? NULL
		       : error_create("%s is damaged, and cannot be unpacked", source->path);
}
