/* The names that Java gives its threads. The kernel keeps 15 bytes of each. */
#ifndef OPKIT_HOTSPOT_THREADS_H
#define OPKIT_HOTSPOT_THREADS_H

#include "format/base/map.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/runtime/hotspot/objects.h"

/* It starts zeroed. */
struct java_threads {
	struct map thread_by_id;
	uint64_t listed_ns, next_listing_ns;
};

void java_threads_deinit(struct java_threads *threads);

/* By the id that the JVM sees. The caller frees it. NULL unless that is a Java thread now. */
char *java_threads_name(struct java_threads *threads, struct jvm *jvm,
			const struct object_layout *layout, uint32_t id);

#endif
