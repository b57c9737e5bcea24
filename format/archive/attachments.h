/* The files that bundles carry: found by the image and path they serve, and read when asked for. */
#ifndef OPKIT_ARCHIVE_ATTACHMENTS_H
#define OPKIT_ARCHIVE_ATTACHMENTS_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/map.h"

struct attachment {
	struct opa_attachment stored;
	const char *archive;
	ARRAY(uint64_t) chunk_offsets;
	uint64_t size_seen; /* in those chunks */
};

struct attachment_list {
	ARRAY_FIELDS(struct attachment *);
};

/* It starts zeroed. */
struct attachments {
	struct attachment_list all; /* those of which no part is missing */
	struct attachment *unfinished;
	uint32_t last_sequence;
	struct interner use_keys;
	ARRAY(struct attachment_list) by_use;
	struct expansion expansion; /* of what is decoded from them */
	uint64_t loaded_bytes;
	struct arena arena;
};

void attachments_deinit(struct attachments *attachments);

/* Takes the parts in the order that a reader finds them. The archive's path is borrowed. */
void attachments_add_part(struct attachments *attachments, const char *archive,
			  const struct opa_part *part);

/* Borrowed. The path counts only for sources, which an identity of no kind finds for any image. */
struct attachment_list attachments_find(const struct attachments *attachments, enum opa_role role,
					const struct identity *identity, const char *path);

/* For one that was found: false for a dwz file, which also serves builds other than its own. */
static inline bool attachment_is_of(const struct attachment *attachment,
				    const struct identity *identity)
{
	return identity_matches(&attachment->stored.uses->identity, identity);
}

/* For output_file_copy_of(): a file that is no more readable than the one that was packed. */
static inline const char *attachment_original(const struct attachment *attachment)
{
	uint64_t access = attachment->stored.access;
	return access == OPA_ACCESS_PUBLIC ? "/" : access ? "" : attachment->archive;
}

/* Before they are copied out whole: fails if that would fill a disk from a small archive. */
struct error *attachments_check_unpacking(const struct attachments *attachments);

/* Appends to the buffer. */
struct error *attachment_read_part(const struct attachment *attachment, size_t number,
				   struct buffer *ret);
/* All parts, with an uncounted NUL after them. It refuses to blow small archives up too far. */
struct error *attachments_load(struct attachments *attachments, const struct attachment *attachment,
			       struct buffer *ret);

#endif
