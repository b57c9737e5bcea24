/* Writes one recording to the end of a file. */
#ifndef OPKIT_ARCHIVE_WRITER_H
#define OPKIT_ARCHIVE_WRITER_H

#include "format/archive/types.h"
#include "format/base/error.h"

struct opa_writer;

/*
 * Writes the first chunk at once, after a file header if the file is empty. The descriptor is
 * borrowed until opa_writer_destroy(), and the recording until the last segment has ended. The path
 * is for messages.
 */
struct error *opa_writer_create(int fd, const char *path, const struct opa_recording *recording,
				struct opa_writer **ret);
void opa_writer_destroy(struct opa_writer *writer);

/* `stack` runs from the leaf outwards and has at least one frame. The objects' slots are updated.
 */
void opa_writer_add_sample(struct opa_writer *writer, const struct opa_sample *sample,
			   enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
			   size_t depth);
/* Only the slots of its task and its images are updated. */
void opa_writer_add_arc(struct opa_writer *writer, const struct opa_arc *arc);
void opa_writer_add_loss(struct opa_writer *writer, enum opa_loss kind, uint32_t event,
			 uint64_t time_ns, uint64_t count);
/* Time that the recording does not cover, though it lies within its duration. */
void opa_writer_add_gap(struct opa_writer *writer, struct opa_span gap);

void opa_writer_add_reading(struct opa_writer *writer, const struct opa_reading *reading);
/* Something that the recorder could not do, for every report to repeat. */
void opa_writer_add_remark(struct opa_writer *writer, const char *text);

/* Identifies the segment that holds the last sample. */
uint32_t opa_writer_segment(const struct opa_writer *writer);
/* For the samples of that segment. Namings and samples must not share objects, not even images. */
void opa_writer_add_naming(struct opa_writer *writer, uint32_t segment,
			   const struct opa_naming *naming);

/* Call it for each OPA_PART_SIZE bytes in turn, and once for an empty attachment. */
void opa_writer_add_part(struct opa_writer *writer, const struct opa_attachment *attachment,
			 uint64_t start, const void *bytes);

/* Segments also end by themselves, when they grow large or long. */
void opa_writer_end_segment(struct opa_writer *writer);

/* The input was damaged or incomplete. The file will be sound, so readers would not know. */
void opa_writer_mark_salvaged(struct opa_writer *writer);
void opa_writer_set_stop(struct opa_writer *writer, enum opa_stop stop, bool has_failed);

struct opa_unwritten {
	uint64_t samples, lost;
};

/* What it was given of an event, but has not written. After its finish it writes nothing. */
struct opa_unwritten opa_writer_unwritten(const struct opa_writer *writer, uint32_t event);

/* These two report any write that has failed so far. Nothing is written after a failure. */
struct error *opa_writer_flush(struct opa_writer *writer);
struct error *opa_writer_finish(struct opa_writer *writer, uint64_t duration_ns, bool more_follow);

#endif
