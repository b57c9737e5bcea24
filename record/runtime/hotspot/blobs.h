/* The pieces of the code cache: compiled methods, stubs and the interpreter. */
#ifndef OPKIT_HOTSPOT_BLOBS_H
#define OPKIT_HOTSPOT_BLOBS_H

#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "record/runtime/hotspot/jvm.h"
#include "record/runtime/hotspot/methods.h"

enum blob_kind {
	BLOB_METHOD,
	BLOB_NATIVE_WRAPPER,
	BLOB_INTERPRETER,
	BLOB_STUB,
	BLOB_DISPATCH,  /* never touches the stack */
	BLOB_UNWINDER,  /* passes an exception on, after its frame has been taken down */
	BLOB_RETHROWER, /* likewise, but it calls the JVM. It starts with a return address on top */
	BLOB_CATCHER, /* finds the handler in the frame on top. It starts with the address in rdx */
	BLOB_ADAPTER, /* moves arguments between the interpreter's and the compilers' places */
	BLOB_HANDLE_ADAPTER,
	BLOB_CONTINUATION,
	BLOB_UPCALL,
};

struct blob {
	uint64_t addr;
	uint64_t identity; /* tells it from a later one at its address */
	uint64_t first_seen_ns, checked_ns, missed_ns, certain_from_ns;
	bool is_replaced;
	bool has_routines; /* with names of their own */
	enum blob_kind kind;
	struct opa_function function;
	struct cursor code; /* empty for stubs that keep changing */
	uint64_t frame_size, prologue_size;

	/* The rest is for methods. */
	struct method *method;
	uint64_t stubs, deopt_handlers[2];
	uint64_t original_pc_at; /* in a frame whose return address leads to a deopt handler */
	uint64_t exact_size;     /* see pc_descs_exact_size() */
	struct cursor pcs, scopes, metadata;
	struct method **inlined; /* those of `metadata` that have been looked up */
};

/* The blob that held this address when the sample was taken, or NULL. It lives in the cache. */
struct blob *blob_at(struct jvm *jvm, uint64_t pc);
/* Whether a blob from the cache was still there when the sample was taken. */
bool blob_is_current(struct jvm *jvm, struct blob *blob);

/*
 * Between these two calls, blob_is_current() may say yes without looking. If the second is false,
 * do the work again.
 */
void blobs_begin_assuming(struct jvm *jvm);
bool blobs_confirm_assumed(struct jvm *jvm);

/* NULL unless the address is in the interpreter's blob. */
const struct codelet *blob_codelet(const struct jvm *jvm, uint64_t pc);

/* The code from an address on. */
static inline struct cursor blob_code_at(const struct blob *blob, uint64_t addr)
{
	struct cursor c = blob->code;
	cursor_bytes(&c, addr - blob->function.run_addr);
	return c;
}

#endif
