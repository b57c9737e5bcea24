/* Addresses in the code cache, each resolved once into its blob, lines and inlined methods. */
#ifndef OPKIT_HOTSPOT_JAVA_PCS_H
#define OPKIT_HOTSPOT_JAVA_PCS_H

#include "format/archive/types.h"
#include "record/runtime/hotspot/blobs.h"
#include "record/runtime/hotspot/jvm.h"

struct java_pc {
	struct blob *blob;
	/* The compiler has described this very address, as it does for every call of Java code. */
	bool is_described;
	bool has_scopes;
	struct opa_frame frame;
};

/* NULL if no blob is there. It lives in the cache. */
struct java_pc *java_pc_at(struct jvm *jvm, uint64_t pc, bool is_return_address);

/*
 * Code that builds or takes down a method's frame belongs to nothing that was inlined, and gets the
 * method's first line. Other code that the compiler has not described gets the method, and no line.
 * NULL if the methods can no longer be read.
 */
struct opa_frame *java_pc_frame(struct jvm *jvm, struct java_pc *java_pc, bool is_in_body);

#endif
