#include "format/archive/records.h"
#include "format/base/command_text.h"
#include "format/base/identity.h"

/* Number and text fields are described by tables, which serve both writing and parsing. */
enum field_type {
	FIELD_NUMBER,
	FIELD_TEXT
};

struct field {
	uint8_t tag; /* 0 ends a table */
	enum field_type type;
	size_t offset;
};

#define NUMBER(tag, type, member)                                \
	{                                                        \
		tag, FIELD_NUMBER, offsetof(struct type, member) \
	}
#define TEXT(tag, type, member)                                \
	{                                                      \
		tag, FIELD_TEXT, offsetof(struct type, member) \
	}

enum {
	TAG_RECORDING_MAJOR = 1,
	TAG_RECORDING_EVENT = 14
};
static const struct field recording_fields[] = {
	TEXT(2, opa_recording, recorder),
	TEXT(3, opa_recording, host),
	TEXT(4, opa_recording, kernel_release),
	TEXT(5, opa_recording, machine),
	TEXT(6, opa_recording, cpu_model),
	TEXT(7, opa_recording, command),
	NUMBER(8, opa_recording, cpu_khz),
	NUMBER(9, opa_recording, cpu_count),
	NUMBER(10, opa_recording, start_unix_ns),
	NUMBER(11, opa_recording, tick_ns),
	NUMBER(12, opa_recording, default_split),
	NUMBER(13, opa_recording, stack_copy_size),
	TEXT(15, opa_recording, vmlinux),
	NUMBER(16, opa_recording, recorder_minor),
	NUMBER(17, opa_recording, id),
	NUMBER(18, opa_recording, series),
	NUMBER(19, opa_recording, series_offset_ns),
	NUMBER(20, opa_recording, target),
	{0},
};

static const struct field event_fields[] = {
	TEXT(1, opa_event, name),
	TEXT(2, opa_event, description),
	TEXT(3, opa_event, weight_unit),
	NUMBER(4, opa_event, unit_mask),
	NUMBER(5, opa_event, period),
	NUMBER(6, opa_event, frequency_hz),
	NUMBER(7, opa_event, counts_kernel),
	NUMBER(8, opa_event, counts_user),
	NUMBER(9, opa_event, interval_ns),
	NUMBER(10, opa_event, is_elapsed),
	{0},
};

enum {
	TAG_IMAGE_BUILD_ID = 6,
	TAG_IMAGE_HASH,
	TAG_IMAGE_LAYOUT,
	TAG_IMAGE_CONTENTS
};
static const struct field image_fields[] = {
	NUMBER(1, opa_image, kind),
	TEXT(2, opa_image, path),
	TEXT(3, opa_image, problem),
	NUMBER(4, opa_image, elf_machine),
	NUMBER(5, opa_image, mtime_unix_s),
	NUMBER(10, opa_image, fingerprint),
	NUMBER(15, opa_image, owner),
	NUMBER(16, opa_image, traits),
	{0},
};

enum {
	TAG_TASK_APPLICATION = 5
};
static const struct field task_fields[] = {
	NUMBER(1, opa_task, pid),
	NUMBER(2, opa_task, tid),
	TEXT(3, opa_task, process_name),
	TEXT(4, opa_task, thread_name),
	NUMBER(6, opa_task, runtime),
	NUMBER(7, opa_task, state),
	{0},
};

static const struct field loss_fields[] = {
	NUMBER(1, opa_loss_report, kind),
	NUMBER(2, opa_loss_report, count),
	NUMBER(3, opa_loss_report, time_ns),
	NUMBER(4, opa_loss_report, event),
	{0},
};

static const struct field gap_fields[] = {
	NUMBER(1, opa_span, start_ns),
	NUMBER(2, opa_span, end_ns),
	{0},
};

static const struct field index_fields[] = {
	NUMBER(1, opa_index, samples),
	NUMBER(2, opa_index, first_ns),
	NUMBER(3, opa_index, last_ns),
	NUMBER(4, opa_index, end_ns),
	NUMBER(5, opa_index, totals_checksum),
	NUMBER(6, opa_index, seal),
	{0},
};

