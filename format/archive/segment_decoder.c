#include "format/archive/segment_decoder.h"

#include "format/archive/columns.h"
#include "format/archive/records.h"

void segment_decoder_init(struct segment_decoder *decoder, const struct opa_recording *recording,
			  uint64_t serial, struct expansion *expansion)
{
	*decoder = (struct segment_decoder){.tables = {.recording = recording, .serial = serial},
					    .expansion = expansion};
	array_push(&decoder->tables.frames, NULL);
	array_push(&decoder->callees, (struct short_list){0});
	for (unsigned unwind_status = 0; unwind_status < OPA_UNWIND_COUNT; unwind_status++)
		array_push(&decoder->tables.nodes,
			   (struct opa_node){.unwind_status = (uint8_t)unwind_status});
}

void segment_decoder_deinit(struct segment_decoder *decoder)
{
	array_deinit(&decoder->functions);
	array_deinit(&decoder->callees);
	array_deinit(&decoder->sources);
	array_deinit(&decoder->tables.images);
	array_deinit(&decoder->tables.tasks);
	array_deinit(&decoder->tables.frames);
	array_deinit(&decoder->tables.nodes);
	predictor_deinit(&decoder->predictor);
	arena_deinit(&decoder->arena);
}

static bool admit(const struct segment_decoder *decoder, uint64_t entries)
{
	return expansion_add(decoder->expansion, EXPANSION_ENTRIES, entries);
}

/* A name is stored once, but reports handle it again for each thing that refers to it. */
static bool admit_use(const struct segment_decoder *decoder, const char *name)
{
	return expansion_add(decoder->expansion, EXPANSION_WORK, strlen(name));
}

