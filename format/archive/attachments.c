#include "format/archive/attachments.h"

#include <sys/param.h>

#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/base/cursor.h"

enum {
	FREELY_LOADED = 64 << 20,
	MAX_EXPANSION = 100
};

static void drop_unfinished(struct attachments *attachments)
{
	if (attachments->unfinished)
		array_deinit(&attachments->unfinished->chunk_offsets);
	attachments->unfinished = NULL;
}

void attachments_deinit(struct attachments *attachments)
{
	drop_unfinished(attachments);
	array_for_each(attachment, &attachments->all)
		array_deinit(&(*attachment)->chunk_offsets);
	array_deinit(&attachments->all);
	array_for_each(list, &attachments->by_use)
		array_deinit(list);
	array_deinit(&attachments->by_use);
	interner_deinit(&attachments->use_keys);
	arena_deinit(&attachments->arena);
}

static struct buffer use_key(uint64_t role, const struct identity *identity, const char *path)
{
	struct buffer key = {0};
	buffer_put_varint(&key, role);
	buffer_put_u8(&key, identity->kind);
	buffer_put_bytes(&key, identity->bytes, sizeof(identity->bytes));
	buffer_put_string(&key, role == OPA_ROLE_SOURCE ? path : "");
	return key;
}

static void add_use(struct attachments *attachments, struct attachment *attachment,
		    const struct identity *identity, const char *path)
{
	AUTO(buffer_deinit) struct buffer key = use_key(attachment->stored.role, identity, path);
	uint32_t number = intern(&attachments->use_keys, key.items, key.count);
	struct attachment_list *list = array_slot(&attachments->by_use, number);
	if (!list->count || *array_last(list) != attachment)
		array_push(list, attachment);
}

static struct attachment *begin(struct arena *arena, const char *archive,
				const struct opa_attachment *stored)
{
	struct attachment *attachment = arena_zeroed(arena, sizeof(*attachment));
	struct opa_use *uses = arena_copy(arena, stored->uses, stored->use_count * sizeof(*uses));
	for (size_t i = 0; i < stored->use_count; i++)
		uses[i].path = arena_strdup(arena, uses[i].path);
	*attachment = (struct attachment){.stored = *stored, .archive = archive};
	attachment->stored.path = arena_strdup(arena, stored->path);
	attachment->stored.uses = uses;
	return attachment;
}

void attachments_add_part(struct attachments *attachments, const char *archive,
			  const struct opa_part *part)
{
	struct attachment *attachment = attachments->unfinished;
	if (!attachment || attachment->archive != archive || part->start != attachment->size_seen ||
	    part->sequence != attachments->last_sequence + 1) {
		drop_unfinished(attachments);
		if (part->start)
			return;
		attachment = attachments->unfinished =
			begin(&attachments->arena, archive, &part->of);
	}
	attachments->last_sequence = part->sequence;
	attachments->expansion.stored += part->stored_size;
	array_push(&attachment->chunk_offsets, part->chunk_offset);
	attachment->size_seen += OPA_PART_SIZE;
	if (attachment->size_seen < attachment->stored.size)
		return;
	attachments->unfinished = NULL;
	array_push(&attachments->all, attachment);
	for (size_t i = 0; i < attachment->stored.use_count; i++) {
		const struct opa_use *use = &attachment->stored.uses[i];
		if (use->identity.kind != IDENTITY_NONE)
			add_use(attachments, attachment, &use->identity, use->path);
		if (attachment->stored.role == OPA_ROLE_SOURCE)
			add_use(attachments, attachment, &(struct identity){0}, use->path);
	}
}

struct attachment_list attachments_find(const struct attachments *attachments, enum opa_role role,
					const struct identity *identity, const char *path)
{
	AUTO(buffer_deinit) struct buffer key = use_key(role, identity, path);
	uint32_t number;
	return interner_find(&attachments->use_keys, key.items, key.count, &number)
		       ? attachments->by_use.items[number]
		       : (struct attachment_list){0};
}

struct error *attachment_read_part(const struct attachment *attachment, size_t number,
				   struct buffer *ret)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	TRY(chunk_scanner_init(&scanner, attachment->archive));
	AUTO(column_decoder_deinit) struct column_decoder decoder = {0};
	const struct cursor *contents = &decoder.columns[COLUMN_CONTENTS];
	uint64_t offset = attachment->chunk_offsets.items[number];
	struct chunk chunk;
	if (offset > scanner.size || !chunk_scanner_read_at(&scanner, offset, &chunk) ||
	    !column_decoder_load_some(&decoder, cursor_over(chunk.payload, chunk.size),
				      UINT32_MAX) ||
	    contents->left !=
		    MIN(attachment->stored.size - (uint64_t)number * OPA_PART_SIZE, OPA_PART_SIZE))
		return error_create("%s is damaged: its copy of %s cannot be read",
				    attachment->archive, attachment->stored.path);
	buffer_put_bytes(ret, contents->next, contents->left);
	return NULL;
}

struct error *attachments_check_unpacking(const struct attachments *attachments)
{
	struct expansion expansion = {.stored = attachments->expansion.stored};
	array_for_each(attachment, &attachments->all)
		if (!expansion_add(&expansion, EXPANSION_FILES, (*attachment)->stored.size))
			return expansion_check(&expansion, (*attachment)->archive);
	return NULL;
}

struct error *attachments_load(struct attachments *attachments, const struct attachment *attachment,
			       struct buffer *ret)
{
	uint64_t room = FREELY_LOADED + MAX_EXPANSION * attachments->expansion.stored -
			attachments->loaded_bytes;
	if (attachment->stored.size > room)
		return error_create("%s passes a limit: its copy of %s expands too far",
				    attachment->archive, attachment->stored.path);
	attachments->loaded_bytes += attachment->stored.size;
	ret->count = 0;
	array_reserve(ret, (size_t)attachment->stored.size + 1);
	for (size_t i = 0; i < attachment->chunk_offsets.count; i++)
		TRY(attachment_read_part(attachment, i, ret));
	buffer_put_u8(ret, 0);
	ret->count--;
	return NULL;
}
