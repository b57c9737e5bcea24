/* Java methods, with their names and lines. All results live in the JVM's cache. */
#ifndef OPKIT_HOTSPOT_METHODS_H
#define OPKIT_HOTSPOT_METHODS_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "record/runtime/hotspot/jvm.h"

struct java_class;

struct line_start {
	uint64_t bci;
	uint32_t line, place;
};

struct method {
	uint64_t checked_ns, certain_from_ns;
	uint64_t trusted_ns;  /* the last look at the live JVM that found no need to check it */
	uint64_t body, shape; /* with the class, these tell it from a later one at its address */
	const struct java_class *holder;
	struct opa_source source;
	struct opa_source *elsewhere; /* the last for code from another file */
	struct opa_function bytecode;
	const struct line_start *lines;
	size_t line_count;
};

/* Notes whether classes have been unloaded since it was last called. */
void methods_check_unloading(struct jvm *jvm);

/* NULL unless a Method is at the address, or was when the sample was taken. */
struct method *method_at(struct jvm *jvm, uint64_t addr);

/* The frame of the interpreter at this index, which is less than the bytecode's size. */
struct opa_frame *method_frame(struct jvm *jvm, struct method *method, uint64_t bci);

/* The file and line of the source, which a class's source map may put in another file. The line is
 * 0 if unknown. A bytecode index of -1 stands for the method's entry. */
struct opa_scope method_scope(struct jvm *jvm, struct method *method, int64_t bci);

/* Both give NULL if it cannot be read. The caller frees it. */
char *jvm_read_symbol(struct jvm *jvm, uint64_t addr);
char *jvm_read_constant(struct jvm *jvm, uint64_t pool, uint64_t pool_length, uint64_t index);

/* A number in HotSpot's UNSIGNED5 coding. */
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *c);

/* The bytes of its hsperfdata file, from its memory. */
bool jvm_read_counters(struct jvm *jvm, struct buffer *ret);

#endif