bool segment_decoder_add_image(struct segment_decoder *decoder, struct cursor record)
{
	struct opa_image *image = arena_zeroed(&decoder->arena, sizeof(*image));
	if (decoder->tables.images.count == SEGMENT_MAX_ENTRIES || !admit(decoder, ENTRY_LARGE) ||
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
	if (decoder->tables.tasks.count == SEGMENT_MAX_ENTRIES || !admit(decoder, ENTRY_USUAL) ||
	    !record_parse_task(record, &decoder->arena, task, &application) ||
	    application >= decoder->tables.images.count)
		return false;
	task->application = decoder->tables.images.items[application];
	task->slot.number = (uint32_t)decoder->tables.tasks.count;
	array_push(&decoder->tables.tasks, task);
	return true;
}

/* NULL if malformed. */
static const struct opa_frame *arc_frame(const struct opa_segment *tables,
					 const struct arc_record_end *end, struct arena *arena)
{
	if (end->image >= tables->images.count ||
	    (end->function.size && end->offset - end->function.start >= end->function.size))
		return NULL;
	struct opa_frame *frame = arena_zeroed(arena, sizeof(*frame));
	frame->function = arena_copy(arena, &end->function, sizeof(end->function));
	frame->function->image = tables->images.items[end->image];
	frame->offset = end->offset;
	return frame;
}

bool segment_decoder_read_arc(const struct segment_decoder *decoder, struct cursor record,
			      struct arena *arena, struct opa_arc *ret)
{
	const struct opa_segment *tables = &decoder->tables;
	struct arc_record stored;
	if (!record_parse_arc(record, arena, &stored) || stored.task >= tables->tasks.count ||
	    stored.event >= tables->recording->event_count || stored.cpu > OPA_MAX_CPUS ||
	    stored.count > UINT32_MAX)
		return false;
	*ret = (struct opa_arc){
		.sample = {.weight = stored.weight,
			   .task = tables->tasks.items[stored.task],
			   .event = (uint32_t)stored.event,
			   .cpu = (int32_t)stored.cpu - 1},
		.count = stored.count,
		.caller = arc_frame(tables, &stored.caller, arena),
		.callee = arc_frame(tables, &stored.callee, arena),
	};
	return ret->caller && ret->callee;
}

static uint32_t list_at(const struct short_list *list, uint64_t index)
{
	return index < SHORT_LIST_NEAR ? list->near[index] : list->far[index - SHORT_LIST_NEAR];
}

static void list_push(struct short_list *list, struct arena *arena, uint32_t number)
{
	uint32_t index = list->count++;
	if (index < SHORT_LIST_NEAR) {
		list->near[index] = number;
		return;
	}
	/* Its room doubles at each power of two. */
	if (!(index & (index - 1))) {
		uint32_t *far =
			arena_zeroed(arena, (2 * (size_t)index - SHORT_LIST_NEAR) * sizeof(*far));
		if (list->far)
			memcpy(far, list->far, (index - SHORT_LIST_NEAR) * sizeof(*far));
		list->far = far;
	}
	list->far[index - SHORT_LIST_NEAR] = number;
}

static uint64_t take_split(struct cursor *columns, enum column high)
{
	return cursor_varint(&columns[high]) << 8 | cursor_u8(&columns[high + 1]);
}

static bool take_new_function(struct segment_decoder *decoder, struct cursor *columns)
{
	uint64_t image = cursor_varint(&columns[COLUMN_FUNCTION_IMAGE]);
	const char *name = cursor_string(&columns[COLUMN_FUNCTION_NAME]);
	if (image >= decoder->tables.images.count || strlen(name) > OPA_MAX_TEXT ||
	    !admit(decoder, ENTRY_USUAL) ||
	    !expansion_add(decoder->expansion, EXPANSION_TEXT,
			   strlen(decoder->tables.images.items[image]->path)))
		return false;
	struct opa_function *function = arena_zeroed(&decoder->arena, sizeof(*function));
	function->image = decoder->tables.images.items[image];
	function->name = *name ? arena_strdup(&decoder->arena, name) : "";
	function->start = take_split(columns, COLUMN_START_HIGH);
	function->size = cursor_varint(&columns[COLUMN_FUNCTION_SIZE]);
	if (function->image->kind == OPA_IMAGE_JIT) {
		function->code_kind = cursor_varint(&columns[COLUMN_CODE_FACTS]);
		decoder->last_run_addr += cursor_difference(&columns[COLUMN_CODE_FACTS]);
		function->run_addr = decoder->last_run_addr;
	}
	function->slot.number = (uint32_t)decoder->functions.count;
	struct cursor folded = columns[COLUMN_FOLDED];
	if (folded.left && cursor_varint(&folded) == function->slot.number) {
		function->folded = arena_strdup(&decoder->arena, cursor_string(&folded));
		columns[COLUMN_FOLDED] = folded;
		if (strlen(function->folded) > OPA_MAX_TEXT)
			return false;
	}
	array_push(&decoder->functions, (struct decoded_function){.function = function});
	return true;
}

/* NULL if malformed. */
static struct decoded_function *take_callee(struct segment_decoder *decoder, struct cursor *columns,
					    uint32_t caller, uint64_t place)
{
	struct short_list *callees = &decoder->callees.items[caller];
	if (place)
		return place <= callees->count
			       ? &decoder->functions.items[list_at(callees, place - 1)]
			       : NULL;
	uint64_t high = cursor_varint(&columns[COLUMN_FUNCTION_HIGH]);
	uint64_t number = decoder->functions.count;
	if (high)
		number = (high - 1) << 8 | cursor_u8(&columns[COLUMN_FUNCTION_LOW]);
	else if (!take_new_function(decoder, columns))
		return NULL;
	if (number >= decoder->functions.count || ++decoder->callee_count > SEGMENT_MAX_ENTRIES)
		return NULL;
	list_push(callees, &decoder->arena, (uint32_t)number);
	return &decoder->functions.items[number];
}

/* NULL if malformed. */
static struct opa_source *take_source(struct segment_decoder *decoder, struct cursor *columns)
{
	uint64_t number = cursor_varint(&columns[COLUMN_SCOPES]);
	if (number)
		return number <= decoder->sources.count ? decoder->sources.items[number - 1] : NULL;
	if (decoder->sources.count == SEGMENT_MAX_ENTRIES || !admit(decoder, ENTRY_USUAL))
		return NULL;
	struct opa_source *source = arena_zeroed(&decoder->arena, sizeof(*source));
	source->function = arena_strdup(&decoder->arena, cursor_string(&columns[COLUMN_SOURCES]));
	source->file = arena_strdup(&decoder->arena, cursor_string(&columns[COLUMN_SOURCES]));
	source->first_line = (uint32_t)cursor_varint(&columns[COLUMN_SCOPES]);
	source->slot.number = (uint32_t)decoder->sources.count;
	array_push(&decoder->sources, source);
	return source;
}

static bool take_scopes(struct segment_decoder *decoder, struct cursor *columns,
			struct opa_frame *frame)
{
	uint64_t count = cursor_varint(&columns[COLUMN_SCOPES]);
	decoder->scope_count += (size_t)count;
	if (count > OPA_MAX_SCOPES || decoder->scope_count > SEGMENT_MAX_SCOPES ||
	    !admit(decoder, count * ENTRY_SMALL))
		return false;
	if (!count)
		return true;
	struct opa_scopes *scopes = arena_zeroed(&decoder->arena, opa_scopes_size((size_t)count));
	for (; scopes->count < count; scopes->count++) {
		struct opa_source *source = take_source(decoder, columns);
		if (!source || !admit_use(decoder, source->function) ||
		    !admit_use(decoder, source->file))
			return false;
		uint64_t line = source->first_line + cursor_difference(&columns[COLUMN_SCOPES]);
		scopes->items[scopes->count] = (struct opa_scope){source, (uint32_t)line};
	}
	frame->scopes = scopes;
	return true;
}

static void take_code(struct segment_decoder *decoder, struct cursor *columns,
		      struct opa_function *function)
{
	const void *code = cursor_u8(&columns[COLUMN_CODE_FACTS])
				   ? cursor_bytes(&columns[COLUMN_CODE], function->size)
				   : NULL;
	if (code)
		function->code = arena_copy(&decoder->arena, code, (size_t)function->size);
}

/* A frame number, or 0 if malformed. */
static uint32_t take_site(struct segment_decoder *decoder, struct cursor *columns,
			  struct decoded_function *in, bool is_leaf, uint64_t place)
{
	struct opa_function *function = in->function;
	struct short_list *sites = is_leaf ? &in->leaves : &in->call_sites;
	bool merges_leaves = is_leaf && in->merges_leaves;
	if (place)
		return place <= sites->count ? list_at(sites, merges_leaves ? 0 : place - 1) : 0;
	uint64_t offset =
		cursor_varint(&columns[is_leaf ? COLUMN_LEAF_OFFSET : COLUMN_CALL_OFFSET]);
	if (++decoder->site_count > SEGMENT_MAX_ENTRIES ||
	    (function->size && offset >= function->size) || !admit(decoder, ENTRY_USUAL) ||
	    !admit_use(decoder, function->name))
		return 0;
	if (merges_leaves) {
		sites->count++;
		return list_at(sites, 0);
	}
	struct opa_frame *frame = arena_zeroed(&decoder->arena, sizeof(*frame));
	frame->function = function;
	frame->offset = function->start + offset;
	if (function->image->kind == OPA_IMAGE_JIT) {
		if (!take_scopes(decoder, columns, frame))
			return 0;
		if (is_leaf)
			take_code(decoder, columns, function);
	}
	frame->slot.number = (uint32_t)decoder->tables.frames.count;
	array_push(&decoder->tables.frames, frame);
	array_push(&decoder->callees, (struct short_list){0});
	list_push(sites, &decoder->arena, frame->slot.number);
	if (is_leaf && sites->count == 1 && decoder->leaf_merging.suits &&
	    opa_frame_may_be_merged(frame))
		in->merges_leaves = decoder->leaf_merging.suits(decoder->leaf_merging.context,
								&decoder->tables, function);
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
			ret->leaf = take_site(decoder, columns, in, true,
					      cursor_varint(&columns[COLUMN_LEAF]));
			return ret->leaf != 0;
		}
		node.parent = (uint32_t)number;
		node.frame = take_site(decoder, columns, in, false, site - STEP_SITE_NEW);
		number = decoder->tables.nodes.count;
		if (!node.frame || ++node.depth >= OPA_MAX_DEPTH || number == SEGMENT_MAX_NODES)
			return false;
		array_push(&decoder->tables.nodes, node);
	}
}

