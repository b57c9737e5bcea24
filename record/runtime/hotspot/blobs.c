#include "record/runtime/hotspot/blobs.h"

#include <sys/param.h>

#include "format/base/map.h"
#include "format/base/text.h"
#include "record/images/jit_image.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/layout.h"
#include "record/runtime/hotspot/pc_descs.h"

enum {
	FREE_SEGMENT = 255,
	SEGMENT_WINDOW = 512,
	MAX_BLOB_SIZE = 32 << 20,
	MAX_COPY_SIZE = 8 << 20,
	MAX_FRAME_WORDS = 1 << 20,
	MAX_CODELETS = 4096,
	MAX_HEADERS_SIZE = 2 * HOTSPOT_MAX_OBJECT,
	NAME_SIZE = 128,
};

/* Each byte of the segment map says how far back to step; 0 marks the start of a block. */
static uint64_t find_block(struct jvm *jvm, const struct code_heap *heap, uint64_t pc)
{
	uint64_t own = (pc - heap->start) >> heap->segment_log;
	uint8_t window[SEGMENT_WINDOW] = {0};
	uint64_t window_start = UINT64_MAX;
	for (uint64_t segment = own; (own - segment) << heap->segment_log < MAX_BLOB_SIZE;) {
		if (segment < window_start) {
			window_start = segment - MIN(segment, sizeof(window) - 1);
			if (!remote_read(&jvm->memory, heap->segment_map + window_start, window,
					 (size_t)(segment - window_start + 1)))
				return 0;
		}
		uint8_t step = window[segment - window_start];
		if (step == FREE_SEGMENT || step > segment)
			return 0;
		if (!step)
			return heap->start + (segment << heap->segment_log);
		segment -= step;
	}
	return 0;
}

/* The block's header, and the blob's after it. */
static size_t headers_size(const struct jvm *jvm)
{
	return (size_t)(jvm->layout.at[SIZEOF_BLOCK] + jvm->layout.at[SIZEOF_NMETHOD]);
}

/* False unless the block is in use. */
static bool take_header(const struct jvm *jvm, const uint8_t *headers, struct hotspot_object *ret)
{
	const uint64_t *at = jvm->layout.at;
	memcpy(ret->bytes, headers + at[SIZEOF_BLOCK], (size_t)at[SIZEOF_NMETHOD]);
	return at[BLOCK_IS_USED] < headers_size(jvm) && headers[at[BLOCK_IS_USED]];
}

static bool read_header(struct jvm *jvm, uint64_t addr, struct hotspot_object *ret)
{
	uint8_t headers[MAX_HEADERS_SIZE];
	size_t got = remote_read_some(&jvm->memory, addr - jvm->layout.at[SIZEOF_BLOCK], headers,
				      headers_size(jvm));
	memset(headers + got, 0, headers_size(jvm) - got);
	return take_header(jvm, headers, ret);
}

static uint64_t identity_of(const struct jvm *jvm, enum blob_kind kind,
			    const struct hotspot_object *header)
{
	bool is_method = kind == BLOB_METHOD || kind == BLOB_NATIVE_WRAPPER;
	return jvm_get(jvm, header, BLOB_NAME) ^ jvm_get(jvm, header, BLOB_SIZE) << 8 ^
	       (is_method ? jvm_get(jvm, header, COMPILE_ID) << 32 : 0);
}

