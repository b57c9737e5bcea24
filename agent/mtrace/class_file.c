#include "agent/mtrace/class_file.h"

#include <stdlib.h>

#include "agent/mtrace/class_cursor.h"

#define CLASS_FILE_MAGIC 0xcafebabe
#define INTRINSIC_CANDIDATE "Ljdk/internal/vm/annotation/IntrinsicCandidate;"

enum {
	MAX_ANNOTATION_DEPTH = 16
};

static bool find_utf8(const struct class_file *file, uint16_t index, struct name *ret)
{
	if (index >= file->constant_count)
		return false;
	struct cursor c = file->constants[index];
	if (cursor_u8(&c) != CONSTANT_UTF8)
		return false;
	ret->length = cursor_be16(&c);
	ret->chars = cursor_bytes(&c, ret->length);
	/* The encoding has no such byte, and the calls file ends its names with it. */
	return ret->chars && !memchr(ret->chars, 0, ret->length);
}

static bool find_class(const struct class_file *file, uint16_t index, struct name *ret)
{
	if (index >= file->constant_count)
		return false;
	struct cursor c = file->constants[index];
	return cursor_u8(&c) == CONSTANT_CLASS && find_utf8(file, cursor_be16(&c), ret);
}

bool class_file_refers_to(const struct class_file *file, const char *class_name)
{
	for (uint16_t index = 1; index < file->constant_count; index++) {
		struct name name;
		if (find_class(file, index, &name) && name_is(name, class_name))
			return true;
	}
	return false;
}

/* Skips the elements of one annotation, which may hold arrays and other annotations. */
static bool skip_elements(struct cursor *c)
{
	struct list {
		uint16_t left;
		bool has_names;
	} open[MAX_ANNOTATION_DEPTH] = {{cursor_be16(c), true}};
	for (size_t depth = 1; depth && !c->overrun;) {
		struct list *list = &open[depth - 1];
		if (!list->left) {
			depth--;
			continue;
		}
		list->left--;
		cursor_bytes(c, list->has_names ? 2 : 0);
		uint8_t tag = cursor_u8(c);
		cursor_bytes(c, tag == 'e' ? 4 : tag == '[' ? 0 : 2);
		if (tag == '[' || tag == '@') {
			if (depth == MAX_ANNOTATION_DEPTH)
				return false;
			open[depth++] = (struct list){cursor_be16(c), tag == '@'};
		}
	}
	return !c->overrun;
}

/* The JVM loads a class whose annotations are garbled, so they are no reason to give up. */
static bool has_annotation(const struct class_file *file, struct cursor c, const char *wanted)
{
	for (uint16_t left = cursor_be16(&c); left; left--) {
		struct name type;
		if (find_utf8(file, cursor_be16(&c), &type) && name_is(type, wanted))
			return true;
		if (!skip_elements(&c))
			break;
	}
	return false;
}

bool class_file_read_attribute(const struct class_file *file, struct cursor *c,
			       struct attribute *ret)
{
	ret->name_index = cursor_be16(c);
	ret->body = cursor_slice(c, cursor_be32(c));
	return !c->overrun && find_utf8(file, ret->name_index, &ret->name);
}

bool class_file_read_member(const struct class_file *file, struct cursor *c, struct member *ret)
{
	struct cursor start = *c;
	*ret = (struct member){.name.holder = file->name};
	cursor_be16(c); /* access flags */
	if (!find_utf8(file, cursor_be16(c), &ret->name.method) ||
	    !find_utf8(file, cursor_be16(c), &ret->name.descriptor))
		return false;
	for (uint16_t left = cursor_be16(c); left; left--) {
		struct attribute attribute;
		if (!class_file_read_attribute(file, c, &attribute))
			return false;
		if (name_is(attribute.name, "Code"))
			ret->code = attribute.body;
		else if (name_is(attribute.name, "RuntimeVisibleAnnotations"))
			ret->is_intrinsic_candidate =
				has_annotation(file, attribute.body, INTRINSIC_CANDIDATE);
	}
	ret->whole = cursor_between(start, *c);
	return !c->overrun;
}

static bool skip_members(const struct class_file *file, struct cursor *c)
{
	struct member member;
	for (uint16_t left = cursor_be16(c); left; left--)
		if (!class_file_read_member(file, c, &member))
			return false;
	return !c->overrun;
}

static bool skip_attributes(const struct class_file *file, struct cursor *c)
{
	struct attribute attribute;
	for (uint16_t left = cursor_be16(c); left; left--)
		if (!class_file_read_attribute(file, c, &attribute))
			return false;
	return !c->overrun;
}

static bool read_pool(struct class_file *file, struct cursor *c)
{
	static const uint8_t sizes[] = {
		[CONSTANT_INTEGER] = 4,
		[CONSTANT_FLOAT] = 4,
		[CONSTANT_LONG] = 8,
		[CONSTANT_DOUBLE] = 8,
		[CONSTANT_CLASS] = 2,
		[CONSTANT_STRING] = 2,
		[CONSTANT_FIELD] = 4,
		[CONSTANT_METHOD] = 4,
		[CONSTANT_INTERFACE_METHOD] = 4,
		[CONSTANT_NAME_AND_TYPE] = 4,
		[CONSTANT_METHOD_HANDLE] = 3,
		[CONSTANT_METHOD_TYPE] = 2,
		[CONSTANT_DYNAMIC] = 4,
		[CONSTANT_INVOKE_DYNAMIC] = 4,
		[CONSTANT_MODULE] = 2,
		[CONSTANT_PACKAGE] = 2,
	};
	struct cursor start = *c;
	uint32_t index = 1;
	while (index < file->constant_count) {
		struct cursor constant = *c;
		uint8_t tag = cursor_u8(c);
		if (tag == CONSTANT_UTF8)
			cursor_bytes(c, cursor_be16(c));
		else if (tag < sizeof(sizes) && sizes[tag])
			cursor_bytes(c, sizes[tag]);
		else
			return false;
		file->constants[index] = cursor_between(constant, *c);
		index += tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE ? 2 : 1;
	}
	file->pool = cursor_between(start, *c);
	return !c->overrun && index == file->constant_count;
}

static bool read_declarations(struct class_file *file, struct cursor *c)
{
	struct cursor start = *c;
	cursor_be16(c); /* access flags */
	struct name name;
	if (!find_class(file, cursor_be16(c), &name))
		return false;
	file->name = name;
	cursor_be16(c); /* superclass */
	uint64_t interface_count = cursor_be16(c);
	cursor_bytes(c, 2 * interface_count);
	if (!skip_members(file, c))
		return false;
	file->before_methods = cursor_between(start, *c);
	start = *c;
	if (!skip_members(file, c))
		return false;
	file->methods = cursor_between(start, *c);
	file->attributes = *c;
	return skip_attributes(file, c) && !c->left;
}

const char *class_file_init(struct class_file *file, const void *bytes, size_t size)
{
	struct cursor c = cursor_over(bytes, size);
	*file = (struct class_file){.magic_and_version = cursor_slice(&c, 8)};
	struct cursor magic = file->magic_and_version;
	if (!c.overrun && cursor_be32(&magic) != CLASS_FILE_MAGIC)
		return "it is not a class file";
	file->constant_count = cursor_be16(&c);
	file->constants = calloc(file->constant_count + 1U, sizeof(*file->constants));
	if (!file->constants)
		return OUT_OF_MEMORY;
	if (read_pool(file, &c) && read_declarations(file, &c))
		return NULL;
	return c.overrun ? "its class file is truncated" : "its class file is garbled";
}

void class_file_deinit(struct class_file *file)
{
	free(file->constants);
}
