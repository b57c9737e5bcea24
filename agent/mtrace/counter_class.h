/* OpkitCalls.java, compiled. The build writes the definitions with embed-class. */
#ifndef OPKIT_MTRACE_COUNTER_CLASS_H
#define OPKIT_MTRACE_COUNTER_CLASS_H

#include <stddef.h>
#include <stdint.h>

extern const struct counter_class {
	const uint8_t *bytes;
	size_t size;
} counter_class, counter_class_for_8;

#endif
