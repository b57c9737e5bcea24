/* The names of the routines inside a blob of stubs, such as the JVM's intrinsics. */
#ifndef OPKIT_HOTSPOT_STUBS_H
#define OPKIT_HOTSPOT_STUBS_H

#include "format/archive/types.h"
#include "record/runtime/hotspot/jvm.h"

/* NULL if the JVM does not describe the address. It lives in the cache. */
struct opa_function *stub_at(struct jvm *jvm, uint64_t addr);

#endif
