#include "record/runtime/v8/codes.h"

#include <sys/param.h>

#include "format/base/cursor.h"
#include "record/os/host.h"
#include "record/os/remote.h"
#include "record/runtime/v8/layout.h"

enum {
	SHARED_DATA = 8,
	INTERPRETER_DATA_BYTECODE = 8,
	WRAPPER_SHARED = 8,
	STREAM_CODE = 8,
	KIND_MASK = 15,
	KIND_REGEXP = 3,
	CODE_ALIGNMENT = 16,
	LARGEST_CODE = 1 << 20,
	PROLOGUE_SIZE = 192,
	INLINING_SIZE = 16,
	DEEPEST_INLINING = 64,
	BARREN_FOR_NS = 200 * 1000 * 1000,
	LASTING_NS = 250 * 1000 * 1000,
	LARGEST_SIZE = 64 << 20,
	ENTRY_SIZE = 48, /* of a map */
};

void v8_codes_forget(struct v8_codes *codes)
{
	array_for_each(code, &codes->all) {
		array_deinit(&(*code)->positions);
		buffer_deinit(&(*code)->inlinings);
	}
	array_deinit(&codes->all);
	map_deinit(&codes->by_pointer);
	map_deinit(&codes->by_pc);
	map_deinit(&codes->barren_until_by_page);
	arena_deinit(&codes->arena);
	v8_functions_deinit(&codes->functions);
	codes->size = 0;
}

void v8_codes_deinit(struct v8_codes *codes)
{
	v8_codes_forget(codes);
	array_deinit(&codes->collections.latest);
}

size_t v8_codes_size(const struct v8_codes *codes)
{
	return codes->size + codes->functions.size +
	       ENTRY_SIZE * (codes->by_pc.count + codes->barren_until_by_page.count);
}

static uint64_t element(struct v8_heap *heap, uint64_t array, uint32_t index)
{
	int32_t length = v8_integer(v8_read_field(heap, array, V8_ARRAY_LENGTH));
	return (int64_t)index < length
		       ? v8_read_field(heap, array, V8_ARRAY_DATA + (uint64_t)index * V8_WORD)
		       : 0;
}

/* 0 if it is none. */
static uint64_t as_shared(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object object = v8_read_object(heap, pointer);
	if (object.type == V8_SHARED_INFO_WRAPPER)
		object = v8_read_object(heap, v8_field(&object, WRAPPER_SHARED));
	return object.type == V8_SHARED_INFO ? object.pointer : 0;
}

static uint64_t as_bytecode(const struct v8_object *object)
{
	return object->type == V8_BYTECODE           ? object->pointer
	       : object->type == V8_INTERPRETER_DATA ? v8_field(object, INTERPRETER_DATA_BYTECODE)
						     : 0;
}

static enum v8_type holder_type(const struct v8_heap *heap)
{
	return heap->layout->types[V8_INSTRUCTION_STREAM] ? V8_INSTRUCTION_STREAM : V8_CODE;
}

/* From the object that holds the instructions. Its pointer is 0 if that is no such object. */
static struct v8_code_header read_machine_code(struct v8_heap *heap, uint64_t pointer)
{
	const struct v8_version *version = &heap->layout->version;
	struct v8_object tables = v8_read_object(heap, pointer);
	if (tables.type != holder_type(heap))
		return (struct v8_code_header){0};
	int32_t first_table = version->code_tables;
	if (tables.type == V8_INSTRUCTION_STREAM) {
		tables = v8_read_object(heap, v8_field(&tables, STREAM_CODE));
		if (tables.type != V8_CODE || v8_field(&tables, version->code_stream) != pointer)
			return (struct v8_code_header){0};
	}
	const struct v8_object data = v8_read_object(heap, v8_field(&tables, first_table));
	struct v8_code_header header = {.pointer = pointer,
					.start = pointer - 1 + version->code_start,
					.size = v8_half_field(&tables, version->code_size),
					.data = as_bytecode(&data),
					.table = v8_field(&tables, first_table + V8_WORD)};
	if (header.data) {
		header.tier = V8_BASELINE;
	} else if (data.type == V8_FIXED_ARRAY || data.type == V8_TRUSTED_FIXED_ARRAY ||
		   data.type == V8_PROTECTED_FIXED_ARRAY) {
		header.data = data.pointer;
		header.shared = as_shared(heap, element(heap, data.pointer, version->shared_index));
		header.tier = header.shared ? V8_OPTIMIZED : V8_NO_FUNCTION;
	}
	if ((v8_half_field(&tables, version->code_flags) & KIND_MASK) == KIND_REGEXP)
		header.tier = V8_REGEXP;
	return header;
}

