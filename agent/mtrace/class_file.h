/*
 * The outline of an untrusted class file (JVM specification, chapter 4). All of it borrows from the
 * file's bytes. Here and in the rewriter, a fallible function returns NULL or a constant reason.
 */
#ifndef OPKIT_MTRACE_CLASS_FILE_H
#define OPKIT_MTRACE_CLASS_FILE_H

#include "agent/mtrace/name.h"
#include "format/base/cursor.h"

enum constant_tag {
	CONSTANT_UTF8 = 1,
	CONSTANT_INTEGER = 3,
	CONSTANT_FLOAT = 4,
	CONSTANT_LONG = 5,
	CONSTANT_DOUBLE = 6,
	CONSTANT_CLASS = 7,
	CONSTANT_STRING = 8,
	CONSTANT_FIELD = 9,
	CONSTANT_METHOD = 10,
	CONSTANT_INTERFACE_METHOD = 11,
	CONSTANT_NAME_AND_TYPE = 12,
	CONSTANT_METHOD_HANDLE = 15,
	CONSTANT_METHOD_TYPE = 16,
	CONSTANT_DYNAMIC = 17,
	CONSTANT_INVOKE_DYNAMIC = 18,
	CONSTANT_MODULE = 19,
	CONSTANT_PACKAGE = 20,
};

struct class_file {
	struct name name;
	/* One more than the highest index. */
	uint16_t constant_count;
	/* By index, from the tag on; empty for an index that holds nothing. */
	struct cursor *constants;
	/* The file is these parts in turn, with the constant count after the first. */
	struct cursor magic_and_version, pool, before_methods, methods, attributes;
};

struct attribute {
	uint16_t name_index;
	struct name name;
	struct cursor body;
};

/* A field or a method. */
struct member {
	struct method_name name;
	struct cursor whole;
	/* The body of its Code attribute, within `whole`; `next` is NULL if it has none. */
	struct cursor code;
	bool is_intrinsic_candidate;
};

/* Checks the whole outline. Call class_file_deinit() even after a failure. */
const char *class_file_init(struct class_file *file, const void *bytes, size_t size);
void class_file_deinit(struct class_file *file);

bool class_file_refers_to(const struct class_file *file, const char *class_name);

/* These are false if the item is cut short or has no name. */
bool class_file_read_attribute(const struct class_file *file, struct cursor *c,
			       struct attribute *ret);
bool class_file_read_member(const struct class_file *file, struct cursor *c, struct member *ret);

#endif
