#include "tools/query/output/report_file.h"

#include <lzma.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "format/elf/search.h"
#include "format/elf/source_map.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/excerpts.h"

struct target {
	const char *path;
	const struct stat *status;
	struct symbolizer *symbolizer;
};

/* A redacted or moved source is known only by the last part of its name. */
static bool is_target(void *context, const char *source)
{
	const struct target *target = context;
	if (!source)
		return false;
	const char *root = target->symbolizer->search.root;
	AUTO_FREE char *rooted = root ? mem_printf("%s/%s", root, source) : NULL;
	return strcmp(path_base_name(source), path_base_name(target->path)) == 0 ||
	       file_is_at(target->status, source) || (rooted && file_is_at(target->status, rooted));
}

static bool is_attached(struct target *target)
{
	AUTO(buffer_deinit) struct buffer contents = {0};
	array_for_each(item, &target->symbolizer->attachments.all) {
		const struct opa_attachment *stored = &(*item)->stored;
		if (stored->role != OPA_ROLE_SOURCE)
			continue;
		if (is_target(target, stored->path))
			return true;
		if (stored->size == (uint64_t)target->status->st_size &&
		    (contents.count || file_try_read(target->path, 256 << 20, &contents)) &&
		    lzma_crc64(contents.items, contents.count, 0) == stored->checksum)
			return true;
	}
	return false;
}

static bool image_names_target(struct symbolizer *symbolizer, struct image *image,
			       struct target *target)
{
	for (const struct bundled *bundled = image_excerpts(symbolizer, image); bundled;
	     bundled = bundled->next)
		array_for_each(frame, &bundled->excerpt.frames)
			if (is_target(target, frame->source.at.file))
				return true;
	if (image->stored.kind != OPA_IMAGE_FILE)
		return false;
	/* It is opened anew, as the report must not depend on what it replaces. */
	const struct elf_search search = {.root = symbolizer->search.root,
					  .directories = symbolizer->search.directories};
	struct elf_file *file =
		elf_search_image(&search, image->stored.path, &image->stored.identity);
	if (!file)
		return false;
	struct binary *binary = binary_create(file, image->stored.path, &search);
	const struct elf_file *debug_file = binary_debug_file(binary);
	struct source_map *map = source_map_create(debug_file ? debug_file : file, &search);
	bool is_named = map && source_map_has_file(map, is_target, target);
	source_map_destroy(map);
	binary_destroy(binary);
	return is_named;
}

static bool profile_names_target(struct symbolizer *symbolizer, struct target target)
{
	target.symbolizer = symbolizer;
	array_for_each(symbol, &symbolizer->profile->symbols)
		if ((*symbol)->compilations && is_target(&target, (*symbol)->declared.file))
			return true;
	array_for_each(image, &symbolizer->profile->images)
		if (image_names_target(symbolizer, *image, &target))
			return true;
	return is_attached(&target);
}

static const char *identify(void *context, const char *path, const struct stat *status)
{
	for (struct symbolizer **symbolizer = context; *symbolizer; symbolizer++) {
		array_for_each(archive, &(*symbolizer)->profile->archives)
			if (file_is_at(status, *archive))
				return "a recording";
		if (profile_names_target(*symbolizer, (struct target){path, status, NULL}))
			return "a source file of the profile";
	}
	return NULL;
}

struct error *report_file_open(struct output_file *file, const char *path,
			       struct symbolizer *symbolizer, struct symbolizer *other)
{
	struct symbolizer *symbolizers[] = {symbolizer, other, NULL};
	return output_file_open(file, path, (struct output_guard){identify, symbolizers});
}