static enum blob_kind kind_of(const char *name)
{
	static const struct {
		const char *prefix;
		enum blob_kind kind;
	} kinds[] = {
		{"nmethod", BLOB_METHOD},
		{"native nmethod", BLOB_NATIVE_WRAPPER},
		{"Interpreter", BLOB_INTERPRETER},
		{"vtable chunks", BLOB_DISPATCH},
		{"InlineCacheBuffer", BLOB_DISPATCH},
		{"flush_icache", BLOB_DISPATCH},
		{"unwind_exception", BLOB_UNWINDER},
		{"C1 Runtime unwind_exception", BLOB_UNWINDER},
		{"_rethrow_Java", BLOB_RETHROWER},
		{"C2 Runtime rethrow", BLOB_RETHROWER},
		{"ExceptionBlob", BLOB_CATCHER},
		{"VM_Version stub", BLOB_UPCALL},
		{"I2C/C2I adapters", BLOB_ADAPTER},
		{"MethodHandles adapters", BLOB_HANDLE_ADAPTER},
		{"StubRoutines (continuation", BLOB_CONTINUATION},
		{"upcall_stub", BLOB_UPCALL},
	};
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_starts_with(name, kinds[i].prefix))
			return kinds[i].kind;
	return BLOB_STUB;
}

/* It has `overrun` set if the bytes cannot be had. */
static struct cursor copy(struct jvm *jvm, uint64_t start, uint64_t end)
{
	if (end - start > MAX_COPY_SIZE || jvm_cache_is_full(jvm))
		return (struct cursor){.overrun = true};
	size_t size = (size_t)(end - start);
	void *bytes = arena_zeroed(&jvm->cache.arena, size);
	if (!remote_read(&jvm->memory, start, bytes, size))
		return (struct cursor){.overrun = true};
	return cursor_over(bytes, size);
}

/* In JDK 8 each oop map is an object of its own, which starts with its offset in the code. */
static uint64_t read_exact_size_of_old(struct jvm *jvm, const struct blob *blob, uint64_t maps)
{
	struct remote_burst burst;
	remote_begin_burst(&jvm->memory, &burst);
	uint64_t count =
		MIN(jvm_fetch(jvm, maps, OLD_MAP_COUNT), blob->pcs.left / OOP_MAP_PAIR_SIZE);
	uint64_t items = jvm_fetch(jvm, maps, OLD_MAPS);
	AUTO_FREE uint64_t *pairs = mem_zeroed((size_t)count + 1, OOP_MAP_PAIR_SIZE);
	remote_read(&jvm->memory, items, pairs, (size_t)count * sizeof(*pairs));
	for (uint64_t i = 0; i < count; i++)
		pairs[i] = remote_number(&jvm->memory, pairs[i], sizeof(uint32_t));
	remote_end_burst(&jvm->memory);
	return pc_descs_exact_size(blob->pcs,
				   cursor_over(pairs, (size_t)count * OOP_MAP_PAIR_SIZE));
}

static uint64_t read_exact_size(struct jvm *jvm, const struct blob *blob,
				const struct hotspot_object *header)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t maps = layout->has[BLOB_OOP_MAPS] ? jvm_get(jvm, header, BLOB_OOP_MAPS) : 0;
	if (maps && layout->style == TABLES_BY_OFFSET)
		return read_exact_size_of_old(jvm, blob, maps);
	if (!maps || !layout->has[OOP_MAP_COUNT] || !layout->has[SIZEOF_OOP_MAPS])
		return 0;
	/* The pairs follow the set. There are fewer of them than of PcDescs, which are larger. */
	size_t size = (size_t)layout->at[SIZEOF_OOP_MAPS] + blob->pcs.left;
	AUTO_FREE uint8_t *bytes = mem_zeroed(size, 1);
	struct cursor set = cursor_over(bytes, remote_read_some(&jvm->memory, maps, bytes, size));
	struct cursor count = cursor_from(set, layout->at[OOP_MAP_COUNT]);
	struct cursor rest = cursor_from(set, layout->at[SIZEOF_OOP_MAPS]);
	struct cursor pairs = cursor_slice(&rest, (uint64_t)cursor_u32(&count) * OOP_MAP_PAIR_SIZE);
	return count.overrun || rest.overrun ? 0 : pc_descs_exact_size(blob->pcs, pairs);
}

