#include "record/runtime/v8/heap.h"

#include <sys/param.h>

#include "format/base/array.h"
#include "format/base/text.h"

enum {
	WEAK_BIT = 2,
	MAP_INSTANCE_TYPE = 12,
	MOST_MAPS = 1024,
	LARGEST_TABLE = 4 << 20,
	LONGEST_NAME = 4096,
	CHUNK_SIZE = 64 << 10,
	MOST_PIECES = 1 << 16,
};

/* The bits of a string's instance type, and its fields. */
enum {
	FIRST_NON_STRING = 128,
	SHAPE_MASK = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16,
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24,
};

void v8_heap_deinit(struct v8_heap *heap)
{
	map_deinit(&heap->instance_type_by_map);
}

static enum v8_type type_for(const struct v8_layout *layout, int32_t instance_type)
{
	if (instance_type < FIRST_NON_STRING)
		return instance_type < 0 ? V8_NO_OBJECT : V8_STRING;
	for (enum v8_type type = V8_MAP; type < V8_TYPE_COUNT; type++)
		if (layout->types[type] == instance_type)
			return type;
	return V8_OTHER;
}

static int32_t read_instance_type(struct v8_heap *heap, uint64_t map)
{
	return (int32_t)remote_number(heap->memory, map - 1 + MAP_INSTANCE_TYPE, sizeof(uint16_t));
}

/* -1 if it is no map. */
static int32_t instance_type_of(struct v8_heap *heap, uint64_t map)
{
	uint64_t known = map_get(&heap->instance_type_by_map, map).number;
	if (known)
		return (int32_t)known - 1;
	uint64_t meta_map = map % V8_WORD == 1 ? v8_read_field(heap, map, 0) : 0;
	if (!v8_is_pointer(meta_map) ||
	    read_instance_type(heap, meta_map) != heap->layout->types[V8_MAP])
		return -1;
	int32_t instance_type = read_instance_type(heap, map);
	if (type_for(heap->layout, instance_type) != V8_OTHER && !heap->memory->is_gone &&
	    heap->instance_type_by_map.count < MOST_MAPS)
		map_put_number(&heap->instance_type_by_map, map, (uint64_t)instance_type + 1);
	return instance_type;
}

enum v8_type v8_type_of_map(struct v8_heap *heap, uint64_t map)
{
	return type_for(heap->layout, instance_type_of(heap, map));
}

struct v8_object v8_read_object(struct v8_heap *heap, uint64_t pointer)
{
	struct v8_object object = {.pointer = pointer & ~(uint64_t)WEAK_BIT};
	if (object.pointer % V8_WORD != 1 ||
	    remote_read_some(heap->memory, object.pointer - 1, object.words, sizeof(object.words)) <
		    V8_ARRAY_DATA)
		return object;
	int32_t instance_type = instance_type_of(heap, object.words[0]);
	object.type = type_for(heap->layout, instance_type);
	object.instance_type = (uint16_t)instance_type;
	return object;
}

bool v8_read_bytes(struct v8_heap *heap, uint64_t pointer, struct buffer *ret)
{
	const struct v8_object array = v8_read_object(heap, pointer);
	size_t size = (uint32_t)v8_integer(v8_field(&array, V8_ARRAY_LENGTH));
	if ((array.type != V8_BYTE_ARRAY && array.type != V8_TRUSTED_BYTE_ARRAY) ||
	    size > LARGEST_TABLE)
		return false;
	array_reserve(ret, size + 1);
	if (!remote_read(heap->memory, array.pointer - 1 + V8_ARRAY_DATA, ret->items + ret->count,
			 size))
		return false;
	ret->count += size;
	return true;
}

/* A part of a string. */
struct piece {
	uint64_t string;
	size_t start, count;
};

struct scan {
	struct v8_heap *heap;
	v8_text_taker *take;
	void *context;
	ARRAY(struct piece) left; /* the next is last */
};

static bool scan_units(const struct scan *scan, uint64_t addr, struct piece piece, size_t width)
{
	size_t per_chunk = MIN(piece.count, CHUNK_SIZE / width);
	AUTO_FREE uint8_t *chunk = mem_zeroed(per_chunk, width);
	for (size_t done = 0; done < piece.count; done += per_chunk) {
		size_t count = MIN(per_chunk, piece.count - done);
		if (!remote_read(scan->heap->memory, addr + (piece.start + done) * width, chunk,
				 count * width))
			return false;
		scan->take(scan->context, chunk, count, width);
	}
	return true;
}

static void split_piece(struct scan *scan, struct piece piece, uint64_t first, uint64_t second)
{
	size_t length = (uint32_t)(v8_read_field(scan->heap, first, V8_WORD) >> 32);
	size_t skipped = MIN(piece.start, length), in_first = MIN(piece.count, length - skipped);
	array_push(&scan->left,
		   (struct piece){second, piece.start - skipped, piece.count - in_first});
	array_push(&scan->left, (struct piece){first, skipped, in_first});
}

static bool scan_piece(struct scan *scan, struct piece piece)
{
	const struct v8_object string = v8_read_object(scan->heap, piece.string);
	uint64_t first = v8_field(&string, STRING_FIRST), second = v8_field(&string, STRING_SECOND);
	size_t width = string.instance_type & ONE_BYTE ? 1 : 2;
	if (string.type != V8_STRING ||
	    piece.start + piece.count > v8_half_field(&string, STRING_LENGTH))
		return false;
	switch (string.instance_type & SHAPE_MASK) {
	case SEQUENTIAL:
		return scan_units(scan, string.pointer - 1 + STRING_FIRST, piece, width) &&
		       v8_read_field(scan->heap, string.pointer, 0) == string.words[0];
	case EXTERNAL:
		return !(string.instance_type & UNCACHED) && scan_units(scan, second, piece, width);
	case CONS:
		split_piece(scan, piece, first, second);
		return true;
	case SLICED:
		piece.start += (uint32_t)v8_integer(second);
		/* fall through */
	case THIN:
		array_push(&scan->left, (struct piece){first, piece.start, piece.count});
		return true;
	default:
		return false;
	}
}

bool v8_scan_string(struct v8_heap *heap, uint64_t pointer, size_t limit, v8_text_taker *take,
		    void *context)
{
	const struct v8_object string = v8_read_object(heap, pointer);
	size_t length = v8_half_field(&string, STRING_LENGTH);
	struct scan scan = {heap, take, context, {0}};
	bool is_sound = string.type == V8_STRING && length <= limit;
	array_push(&scan.left, (struct piece){pointer, 0, length});
	for (size_t pieces = 0; is_sound && scan.left.count; pieces++) {
		struct piece piece = scan.left.items[--scan.left.count];
		is_sound = pieces < MIN(MOST_PIECES, 4 * length + 4) &&
			   (!piece.count || scan_piece(&scan, piece));
	}
	array_deinit(&scan.left);
	return is_sound;
}

static void take_name_units(void *context, const uint8_t *units, size_t count, size_t width)
{
	text_decode_units(context, units, count, width);
}

char *v8_read_name(struct v8_heap *heap, uint64_t pointer)
{
	struct text_decoder name = {0};
	if (!v8_scan_string(heap, pointer, LONGEST_NAME, take_name_units, &name)) {
		buffer_deinit(&name.text);
		return NULL;
	}
	buffer_put_u8(&name.text, 0);
	return (char *)name.text.items;
}
