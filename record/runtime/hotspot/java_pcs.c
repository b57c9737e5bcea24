#include "record/runtime/hotspot/java_pcs.h"

#include "format/base/cursor.h"
#include "format/base/map.h"
#include "record/runtime/hotspot/methods.h"
#include "record/runtime/hotspot/pc_descs.h"
#include "record/runtime/hotspot/stubs.h"

static bool blob_describes(const struct blob *blob, uint64_t return_address)
{
	uint64_t offset = return_address - blob->function.run_addr;
	struct pc_desc desc = pc_desc_after(blob->pcs, offset - 1);
	return desc.scope && desc.offset == (int64_t)offset;
}

struct java_pc *java_pc_at(struct jvm *jvm, uint64_t pc, bool is_return_address)
{
	uint64_t addr = pc - is_return_address, key = pc << 1 | is_return_address;
	struct java_pc *java_pc = map_get(&jvm->cache.java_pc_by_addr, key).pointer;
	if (java_pc && blob_is_current(jvm, java_pc->blob))
		return java_pc->blob->certain_from_ns <= jvm->sample_ns ? java_pc : NULL;
	struct blob *blob = blob_at(jvm, addr);
	if (!blob || blob->certain_from_ns > jvm->sample_ns)
		return NULL;
	struct opa_function *function = blob->has_routines ? stub_at(jvm, addr) : NULL;
	function = function ? function : &blob->function;
	java_pc = arena_zeroed(&jvm->cache.arena, sizeof(*java_pc));
	*java_pc = (struct java_pc){
		.blob = blob,
		.is_described = blob_describes(blob, addr + 1),
		.frame = {.function = function,
			  .offset = function->start + addr - function->run_addr},
	};
	map_put_pointer(&jvm->cache.java_pc_by_addr, key, java_pc);
	return java_pc;
}

static struct method *inlined_method(struct jvm *jvm, const struct blob *blob, uint32_t number)
{
	if (!number || number > blob->metadata.left / sizeof(uint64_t))
		return NULL;
	struct cursor c = cursor_over(blob->metadata.next + (number - 1) * sizeof(uint64_t), 8);
	if (!blob->inlined[number - 1])
		blob->inlined[number - 1] = method_at(jvm, cursor_u64(&c));
	return blob->inlined[number - 1];
}

/* A scope is its caller's offset, its method's number, and one more than a bytecode index. */
static bool decode_scopes(struct jvm *jvm, const struct blob *blob, uint32_t offset,
			  struct opa_scope *scopes, size_t *count_ret)
{
	while (offset) {
		struct cursor c = blob->scopes;
		cursor_bytes(&c, offset);
		offset = jvm_take_number(jvm, &c);
		uint32_t number = jvm_take_number(jvm, &c);
		int64_t bci = (int64_t)jvm_take_number(jvm, &c) - 1;
		struct method *method = offset ? inlined_method(jvm, blob, number) : blob->method;
		if (c.overrun || !method || *count_ret == OPA_MAX_SCOPES)
			return false;
		scopes[(*count_ret)++] = method_scope(jvm, method, bci);
	}
	return true;
}

struct opa_frame *java_pc_frame(struct jvm *jvm, struct java_pc *java_pc, bool is_in_body)
{
	struct blob *blob = java_pc->blob;
	if (java_pc->has_scopes || !blob->method)
		return &java_pc->frame;
	struct opa_scope found[OPA_MAX_SCOPES];
	size_t count = 0;
	uint64_t offset = java_pc->frame.offset - blob->function.start;
	bool is_known = java_pc->is_described || offset < blob->exact_size;
	if (is_in_body && is_known &&
	    !decode_scopes(jvm, blob, pc_desc_after(blob->pcs, offset).scope, found, &count))
		return NULL;
	struct opa_source *own = &blob->method->source;
	if (!count)
		found[count++] = (struct opa_scope){own, is_in_body ? 0 : own->first_line};
	struct opa_scopes *scopes = arena_zeroed(&jvm->cache.arena, opa_scopes_size(count));
	scopes->count = count;
	memcpy(scopes->items, found, count * sizeof(found[0]));
	java_pc->frame.scopes = scopes;
	java_pc->has_scopes = true;
	return &java_pc->frame;
}