/* Everything is copied now, since the JVM may have gone when the next sample is walked. */
static bool read_method_tables(struct jvm *jvm, struct blob *blob, const struct hotspot_object *h)
{
	bool has_addresses = jvm->layout.style == TABLES_INSIDE;
	uint64_t method = jvm_get(jvm, h, has_addresses ? INSIDE_METHOD : APART_METHOD);
	blob->deopt_handlers[0] = has_addresses ? jvm_get(jvm, h, INSIDE_DEOPT)
						: blob->addr + jvm_get(jvm, h, APART_DEOPT_AT);
	blob->deopt_handlers[1] = has_addresses
					  ? jvm_get(jvm, h, INSIDE_HANDLE_DEOPT)
					  : blob->addr + jvm_get(jvm, h, APART_HANDLE_DEOPT_AT);
	if (jvm->layout.style != TABLES_APART) {
		uint64_t scopes = has_addresses ? jvm_get(jvm, h, INSIDE_SCOPES)
						: blob->addr + jvm_get(jvm, h, APART_SCOPES_AT);
		uint64_t pcs = blob->addr + jvm_get(jvm, h, PCS_AT);
		uint64_t metadata = blob->addr + jvm_get(jvm, h, INSIDE_METADATA_AT);
		blob->pcs = copy(jvm, metadata, blob->addr + jvm_get(jvm, h, INSIDE_PCS_END_AT));
		blob->metadata = cursor_slice(&blob->pcs, scopes - metadata);
		blob->scopes = cursor_slice(&blob->pcs, pcs - scopes);
	} else {
		uint64_t tables = jvm_get(jvm, h, APART_TABLES);
		uint64_t scopes = tables + jvm_get(jvm, h, APART_SCOPES_AT);
		uint64_t changing = jvm_get(jvm, h, BLOB_MUTABLE);
		blob->metadata = copy(jvm, changing + jvm_get(jvm, h, BLOB_RELOCATIONS_SIZE),
				      changing + jvm_get(jvm, h, BLOB_MUTABLE_SIZE));
		uint64_t pcs = tables + jvm_get(jvm, h, PCS_AT);
		blob->scopes = copy(jvm, pcs, tables + jvm_get(jvm, h, APART_TABLES_SIZE));
		blob->pcs = cursor_slice(&blob->scopes, scopes - pcs);
	}
	blob->stubs = blob->addr + jvm_get(jvm, h, STUBS_AT);
	blob->original_pc_at = jvm_get(jvm, h, ORIGINAL_PC_AT);
	blob->inlined = arena_zeroed(&jvm->cache.arena, blob->metadata.left / sizeof(uint64_t) *
								sizeof(*blob->inlined));
	blob->method = method_at(jvm, method);
	return blob->method && !blob->metadata.overrun && !blob->scopes.overrun &&
	       !blob->pcs.overrun;
}

static void read_codelets(struct jvm *jvm)
{
	uint64_t queue = jvm_fetch(jvm, 0, INTERPRETER);
	uint64_t start = jvm_fetch(jvm, queue, CODELETS);
	uint64_t end = start + MIN(jvm_fetch(jvm, queue, CODELETS_SIZE), MAX_COPY_SIZE);
	jvm->cache.codelets.count = 0;
	for (uint64_t size; start < end && jvm->cache.codelets.count < MAX_CODELETS &&
			    (size = jvm_fetch(jvm, start, CODELET_SIZE));
	     start += MAX(size, 16)) {
		char name[NAME_SIZE];
		remote_string(&jvm->memory, jvm_fetch(jvm, start, CODELET_NAME), name,
			      sizeof(name));
		enum codelet_kind kind = CODELET_IN_FRAME;
		if (text_starts_with(name, "method entry point"))
			kind = CODELET_ENTRY;
		else if (text_ends_with(name, "return") || text_starts_with(name, "_return"))
			kind = CODELET_EXIT;
		array_push(&jvm->cache.codelets,
			   (struct codelet){start, kind, start + size,
					    strcmp(name, "monitorenter") == 0});
	}
}