static const struct field outcome_fields[] = {
	NUMBER(1, opa_outcome, samples),
	NUMBER(2, opa_outcome, duration_ns),
	NUMBER(3, opa_outcome, more_follow),
	NUMBER(4, opa_outcome, is_salvaged),
	NUMBER(5, opa_outcome, stop),
	NUMBER(6, opa_outcome, has_failed),
	{0},
};

enum {
	TAG_READING_COUNTER = 5,
	TAG_READING_CALLS
};
static const struct field reading_fields[] = {
	NUMBER(1, opa_reading, runtime),
	NUMBER(2, opa_reading, pid),
	TEXT(3, opa_reading, process_name),
	NUMBER(4, opa_reading, time_ns),
	TEXT(7, opa_reading, program),
	NUMBER(8, opa_reading, uptime_ns),
	{0},
};

static const struct field counter_fields[] = {
	TEXT(1, opa_counter, name),
	TEXT(2, opa_counter, unit),
	NUMBER(3, opa_counter, value),
	NUMBER(4, opa_counter, is_level),
	{0},
};

static const struct field call_count_fields[] = {
	TEXT(1, opa_call_count, function),
	NUMBER(2, opa_call_count, calls),
	NUMBER(3, opa_call_count, returns),
	NUMBER(4, opa_call_count, may_be_low),
	{0},
};

enum {
	TAG_PART_USE = 7
};
static const struct field part_fields[] = {
	NUMBER(1, opa_part, of.role),     TEXT(2, opa_part, of.path),
	NUMBER(3, opa_part, of.size),     NUMBER(4, opa_part, of.checksum),
	NUMBER(5, opa_part, of.is_stale), NUMBER(6, opa_part, start),
	NUMBER(8, opa_part, of.access),   {0},
};

static const struct field use_fields[] = {TEXT(2, opa_use, path), {0}};

enum {
	TAG_ARC_CALLER = 6,
	TAG_ARC_CALLEE
};
static const struct field arc_fields[] = {
	NUMBER(1, arc_record, task),   NUMBER(2, arc_record, event), NUMBER(3, arc_record, count),
	NUMBER(4, arc_record, weight), NUMBER(5, arc_record, cpu),   {0},
};

static const struct field arc_end_fields[] = {
	NUMBER(1, arc_record_end, image),
	NUMBER(2, arc_record_end, offset),
	NUMBER(3, arc_record_end, function.start),
	NUMBER(4, arc_record_end, function.size),
	TEXT(5, arc_record_end, function.name),
	NUMBER(6, arc_record_end, function.code_kind),
	NUMBER(7, arc_record_end, function.run_addr),
	{0},
};

static const struct field lone_text[] = {{1, FIELD_TEXT, 0}, {0}};
static const struct field lone_number[] = {{1, FIELD_NUMBER, 0}, {0}};

static void put_tagged(struct buffer *out, uint64_t tag, const void *bytes, size_t size)
{
	buffer_put_varint(out, tag);
	buffer_put_varint(out, size);
	buffer_put_bytes(out, bytes, size);
}

/* Consumes `body`. */
static void put_body(struct buffer *out, uint64_t tag, struct buffer *body)
{
	put_tagged(out, tag, body->items, body->count);
	array_deinit(body);
}

static void put_number(struct buffer *out, uint64_t tag, uint64_t number)
{
	if (!number)
		return;
	struct buffer body = {0};
	buffer_put_varint(&body, number);
	put_body(out, tag, &body);
}

static void put_fields(struct buffer *out, const struct field *fields, const void *object)
{
	for (const struct field *field = fields; field->tag; field++) {
		const void *member = (const char *)object + field->offset;
		if (field->type == FIELD_NUMBER) {
			put_number(out, field->tag, *(const uint64_t *)member);
			continue;
		}
		const char *text = *(const char *const *)member;
		if (text && *text)
			put_tagged(out, field->tag, text, strnlen(text, OPA_MAX_TEXT));
	}
}

