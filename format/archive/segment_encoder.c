#include "format/archive/segment_encoder.h"

#include <sys/param.h>

#include "format/archive/columns.h"
#include "format/archive/records.h"

void segment_encoder_init(struct segment_encoder *encoder, const struct opa_recording *recording,
			  struct buffer *columns, uint64_t stamp)
{
	*encoder = (struct segment_encoder){.recording = recording,
					    .columns = columns,
					    .stamp = stamp,
					    .nodes = OPA_UNWIND_COUNT};
	array_push(&encoder->frames, (struct encoded_frame){0});
}

void segment_encoder_deinit(struct segment_encoder *encoder)
{
	array_deinit(&encoder->functions);
	array_deinit(&encoder->frames);
	children_deinit(&encoder->node_by_frame);
	map_deinit(&encoder->callee_place_by_frame_and_function);
	predictor_deinit(&encoder->predictor);
}

size_t segment_encoder_entries(const struct segment_encoder *encoder)
{
	return encoder->nodes + encoder->images + encoder->tasks + encoder->frames.count +
	       encoder->callee_place_by_frame_and_function.count + encoder->sources +
	       encoder->scopes / 4;
}

static bool is_defined(const struct segment_encoder *encoder, const struct opa_slot *slot)
{
	return slot->segment_stamp == encoder->stamp;
}

static void define(const struct segment_encoder *encoder, struct opa_slot *slot, size_t number)
{
	*slot = (struct opa_slot){encoder->stamp, (uint32_t)number};
}

static uint32_t image_number(struct segment_encoder *encoder, struct opa_image *image)
{
	if (!is_defined(encoder, &image->slot)) {
		define(encoder, &image->slot, encoder->images++);
		record_put_image(&encoder->columns[COLUMN_RECORDS], image);
	}
	return image->slot.number;
}

static uint32_t task_number(struct segment_encoder *encoder, struct opa_task *task)
{
	if (!is_defined(encoder, &task->slot)) {
		define(encoder, &task->slot, encoder->tasks++);
		record_put_task(&encoder->columns[COLUMN_RECORDS], task,
				image_number(encoder, task->application));
	}
	return task->slot.number;
}

/* A low byte is nearly random and the rest is not, so they compress better apart. */
static void put_split(struct buffer *columns, enum column high, uint64_t number)
{
	buffer_put_varint(&columns[high], number >> 8);
	buffer_put_u8(&columns[high + 1], (uint8_t)number);
}

static void put_function(struct segment_encoder *encoder, struct opa_function *function)
{
	struct buffer *columns = encoder->columns;
	if (is_defined(encoder, &function->slot)) {
		put_split(columns, COLUMN_FUNCTION_HIGH, function->slot.number + 256);
		return;
	}
	define(encoder, &function->slot, encoder->functions.count);
	array_push(&encoder->functions, (struct encoded_function){0});
	buffer_put_varint(&columns[COLUMN_FUNCTION_HIGH], 0);
	buffer_put_varint(&columns[COLUMN_FUNCTION_IMAGE], image_number(encoder, function->image));
	put_split(columns, COLUMN_START_HIGH, function->start);
	buffer_put_varint(&columns[COLUMN_FUNCTION_SIZE], function->size);
	/* Part of a name could be another function's name: better none. */
	bool fits = strlen(function->name) <= OPA_MAX_TEXT &&
		    columns[COLUMN_FUNCTION_NAME].count < (size_t)8 * OPA_MAX_TEXT;
	buffer_put_string(&columns[COLUMN_FUNCTION_NAME], fits ? function->name : "");
	if (function->folded && *function->folded && strlen(function->folded) <= OPA_MAX_TEXT &&
	    columns[COLUMN_FOLDED].count < (size_t)2 * OPA_MAX_TEXT) {
		buffer_put_varint(&columns[COLUMN_FOLDED], function->slot.number);
		buffer_put_string(&columns[COLUMN_FOLDED], function->folded);
	}
	if (function->image->kind != OPA_IMAGE_JIT)
		return;
	buffer_put_varint(&columns[COLUMN_CODE_FACTS], function->code_kind);
	buffer_put_difference(&columns[COLUMN_CODE_FACTS],
			      function->run_addr - encoder->last_run_addr);
	encoder->last_run_addr = function->run_addr;
}

