#include "record/runtime/v8/functions.h"

#include <sys/param.h>

#include "format/base/array.h"
#include "format/jit/script_name.h"
#include "record/os/remote.h"
#include "record/runtime/v8/layout.h"

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_COLUMN_OFFSET = 32,
	SCRIPT_ID = 64,
	DEBUG_INFO_SCRIPT = 24,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_REST = 32,
	LONGEST_SOURCE = 128 << 20,
	MOST_LINES = 4 << 20,
};

struct v8_script {
	const char *name, *path;
	int32_t line_offset, column_offset;
	const uint32_t *line_starts;
	size_t line_count, length;
};

struct line_finder {
	ARRAY(uint32_t) starts;
	uint32_t position, previous;
};

/* What a ScopeInfo says of its function. */
struct scope {
	uint64_t name, inferred_name;
	int32_t start, end;
};

void v8_functions_deinit(struct v8_functions *functions)
{
	map_deinit(&functions->script_by_key);
	map_deinit(&functions->function_by_key);
	arena_deinit(&functions->arena);
	functions->size = 0;
}

static void find_lines(void *context, const uint8_t *units, size_t count, size_t width)
{
	struct line_finder *finder = context;
	uint32_t previous = finder->previous, position = finder->position;
	for (const uint8_t *end = units + count * width; units < end; units += width) {
		uint32_t unit = width == 1 ? *units : *units | (uint32_t)units[1] << 8;
		position++;
		if (unit == '\n' && previous == '\r')
			*array_last(&finder->starts) = position;
		else if ((unit == '\n' || unit == '\r') && finder->starts.count <= MOST_LINES)
			array_push(&finder->starts, position);
		previous = unit;
	}
	finder->previous = previous;
	finder->position = position;
}

/*
 * V8 finds the ends of lines only when it needs them, so we find them in the source. It also ends
 * one at U+2028 and U+2029, but no listing does.
 */
static bool read_lines(struct v8_functions *functions, uint64_t source, struct v8_script *ret)
{
	struct line_finder finder = {0};
	array_push(&finder.starts, 0);
	bool is_read =
		v8_scan_string(functions->heap, source, LONGEST_SOURCE, find_lines, &finder) &&
		finder.starts.count <= MOST_LINES;
	if (is_read) {
		size_t size = finder.starts.count * sizeof(*finder.starts.items);
		ret->line_starts = arena_copy(&functions->arena, finder.starts.items, size);
		ret->line_count = finder.starts.count;
		ret->length = finder.position;
		functions->size += size;
	}
	array_deinit(&finder.starts);
	return is_read;
}

static const struct v8_script *find_script(struct v8_functions *functions, uint64_t pointer)
{
	struct v8_heap *heap = functions->heap;
	struct v8_object object = v8_read_object(heap, pointer);
	if (object.type == V8_DEBUG_INFO)
		object = v8_read_object(heap, v8_field(&object, DEBUG_INFO_SCRIPT));
	if (object.type != V8_SCRIPT)
		return NULL;
	/* Each worker numbers its scripts from the start. */
	uint64_t key = map_hash(object.pointer) + v8_field(&object, SCRIPT_ID);
	const struct v8_script *known = map_get(&functions->script_by_key, key).pointer;
	if (known)
		return known;
	uint64_t name_pointer = v8_field(&object, SCRIPT_NAME);
	enum v8_type name_type = v8_read_object(heap, name_pointer).type;
	AUTO_FREE char *name =
		name_type == V8_OTHER ? mem_strdup("") : v8_read_name(heap, name_pointer);
	struct v8_script script = {.line_offset = v8_integer(v8_field(&object, SCRIPT_LINE_OFFSET)),
				   .column_offset =
					   v8_integer(v8_field(&object, SCRIPT_COLUMN_OFFSET))};
	if (!name || !read_lines(functions, v8_field(&object, SCRIPT_SOURCE), &script))
		return NULL;
	/* A young string may have moved while it was read. */
	const struct v8_object again = v8_read_object(heap, object.pointer);
	if (memcmp(again.words, object.words, SCRIPT_LINE_OFFSET) != 0)
		return NULL;
	script.name = arena_strdup(&functions->arena, name);
	script.path = arena_take(&functions->arena, script_path(name, (int)strlen(name)));
	functions->size += sizeof(script) + 2 * strlen(name);
	struct v8_script *copy = arena_copy(&functions->arena, &script, sizeof(script));
	map_put_pointer(&functions->script_by_key, key, copy);
	return copy;
}

static size_t line_index(const struct v8_script *script, int64_t position)
{
	size_t low = 0, high = script->line_count;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(script->line_starts[middle] <= position ? &low : &high) = middle;
	}
	return low;
}