static struct v8_code_header read_bytecode(struct v8_heap *heap, uint64_t pointer, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	const struct v8_object info = v8_read_object(heap, shared);
	if (info.type != V8_SHARED_INFO)
		return (struct v8_code_header){0};
	struct v8_object data = v8_read_object(heap, v8_field(&info, SHARED_DATA));
	uint64_t bytecode = as_bytecode(&data);
	if (data.type == V8_CODE) {
		uint64_t holder = holder_type(heap) == V8_CODE
					  ? data.pointer
					  : v8_field(&data, layout->version.code_stream);
		bytecode = read_machine_code(heap, holder).data;
	}
	if (bytecode == pointer && data.pointer != pointer)
		data = v8_read_object(heap, pointer);
	if (bytecode != pointer || data.type != V8_BYTECODE)
		return (struct v8_code_header){0};
	return (struct v8_code_header){
		.pointer = pointer,
		.start = pointer - 1 + (uint64_t)layout->bytecode_start,
		.size = (uint32_t)v8_integer(v8_field(&data, V8_ARRAY_LENGTH)),
		.data = v8_field(&info, layout->shared_name),
		.table = v8_field(&data, layout->version.bytecode_positions),
		.shared = shared,
		.tier = V8_INTERPRETED};
}

/* Optimized code pushes rbp and then sets it. Baseline code calls a builtin that does so. */
static uint32_t find_frame_start(struct v8_heap *heap, const struct v8_code *code,
				 uint64_t first_pc)
{
	static const uint8_t sets_rbp[] = {0x55, 0x48, 0x89, 0xe5};
	if (code->header.tier == V8_BASELINE)
		return (uint32_t)first_pc;
	uint8_t prologue[PROLOGUE_SIZE];
	size_t size =
		remote_read_some(heap->memory, code->header.start, prologue, sizeof(prologue));
	const uint8_t *found = memmem(prologue, size, sets_rbp, sizeof(sets_rbp));
	return found ? (uint32_t)((size_t)(found - prologue) + sizeof(sets_rbp)) : 0;
}

static void read_tables(struct v8_heap *heap, struct v8_code *code)
{
	const struct v8_code_header *header = &code->header;
	AUTO(buffer_deinit) struct buffer table = {0};
	v8_read_bytes(heap, header->table, &table);
	struct cursor entries = cursor_over(table.items, table.count);
	if (header->tier == V8_BASELINE) {
		size_t size =
			(uint32_t)v8_integer(v8_read_field(heap, header->data, V8_ARRAY_LENGTH));
		size = size > LARGEST_CODE ? 0 : size;
		AUTO_FREE uint8_t *bytecode = mem_zeroed(size + 1, 1);
		size = remote_read_some(heap->memory,
					header->data - 1 + (uint64_t)heap->layout->bytecode_start,
					bytecode, size);
		v8_decode_baseline(heap->layout, entries, cursor_over(bytecode, size),
				   &code->positions);
	} else if (code->function) {
		v8_decode_positions(entries, header->size, &code->positions);
	}
	if (header->tier == V8_OPTIMIZED)
		v8_read_bytes(heap,
			      element(heap, header->data, heap->layout->version.inlinings_index),
			      &code->inlinings);
	if (header->tier != V8_INTERPRETED)
		code->frame_from = find_frame_start(heap, code, cursor_varint(&entries));
}

