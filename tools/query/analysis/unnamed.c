#include "tools/query/analysis/unnamed.h"

#include <glob.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "tools/query/model/profile.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info/*.list"

enum {
	NOTED_FROM_ONE_IN = 100,
	MAX_NAMED = 3,
};

struct stripped {
	uint64_t weight;
	const struct image *image;
	char *package; /* of debug files; NULL if unknown */
};

/* Debian has these two by hand, and makes all others by itself. The caller frees it. */
static char *debug_package(const char *list_path)
{
	const char *name = path_base_name(list_path);
	int length = (int)(strchr(name, ':') ? strcspn(name, ":") : strlen(name) - strlen(".list"));
	const char *python = strstr(name, "python3.");
	if (python && python - name <= (int)strlen("lib"))
		return mem_printf("python3.%ld-dbg", strtol(python + strlen("python3."), NULL, 10));
	return mem_printf("%.*s-%s", length, name,
			  text_starts_with(name, "libc6:") ? "dbg" : "dbgsym");
}

static bool lists(const struct buffer *list, const char *path)
{
	AUTO_FREE char *line = mem_printf("\n%s\n", path);
	return memmem(list->items, list->count, line, strlen(line));
}

static bool is_installed(struct symbolizer *symbolizer, const struct image *image)
{
	const char *path = image->stored.path;
	return (text_starts_with(path, "/usr/") || text_starts_with(path, "/lib") ||
		text_starts_with(path, "/bin/") || text_starts_with(path, "/sbin/")) &&
	       !text_starts_with(path, "/usr/local/") && image_files_of(symbolizer, image)->binary;
}

static void search_list(struct symbolizer *symbolizer, const char *list_path,
			struct stripped *images, size_t count, size_t *sought)
{
	AUTO(buffer_deinit) struct buffer list = {0};
	if (!file_try_read(list_path, 64 << 20, &list))
		return;
	for (struct stripped *one = images; one < images + count; one++) {
		const char *path = one->image->stored.path;
		/* /lib may be a link to /usr/lib, which the lists do not know. */
		if (one->package || !is_installed(symbolizer, one->image) ||
		    !(lists(&list, path) ||
		      (text_starts_with(path, "/usr/") && lists(&list, path + strlen("/usr")))))
			continue;
		one->package = debug_package(list_path);
		--*sought;
	}
}

/* A package is mostly named like its file, or like the directory of that. */
static bool is_likely(const char *list_path, const struct stripped *images, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = mem_strdup(images[i].image->stored.path);
		char *name = strrchr(path, '/');
		if (!name)
			continue;
		*name++ = 0;
		name[MIN(strcspn(name, ".-_"), 6)] = 0;
		const char *directory = path_base_name(path), *list = path_base_name(list_path);
		if (strstr(list, name) ||
		    (strcmp(directory, "lib") != 0 && strstr(list, directory)))
			return true;
	}
	return false;
}

static void find_packages(struct symbolizer *symbolizer, struct stripped *images, size_t count)
{
	size_t sought = 0;
	for (size_t i = 0; i < count; i++)
		sought += is_installed(symbolizer, images[i].image);
	AUTO(globfree) glob_t found = {0};
	if (sought)
		glob(PACKAGE_LISTS, GLOB_NOSORT, NULL, &found);
	for (int round = 0; round < 2; round++)
		for (size_t i = 0; sought && i < found.gl_pathc; i++)
			if (is_likely(found.gl_pathv[i], images, count) == !round)
				search_list(symbolizer, found.gl_pathv[i], images, count, &sought);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct stripped *a = left, *b = right;
	return a->weight != b->weight
		       ? COMPARE(b->weight, a->weight)
		       : COMPARE(a->image ? a->image->number : 0, b->image ? b->image->number : 0);
}

static void note(const struct stripped *images, size_t count, struct notes *notes)
{
	AUTO(buffer_deinit) struct buffer names = {0};
	AUTO(buffer_deinit) struct buffer packages = {0};
	for (size_t i = 0; i < count; i++) {
		buffer_put_text(&names, i ? ", " : "");
		buffer_put_text(&names, images[i].image->name);
		if (!images[i].package)
			continue;
		buffer_put_text(&packages, packages.count ? " and " : "the package ");
		buffer_put_text(&packages, images[i].package);
	}
	buffer_put_u8(&names, 0);
	buffer_put_string(&packages, packages.count ? "" : "a debug package");
	notes_add(notes,
		  "note: to name the unnamed rows of %s, install %s, or use --debuginfod, or "
		  "--image-path with an unstripped copy",
		  (const char *)names.items, (const char *)packages.items);
}

void unnamed_note(struct symbolizer *symbolizer)
{
	const struct profile *profile = symbolizer->profile;
	AUTO_FREE struct stripped *images = mem_zeroed(profile->images.count + 1, sizeof(*images));
	uint64_t whole = 0;
	array_for_each(cell, &profile->cells) {
		const struct location *leaf = cell_leaf(profile, cell);
		if (cell_context(profile, cell)->class_number !=
			    cell_context(profile, profile->cells.items)->class_number &&
		    profile->events.count > 1)
			continue;
		whole += cell->cost.weight;
		if (*leaf->symbol->raw_name || leaf->image->stored.kind != OPA_IMAGE_FILE ||
		    *leaf->image->stored.problem)
			continue;
		images[leaf->image->number].weight += cell->cost.weight;
		images[leaf->image->number].image = leaf->image;
	}
	qsort(images, profile->images.count, sizeof(*images), heaviest_first);
	size_t count = 0;
	while (count < MAX_NAMED && images[count].weight > whole / NOTED_FROM_ONE_IN)
		count++;
	find_packages(symbolizer, images, count);
	if (count)
		note(images, count, symbolizer->notes);
	for (size_t i = 0; i < count; i++)
		free(images[i].package);
}
