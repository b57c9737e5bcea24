/* Reads an archive sample by sample. Damage is no error: what is sound is read, the rest counted.
 */
#ifndef OPKIT_ARCHIVE_READER_H
#define OPKIT_ARCHIVE_READER_H

#include "format/archive/read_ahead.h"
#include "format/archive/segment.h"
#include "format/archive/segment_index.h"
#include "format/archive/types.h"
#include "format/base/notes.h"

struct opa_recording_summary {
	struct opa_recording recording;
	uint64_t samples;
	uint64_t losses[OPA_LOSS_COUNT];
	uint64_t duration_ns; /* up to the last sample, if its end is missing */
	bool ended, is_salvaged, has_failed;
	uint64_t stop;         /* as in its outcome */
	uint64_t first_offset; /* in the file, of its first sound chunk */
	uint64_t checksum;     /* of its chunks; only opa_reader_skim() sets it */
	ARRAY(struct opa_span) gaps;
};

/* It covers what has been read so far, and lives as long as the reader. */
struct opa_summary {
	unsigned major, minor;
	uint64_t file_size;
	uint64_t segments;
	ARRAY(struct opa_recording_summary *) recordings;
};

/* Where all but samples goes. Each member may be NULL. What follows a recording belongs to it, and
 * is valid during the call. */
struct opa_listener {
	void (*on_recording)(void *context, const struct opa_recording_summary *recording);
	void (*on_reading)(void *context, const struct opa_reading *reading);
	void (*on_loss)(void *context, const struct opa_loss_report *loss);
	void (*on_remark)(void *context, const char *text);
	void (*on_part)(void *context, const struct opa_part *part);
	void (*on_arc)(void *context, const struct opa_segment *segment, const struct opa_arc *arc);
	void *context;
	/* Before all else, it may fill in what a recording of an older format lacks. */
	void (*complete_recording)(void *context, struct opa_recording_summary *recording);
};

struct opa_reader;

/* Fails on an empty, foreign or newer file. */
struct error *opa_reader_create(const char *path, struct opa_reader **ret);
void opa_reader_destroy(struct opa_reader *reader);

/* Reads only the start of a file. Strings go into the arena. */
bool opa_read_first_recording(const char *path, struct arena *arena, struct opa_recording *ret);

void opa_reader_listen(struct opa_reader *reader, struct opa_listener listener);

/* Before the first sample: takes the file to end where an earlier reader saw it end. */
void opa_reader_stop_at(struct opa_reader *reader, uint64_t file_size);
/* Likewise before the first sample. */
void opa_reader_merge_leaves(struct opa_reader *reader, struct opa_leaf_merging leaf_merging);
/* Likewise: takes the segments that have been decoded for the file with that turn. */
void opa_reader_read_ahead(struct opa_reader *reader, struct read_ahead *ahead, size_t file);
/* How many of the file's bytes lie behind. */
uint64_t opa_reader_position(const struct opa_reader *reader);

bool opa_reader_next(struct opa_reader *reader, struct opa_read_sample *ret);
/* In place of reading samples: lists the recordings in the summary, with their outcomes. */
void opa_reader_skim(struct opa_reader *reader, struct segment_places *places_ret);
/* Likewise, from its first and last chunk alone. False unless it is one recording that has ended.
 */
bool opa_reader_skim_ends(struct opa_reader *reader);

/*
 * What a frame of the last sample that may be renamed turned out to be, or NULL. The result lives
 * as long as the segment, but is in none of its tables.
 */
const struct opa_frame *opa_reader_rename(struct opa_reader *reader, const struct opa_frame *frame,
					  const struct opa_sample *sample);

const struct opa_summary *opa_reader_summary(const struct opa_reader *reader);

/* After the last sample: whether a lost chunk may have corrected names that were given. */
bool opa_reader_names_may_be_stale(const struct opa_reader *reader);

/* After the last sample: an error if reading was given up, as the file expands too far. */
struct error *opa_reader_refusal(const struct opa_reader *reader);

/* After the last sample: how the file is damaged or incomplete, or NULL if it is whole. */
struct error *opa_reader_check(const struct opa_reader *reader);

/* After a failed check: whether every sample up to the file's end, and that end, have been read. */
bool opa_reader_lacks_only_index(const struct opa_reader *reader);
/* Likewise: whether all that it lacks is its end. */
bool opa_reader_is_only_unfinished(const struct opa_reader *reader);

#endif
