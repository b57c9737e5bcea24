#include "tools/oparchive/packer.h"

#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/archive/writer.h"
#include "format/base/buffer.h"
#include "format/base/file_kind.h"
#include "format/base/notes.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/output/sharing.h"

enum {
	USES_IN_ATTACHMENT = 1024
};

enum touch {
	UNTOUCHED,
	AS_CALLER,
	AS_LEAF
};

static void find_touched(struct packer *packer)
{
	const struct profile *profile = packer->profile;
	AUTO_FREE bool *is_walked = mem_zeroed(profile->nodes.count, sizeof(*is_walked));
	AUTO_FREE uint8_t *touches = mem_zeroed(profile->locations.count, 1);
	array_for_each(cell, &profile->cells) {
		for (uint32_t node = cell->node; node >= OPA_UNWIND_COUNT && !is_walked[node];
		     node = profile->nodes.items[node].parent) {
			is_walked[node] = true;
			touches[profile->nodes.items[node].location->number] |= AS_CALLER;
		}
		touches[cell_leaf(profile, cell)->number] |= AS_LEAF;
	}
	array_for_each(arc, imported_arcs_of(profile)) {
		touches[arc->caller->number] |= AS_CALLER;
		touches[arc->callee->number] |= AS_CALLER;
	}
	packer->touched = mem_zeroed(profile->images.count, sizeof(*packer->touched));
	array_for_each(location, &profile->locations) {
		uint8_t touch = touches[(*location)->number];
		if (touch != UNTOUCHED)
			array_push(&packer->touched[(*location)->image->number],
				   (struct touched_location){*location, touch & AS_LEAF});
	}
}

void packer_init(struct packer *packer, const struct archive_options *options,
		 struct loaded_profile *loaded)
{
	struct redactor *redactor = options->query->redactor;
	*packer = (struct packer){
		options,        &loaded->profile, &loaded->symbolizer,
		loaded->loader, redactor,         .sources.symbolizer = &loaded->symbolizer};
	find_touched(packer);
	if (redactor)
		sharing_learn(redactor, packer->profile);
}

void packer_deinit(struct packer *packer)
{
	for (size_t i = 0; i < packer->profile->images.count; i++)
		array_deinit(&packer->touched[i]);
	free(packer->touched);
	sources_deinit(&packer->sources);
	array_for_each(uses, &packer->uses)
		array_deinit(uses);
	array_deinit(&packer->uses);
	interner_deinit(&packer->use_keys);
	opa_writer_destroy(packer->writer);
}

static struct source *source_of(struct packer *packer, const struct image *image, const char *file)
{
	return sources_get(&packer->sources, packer->profile->images.items[image->number], file);
}

const char *packer_source_path(struct packer *packer, const struct image *image, const char *file)
{
	return file && packer->redactor
		       ? redact_path(packer->redactor, source_of(packer, image, file)->path)
		       : file;
}

const char *packer_need_source(struct packer *packer, const struct image *image, const char *file)
{
	const char *path = packer_source_path(packer, image, file);
	const uintptr_t key[] = {image->number, (uintptr_t)path};
	size_t known = packer->use_keys.keys.count;
	if (path && intern(&packer->use_keys, key, sizeof(key)) == known &&
	    strlen(path) < PATH_MAX) {
		uint32_t number = source_of(packer, image, file)->number;
		struct use_list *uses = array_slot(&packer->uses, number);
		array_push(uses, (struct opa_use){image->stored.identity, path});
	}
	return path;
}

void packer_list(const char *path)
{
	AUTO_FREE char *printable = text_printable(path);
	progress_clear();
	puts(printable);
}

enum opa_access packer_access(const char *original)
{
	return file_is_public_in(original, "/") ? OPA_ACCESS_PUBLIC : OPA_ACCESS_PRIVATE;
}

void packer_attach(struct packer *packer, const struct opa_attachment *attachment,
		   const void *bytes)
{
	if (!packer->writer) {
		packer_list(attachment->path);
		return;
	}
	struct opa_attachment copy = *attachment;
	copy.access = packer_access(packer->original);
	for (uint64_t start = 0; !start || start < attachment->size; start += OPA_PART_SIZE)
		opa_writer_add_part(packer->writer, &copy, start, (const char *)bytes + start);
}

static void attach_source(struct packer *packer, const struct source *source,
			  const struct use_list *uses)
{
	const struct buffer *contents = &source->contents;
	struct opa_attachment attachment = {
		.role = OPA_ROLE_SOURCE,
		.path = redact_path(packer->redactor, source->path),
		.size = contents->count,
		.checksum = lzma_crc64(contents->items, contents->count, 0),
		.is_stale = source->older_image     ? OPA_SOURCE_NEWER
			    : source->was_rewritten ? OPA_SOURCE_REWRITTEN
						    : 0,
	};
	if (source->state == SOURCE_DIFFERS)
		attachment.is_stale = OPA_SOURCE_DIFFERS;
	packer->original = source_original(source);
	for (size_t done = 0; done < uses->count; done += USES_IN_ATTACHMENT) {
		attachment.uses = uses->items + done;
		attachment.use_count = MIN(uses->count - done, USES_IN_ATTACHMENT);
		packer_attach(packer, &attachment,
			      contents->count ? contents->items : (const uint8_t *)"");
	}
}

void packer_attach_sources(struct packer *packer)
{
	size_t packed = 0, missing = 0;
	const char *example = NULL;
	for (size_t i = 0; i < packer->uses.count; i++) {
		struct source *source = packer->sources.all.items[i];
		progress_show("packing sources", i, packer->uses.count);
		if (!packer->uses.items[i].count)
			continue;
		if (source->state != SOURCE_MISSING && source_read(&packer->sources, source)) {
			attach_source(packer, source, &packer->uses.items[i]);
			packed++;
		} else if (source->state == SOURCE_DIFFERS && packer->writer) {
			/* Empty, so that readers do not take the file at its path instead. */
			attach_source(packer, source, &packer->uses.items[i]);
		} else if (source->state <= SOURCE_UNREADABLE && !missing++) {
			example = source->path;
		}
	}
	struct notes *notes = packer->symbolizer->notes;
	if (missing)
		notes_add(notes,
			  "note: %zu of %zu source files were not found, such as %s (see "
			  "--search-dirs); --list-files shows the others",
			  missing, missing + packed, example);
	if (packed && packer->redactor)
		notes_add(notes, "note: the text of source files is not redacted; --no-source "
				 "leaves them out");
}