static void put_plain(struct buffer *out, uint64_t tag, const struct field *fields,
		      const void *object)
{
	struct buffer body = {0};
	put_fields(&body, fields, object);
	put_body(out, tag, &body);
}

void record_put_recording(struct buffer *out, const struct opa_recording *recording)
{
	struct buffer body = {0};
	put_number(&body, TAG_RECORDING_MAJOR, OPA_MAJOR);
	put_fields(&body, recording_fields, recording);
	for (size_t i = 0; i < recording->event_count; i++)
		put_plain(&body, TAG_RECORDING_EVENT, event_fields, &recording->events[i]);
	put_body(out, RECORD_RECORDING, &body);
}

static void put_identity(struct buffer *out, const struct identity *identity)
{
	if (identity->kind != IDENTITY_NONE)
		put_tagged(out,
			   identity->kind == IDENTITY_BUILD_ID ? TAG_IMAGE_BUILD_ID
							       : TAG_IMAGE_HASH,
			   identity->bytes, identity->size);
}

void record_put_image(struct buffer *out, const struct opa_image *image)
{
	struct buffer body = {0};
	put_fields(&body, image_fields, image);
	put_identity(&body, &image->identity);
	if (image->layout.count) {
		struct buffer layout = {0};
		for (size_t i = 0; i < image->layout.count; i++) {
			buffer_put_varint(&layout, image->layout.ranges[i].file_offset);
			buffer_put_varint(&layout, image->layout.ranges[i].size);
			buffer_put_varint(&layout, image->layout.ranges[i].elf_addr);
		}
		put_body(&body, TAG_IMAGE_LAYOUT, &layout);
	}
	if (image->contents_size && image->contents_size <= OPA_MAX_CONTENTS)
		put_tagged(&body, TAG_IMAGE_CONTENTS, image->contents, image->contents_size);
	put_body(out, RECORD_IMAGE, &body);
}

void record_put_task(struct buffer *out, const struct opa_task *task, uint64_t application)
{
	struct buffer body = {0};
	put_fields(&body, task_fields, task);
	put_number(&body, TAG_TASK_APPLICATION, application);
	put_body(out, RECORD_TASK, &body);
}

void record_put_loss(struct buffer *out, const struct opa_loss_report *loss)
{
	put_plain(out, RECORD_LOSS, loss_fields, loss);
}

void record_put_gap(struct buffer *out, const struct opa_span *gap)
{
	put_plain(out, RECORD_GAP, gap_fields, gap);
}

void record_put_index(struct buffer *out, const struct opa_index *index)
{
	put_plain(out, RECORD_INDEX, index_fields, index);
}

void record_put_outcome(struct buffer *out, const struct opa_outcome *outcome)
{
	put_plain(out, RECORD_OUTCOME, outcome_fields, outcome);
}

void record_put_reading(struct buffer *out, const struct opa_reading *reading)
{
	struct buffer body = {0};
	put_fields(&body, reading_fields, reading);
	for (size_t i = 0; i < reading->counter_count; i++)
		put_plain(&body, TAG_READING_COUNTER, counter_fields, &reading->counters[i]);
	for (size_t i = 0; i < reading->call_count; i++)
		put_plain(&body, TAG_READING_CALLS, call_count_fields, &reading->calls[i]);
	put_body(out, RECORD_READING, &body);
}

void record_put_remark(struct buffer *out, const char *text)
{
	put_plain(out, RECORD_REMARK, lone_text, &text);
}

void record_put_part(struct buffer *out, const struct opa_part *part)
{
	struct buffer body = {0};
	put_fields(&body, part_fields, part);
	for (size_t i = 0; i < part->of.use_count && !part->start; i++) {
		struct buffer use = {0};
		put_fields(&use, use_fields, &part->of.uses[i]);
		put_identity(&use, &part->of.uses[i].identity);
		put_body(&body, TAG_PART_USE, &use);
	}
	put_body(out, RECORD_PART, &body);
}

void record_put_named_segment(struct buffer *out, uint64_t sequence)
{
	put_plain(out, RECORD_NAMED_SEGMENT, lone_number, &sequence);
}