static bool is_same(const struct v8_code_header *a, const struct v8_code_header *b)
{
	return a->pointer == b->pointer && a->size == b->size && a->data == b->data &&
	       a->table == b->table && a->shared == b->shared && a->tier == b->tier;
}

static struct v8_code_header read_again(struct v8_heap *heap, const struct v8_code_header *header)
{
	return header->tier == V8_INTERPRETED ? read_bytecode(heap, header->pointer, header->shared)
					      : read_machine_code(heap, header->pointer);
}

/*
 * For code that has just been read. `known` is the same code from an earlier reading, or NULL. It
 * takes two collections for code to leave its place and come back.
 */
static void note_sighting(const struct v8_codes *codes, struct v8_code *code,
			  const struct v8_code *known, const struct v8_epoch *epoch)
{
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC), calm_ns = MIN(now_ns, epoch->calm_from_ns);
	bool has_stayed = known && epoch->begun - known->collections <= 1;
	code->seen_ns = has_stayed ? MIN(known->seen_ns, calm_ns) : known ? calm_ns : now_ns;
	code->unmoved_ns = has_stayed ? MIN(known->unmoved_ns, calm_ns) : calm_ns;
	code->collections = epoch->ended_before;
	code->calm_from_ns = epoch->calm_from_ns;
	code->checked_ns = now_ns;
	code->tid = codes->tid;
}

static bool is_still_there(struct v8_codes *codes, struct v8_code *known,
			   const struct v8_code_header *header)
{
	if (!known || known->is_replaced || !is_same(&known->header, header))
		return false;
	const struct v8_epoch epoch = v8_collections_read(&codes->collections, known->owner);
	/* A program that repeats itself puts new functions just where the freed ones were. */
	if (known->function && (!epoch.owner || epoch.begun != known->collections) &&
	    v8_functions_find(&codes->functions, header->shared) != known->function)
		return false;
	note_sighting(codes, known, known, &epoch);
	return true;
}

static struct v8_code *add_code(struct v8_codes *codes, const struct v8_code_header *header)
{
	struct v8_code *known = map_get(&codes->by_pointer, header->pointer).pointer;
	if (is_still_there(codes, known, header))
		return known;
	if (!header->pointer || header->size > LARGEST_CODE || v8_codes_size(codes) > LARGEST_SIZE)
		return NULL;
	uint64_t owner = v8_collections_owner(&codes->collections, header->pointer);
	v8_collections_read(&codes->collections, owner);
	struct v8_function *function =
		header->shared ? v8_functions_find(&codes->functions, header->shared) : NULL;
	struct v8_code *code = arena_zeroed(&codes->arena, sizeof(*code));
	*code = (struct v8_code){.header = *header, .owner = owner, .function = function};
	array_push(&codes->all, code);
	read_tables(codes->heap, code);
	codes->size += sizeof(*code) + ENTRY_SIZE + code->inlinings.capacity +
		       code->positions.capacity * (sizeof(struct v8_position) + sizeof(void *));
	const struct v8_code_header again = read_again(codes->heap, header);
	if (!is_same(&again, header) || (header->shared && !function))
		return NULL;
	const struct v8_epoch epoch = v8_collections_read(&codes->collections, owner);
	/* Its tables may have moved, or been made only now. */
	bool is_known = known && function && known->function == function &&
			known->header.size == header->size;
	note_sighting(codes, code, is_known ? known : NULL, &epoch);
	if (known)
		known->is_replaced = true;
	map_put_pointer(&codes->by_pointer, header->pointer, code);
	return code;
}

