#include "record/runtime/hotspot/methods.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/jit/hsperfdata.h"
#include "format/jit/smap.h"
#include "record/images/jit_image.h"
#include "record/os/host.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/class_files.h"
#include "record/runtime/hotspot/layout.h"

enum {
	USUAL_SYMBOL = 256,
	MAX_BODY_SIZE = 1 << 20,
	MAX_LINES = 1 << 16, /* no method has more instructions */
	BODY_HAS_LINES = 1,
	LINES_LONG_FORM = 0xff,
	FIRST_VERSION_WITHOUT_ZEROS = 20,
	LAST_WITH_FILE_IN_CLASS = 11,
};

struct java_class {
	uint64_t checked_ns;
	uint64_t pool, pool_length;
	const char *raw_name; /* as the JVM has it */
	const char *name, *file;
	struct smap source_map;
};

uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *c)
{
	uint32_t excluded = jvm->layout.version >= FIRST_VERSION_WITHOUT_ZEROS;
	uint32_t number = 0;
	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_u8(c);
		number += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return number;
}

char *jvm_read_symbol(struct jvm *jvm, uint64_t addr)
{
	struct hotspot_object symbol;
	size_t got = remote_read_some(&jvm->memory, addr, symbol.bytes, USUAL_SYMBOL);
	uint64_t text_at = jvm->layout.at[SYMBOL_TEXT];
	if (got <= MAX(text_at, jvm->layout.at[SYMBOL_LENGTH] + 1))
		return NULL;
	size_t length = (size_t)jvm_get(jvm, &symbol, SYMBOL_LENGTH);
	char *text = mem_zeroed(length + 1, 1);
	if (text_at + length <= got)
		memcpy(text, symbol.bytes + text_at, length);
	else
		remote_read(&jvm->memory, addr + text_at, text, length);
	if (length && strlen(text) == length)
		return text;
	free(text);
	return NULL;
}

char *jvm_read_constant(struct jvm *jvm, uint64_t pool, uint64_t pool_length, uint64_t index)
{
	if (!index || index >= pool_length)
		return NULL;
	uint64_t slot = pool + jvm->layout.at[SIZEOF_POOL] + index * sizeof(uint64_t);
	return jvm_read_symbol(jvm, remote_number(&jvm->memory, slot, sizeof(uint64_t)));
}

bool jvm_read_counters(struct jvm *jvm, struct buffer *ret)
{
	uint64_t start = jvm_fetch(jvm, 0, COUNTERS_START);
	uint64_t size = jvm_fetch(jvm, 0, COUNTERS_END) - start;
	if (!start || size > HSPERFDATA_MAX_SIZE)
		return false;
	ret->count = 0;
	array_reserve(ret, (size_t)size);
	ret->count = (size_t)size;
	return remote_read(&jvm->memory, start, ret->items, ret->count);
}

/* The JVM publishes it among its counters, before it loads the first class from it. */
static char *read_class_path(struct jvm *jvm)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	struct jvm_counters counters = {0};
	if (jvm_read_counters(jvm, &bytes))
		hsperfdata_parse(cursor_over(bytes.items, bytes.count), &counters);
	return mem_strdup(counters.class_path);
}

static struct smap read_source_map(struct jvm *jvm, const char *name)
{
	if (!jvm->class_files.class_path)
		jvm->class_files.class_path = read_class_path(jvm);
	AUTO_FREE char *text = class_files_source_map(&jvm->class_files, name);
	return smap_parse(text ? text : "", &jvm->cache.arena);
}

static struct java_class *add_class(struct jvm *jvm, uint64_t pool,
				    const struct hotspot_object *header, const char *raw_name)
{
	struct arena *arena = &jvm->cache.arena;
	struct java_class *holder = arena_zeroed(arena, sizeof(*holder));
	holder->pool = pool;
	holder->pool_length = (size_t)jvm_get(jvm, header, POOL_LENGTH);
	holder->raw_name = arena_strdup(arena, raw_name);
	/* As in JVMTI's names, which have a dot before a hidden class's address. */
	char *name = arena_strdup(arena, raw_name);
	char *suffix = strstr(name, "+0x");
	if (suffix)
		*suffix = '.';
	holder->name = name;
	uint64_t class = jvm_get(jvm, header, POOL_CLASS);
	AUTO_FREE char *file = jvm_read_constant(jvm, pool, holder->pool_length,
						 jvm->layout.version <= LAST_WITH_FILE_IN_CLASS
							 ? jvm_fetch(jvm, class, POOL_SOURCE_FILE)
							 : jvm_get(jvm, header, POOL_SOURCE_FILE));
	if (file && text_ends_with(file, ".kt"))
		holder->source_map = read_source_map(jvm, raw_name);
	const char *slash = strrchr(name, '/');
	int directory_size = slash ? (int)(slash + 1 - name) : 0;
	holder->file =
		file ? arena_take(arena, mem_printf("%.*s%s", directory_size, name, file)) : "";
	map_put_pointer(&jvm->cache.class_by_pool, pool, holder);
	return holder;
}