const struct codelet *blob_codelet(const struct jvm *jvm, uint64_t pc)
{
	size_t begun = array_count_up_to(&jvm->cache.codelets, pc);
	const struct codelet *codelet = begun ? &jvm->cache.codelets.items[begun - 1] : NULL;
	return codelet && pc < codelet->end ? codelet : NULL;
}

static struct blob *read_blob(struct jvm *jvm, uint64_t addr, const struct hotspot_object *header)
{
	char name[NAME_SIZE];
	uint64_t code = jvm->layout.style == TABLES_INSIDE
				? jvm_get(jvm, header, BLOB_CODE)
				: addr + jvm_get(jvm, header, BLOB_CODE_AT);
	uint64_t end = addr + jvm_get(jvm, header, BLOB_CODE_END_AT);
	if (code < addr || end <= code || end - addr > MAX_BLOB_SIZE ||
	    !remote_string(&jvm->memory, jvm_get(jvm, header, BLOB_NAME), name, sizeof(name)))
		return NULL;
	struct blob *blob = arena_zeroed(&jvm->cache.arena, sizeof(*blob));
	uint64_t frame_words = jvm_get(jvm, header, BLOB_FRAME_WORDS);
	uint64_t prologue_size = jvm_get(jvm, header, BLOB_PROLOGUE_SIZE);
	*blob = (struct blob){
		.addr = addr,
		.kind = kind_of(name),
		.has_routines = text_starts_with(name, "StubRoutines"),
		.identity = identity_of(jvm, kind_of(name), header),
		.first_seen_ns = jvm->looked_ns,
		.checked_ns = jvm->looked_ns,
		/* Both are -1 where there is none. */
		.frame_size = frame_words <= MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0,
		.prologue_size = prologue_size <= INT16_MAX ? prologue_size : 0,
	};
	bool is_method = blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_WRAPPER;
	if (blob->kind != BLOB_DISPATCH)
		blob->code = copy(jvm, code, end);
	if (is_method && !read_method_tables(jvm, blob, header))
		return NULL;
	if (blob->kind == BLOB_METHOD)
		blob->exact_size = read_exact_size(jvm, blob, header);
	if (blob->kind == BLOB_INTERPRETER)
		read_codelets(jvm);
	/* It may have been freed while it was being copied. */
	struct hotspot_object again;
	if (!read_header(jvm, addr, &again) ||
	    identity_of(jvm, blob->kind, &again) != blob->identity)
		return NULL;
	blob->function = jit_image_function(jvm->image,
					    is_method ? blob->method->source.function
						      : arena_strdup(&jvm->cache.arena, name),
					    code, end - code);
	blob->function.code = is_method ? blob->code.next : NULL;
	if (blob->kind == BLOB_METHOD && !blob->exact_size)
		blob->function.code_kind = OPA_CODE_SPARSE;
	const struct blob *forerunner = map_get(&jvm->cache.blob_by_addr, addr).pointer;
	if (forerunner && forerunner->method != blob->method)
		blob->certain_from_ns = jvm_certain_from(jvm, forerunner->checked_ns);
	if (is_method)
		blob->certain_from_ns = MAX(blob->certain_from_ns, blob->method->certain_from_ns);
	map_put_pointer(&jvm->cache.blob_by_addr, addr, blob);
	return blob;
}

static bool assume(struct assumed_blobs *assumed, struct blob *blob)
{
	for (size_t i = 0; i < assumed->count; i++)
		if (assumed->items[i] == blob)
			return true;
	if (assumed->count == COUNT_OF(assumed->items))
		return false;
	assumed->items[assumed->count++] = blob;
	return true;
}

void blobs_begin_assuming(struct jvm *jvm)
{
	jvm->assumed.is_open = !jvm->memory.is_gone && !jvm->memory.refuses_gathering;
	jvm->assumed.count = 0;
}

