/* Writes one recording to the end of a file. */
#ifndef OPKIT_ARCHIVE_WRITER_H
#define OPKIT_ARCHIVE_WRITER_H

#include "format/archive/types.h"
#include "format/base/error.h"

struct opa_writer;

/*
 * Writes the first chunk at once, after a file header if the file is empty. The descriptor, the
 * path (for messages) and the recording are borrowed until opa_writer_destroy().
 */
struct error *opa_writer_create(int fd, const char *path, const struct opa_recording *recording,
				struct opa_writer **ret);
void opa_writer_destroy(struct opa_writer *writer);

/* `stack` runs from the leaf outwards and has at least one frame. The objects' slots are updated.
 */
void opa_writer_add_sample(struct opa_writer *writer, const struct opa_sample *sample,
			   enum opa_ending ending, struct opa_frame *const *stack, size_t depth);
void opa_writer_add_loss(struct opa_writer *writer, enum opa_loss kind, uint32_t event,
			 uint64_t time_ns, uint64_t count);

/* Segments also end by themselves, when they grow large or long. */
void opa_writer_end_segment(struct opa_writer *writer);

/* These two report any write that has failed so far. Nothing is written after a failure. */
struct error *opa_writer_flush(struct opa_writer *writer);
struct error *opa_writer_finish(struct opa_writer *writer, uint64_t duration_ns, bool more_follow);

#endif
