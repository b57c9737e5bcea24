#include "tools/oparchive/extract.h"

#include <lzma.h>

#include "format/archive/attachments.h"
#include "format/archive/reader.h"
#include "format/archive/segment.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/output_file.h"
#include "format/base/progress.h"
#include "format/elf/excerpt.h"
#include "tools/oparchive/packer.h"
#include "tools/oparchive/whole_files.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/symbolize/excerpts.h"

struct extraction {
	const char *bundle, *directory;
	struct output_tree tree;
	struct attachments attachments;
	size_t excerpts, renamed;
	struct interner versions, places;
};

static void extraction_deinit(struct extraction *extraction)
{
	attachments_deinit(&extraction->attachments);
	interner_deinit(&extraction->versions);
	interner_deinit(&extraction->places);
}

static void take_part(void *context, const struct opa_part *part)
{
	struct extraction *extraction = context;
	attachments_add_part(&extraction->attachments, extraction->bundle, part);
}

static struct error *find_attachments(struct extraction *extraction, struct notes *notes)
{
	struct opa_reader *reader;
	TRY(opa_reader_create(extraction->bundle, &reader));
	opa_reader_listen(reader,
			  (struct opa_listener){.on_part = take_part, .context = extraction});
	for (struct opa_read_sample sample; opa_reader_next(reader, &sample);)
		continue;
	struct error *refusal = opa_reader_refusal(reader);
	struct error *flaw = refusal ? NULL : opa_reader_check(reader);
	if (flaw)
		notes_add_warning(notes, flaw, "only whole files are extracted");
	opa_reader_destroy(reader);
	TRY(refusal);
	return extraction->attachments.all.count
		       ? NULL
		       : error_create("%s holds no files; oparchive -o NAME.opa --with-binaries "
				      "packs them",
				      extraction->bundle);
}

static void announce(const struct extraction *extraction, const char *path)
{
	AUTO_FREE char *whole = mem_printf("%s/%s", extraction->directory, path);
	packer_list(whole);
}

static struct error *write_excerpt(struct extraction *extraction,
				   const struct attachment *attachment, const char *path)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	AUTO(excerpt_deinit) struct excerpt excerpt = {0};
	TRY(excerpt_load(&extraction->attachments, attachment, &bytes, &excerpt));
	AUTO(tree_file_deinit) struct tree_file out = {0};
	TRY(tree_file_create(&out, &extraction->tree, path));
	output_file_copy_of(&out.output, attachment_original(attachment));
	extraction->excerpts++;
	announce(extraction, path);
	return tree_file_finish(&out, excerpt_write_elf(&excerpt, fileno(out.output.stream))
					      ? NULL
					      : error_from_errno("cannot write %s under %s", path,
								 extraction->directory));
}

static bool has_debug_file(const struct attachments *all, const struct identity *identity)
{
	struct attachment_list found = attachments_find(all, OPA_ROLE_DEBUG_FILE, identity, NULL);
	array_for_each(attachment, &found)
		if (attachment_is_of(*attachment, identity))
			return true;
	return false;
}

static bool is_new_in(struct interner *known, const void *key, size_t size)
{
	size_t count = known->keys.count;
	return intern(known, key, size) == count;
}

/* A source has no identity of its own, and one that many builds use is stored more than once. */
static struct error *tell_version(const struct attachment *attachment, struct buffer *ret)
{
	const struct opa_attachment *stored = &attachment->stored;
	buffer_put_varint(ret, stored->role);
	buffer_put_string(ret, stored->path);
	if (stored->role != OPA_ROLE_SOURCE) {
		buffer_put_bytes(ret, &stored->uses->identity, sizeof(stored->uses->identity));
		return NULL;
	}
	AUTO(buffer_deinit) struct buffer part = {0};
	for (size_t i = 0; i < attachment->chunk_offsets.count; i++, part.count = 0) {
		TRY(attachment_read_part(attachment, i, &part));
		buffer_put_varint(ret, lzma_crc64(part.items, part.count, 0));
	}
	return NULL;
}

/* Apart from the top, where a stranger's paths could pass for the user's own files. */
static char *choose_place(struct extraction *extraction, const struct opa_attachment *stored)
{
	AUTO_FREE char *path = mem_printf("%s%s%s", *stored->path == '/' ? "" : "/", stored->path,
					  stored->role == OPA_ROLE_EXCERPT ? ".excerpt" : "");
	return is_new_in(&extraction->places, path, strlen(path))
		       ? mem_printf("root%s", path)
		       : mem_printf("other/%zu%s", ++extraction->renamed, path);
}

static struct error *write_file(struct extraction *extraction, const struct attachment *attachment)
{
	const struct opa_attachment *stored = &attachment->stored;
	const struct attachments *all = &extraction->attachments;
	const char *directory = extraction->directory;
	if (!stored->use_count || stored->role < OPA_ROLE_SOURCE ||
	    stored->role > OPA_ROLE_DEBUG_FILE || stored->is_stale == OPA_SOURCE_DIFFERS)
		return NULL;
	const struct identity *identity = &stored->uses->identity;
	AUTO(buffer_deinit) struct buffer version = {0};
	TRY(tell_version(attachment, &version));
	if (!is_new_in(&extraction->versions, version.items, version.count) ||
	    (stored->role == OPA_ROLE_EXCERPT &&
	     attachments_find(all, OPA_ROLE_IMAGE, identity, NULL).count))
		return NULL;
	AUTO_FREE char *place = choose_place(extraction, stored);
	if (stored->role == OPA_ROLE_EXCERPT)
		return write_excerpt(extraction, attachment, place);
	const struct whole_file file = {(enum opa_role)stored->role, .size = stored->size,
					.attachment = attachment};
	announce(extraction, place);
	if (stored->role == OPA_ROLE_SOURCE || identity->kind != IDENTITY_BUILD_ID)
		return whole_file_write(&file, directory, place);
	AUTO_FREE char *image_path = build_id_path(identity, "");
	AUTO_FREE char *debug_path = build_id_path(identity, ".debug");
	const char *path = stored->role == OPA_ROLE_IMAGE ? image_path : debug_path;
	AUTO_FREE char *written = mem_printf("%s/%s", directory, path);
	announce(extraction, path);
	TRY(whole_file_write(&file, directory, path));
	/* gdb looks there for symbols, also if the image is its own debug file. */
	if (!has_debug_file(all, identity))
		TRY(output_tree_link(&extraction->tree, debug_path, written));
	return output_tree_link(&extraction->tree, place, written);
}

struct error *extract(const char *bundle, const char *directory, struct notes *notes)
{
	AUTO(extraction_deinit)
	struct extraction extraction = {
		.bundle = bundle, .directory = directory, .tree = {directory, COPY_ROLE, NULL}};
	TRY(find_attachments(&extraction, notes));
	TRY(attachments_check_unpacking(&extraction.attachments));
	TRY(output_tree_prepare(directory));
	struct error *error = NULL;
	for (size_t i = 0; i < extraction.attachments.all.count && !error; i++)
		error = write_file(&extraction, extraction.attachments.all.items[i]);
	progress_clear();
	if (extraction.renamed)
		notes_add(notes,
			  "note: where files differ at one path, the later ones are under %s/other",
			  directory);
	if (extraction.excerpts)
		notes_add(notes,
			  "note: an .excerpt has only the sampled functions, which is enough for "
			  "gprof; for gdb, pack with --with-binaries");
	return error;
}
