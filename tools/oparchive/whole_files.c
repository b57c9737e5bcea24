#include "tools/oparchive/whole_files.h"

#include <elfutils/libdwelf.h>
#include <sys/param.h>

#include "format/archive/records.h"
#include "format/archive/writer.h"
#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/output_file.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/source_map.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/output_tree.h"
#include "tools/query/symbolize/excerpts.h"
#include "tools/query/symbolize/symbolizer.h"

void whole_files_deinit(struct whole_files *files)
{
	array_for_each(file, files)
		array_deinit(&file->users);
	array_deinit(files);
	interner_deinit(&files->keys);
}

static struct whole_file *add(struct whole_files *files, struct whole_file file)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_varint(&key, file.role);
	buffer_put_bytes(&key, &file.use.identity, sizeof(file.use.identity));
	file.size = file.file ? file.file->size : file.attachment->stored.size;
	uint32_t number = intern(&files->keys, key.items, key.count);
	if (number == files->count)
		array_push(files, file);
	return &files->items[number];
}

static void add_user(struct whole_file *shared, const struct image *image)
{
	struct use_list *users = &shared->users;
	const struct identity *identity = &image->stored.identity;
	if (users->count + 1 < RECORD_MAX_LIST &&
	    (!users->count || !identity_matches(&array_last(users)->identity, identity)))
		array_push(users, (struct opa_use){*identity, image->stored.path});
}

static const char *debug_file_place(struct arena *arena, const struct binary *binary)
{
	uint32_t unused;
	const char *link = dwelf_elf_gnu_debuglink(binary->file->elf, &unused);
	const char *name = path_base_name(binary->path);
	return arena_take(arena,
			  mem_printf("%.*s.debug/%s%s", (int)(name - binary->path), binary->path,
				     link ? path_base_name(link) : name, link ? "" : ".debug"));
}

static void add_local(struct whole_files *files, struct symbolizer *symbolizer, struct image *image)
{
	struct binary *binary = image_local_binary(symbolizer, image);
	if (!binary)
		return;
	const struct opa_image *stored = &image->stored;
	const char *path = stored->kind == OPA_IMAGE_KERNEL ? binary->file->path : stored->path;
	add(files, (struct whole_file){OPA_ROLE_IMAGE,
				       {stored->identity, path},
				       .mtime_unix_s = (uint64_t)binary->file->status.st_mtime,
				       .file = binary->file});
	const struct elf_file *debug_file = binary_debug_file(binary);
	if (debug_file)
		add(files, (struct whole_file){
				   OPA_ROLE_DEBUG_FILE,
				   {stored->identity, debug_file_place(&symbolizer->arena, binary)},
				   .file = debug_file});
	const struct source_map *map = image_source_map(symbolizer, image);
	const struct elf_file *shared = map ? source_map_shared_file(map) : NULL;
	if (shared)
		add_user(add(files, (struct whole_file){OPA_ROLE_DEBUG_FILE,
							{shared->identity, shared->path},
							.file = shared}),
			 image);
}

static void add_attached(struct whole_files *files, struct symbolizer *symbolizer,
			 const struct image *image)
{
	for (enum opa_role role = OPA_ROLE_IMAGE; role <= OPA_ROLE_DEBUG_FILE; role++) {
		const struct identity *identity = &image->stored.identity;
		struct attachment_list found =
			attachments_find(&symbolizer->attachments, role, identity, NULL);
		array_for_each(attachment, &found) {
			const struct opa_attachment *stored = &(*attachment)->stored;
			bool is_own = attachment_is_of(*attachment, identity);
			struct whole_file *file =
				add(files,
				    (struct whole_file){
					    role,
					    {stored->uses->identity, stored->path},
					    .mtime_unix_s = is_own ? image->stored.mtime_unix_s : 0,
					    .attachment = *attachment});
			if (!is_own)
				add_user(file, image);
		}
	}
}

