/* What the HotSpot walker's parts share: one JVM, and all that has been read from it. */
#ifndef OPKIT_HOTSPOT_JVM_H
#define OPKIT_HOTSPOT_JVM_H

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/images/jit_image.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/class_files.h"
#include "record/runtime/hotspot/layout.h"

enum {
	JVM_RECENT_NS = 1000 * 1000 * 1000,
	MAX_CODE_HEAPS = 8,
	/* Past this the cache is soon dropped; past twice this, nothing more is copied into it. */
	MAX_CACHE_SIZE = 40 << 20,
};

struct code_heap {
	uint64_t start, end;
	uint64_t segment_map;
	unsigned segment_log;
};

enum codelet_kind {
	CODELET_IN_FRAME,
	CODELET_ENTRY, /* builds a frame; for a native method it also takes it down */
	CODELET_EXIT,
};

struct codelet {
	uint64_t start;
	enum codelet_kind kind;
	uint64_t end;
	bool is_a_bytecode_ahead; /* when it calls into the JVM */
};

struct stub {
	uint64_t start;
	struct opa_function *function;
};

/* It can be dropped between any two walks, and is then read again as needed. */
struct jvm_cache {
	struct map blob_by_addr, java_pc_by_addr, method_by_addr, class_by_pool, frame_by_bytecode;
	ARRAY(struct codelet) codelets;
	ARRAY(struct stub) stubs;
	uint64_t newest_stub; /* its description's address */
	struct arena arena;
};

/* Known blobs that a walk has taken to be still there, so as to check them all at once. */
struct assumed_blobs {
	bool is_open;
	size_t count;
	struct blob *items[REMOTE_MAX_GATHERED];
};

struct jvm {
	struct remote memory;
	struct hotspot_layout layout;
	struct jit_image *image;
	struct code_heap heaps[MAX_CODE_HEAPS];
	size_t heap_count;
	uint64_t load_bias, data_start, data_end; /* of libjvm.so, and its zeroed statics */
	uint64_t call_stub_return, continuation_return, stub_list;
	bool has_sought_stubs;
	bool has_freed_code;
	struct jvm_cache cache;
	struct class_files class_files;

	/*
	 * The JVM frees and reuses code and classes. Whatever a walk relies on is looked at again
	 * after its sample was taken, which then serves all the samples that are waiting.
	 */
	uint64_t sample_ns, looked_ns;
	struct assumed_blobs assumed;
	/* Where it counts unloaded classes, and when we last saw that change. */
	uint64_t unloads_addr, unloads, unloads_seen_ns;
};

static inline bool jvm_cache_is_full(const struct jvm *jvm)
{
	return jvm->cache.arena.size > (size_t)2 * MAX_CACHE_SIZE;
}

static inline bool jvm_is_fresh(const struct jvm *jvm, uint64_t checked_ns)
{
	return checked_ns >= jvm->sample_ns;
}

/* For what can no longer be looked at: whether it was still there shortly before the sample. */
static inline bool jvm_was_recent(const struct jvm *jvm, uint64_t checked_ns)
{
	return checked_ns + JVM_RECENT_NS >= jvm->sample_ns;
}

/*
 * From when samples surely mean what has just been found in the place of something else. If that
 * was in use a moment ago, the samples that are waiting may mean either.
 */
static inline uint64_t jvm_certain_from(const struct jvm *jvm, uint64_t forerunner_checked_ns)
{
	return jvm_was_recent(jvm, forerunner_checked_ns) ? jvm->looked_ns : 0;
}

static inline uint64_t jvm_get(const struct jvm *jvm, const struct hotspot_object *object,
			       enum hotspot_field field)
{
	return layout_get(&jvm->layout, object, field);
}

static inline uint64_t jvm_fetch(struct jvm *jvm, uint64_t object, enum hotspot_field field)
{
	return layout_fetch(&jvm->layout, &jvm->memory, object, field);
}

/* NULL for an address outside the code cache. */
static inline const struct code_heap *jvm_heap_at(const struct jvm *jvm, uint64_t addr)
{
	for (size_t i = 0; i < jvm->heap_count; i++)
		if (jvm->heaps[i].start <= addr && addr < jvm->heaps[i].end)
			return &jvm->heaps[i];
	return NULL;
}

#endif