/* A look just after unloading proves nothing: freed memory keeps its contents until it is reused.
 */
static bool has_unloaded_nothing_since(const struct jvm *jvm, uint64_t checked_ns)
{
	return jvm->unloads_addr && jvm->unloads_seen_ns + JVM_RECENT_NS < checked_ns;
}

/* Without unloading, only redefinition frees methods, and that is caught by a look each second. */
static bool is_still_loaded(const struct jvm *jvm, uint64_t checked_ns)
{
	return jvm_is_fresh(jvm, checked_ns) ||
	       (has_unloaded_nothing_since(jvm, checked_ns) && jvm_was_recent(jvm, checked_ns));
}

static const struct java_class *class_of_pool(struct jvm *jvm, uint64_t pool)
{
	struct java_class *known = map_get(&jvm->cache.class_by_pool, pool).pointer;
	if (known && is_still_loaded(jvm, known->checked_ns))
		return known;
	struct hotspot_object header;
	if (!remote_read(&jvm->memory, pool, header.bytes, (size_t)jvm->layout.at[SIZEOF_POOL]))
		return NULL;
	AUTO_FREE char *name =
		jvm_read_symbol(jvm, jvm_fetch(jvm, jvm_get(jvm, &header, POOL_CLASS), CLASS_NAME));
	if (!name || (!known && jvm_cache_is_full(jvm)))
		return NULL;
	if (!known || strcmp(known->raw_name, name) != 0 ||
	    known->pool_length != jvm_get(jvm, &header, POOL_LENGTH))
		known = add_class(jvm, pool, &header, name);
	known->checked_ns = jvm->looked_ns;
	return known;
}

static uint32_t take_step(const struct jvm *jvm, struct cursor *c)
{
	uint32_t zigzag = jvm_take_number(jvm, c);
	return (zigzag >> 1) ^ (0 - (zigzag & 1));
}

/* Of the lines for one index, the first in the table counts, so it is sorted last. */
static int by_index(const void *left, const void *right)
{
	const struct line_start *a = left, *b = right;
	return a->bci != b->bci ? COMPARE(a->bci, b->bci) : COMPARE(b->place, a->place);
}

/* The table follows the bytecode: steps in index and line, most of which fit one byte. */
static void read_lines(struct jvm *jvm, struct method *method, const struct hotspot_object *body)
{
	uint64_t start = jvm->layout.at[SIZEOF_BODY] + jvm_get(jvm, body, BODY_CODE_SIZE);
	uint64_t end = jvm_get(jvm, body, BODY_WORDS) * sizeof(uint64_t);
	if (!(jvm_get(jvm, body, BODY_FLAGS) & BODY_HAS_LINES) || end <= start ||
	    end > MAX_BODY_SIZE)
		return;
	AUTO_FREE uint8_t *table = mem_zeroed((size_t)(end - start), 1);
	struct cursor c = cursor_over(table, remote_read_some(&jvm->memory, method->body + start,
							      table, (size_t)(end - start)));
	ARRAY(struct line_start) lines = {0};
	struct line_start at = {0};
	for (uint8_t step; lines.count <= MAX_LINES && (step = cursor_u8(&c));) {
		at.bci = (uint32_t)(at.bci +
				    (step == LINES_LONG_FORM ? take_step(jvm, &c) : step >> 3));
		at.line += step == LINES_LONG_FORM ? take_step(jvm, &c) : step & 7;
		at.place = (uint32_t)lines.count;
		array_push(&lines, at);
	}
	if (c.overrun || lines.count > MAX_LINES)
		lines.count = 0;
	array_sort(&lines, by_index);
	method->line_count = lines.count;
	method->lines = arena_copy(&jvm->cache.arena, lines.items, lines.count * sizeof(at));
	array_deinit(&lines);
}

static uint64_t shape_of(const struct jvm *jvm, const struct hotspot_object *body)
{
	return jvm_get(jvm, body, BODY_NAME) | jvm_get(jvm, body, BODY_DESCRIPTOR) << 16 |
	       jvm_get(jvm, body, BODY_CODE_SIZE) << 32 | jvm_get(jvm, body, BODY_WORDS) << 48;
}

static struct method *add_method(struct jvm *jvm, const struct java_class *holder,
				 uint64_t body_addr, const struct hotspot_object *body)
{
	uint64_t pool = jvm_get(jvm, body, BODY_POOL);
	AUTO_FREE char *name =
		jvm_read_constant(jvm, pool, holder->pool_length, jvm_get(jvm, body, BODY_NAME));
	AUTO_FREE char *descriptor = jvm_read_constant(jvm, pool, holder->pool_length,
						       jvm_get(jvm, body, BODY_DESCRIPTOR));
	if (!name || !descriptor || descriptor[0] != '(')
		return NULL;
	struct method *method = arena_zeroed(&jvm->cache.arena, sizeof(*method));
	*method =
		(struct method){.body = body_addr, .shape = shape_of(jvm, body), .holder = holder};
	read_lines(jvm, method, body);
	method->source = (struct opa_source){
		.function = arena_take(&jvm->cache.arena,
				       mem_printf("L%s;%s%s", holder->name, name, descriptor)),
		.file = holder->file,
	};
	const struct opa_scope first = method_scope(jvm, method, 0);
	method->source.first_line = first.source == &method->source ? first.line : 0;
	/* A native method has no bytecode. */
	method->bytecode = jit_image_function(jvm->image, method->source.function,
					      body_addr + jvm->layout.at[SIZEOF_BODY],
					      MAX(jvm_get(jvm, body, BODY_CODE_SIZE), 1));
	method->bytecode.code_kind = OPA_CODE_BYTECODE;
	return method;
}