bool segment_decoder_add_functions(struct segment_decoder *decoder, struct cursor *columns)
{
	while (columns[COLUMN_FUNCTION_IMAGE].left)
		if (decoder->functions.count == SEGMENT_MAX_ENTRIES ||
		    !take_new_function(decoder, columns))
			return false;
	/* Those facts lie among the samples, and no total is of JIT code. */
	columns[COLUMN_CODE_FACTS].overrun = false;
	return !columns_overran(columns);
}

uint32_t segment_decoder_add_leaf(struct segment_decoder *decoder, uint32_t function,
				  uint64_t offset)
{
	if (function >= decoder->functions.count)
		return 0;
	struct opa_function *in = decoder->functions.items[function].function;
	if ((in->size && offset >= in->size) || !admit(decoder, ENTRY_USUAL) ||
	    !admit_use(decoder, in->name))
		return 0;
	struct opa_frame *frame = arena_zeroed(&decoder->arena, sizeof(*frame));
	*frame = (struct opa_frame){in, in->start + offset,
				    .slot.number = (uint32_t)decoder->tables.frames.count};
	array_push(&decoder->tables.frames, frame);
	return frame->slot.number;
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
	ret->count = 1;
	ret->is_uneven = false;
	return !columns_overran(columns);
}

bool segment_decoder_next_naming(struct segment_decoder *decoder, struct cursor *columns,
				 struct opa_naming *ret)
{
	struct cursor *numbers = &columns[COLUMN_NAMINGS];
	struct opa_naming *naming = &decoder->last_naming;
	naming->runtime = cursor_varint(numbers);
	naming->addr += cursor_difference(numbers);
	naming->from_ns += cursor_difference(numbers);
	*ret = *naming;
	if (cursor_u8(numbers)) {
		struct opa_read_sample stack;
		if (!take_stack(decoder, columns, &stack))
			return false;
		ret->frame = decoder->tables.frames.items[stack.leaf];
	}
	return !columns_overran(columns) && admit(decoder, ENTRY_USUAL);
}