void record_put_arc(struct buffer *out, const struct arc_record *arc)
{
	struct buffer body = {0};
	put_fields(&body, arc_fields, arc);
	put_plain(&body, TAG_ARC_CALLER, arc_end_fields, &arc->caller);
	put_plain(&body, TAG_ARC_CALLEE, arc_end_fields, &arc->callee);
	put_body(out, RECORD_ARC, &body);
}

bool record_next(struct cursor *c, uint64_t *tag_ret, struct cursor *body_ret)
{
	if (!c->left)
		return false;
	*tag_ret = cursor_varint(c);
	*body_ret = cursor_slice(c, cursor_varint(c));
	return !c->overrun;
}

/* The last field with this tag, which is empty if there is none. */
static struct cursor find_field(struct cursor body, uint64_t wanted)
{
	struct cursor found = {0};
	struct cursor value;
	for (uint64_t tag; record_next(&body, &tag, &value);)
		if (tag == wanted)
			found = value;
	return found;
}

static uint64_t find_number(struct cursor body, uint64_t tag)
{
	struct cursor value = find_field(body, tag);
	return cursor_varint(&value);
}

static bool parse_fields(struct cursor body, const struct field *fields, struct arena *arena,
			 void *object)
{
	for (const struct field *field = fields; field->tag; field++) {
		void *member = (char *)object + field->offset;
		struct cursor value = find_field(body, field->tag);
		if (value.left > OPA_MAX_TEXT)
			return false;
		if (field->type == FIELD_TEXT)
			*(const char **)member =
				value.left ? arena_copy(arena, value.next, value.left) : "";
		else
			*(uint64_t *)member = value.left ? cursor_varint(&value) : 0;
		if (value.overrun)
			return false;
	}
	struct cursor value;
	for (uint64_t tag; record_next(&body, &tag, &value);)
		continue;
	return !body.overrun;
}

bool record_parse_recording(struct cursor body, struct arena *arena, struct opa_recording *ret)
{
	*ret = (struct opa_recording){0};
	if (find_number(body, TAG_RECORDING_MAJOR) != OPA_MAJOR ||
	    !parse_fields(body, recording_fields, arena, ret))
		return false;
	/* Recorders before format 1.3 stored secrets. */
	ret->command = arena_take(arena, command_mask_secrets(ret->command));
	struct opa_event events[OPA_MAX_EVENTS];
	struct cursor value;
	for (uint64_t tag; record_next(&body, &tag, &value);)
		if (tag == TAG_RECORDING_EVENT &&
		    (ret->event_count == OPA_MAX_EVENTS ||
		     !parse_fields(value, event_fields, arena, &events[ret->event_count++])))
			return false;
	ret->events = arena_copy(arena, events, ret->event_count * sizeof(events[0]));
	return ret->tick_ns > 0;
}

static bool parse_layout(struct cursor c, struct arena *arena, struct code_layout *ret)
{
	struct code_range ranges[CODE_RANGES_MAX] = {0};
	for (ret->count = 0; c.left && ret->count < CODE_RANGES_MAX; ret->count++) {
		ranges[ret->count].file_offset = cursor_varint(&c);
		ranges[ret->count].size = cursor_varint(&c);
		ranges[ret->count].elf_addr = cursor_varint(&c);
	}
	ret->ranges = arena_copy(arena, ranges, ret->count * sizeof(ranges[0]));
	return !c.left && !c.overrun;
}

static struct identity find_identity(struct cursor body)
{
	struct cursor build_id = find_field(body, TAG_IMAGE_BUILD_ID);
	struct cursor hash = find_field(body, TAG_IMAGE_HASH);
	return build_id.left ? identity_from(IDENTITY_BUILD_ID, build_id.next, build_id.left)
			     : identity_from(IDENTITY_CONTENT_HASH, hash.next, hash.left);
}