/* An isolate unmaps its heap as it ends, one space after another. */
static bool is_partly_unmapped(struct v8_heap *heap, const struct v8_code_header *header)
{
	uint64_t companion = header->tier == V8_INTERPRETED
				     ? v8_read_field(heap, header->shared, SHARED_DATA)
				     : v8_read_field(heap, header->pointer, STREAM_CODE);
	return !v8_read_field(heap, header->pointer, 0) || !v8_read_field(heap, companion, 0) ||
	       (header->data && !v8_read_field(heap, header->data, 0)) ||
	       (header->shared && !v8_read_field(heap, header->shared, 0)) ||
	       (v8_is_pointer(header->table) && !v8_read_field(heap, header->table, 0));
}

/* Since its check. A heap that has gone keeps its last count. */
static bool has_been_collected(struct v8_codes *codes, const struct v8_code *code)
{
	v8_collections_read(&codes->collections, code->owner);
	return v8_collections_recall(&codes->collections, code->owner).begun != code->collections;
}

static struct v8_code *checked(struct v8_codes *codes, struct v8_code *code, uint64_t time_ns)
{
	if (!code || code->checked_ns >= time_ns)
		return code;
	const struct v8_code_header now = read_again(codes->heap, &code->header);
	/* What was last seen is then all that there is to go by, but not for the next worker. */
	if (!is_same(&now, &code->header) && !code->is_replaced && code->tid == codes->tid &&
	    is_partly_unmapped(codes->heap, &code->header) && !has_been_collected(codes, code))
		return code;
	code->is_replaced |= !now.pointer;
	return add_code(codes, &now);
}

static bool is_holder_map(struct v8_codes *codes, uint64_t word)
{
	if (!codes->holder_map && v8_type_of_map(codes->heap, word) == holder_type(codes->heap))
		codes->holder_map = word;
	return word && word == codes->holder_map;
}

/* Nothing leads from an address to its code, but only the start of that has this map. */
static uint64_t find_holder(struct v8_codes *codes, uint64_t addr)
{
	uint64_t words[REMOTE_PAGE_SIZE / V8_WORD];
	for (uint64_t end = addr - addr % V8_WORD; end && addr - end < LARGEST_CODE;) {
		uint64_t start = (end - 1) - (end - 1) % REMOTE_PAGE_SIZE;
		if (!remote_read(codes->heap->memory, start, words, (size_t)(end - start)))
			break;
		for (uint64_t at = (end - 1) - (end - 1) % CODE_ALIGNMENT; at >= start;
		     at -= CODE_ALIGNMENT)
			if (is_holder_map(codes, words[(at - start) / V8_WORD]))
				return at + 1;
		end = start;
	}
	return 0;
}

static bool holds(const struct v8_code *code, uint64_t addr)
{
	return code && addr - code->header.start < code->header.size;
}

struct v8_code *v8_codes_at(struct v8_codes *codes, uint64_t addr, uint64_t time_ns)
{
	struct v8_code *code = checked(codes, map_get(&codes->by_pc, addr).pointer, time_ns);
	if (!holds(code, addr)) {
		/* WebAssembly has no such objects. */
		uint64_t page = addr / REMOTE_PAGE_SIZE;
		if (time_ns < map_get(&codes->barren_until_by_page, page).number)
			return NULL;
		uint64_t holder = find_holder(codes, addr);
		if (!holder) {
			map_put_number(&codes->barren_until_by_page, page, time_ns + BARREN_FOR_NS);
			return NULL;
		}
		const struct v8_code_header header = read_machine_code(codes->heap, holder);
		code = add_code(codes, &header);
	}
	if (!holds(code, addr))
		return NULL;
	map_put_pointer(&codes->by_pc, addr, code);
	return code;
}

struct v8_code *v8_codes_known_bytecode(struct v8_codes *codes, uint64_t bytecode, uint64_t time_ns)
{
	struct v8_code *code = map_get(&codes->by_pointer, bytecode).pointer;
	return code && code->header.tier == V8_INTERPRETED ? checked(codes, code, time_ns) : NULL;
}

