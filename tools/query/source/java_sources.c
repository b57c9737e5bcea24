#include "tools/query/source/java_sources.h"

#include <fts.h>
#include <zip.h>

#include "format/base/text.h"

enum {
	MOST_ENTRIES = 1 << 20,
	MOST_ARCHIVES = 512, /* each keeps a descriptor */
};

void java_sources_deinit(struct java_sources *sources)
{
	array_for_each(zip, &sources->zips)
		zip_discard(*zip);
	array_deinit(&sources->zips);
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
	uint32_t *first = array_slot(&sources->first_by_name, intern(&sources->names, name, strlen(name)));
	source.next_namesake = *first;
	array_push(&sources->all, source);
	*first = (uint32_t)sources->all.count;
}

static void add_archive(struct java_sources *sources, const char *path, struct notes *notes)
{
	struct zip *zip = sources->zips.count < MOST_ARCHIVES ? zip_open(path, ZIP_RDONLY, NULL) : NULL;
	if (!zip) {
		notes_add(notes, "warning: the sources in %s are not used: %s", path,
			  sources->zips.count < MOST_ARCHIVES ? "it is no readable zip archive"
							      : "--search-dirs holds too many archives");
		return;
	}
	array_push(&sources->zips, zip);
	path = arena_strdup(&sources->arena, path);
	for (int64_t i = zip_get_num_entries(zip, 0); i-- > 0 && sources->all.count < MOST_ENTRIES;) {
		const char *name = zip_get_name(zip, (uint64_t)i, 0);
		if (name && java_sources_may_have(name) && !strstr(name, "../"))
			add_source(sources,
				   (struct java_source){arena_take(&sources->arena, mem_printf("%s/%s", path, name)),
							path, zip, (uint64_t)i, 0});
	}
}

static int by_name_backwards(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*right)->fts_name, (*left)->fts_name);
}

void java_sources_add(struct java_sources *sources, const char *path, struct notes *notes)
{
	AUTO_FREE char *real = realpath(path, NULL);
	FTS *tree = real ? fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name_backwards) : NULL;
	FTSENT *entry;
	for (size_t count = 0; tree && count < MOST_ENTRIES && (entry = fts_read(tree)); count++) {
		const char *name = entry->fts_name;
		if (entry->fts_info == FTS_D && entry->fts_level && name[0] == '.')
			fts_set(tree, entry, FTS_SKIP);
		if (entry->fts_info != FTS_F)
			continue;
		if (java_sources_may_have(name))
			add_source(sources, (struct java_source){.path = arena_strdup(&sources->arena, entry->fts_path)});
		else if (!entry->fts_level || text_ends_with(name, "-sources.jar") || strcmp(name, "src.zip") == 0)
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
	const struct java_source *source = previous ? numbered(sources, previous->next_namesake) : first;
	while (source && !text_ends_with(source->path, ending))
		source = numbered(sources, source->next_namesake);
	return source;
}

struct error *java_source_unpack(const struct java_source *source, size_t limit, struct buffer *ret)
{
	struct zip_stat status;
	if (zip_stat_index(source->zip, source->index, 0, &status) != 0 || status.size > limit)
		return error_create("%s passes a limit: it has over %zu bytes", source->path, limit);
	struct zip_file *file = zip_fopen_index(source->zip, source->index, 0);
	array_reserve(ret, (size_t)status.size + 1);
	/* The checksum is compared when the end is reached. */
	bool is_read = file && zip_fread(file, ret->items, status.size + 1) == (int64_t)status.size;
	is_read &= file && zip_fclose(file) == 0;
	if (!is_read)
		return error_create("%s is damaged, and cannot be unpacked", source->path);
	ret->count = (size_t)status.size;
	ret->items[ret->count] = 0;
	return NULL;
}