bool record_parse_image(struct cursor body, struct arena *arena, struct opa_image *ret)
{
	struct cursor contents = find_field(body, TAG_IMAGE_CONTENTS);
	if (contents.left > OPA_MAX_CONTENTS)
		return false;
	*ret = (struct opa_image){
		.identity = find_identity(body),
		.contents = contents.left ? arena_copy(arena, contents.next, contents.left) : NULL,
		.contents_size = contents.left,
	};
	return parse_fields(body, image_fields, arena, ret) &&
	       parse_layout(find_field(body, TAG_IMAGE_LAYOUT), arena, &ret->layout);
}

bool record_parse_task(struct cursor body, struct arena *arena, struct opa_task *ret,
		       uint64_t *application_ret)
{
	*ret = (struct opa_task){0};
	*application_ret = find_number(body, TAG_TASK_APPLICATION);
	return parse_fields(body, task_fields, arena, ret);
}

bool record_parse_loss(struct cursor body, struct opa_loss_report *ret)
{
	return parse_fields(body, loss_fields, NULL, ret);
}

bool record_parse_gap(struct cursor body, struct opa_span *ret)
{
	return parse_fields(body, gap_fields, NULL, ret);
}

bool record_parse_index(struct cursor body, struct opa_index *ret)
{
	*ret = (struct opa_index){0};
	return parse_fields(body, index_fields, NULL, ret);
}

bool record_parse_outcome(struct cursor body, struct opa_outcome *ret)
{
	return parse_fields(body, outcome_fields, NULL, ret);
}

/* NULL if one is malformed. */
static void *parse_list(struct cursor body, uint64_t wanted, const struct field *fields,
			size_t item_size, struct arena *arena, size_t *count_ret)
{
	struct cursor value, counting = body;
	*count_ret = 0;
	for (uint64_t tag; record_next(&counting, &tag, &value);)
		*count_ret += tag == wanted;
	if (*count_ret > RECORD_MAX_LIST)
		return NULL;
	char *items = arena_zeroed(arena, *count_ret * item_size + 1);
	char *next = items;
	for (uint64_t tag; record_next(&body, &tag, &value);) {
		if (tag != wanted)
			continue;
		if (!parse_fields(value, fields, arena, next))
			return NULL;
		next += item_size;
	}
	return items;
}

bool record_parse_reading(struct cursor body, struct arena *arena, struct opa_reading *ret)
{
	ret->counters = parse_list(body, TAG_READING_COUNTER, counter_fields,
				   sizeof(*ret->counters), arena, &ret->counter_count);
	ret->calls = parse_list(body, TAG_READING_CALLS, call_count_fields, sizeof(*ret->calls),
				arena, &ret->call_count);
	return ret->counters && ret->calls && parse_fields(body, reading_fields, arena, ret);
}

bool record_parse_remark(struct cursor body, struct arena *arena, const char **ret)
{
	return parse_fields(body, lone_text, arena, ret);
}

bool record_parse_part(struct cursor body, struct arena *arena, struct opa_part *ret)
{
	*ret = (struct opa_part){0};
	ARRAY(struct opa_use) uses = {0};
	bool is_sound = parse_fields(body, part_fields, arena, ret);
	struct cursor value;
	for (uint64_t tag; is_sound && record_next(&body, &tag, &value);) {
		if (tag != TAG_PART_USE)
			continue;
		array_push(&uses, (struct opa_use){.identity = find_identity(value)});
		is_sound = uses.count <= RECORD_MAX_LIST &&
			   parse_fields(value, use_fields, arena, array_last(&uses));
	}
	ret->of.uses = arena_copy(arena, uses.items, uses.count * sizeof(*uses.items));
	ret->of.use_count = uses.count;
	array_deinit(&uses);
	return is_sound;
}

bool record_parse_named_segment(struct cursor body, uint64_t *sequence_ret)
{
	return parse_fields(body, lone_number, NULL, sequence_ret);
}

bool record_parse_arc(struct cursor body, struct arena *arena, struct arc_record *ret)
{
	*ret = (struct arc_record){0};
	return parse_fields(body, arc_fields, arena, ret) &&
	       parse_fields(find_field(body, TAG_ARC_CALLER), arc_end_fields, arena,
			    &ret->caller) &&
	       parse_fields(find_field(body, TAG_ARC_CALLEE), arc_end_fields, arena, &ret->callee);
}