bool blobs_confirm_assumed(struct jvm *jvm)
{
	struct assumed_blobs *assumed = &jvm->assumed;
	assumed->is_open = false;
	if (!assumed->count)
		return true;
	struct remote_piece blocks[REMOTE_MAX_GATHERED];
	uint8_t headers[REMOTE_MAX_GATHERED * MAX_HEADERS_SIZE];
	for (size_t i = 0; i < assumed->count; i++)
		blocks[i] = (struct remote_piece){
			assumed->items[i]->addr - jvm->layout.at[SIZEOF_BLOCK], headers_size(jvm)};
	if (!remote_gather(&jvm->memory, blocks, assumed->count, headers))
		return false;
	size_t confirmed = 0;
	for (size_t i = 0; i < assumed->count; i++) {
		struct blob *blob = assumed->items[i];
		struct hotspot_object header;
		if (take_header(jvm, headers + i * headers_size(jvm), &header) &&
		    identity_of(jvm, blob->kind, &header) == blob->identity) {
			blob->checked_ns = jvm->looked_ns;
			confirmed++;
		}
	}
	return confirmed == assumed->count;
}

bool blob_is_current(struct jvm *jvm, struct blob *blob)
{
	if (jvm_is_fresh(jvm, blob->checked_ns) || blob->kind == BLOB_INTERPRETER)
		return true;
	if (blob->is_replaced)
		return false;
	if (jvm->assumed.is_open && !blob->missed_ns && assume(&jvm->assumed, blob))
		return true;
	struct hotspot_object header;
	if (blob->missed_ns != jvm->looked_ns && read_header(jvm, blob->addr, &header)) {
		blob->is_replaced = identity_of(jvm, blob->kind, &header) != blob->identity;
		jvm->has_freed_code |= blob->is_replaced;
		if (!blob->is_replaced)
			blob->checked_ns = jvm->looked_ns;
		return !blob->is_replaced;
	}
	blob->missed_ns = jvm->looked_ns;
	jvm->has_freed_code |= !jvm->memory.is_gone;
	return jvm_was_recent(jvm, blob->checked_ns) || (jvm->memory.is_gone && !blob->method);
}

static bool holds(const struct blob *blob, uint64_t pc)
{
	return pc - blob->function.run_addr < blob->function.size;
}

/* With the segment map gone, the nearest start is all that there is to go by. */
static struct blob *find_remembered(struct jvm *jvm, const struct code_heap *heap, uint64_t pc)
{
	uint64_t segment_size = UINT64_C(1) << heap->segment_log;
	for (uint64_t block = pc - (pc - heap->start) % segment_size;
	     block >= heap->start && pc - block < OPA_MAX_CONTENTS; block -= segment_size) {
		struct blob *blob =
			map_get(&jvm->cache.blob_by_addr, block + jvm->layout.at[SIZEOF_BLOCK])
				.pointer;
		if (blob && blob_is_current(jvm, blob))
			return blob;
	}
	return NULL;
}

struct blob *blob_at(struct jvm *jvm, uint64_t pc)
{
	const struct code_heap *heap = jvm_heap_at(jvm, pc);
	uint64_t block = heap ? find_block(jvm, heap, pc) : 0;
	struct blob *blob = NULL;
	if (block) {
		uint64_t addr = block + jvm->layout.at[SIZEOF_BLOCK];
		struct hotspot_object header;
		blob = map_get(&jvm->cache.blob_by_addr, addr).pointer;
		if (!blob || !blob_is_current(jvm, blob))
			blob = read_header(jvm, addr, &header) ? read_blob(jvm, addr, &header)
							       : NULL;
	} else if (heap && jvm->memory.is_gone) {
		blob = find_remembered(jvm, heap, pc);
	}
	return blob && holds(blob, pc) ? blob : NULL;
}
