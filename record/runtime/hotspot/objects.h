/* Where the fields of the JDK's own classes lie in the Java heap, and how a reference is coded. */
#ifndef OPKIT_HOTSPOT_OBJECTS_H
#define OPKIT_HOTSPOT_OBJECTS_H

#include "record/bpf/kernel/java.h"
#include "record/runtime/hotspot/jvm.h"

struct object_layout {
	struct java_process process; /* `tail` is 0 unless it can have virtual threads */
	uint32_t thread_name, string_value, string_coder, array_length;
};

/* False until the JVM has loaded those classes. */
bool object_layout_read(struct jvm *jvm, struct object_layout *ret);

/* The name of a java.lang.Thread, as UTF-8, for the caller to free. NULL if it cannot be read. */
char *object_thread_name(struct jvm *jvm, const struct object_layout *layout, uint64_t thread);

#endif
