/* Everything but samples is a record of tagged fields, so that later versions can add to it. */
#ifndef OPKIT_ARCHIVE_RECORDS_H
#define OPKIT_ARCHIVE_RECORDS_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/memory.h"

/* These numbers are stored in archives. */
enum record_kind {
	RECORD_RECORDING = 1,
	RECORD_IMAGE,
	RECORD_TASK,
	RECORD_LOSS,
	RECORD_OUTCOME,
	RECORD_READING,
	RECORD_REMARK,
	RECORD_NAMED_SEGMENT,
	RECORD_ARC,
	RECORD_PART,
	RECORD_GAP,
	RECORD_INDEX,
};

enum {
	RECORD_MAX_LIST = 4096 /* counters or call counts in a reading; uses of an attachment */
};

/* An arc as it is stored: tasks and images are the segment's numbers. */
struct arc_record {
	uint64_t task, event, count, weight;
	uint64_t cpu; /* plus one; 0 if it is unknown */
	struct arc_record_end {
		uint64_t image, offset;
		struct opa_function function; /* but for its image */
	} caller, callee;
};

/* Takes one record, or one field of a record, from `c`. False at the end and on an overrun. */
bool record_next(struct cursor *c, uint64_t *tag_ret, struct cursor *body_ret);

void record_put_recording(struct buffer *out, const struct opa_recording *recording);
void record_put_image(struct buffer *out, const struct opa_image *image);
void record_put_task(struct buffer *out, const struct opa_task *task, uint64_t application);
void record_put_loss(struct buffer *out, const struct opa_loss_report *loss);
void record_put_gap(struct buffer *out, const struct opa_span *gap);
void record_put_index(struct buffer *out, const struct opa_index *index);
void record_put_outcome(struct buffer *out, const struct opa_outcome *outcome);
void record_put_reading(struct buffer *out, const struct opa_reading *reading);
void record_put_remark(struct buffer *out, const char *text);
void record_put_part(struct buffer *out, const struct opa_part *part);
void record_put_named_segment(struct buffer *out, uint64_t sequence);
void record_put_arc(struct buffer *out, const struct arc_record *arc);

/* False if the record is malformed. Strings, never NULL, and arrays are put in the arena. */
bool record_parse_recording(struct cursor body, struct arena *arena, struct opa_recording *ret);
bool record_parse_image(struct cursor body, struct arena *arena, struct opa_image *ret);
bool record_parse_task(struct cursor body, struct arena *arena, struct opa_task *ret,
		       uint64_t *application_ret);
bool record_parse_loss(struct cursor body, struct opa_loss_report *ret);
bool record_parse_gap(struct cursor body, struct opa_span *ret);
bool record_parse_index(struct cursor body, struct opa_index *ret);
bool record_parse_outcome(struct cursor body, struct opa_outcome *ret);
bool record_parse_reading(struct cursor body, struct arena *arena, struct opa_reading *ret);
bool record_parse_remark(struct cursor body, struct arena *arena, const char **ret);
bool record_parse_part(struct cursor body, struct arena *arena, struct opa_part *ret);
bool record_parse_named_segment(struct cursor body, uint64_t *sequence_ret);
bool record_parse_arc(struct cursor body, struct arena *arena, struct arc_record *ret);

#endif