static struct method *read_method(struct jvm *jvm, uint64_t addr, struct method *known)
{
	struct hotspot_object body;
	uint64_t body_addr = jvm_fetch(jvm, addr, METHOD_BODY);
	if (!remote_read(&jvm->memory, body_addr, body.bytes, (size_t)jvm->layout.at[SIZEOF_BODY]))
		return NULL;
	uint64_t pool = jvm_get(jvm, &body, BODY_POOL);
	bool is_alike = known && known->body == body_addr && known->shape == shape_of(jvm, &body);
	if (is_alike && known->holder->pool == pool &&
	    has_unloaded_nothing_since(jvm, known->checked_ns))
		return known;
	const struct java_class *holder = class_of_pool(jvm, pool);
	if (is_alike && known->holder == holder)
		return known;
	return holder && !jvm_cache_is_full(jvm) ? add_method(jvm, holder, body_addr, &body) : NULL;
}

void methods_check_unloading(struct jvm *jvm)
{
	uint64_t unloads;
	if (remote_read(&jvm->memory, jvm->unloads_addr, &unloads, sizeof(unloads)) &&
	    unloads != jvm->unloads) {
		jvm->unloads = unloads;
		jvm->unloads_seen_ns = host_time_ns(CLOCK_MONOTONIC);
	}
}

struct method *method_at(struct jvm *jvm, uint64_t addr)
{
	struct method *known = map_get(&jvm->cache.method_by_addr, addr).pointer;
	if (known && is_still_loaded(jvm, known->checked_ns)) {
		if (!jvm->memory.is_gone)
			known->trusted_ns = jvm->looked_ns;
		return known;
	}
	/* Its next check may fall due among the samples that the JVM left behind. */
	if (known && jvm->memory.is_gone && jvm_was_recent(jvm, known->trusted_ns))
		return known;
	struct remote_burst burst;
	remote_begin_burst(&jvm->memory, &burst);
	struct method *method = addr % sizeof(uint64_t) ? NULL : read_method(jvm, addr, known);
	remote_end_burst(&jvm->memory);
	if (!method)
		return known && jvm_was_recent(jvm, known->checked_ns) ? known : NULL;
	if (method != known) {
		/* An earlier sample may have been in a class that has since made room for this one.
		 */
		methods_check_unloading(jvm);
		method->certain_from_ns = MAX(jvm->unloads_seen_ns,
					      known ? jvm_certain_from(jvm, known->checked_ns) : 0);
	}
	method->checked_ns = jvm->looked_ns;
	map_put_pointer(&jvm->cache.method_by_addr, addr, method);
	return method;
}

static uint32_t method_line(const struct method *method, int64_t bci)
{
	if (!method->lines)
		return 0;
	size_t begun = sorted_count_up_to(method->lines, method->line_count, sizeof(*method->lines),
					  (uint64_t)MAX(bci, 0));
	return begun ? method->lines[begun - 1].line : 0;
}

struct opa_scope method_scope(struct jvm *jvm, struct method *method, int64_t bci)
{
	struct opa_scope scope = {&method->source, method_line(method, bci)};
	const struct smap_range *range = smap_translate(&method->holder->source_map, &scope.line);
	if (!range || !range->file || strcmp(range->file, method->source.file) == 0)
		return scope;
	if (!method->elsewhere || method->elsewhere->file != range->file) {
		const struct opa_source source = {.function = method->source.function,
						  .file = range->file};
		method->elsewhere = arena_copy(&jvm->cache.arena, &source, sizeof(source));
	}
	scope.source = method->elsewhere;
	return scope;
}

struct opa_frame *method_frame(struct jvm *jvm, struct method *method, uint64_t bci)
{
	uint64_t offset = method->bytecode.start + bci;
	struct opa_frame *frame = map_get(&jvm->cache.frame_by_bytecode, offset).pointer;
	if (frame)
		return frame;
	struct opa_scopes *scopes = arena_zeroed(&jvm->cache.arena, opa_scopes_size(1));
	scopes->items[scopes->count++] = method_scope(jvm, method, (int64_t)bci);
	frame = arena_zeroed(&jvm->cache.arena, sizeof(*frame));
	*frame = (struct opa_frame){
		.function = &method->bytecode, .offset = offset, .scopes = scopes};
	map_put_pointer(&jvm->cache.frame_by_bytecode, offset, frame);
	return frame;
}