/* One sample must not overfill a chunk. */
static bool scopes_fit(const struct segment_encoder *encoder, const struct opa_scopes *scopes)
{
	size_t size =
		encoder->columns[COLUMN_SCOPES].count + encoder->columns[COLUMN_SOURCES].count;
	for (size_t i = 0; i < scopes->count; i++) {
		const struct opa_source *source = scopes->items[i].source;
		if (!is_defined(encoder, &source->slot))
			size += strlen(source->function) + strlen(source->file);
	}
	return scopes->count <= OPA_MAX_SCOPES && size < (size_t)2 * OPA_MAX_TEXT;
}

static void put_scopes(struct segment_encoder *encoder, const struct opa_scopes *scopes)
{
	struct buffer *numbers = &encoder->columns[COLUMN_SCOPES];
	size_t count = scopes && scopes_fit(encoder, scopes) ? scopes->count : 0;
	buffer_put_varint(numbers, count);
	encoder->scopes += count;
	for (size_t i = 0; i < count; i++) {
		struct opa_source *source = scopes->items[i].source;
		bool is_new = !is_defined(encoder, &source->slot);
		buffer_put_varint(numbers, is_new ? 0 : source->slot.number + 1);
		if (is_new) {
			define(encoder, &source->slot, encoder->sources++);
			buffer_put_string(&encoder->columns[COLUMN_SOURCES], source->function);
			buffer_put_string(&encoder->columns[COLUMN_SOURCES], source->file);
			buffer_put_varint(numbers, source->first_line);
		}
		buffer_put_difference(numbers,
				      (uint64_t)scopes->items[i].line - source->first_line);
	}
}

static void put_code(struct segment_encoder *encoder, const struct opa_function *function)
{
	bool *has_code = &encoder->functions.items[function->slot.number].has_code;
	bool follows = function->code && !*has_code && function->size <= OPA_MAX_CONTENTS;
	buffer_put_u8(&encoder->columns[COLUMN_CODE_FACTS], follows);
	if (follows)
		buffer_put_bytes(&encoder->columns[COLUMN_CODE], function->code,
				 (size_t)function->size);
	*has_code |= follows;
}

/* The function's place among those seen under the caller, or 0 after adding it to them. */
static uint32_t put_callee(struct segment_encoder *encoder, uint32_t caller,
			   struct opa_function *function)
{
	struct map *places = &encoder->callee_place_by_frame_and_function;
	struct encoded_frame *from = &encoder->frames.items[caller];
	if (from->callees && is_defined(encoder, &function->slot)) {
		if (from->first_callee == function->slot.number)
			return 1;
		uint64_t place = map_get(places, map_pair(caller, function->slot.number)).number;
		if (place)
			return (uint32_t)place;
	}
	put_function(encoder, function);
	if (++from->callees == 1)
		from->first_callee = function->slot.number;
	else
		map_put_number(places, map_pair(caller, function->slot.number), from->callees);
	return 0;
}

/* The frame's place among its function's leaves or call sites, or 0 after adding it to them. */
static uint32_t put_site(struct segment_encoder *encoder, struct opa_frame *frame, bool is_leaf)
{
	if (!is_defined(encoder, &frame->slot)) {
		define(encoder, &frame->slot, encoder->frames.count);
		array_push(&encoder->frames, (struct encoded_frame){0});
	}
	struct encoded_frame *encoded = &encoder->frames.items[frame->slot.number];
	uint32_t *place = is_leaf ? &encoded->leaf_place : &encoded->call_site_place;
	if (*place)
		return *place;
	struct encoded_function *function = &encoder->functions.items[frame->function->slot.number];
	*place = is_leaf ? ++function->leaves : ++function->call_sites;
	buffer_put_varint(&encoder->columns[is_leaf ? COLUMN_LEAF_OFFSET : COLUMN_CALL_OFFSET],
			  frame->offset - frame->function->start);
	if (frame->function->image->kind == OPA_IMAGE_JIT) {
		put_scopes(encoder, frame->scopes);
		if (is_leaf)
			put_code(encoder, frame->function);
	}
	return 0;
}

