#include "agent/jvmti/compiled_scopes.h"

#include <errno.h>
#include <jvmticmlr.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "agent/code_log.h"
#include "agent/jvmti/method.h"
#include "agent/scope_table.h"

struct source {
	jmethodID id;
	jvmtiEnv *jvmti;
	struct method method;
	uint32_t index;
};

/* Lasts for one event: later, a class may have been redefined or unloaded. */
struct builder {
	jvmtiEnv *jvmti;
	JNIEnv *jni;
	void *sources_by_id;
	struct scope_table table;
};

static int compare_ids(const void *a, const void *b)
{
	uintptr_t left = (uintptr_t)((const struct source *)a)->id;
	uintptr_t right = (uintptr_t)((const struct source *)b)->id;
	return (left > right) - (left < right);
}

static void source_destroy(void *item)
{
	struct source *source = item;
	method_deinit(&source->method, source->jvmti);
	free(source);
}

/* NULL if memory runs out. */
static const struct source *source_of(struct builder *builder, jmethodID id)
{
	struct source key = {.id = id, .jvmti = builder->jvmti};
	struct source *const *node = tfind(&key, &builder->sources_by_id, compare_ids);
	if (node)
		return *node;
	struct source *source = malloc(sizeof(*source));
	if (!source)
		return NULL;
	*source = key;
	if (!tsearch(source, &builder->sources_by_id, compare_ids)) {
		free(source);
		return NULL;
	}
	struct method *method = &source->method;
	method_init(method, builder->jvmti, builder->jni, id);
	source->index = scope_table_add_source(&builder->table, method->name ? method->name : "",
					       method->file ? method->file : "");
	return source;
}

static bool add_stack(struct builder *builder, uint32_t start, const PCStackInfo *stack)
{
	size_t depth = (size_t)stack->numstackframes;
	struct scope *scopes = malloc(depth * sizeof(*scopes));
	if (!scopes)
		return false;
	size_t done = 0;
	for (; done < depth; done++) {
		const struct source *source = source_of(builder, stack->methods[done]);
		if (!source)
			break;
		scopes[done].source = source->index;
		scopes[done].line = method_line_at(&source->method, stack->bcis[done]);
	}
	if (done == depth)
		scope_table_add_range(&builder->table, start, scopes, depth);
	free(scopes);
	return done == depth;
}

static const jvmtiCompiledMethodLoadInlineRecord *find_inline_record(const void *compile_info)
{
	const jvmtiCompiledMethodLoadRecordHeader *header = compile_info;
	while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
		header = header->next;
	return (const jvmtiCompiledMethodLoadInlineRecord *)header;
}

static bool add_ranges(struct builder *builder, jmethodID id, struct code_span range,
		       const jvmtiCompiledMethodLoadInlineRecord *record)
{
	const struct source *outermost = source_of(builder, id);
	if (!outermost)
		return false;
	/* Each of HotSpot's addresses ends the range that it describes. */
	uint32_t start = 0;
	for (jint i = 0; record && i < record->numpcs && start < range.size; i++) {
		const PCStackInfo *stack = &record->pcinfo[i];
		uint64_t end_addr = (uintptr_t)stack->pc;
		if (end_addr <= range.addr + start || stack->numstackframes <= 0)
			continue;
		if (!add_stack(builder, start, stack))
			return false;
		start = (uint32_t)MIN(end_addr - range.addr, range.size);
	}
	if (start < range.size) {
		struct scope without_line = {.source = outermost->index};
		scope_table_add_range(&builder->table, start, &without_line, 1);
	}
	return true;
}

int compiled_scopes_log(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID id, struct code_span range,
			const void *compile_info)
{
	struct builder builder = {.jvmti = jvmti, .jni = jni};
	int failure = add_ranges(&builder, id, range, find_inline_record(compile_info))
			      ? code_log_scopes(range.addr, &builder.table)
			      : ENOMEM;
	tdestroy(builder.sources_by_id, source_destroy);
	scope_table_deinit(&builder.table);
	return failure;
}
