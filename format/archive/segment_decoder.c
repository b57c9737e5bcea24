#include "format/archive/segment_decoder.h"

#include "format/archive/records.h"

void segment_decoder_init(struct segment_decoder *decoder, const struct opa_recording *recording,
			  uint64_t serial)
{
	*decoder = (struct segment_decoder){.tables = {.recording = recording, .serial = serial}};
	array_push(&decoder->tables.frames, NULL);
	array_push(&decoder->callees, (struct id_list){0});
	for (unsigned ending = 0; ending < OPA_ENDING_COUNT; ending++)
		array_push(&decoder->tables.nodes, (struct opa_node){.ending = (uint8_t)ending});
}

void segment_decoder_deinit(struct segment_decoder *decoder)
{
	array_for_each(function, &decoder->functions) {
		array_deinit(&function->call_sites);
		array_deinit(&function->leaves);
	}
	array_for_each(callees, &decoder->callees)
		array_deinit(callees);
	array_deinit(&decoder->functions);
	array_deinit(&decoder->callees);
	array_deinit(&decoder->tables.images);
	array_deinit(&decoder->tables.tasks);
	array_deinit(&decoder->tables.frames);
	array_deinit(&decoder->tables.nodes);
	predictor_deinit(&decoder->predictor);
	arena_deinit(&decoder->arena);
}

bool segment_decoder_add_image(struct segment_decoder *decoder, struct cursor record)
{
	struct opa_image *image = arena_zeroed(&decoder->arena, sizeof(*image));
	if (decoder->tables.images.count == SEGMENT_MAX_ENTRIES ||
	    !record_parse_image(record, &decoder->arena, image))
		return false;
	image->slot.number = (uint32_t)decoder->tables.images.count;
	array_push(&decoder->tables.images, image);
	return true;
}

bool segment_decoder_add_task(struct segment_decoder *decoder, struct cursor record)
{
	struct opa_task *task = arena_zeroed(&decoder->arena, sizeof(*task));
	uint64_t application;
	if (decoder->tables.tasks.count == SEGMENT_MAX_ENTRIES ||
	    !record_parse_task(record, &decoder->arena, task, &application) ||
	    application >= decoder->tables.images.count)
		return false;
	task->application = decoder->tables.images.items[application];
	task->slot.number = (uint32_t)decoder->tables.tasks.count;
	array_push(&decoder->tables.tasks, task);
	return true;
}

static uint64_t take_split(struct cursor *columns, enum column high)
{
	return cursor_varint(&columns[high]) << 8 | cursor_u8(&columns[high + 1]);
}

static bool take_new_function(struct segment_decoder *decoder, struct cursor *columns)
{
	uint64_t image = cursor_varint(&columns[COLUMN_FUNCTION_IMAGE]);
	const char *name = cursor_string(&columns[COLUMN_FUNCTION_NAME]);
	if (image >= decoder->tables.images.count || strlen(name) > OPA_MAX_TEXT)
		return false;
	struct opa_function *function = arena_zeroed(&decoder->arena, sizeof(*function));
	function->image = decoder->tables.images.items[image];
	function->name = *name ? arena_strdup(&decoder->arena, name) : "";
	function->start = take_split(columns, COLUMN_START_HIGH);
	function->size = cursor_varint(&columns[COLUMN_FUNCTION_SIZE]);
	function->slot.number = (uint32_t)decoder->functions.count;
	array_push(&decoder->functions, (struct decoded_function){.function = function});
	return true;
}

/* NULL if malformed. */
static struct decoded_function *take_callee(struct segment_decoder *decoder, struct cursor *columns,
					    uint32_t caller, uint64_t place)
{
	struct id_list *callees = &decoder->callees.items[caller];
	if (place)
		return place <= callees->count
			       ? &decoder->functions.items[callees->items[place - 1]]
			       : NULL;
	uint64_t high = cursor_varint(&columns[COLUMN_FUNCTION_HIGH]);
	uint64_t number = decoder->functions.count;
	if (high)
		number = (high - 1) << 8 | cursor_u8(&columns[COLUMN_FUNCTION_LOW]);
	else if (!take_new_function(decoder, columns))
		return NULL;
	if (number >= decoder->functions.count || ++decoder->callee_count > SEGMENT_MAX_ENTRIES)
		return NULL;
	array_push(callees, (uint32_t)number);
	return &decoder->functions.items[number];
}

/* A frame number, or 0 if malformed. */
static uint32_t take_site(struct segment_decoder *decoder, struct opa_function *function,
			  struct id_list *sites, struct cursor *offsets, uint64_t place)
{
	if (place)
		return place <= sites->count ? sites->items[place - 1] : 0;
	uint64_t offset = cursor_varint(offsets);
	if (decoder->tables.frames.count > SEGMENT_MAX_ENTRIES ||
	    (function->size && offset >= function->size))
		return 0;
	struct opa_frame *frame = arena_zeroed(&decoder->arena, sizeof(*frame));
	frame->function = function;
	frame->offset = function->start + offset;
	frame->slot.number = (uint32_t)decoder->tables.frames.count;
	array_push(&decoder->tables.frames, frame);
	array_push(&decoder->callees, (struct id_list){0});
	array_push(sites, frame->slot.number);
	return frame->slot.number;
}

static bool take_stack(struct segment_decoder *decoder, struct cursor *columns,
		       struct opa_read_sample *ret)
{
	uint64_t number = take_split(columns, COLUMN_NODE_HIGH);
	if (number >= decoder->tables.nodes.count)
		return false;
	for (;;) {
		struct opa_node node = decoder->tables.nodes.items[number];
		uint8_t step = cursor_u8(&columns[COLUMN_STEP]);
		uint64_t callee = step >> STEP_SITE_BITS;
		uint64_t site = step & STEP_SITE_MAX;
		if (callee == STEP_CALLEE_MAX)
			callee += cursor_varint(&columns[COLUMN_STEP_EXTRA]);
		if (site == STEP_SITE_MAX)
			site += cursor_varint(&columns[COLUMN_STEP_EXTRA]);
		struct decoded_function *in = take_callee(decoder, columns, node.frame, callee);
		if (!in)
			return false;
		if (site == STEP_SITE_LEAF) {
			ret->callers = (uint32_t)number;
			ret->leaf = take_site(decoder, in->function, &in->leaves,
					      &columns[COLUMN_LEAF_OFFSET],
					      cursor_varint(&columns[COLUMN_LEAF]));
			return ret->leaf != 0;
		}
		node.parent = (uint32_t)number;
		node.frame = take_site(decoder, in->function, &in->call_sites,
				       &columns[COLUMN_CALL_OFFSET], site - STEP_SITE_NEW);
		number = decoder->tables.nodes.count;
		if (!node.frame || ++node.depth >= OPA_MAX_DEPTH || number == SEGMENT_MAX_NODES)
			return false;
		array_push(&decoder->tables.nodes, node);
	}
}

bool segment_decoder_next(struct segment_decoder *decoder, struct cursor *columns,
			  struct opa_read_sample *ret)
{
	uint64_t task = cursor_varint(&columns[COLUMN_TASK]);
	if (task >= decoder->tables.tasks.count ||
	    !predictor_decode(&decoder->predictor, decoder->tables.recording, (uint32_t)task,
			      columns, &ret->sample) ||
	    !take_stack(decoder, columns, ret))
		return false;
	ret->sample.task = decoder->tables.tasks.items[task];
	ret->segment = &decoder->tables;
	bool overrun = false;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		overrun |= columns[i].overrun;
	return !overrun;
}