static void put_step(struct segment_encoder *encoder, uint32_t caller, struct opa_frame *frame,
		     bool is_leaf)
{
	struct buffer *columns = encoder->columns;
	uint32_t callee = put_callee(encoder, caller, frame->function);
	uint32_t place = put_site(encoder, frame, is_leaf);
	uint32_t site = is_leaf ? STEP_SITE_LEAF : STEP_SITE_NEW + place;
	buffer_put_u8(&columns[COLUMN_STEP],
		      (uint8_t)(MIN(callee, STEP_CALLEE_MAX) << STEP_SITE_BITS |
				MIN(site, STEP_SITE_MAX)));
	if (callee >= STEP_CALLEE_MAX)
		buffer_put_varint(&columns[COLUMN_STEP_EXTRA], callee - STEP_CALLEE_MAX);
	if (site >= STEP_SITE_MAX)
		buffer_put_varint(&columns[COLUMN_STEP_EXTRA], site - STEP_SITE_MAX);
	if (is_leaf)
		buffer_put_varint(&columns[COLUMN_LEAF], place);
}

/* Names the longest known run of outer callers, then spells out the frames below it. */
static void put_stack(struct segment_encoder *encoder, enum opa_unwind_status unwind_status,
		      struct opa_frame *const *stack, size_t depth)
{
	uint32_t node = unwind_status;
	uint32_t caller = 0;
	size_t next = depth - 1;
	for (; next > 0 && is_defined(encoder, &stack[next]->slot); next--) {
		uint32_t child =
			children_find(&encoder->node_by_frame, node, stack[next]->slot.number);
		if (!child)
			break;
		node = child;
		caller = stack[next]->slot.number;
	}
	put_split(encoder->columns, COLUMN_NODE_HIGH, node);
	for (; next > 0; next--) {
		put_step(encoder, caller, stack[next], false);
		caller = stack[next]->slot.number;
		children_add(&encoder->node_by_frame, node, caller, encoder->nodes);
		node = encoder->nodes++;
	}
	put_step(encoder, caller, stack[0], true);
}

void segment_encoder_add(struct segment_encoder *encoder, const struct opa_sample *sample,
			 enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
			 size_t depth)
{
	uint32_t task = task_number(encoder, sample->task);
	buffer_put_varint(&encoder->columns[COLUMN_TASK], task);
	predictor_encode(&encoder->predictor, encoder->recording, task, sample, encoder->columns);
	if (depth > OPA_MAX_DEPTH)
		put_stack(encoder, OPA_UNWIND_TOO_DEEP, stack, OPA_MAX_DEPTH);
	else
		put_stack(encoder, unwind_status, stack, depth);
}

static struct arc_record_end arc_end(struct segment_encoder *encoder, const struct opa_frame *frame)
{
	struct arc_record_end end = {image_number(encoder, frame->function->image), frame->offset,
				     *frame->function};
	if (strlen(end.function.name) > OPA_MAX_TEXT)
		end.function.name = "";
	return end;
}

void segment_encoder_add_arc(struct segment_encoder *encoder, const struct opa_arc *arc)
{
	const struct opa_sample *sample = &arc->sample;
	struct arc_record record = {
		.task = task_number(encoder, sample->task),
		.event = sample->event,
		.count = arc->count,
		.weight = sample->weight,
		.cpu = cpu_encode(sample->cpu),
	};
	record.caller = arc_end(encoder, arc->caller);
	record.callee = arc_end(encoder, arc->callee);
	record_put_arc(&encoder->columns[COLUMN_RECORDS], &record);
}

void segment_encoder_add_naming(struct segment_encoder *encoder, const struct opa_naming *naming)
{
	struct buffer *numbers = &encoder->columns[COLUMN_NAMINGS];
	buffer_put_varint(numbers, naming->runtime);
	buffer_put_difference(numbers, naming->addr - encoder->last_naming.addr);
	buffer_put_difference(numbers, naming->from_ns - encoder->last_naming.from_ns);
	buffer_put_u8(numbers, naming->frame != NULL);
	encoder->last_naming = *naming;
	if (naming->frame)
		put_stack(encoder, OPA_UNWIND_WHOLE, &naming->frame, 1);
}