struct v8_code *v8_codes_add_bytecode(struct v8_codes *codes, uint64_t bytecode, uint64_t shared)
{
	const struct v8_code_header header = read_bytecode(codes->heap, bytecode, shared);
	return add_code(codes, &header);
}

bool v8_codes_was_unmoved(const struct v8_codes *codes, const struct v8_code *code,
			  uint64_t time_ns)
{
	if (code->unmoved_ns > time_ns)
		return false;
	/* Once the heap has gone, nothing tells of a last collection. Lasting code is safe from it.
	 */
	return code->checked_ns >= time_ns ||
	       (code->checked_ns - code->unmoved_ns >= LASTING_NS &&
		v8_collections_recall(&codes->collections, code->owner).begun == code->collections);
}

/* Steps from a position in an inlined function to its call. NULL if that function is not known. */
static struct v8_function *leave_inlined(struct v8_codes *codes, const struct v8_code *code,
					 uint64_t *position)
{
	struct v8_heap *heap = codes->heap;
	struct cursor entry =
		cursor_from(cursor_over(code->inlinings.items, code->inlinings.count),
			    (uint64_t)v8_position_inlining(*position) * INLINING_SIZE);
	*position = cursor_u64(&entry);
	uint32_t literal = cursor_u32(&entry);
	if (entry.overrun || literal == UINT32_MAX)
		return entry.overrun ? NULL : code->function;
	uint64_t literals = element(heap, code->header.data, heap->layout->version.literals_index);
	return v8_functions_find(&codes->functions,
				 as_shared(heap, element(heap, literals, literal)));
}

/* 0 if an inlined function cannot be read now. */
static size_t find_scopes(struct v8_codes *codes, const struct v8_code *code, uint64_t position,
			  struct opa_scope ret[DEEPEST_INLINING])
{
	for (size_t count = 0; count < DEEPEST_INLINING;) {
		int64_t in_script = v8_position_in_script(position);
		bool is_inlined = v8_position_inlining(position) >= 0;
		struct v8_function *function =
			is_inlined ? leave_inlined(codes, code, &position) : code->function;
		if (!function)
			break;
		ret[count++] = (struct opa_scope){&function->source,
						  v8_function_line(function, in_script)};
		if (!is_inlined)
			return count == 1 || !has_been_collected(codes, code) ? count : 0;
	}
	return 0;
}

struct opa_frame *v8_codes_frame(struct v8_codes *codes, struct v8_code *code, int64_t offset)
{
	size_t count = code->positions.count;
	if (!code->frames) {
		code->frames =
			arena_zeroed(&codes->arena, (count + 1) * sizeof(struct opa_frame *));
		code->stored = jit_image_function(codes->image, code->function->source.function, 0,
						  count + 1);
		code->stored.code_kind = OPA_CODE_BYTECODE;
	}
	size_t index = offset < 0 ? 0 : array_count_up_to(&code->positions, (uint64_t)offset);
	if (code->frames[index])
		return code->frames[index];
	struct opa_scope found[DEEPEST_INLINING];
	size_t depth =
		index ? find_scopes(codes, code, code->positions.items[index - 1].value, found) : 0;
	if (!depth && code->frames[0])
		return code->frames[0];
	if (!depth) {
		index = 0;
		found[depth++] =
			(struct opa_scope){&code->function->source, code->function->sole_line};
	}
	struct opa_scopes *scopes = arena_zeroed(&codes->arena, opa_scopes_size(depth));
	scopes->count = depth;
	memcpy(scopes->items, found, depth * sizeof(*found));
	const struct opa_frame frame = {&code->stored, code->stored.start + index, {0}, scopes};
	codes->size += sizeof(frame) + opa_scopes_size(depth);
	return code->frames[index] = arena_copy(&codes->arena, &frame, sizeof(frame));
}
