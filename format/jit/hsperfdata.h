/* The counters that HotSpot publishes, under the names that JMH's hs_rt profiler gives them. */
#ifndef OPKIT_JIT_HSPERFDATA_H
#define OPKIT_JIT_HSPERFDATA_H

#include "format/archive/types.h"
#include "format/base/cursor.h"

enum {
	JVM_INFLATIONS = 1,
	JVM_CONTENDED_LOCKS = 3,
	JVM_COUNTER_COUNT = 13,
	HSPERFDATA_MAX_SIZE = 2 << 20,
};

/* A counter's name and units. Times are in OPA_TIME_UNIT. */
struct opa_counter jvm_counter(size_t number);

struct jvm_counters {
	uint64_t values[JVM_COUNTER_COUNT];
	uint64_t present;             /* a bit for each */
	uint64_t unloaded_classes_at; /* the offset of that count, or 0 */
};

/* False if the bytes are garbled or cut short. The result then has the counters that are sound. */
bool hsperfdata_parse(struct cursor bytes, struct jvm_counters *ret);

#endif
