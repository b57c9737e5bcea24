/* OpkitCalls.java, compiled. The build writes the definitions with embed-class. */
#ifndef OPKIT_MTRACE_COUNTER_CLASS_H
#define OPKIT_MTRACE_COUNTER_CLASS_H

#include <stddef.h>
#include <stdint.h>

extern const uint8_t counter_class_bytes[];
extern const size_t counter_class_size;

#endif
