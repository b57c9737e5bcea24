/* The counters that HotSpot publishes, under the names that JMH's hs_rt profiler gives them. */
#ifndef OPKIT_JIT_HSPERFDATA_H
#define OPKIT_JIT_HSPERFDATA_H

#include "format/archive/types.h"
#include "format/base/cursor.h"

enum {
	JVM_INFLATIONS = 1,
	JVM_CONTENDED_LOCKS = 3,
	JVM_SAFEPOINTS = 7,
	JVM_SAFEPOINT_SYNC_TIME,
	JVM_SAFEPOINT_TIME,
	JVM_GC_COUNT,
	JVM_GC_TIME,
	JVM_COUNTER_COUNT = 13,
	JVM_GC_COUNTERS = 1 << JVM_GC_COUNT | 1 << JVM_GC_TIME,
	JVM_PROGRAM_SIZE = 128,
	JVM_CLASS_PATH_SIZE = 1024, /* the JVM publishes no more */
	HSPERFDATA_MAX_SIZE = 2 << 20,
};

/* A counter's name and units. Times are in OPA_TIME_UNIT. */
struct opa_counter jvm_counter(size_t number);

struct jvm_counters {
	uint64_t values[JVM_COUNTER_COUNT];
	uint64_t present;             /* a bit for each */
	uint64_t unloaded_classes_at; /* the offset of that count, or 0 */
	/* Its GC values include concurrent work, so they are not marked as present. */
	uint64_t is_shenandoah;
	uint64_t started_unix_ms;       /* 0 if unknown */
	char program[JVM_PROGRAM_SIZE]; /* its main class, or its jar's name; may be empty */
	char class_path[JVM_CLASS_PATH_SIZE];
};

/* False if the bytes are garbled or cut short. The result then has the counters that are sound. */
bool hsperfdata_parse(struct cursor bytes, struct jvm_counters *ret);

#endif