uint32_t v8_function_line(const struct v8_function *function, int64_t position)
{
	const struct v8_script *script = function->script;
	if (position < 0 || (uint64_t)position > script->length)
		return function->sole_line;
	int64_t line = (int64_t)line_index(script, position) + 1 + script->line_offset;
	return (uint32_t)MAX(line, 0);
}

/*
 * After the names and details of its variables come the function's name and that name's slot, for
 * most functions a name that the parser inferred, and then the positions unless they came first.
 */
static bool read_scope(struct v8_heap *heap, uint64_t pointer, struct scope *ret)
{
	const struct v8_object info = v8_read_object(heap, pointer);
	bool has_leading_positions = heap->layout->version.has_leading_positions;
	uint64_t locals = (uint32_t)v8_integer(v8_field(&info, SCOPE_LOCAL_COUNT));
	int32_t first = SCOPE_REST + (has_leading_positions ? 2 * V8_WORD : 0);
	/* From Node 22, a module has a count of its variables here. */
	if (!v8_is_pointer(v8_field(&info, first)) &&
	    (locals || v8_is_pointer(v8_field(&info, first + V8_WORD))))
		first += V8_WORD;
	bool has_name_table =
		locals > 1 && v8_read_object(heap, v8_field(&info, first)).type != V8_STRING;
	uint64_t at = (uint64_t)first + V8_WORD * (locals + (has_name_table ? 1 : locals));
	uint64_t words[5] = {0};
	if (info.type != V8_SCOPE_INFO ||
	    !remote_read_some(heap->memory, info.pointer - 1 + at, words, sizeof(words)) ||
	    v8_is_pointer(words[1]))
		return false;
	bool has_inferred = v8_is_pointer(words[2]);
	const uint64_t *positions = has_leading_positions ? &info.words[SCOPE_REST / V8_WORD]
							  : &words[2 + has_inferred];
	*ret = (struct scope){words[0], has_inferred ? words[2] : 0, v8_integer(positions[0]),
			      v8_integer(positions[1])};
	return !v8_is_pointer(positions[0] | positions[1]) && ret->start <= ret->end;
}

/* As V8's own profiler and logs name it. */
static char *read_function_name(struct v8_heap *heap, const struct scope *scope)
{
	char *name = v8_is_pointer(scope->name) ? v8_read_name(heap, scope->name) : mem_strdup("");
	if (!name || *name || !scope->inferred_name ||
	    v8_read_object(heap, scope->inferred_name).type != V8_STRING)
		return name;
	free(name);
	return v8_read_name(heap, scope->inferred_name);
}

static struct v8_function *add_function(struct v8_functions *functions,
					const struct v8_script *script, const struct scope *scope,
					const char *name)
{
	struct v8_function *function = arena_zeroed(&functions->arena, sizeof(*function));
	function->script = script;
	int64_t start = MAX(scope->start, 0);
	size_t index = line_index(script, start);
	int64_t column =
		start - script->line_starts[index] + 1 + (index ? 0 : script->column_offset);
	const struct script_name parts = {.function = name,
					  .function_size = (int)strlen(name),
					  .script = script->name,
					  .script_size = (int)strlen(script->name),
					  .line = v8_function_line(function, start),
					  .column = (uint32_t)MAX(column, 1)};
	/* Such as node:fs and [eval]. */
	bool has_file = script->path[0] == '/';
	function->source =
		(struct opa_source){arena_take(&functions->arena, script_name_canonical(&parts)),
				    has_file ? script->path : "",
				    parts.line,
				    {0}};
	function->sole_line =
		v8_function_line(function, scope->end - 1LL) == parts.line ? parts.line : 0;
	functions->size += 2 * sizeof(*function) + strlen(function->source.function);
	return function;
}

struct v8_function *v8_functions_find(struct v8_functions *functions, uint64_t shared)
{
	struct v8_heap *heap = functions->heap;
	const struct v8_object info = v8_read_object(heap, shared);
	const struct v8_script *script =
		info.type == V8_SHARED_INFO
			? find_script(functions, v8_field(&info, heap->layout->shared_script))
			: NULL;
	struct scope scope;
	if (!script || !read_scope(heap, v8_field(&info, heap->layout->shared_name), &scope) ||
	    scope.start > (int64_t)script->length)
		return NULL;
	uint64_t key =
		map_hash((uintptr_t)script) + map_pair((uint32_t)scope.start, (uint32_t)scope.end);
	struct v8_function *function = map_get(&functions->function_by_key, key).pointer;
	if (function)
		return function;
	AUTO_FREE char *name = read_function_name(heap, &scope);
	if (!name || v8_read_field(heap, info.pointer, 0) != info.words[0])
		return NULL;
	function = add_function(functions, script, &scope, name);
	map_put_pointer(&functions->function_by_key, key, function);
	return function;
}