/* An image that has not even an excerpt gets the warning that every tool gives. */
static void note_if_only_excerpt(struct symbolizer *symbolizer, struct image *image)
{
	if (image->stored.kind == OPA_IMAGE_FILE && image_is_bundled(symbolizer, image) &&
	    !image_local_binary(symbolizer, image) &&
	    !attachments_find(&symbolizer->attachments, OPA_ROLE_IMAGE, &image->stored.identity,
			      NULL)
		     .count)
		notes_add(symbolizer->notes,
			  "warning: %s could not be found, so only its sampled part is packed "
			  "(see --image-path)",
			  image->stored.path);
}

void whole_files_find(struct whole_files *files, const struct packer *packer)
{
	array_for_each(image, &packer->profile->images) {
		if (!packer->touched[(*image)->number].count || (*image)->stored.contents_size)
			continue;
		add_local(files, packer->symbolizer, *image);
		add_attached(files, packer->symbolizer, *image);
		if (!packer->options->lists_files)
			note_if_only_excerpt(packer->symbolizer, *image);
	}
}

static struct error *read_part(const struct whole_file *file, uint64_t start, struct buffer *ret)
{
	progress_show("copying", start, file->size);
	ret->count = 0;
	if (file->attachment)
		return attachment_read_part(file->attachment, (size_t)(start / OPA_PART_SIZE), ret);
	size_t size = (size_t)MIN(file->size - start, OPA_PART_SIZE);
	array_reserve(ret, size);
	ret->count = size;
	if (!elf_file_read(file->file, start, ret->items, size))
		return error_from_errno("cannot read %s", file->file->path);
	return start + size < file->size ? NULL : elf_file_check_unchanged(file->file);
}

static const char *original_of(const struct whole_file *file)
{
	return file->file ? file->file->path : attachment_original(file->attachment);
}

struct error *whole_file_attach(const struct whole_file *file, struct opa_writer *writer)
{
	AUTO_FREE struct opa_use *uses = mem_zeroed(1 + file->users.count, sizeof(*uses));
	uses[0] = file->use;
	for (size_t i = 0; i < file->users.count; i++)
		uses[1 + i] = file->users.items[i];
	const struct opa_attachment attachment = {.role = file->role,
						  .path = file->use.path,
						  .size = file->size,
						  .access = packer_access(original_of(file)),
						  .uses = uses,
						  .use_count = 1 + file->users.count};
	AUTO(buffer_deinit) struct buffer part = {0};
	for (uint64_t start = 0; start < file->size; start += OPA_PART_SIZE) {
		TRY(read_part(file, start, &part));
		opa_writer_add_part(writer, &attachment, start, part.items);
		TRY(opa_writer_flush(writer));
	}
	return NULL;
}

static struct error *copy(const struct whole_file *file, FILE *out)
{
	AUTO(buffer_deinit) struct buffer part = {0};
	for (uint64_t start = 0; start < file->size && !ferror(out); start += OPA_PART_SIZE) {
		TRY(read_part(file, start, &part));
		fwrite(part.items, 1, part.count, out);
	}
	fflush(out);
	if (file->mtime_unix_s)
		futimens(fileno(out), (struct timespec[]){{.tv_nsec = UTIME_NOW},
							  {.tv_sec = (time_t)file->mtime_unix_s}});
	return NULL;
}

struct error *whole_file_write(const struct whole_file *file, const char *directory,
			       const char *path)
{
	const struct output_tree tree = {directory, COPY_ROLE, NULL};
	AUTO(tree_file_deinit) struct tree_file out = {0};
	TRY(tree_file_create(&out, &tree, path));
	output_file_copy_of(&out.output, original_of(file));
	if (file->role == OPA_ROLE_IMAGE)
		out.output.mode |= (out.output.mode & 0444) >> 2;
	return tree_file_finish(&out, copy(file, out.output.stream));
}
