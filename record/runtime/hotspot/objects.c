#include "record/runtime/hotspot/objects.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/text.h"
#include "record/os/remote.h"
#include "record/runtime/hotspot/debug_flag.h"
#include "record/runtime/hotspot/layout.h"
#include "record/runtime/hotspot/methods.h"

enum {
	WORD = 8,
	KNOWN_CLASSES = 160,
	ARRAY_DATA = 4,
	FIELDS_SIZE = 4096,
	LONGEST_NAME = 512,
	/* A field's flags that are followed by one more number. */
	HAS_INITIALIZER = 1 << 0,
	IS_GENERIC = 1 << 2,
	IS_CONTENDED = 1 << 4,
	FIRST_WITH_PACKED_ARRAYS = 23,
	FIRST_WITH_ONLY_GENERATIONAL_Z = 24,
};

enum known_class {
	THREAD,
	STRING,
	CONTINUATION,
	STACK_CHUNK,
	CLASS_COUNT
};

static void find_classes(struct jvm *jvm, uint64_t ret[CLASS_COUNT])
{
	static const char *const names[CLASS_COUNT] = {"java/lang/Thread", "java/lang/String",
						       "jdk/internal/vm/Continuation",
						       "jdk/internal/vm/StackChunk"};
	uint64_t classes[KNOWN_CLASSES] = {0};
	if (jvm->layout.has[KNOWN_CLASS_LIST])
		remote_read_some(&jvm->memory, jvm->layout.at[KNOWN_CLASS_LIST], classes,
				 sizeof(classes));
	for (size_t i = 0; i < KNOWN_CLASSES; i++) {
		AUTO_FREE char *name =
			classes[i] ? jvm_read_symbol(jvm, jvm_fetch(jvm, classes[i], CLASS_NAME))
				   : NULL;
		for (size_t k = 0; name && k < CLASS_COUNT; k++)
			if (!ret[k] && strcmp(name, names[k]) == 0)
				ret[k] = classes[i];
	}
}

/* Before JDK 21, a field is six 16-bit numbers. */
static uint32_t take_field(const struct jvm *jvm, struct cursor *c, uint32_t *name_ret)
{
	if (!jvm->layout.has[FIELD_STREAM]) {
		cursor_u16(c);
		*name_ret = cursor_u16(c);
		cursor_u32(c);
		return cursor_u32(c) >> 2;
	}
	*name_ret = jvm_take_number(jvm, c);
	jvm_take_number(jvm, c);
	uint32_t offset = jvm_take_number(jvm, c);
	jvm_take_number(jvm, c);
	uint32_t more = jvm_take_number(jvm, c) & (HAS_INITIALIZER | IS_GENERIC | IS_CONTENDED);
	for (; more; more &= more - 1)
		jvm_take_number(jvm, c);
	return offset;
}

/* 0 if the class has no such field. */
static uint32_t field_offset(struct jvm *jvm, uint64_t class, const char *wanted)
{
	bool is_stream = jvm->layout.has[FIELD_STREAM];
	uint8_t bytes[FIELDS_SIZE];
	uint64_t array = class ? jvm_fetch(jvm, class, is_stream ? FIELD_STREAM : FIELD_ARRAY) : 0;
	uint64_t pool = class ? jvm_fetch(jvm, class, CLASS_POOL) : 0;
	struct cursor c = cursor_from(
		cursor_over(bytes, remote_read_some(&jvm->memory, array, bytes, sizeof(bytes))),
		ARRAY_DATA);
	uint64_t count = is_stream ? jvm_take_number(jvm, &c) : jvm_fetch(jvm, class, FIELD_COUNT);
	if (is_stream)
		jvm_take_number(jvm, &c);
	for (; count > 0 && !c.overrun; count--) {
		uint32_t index, offset = take_field(jvm, &c, &index);
		AUTO_FREE char *name = jvm_read_constant(jvm, pool, UINT16_MAX, index);
		if (name && !c.overrun && strcmp(name, wanted) == 0)
			return offset;
	}
	return 0;
}

static bool is_on(struct jvm *jvm, const char *name)
{
	struct debug_flag flag;
	return jvm_flag_find(&jvm->memory, &jvm->layout, name, &flag) && flag.is_on;
}

static void describe_chunks(struct jvm *jvm, const uint64_t classes[CLASS_COUNT],
			    struct java_process *ret)
{
	const struct hotspot_layout *layout = &jvm->layout;
	uint64_t chunk = classes[STACK_CHUNK];
	ret->stack_base = (uint32_t)layout->at[STACK_BASE];
	ret->stack_size = (uint32_t)layout->at[STACK_EXTENT];
	ret->entry = (uint32_t)layout->at[CONTINUATION_ENTRY];
	ret->parent = field_offset(jvm, chunk, "parent");
	ret->sp = field_offset(jvm, chunk, "sp");
	/* JDK 21 has the size and the outermost frame's arguments in place of their difference. */
	ret->arguments = field_offset(jvm, chunk, "argsize");
	ret->bottom = field_offset(jvm, chunk, ret->arguments ? "size" : "bottom");
	ret->frames = (uint32_t)jvm_fetch(jvm, chunk, INSTANCE_SIZE) & ~(WORD - 1U);
	if (ret->stack_base && ret->stack_size && ret->entry && ret->parent && ret->sp &&
	    ret->bottom)
		ret->tail = field_offset(jvm, classes[CONTINUATION], "tail");
}

bool object_layout_read(struct jvm *jvm, struct object_layout *ret)
{
	uint64_t classes[CLASS_COUNT] = {0};
	struct remote_burst burst;
	remote_begin_burst(&jvm->memory, &burst);
	find_classes(jvm, classes);
	*ret = (struct object_layout){.thread_name = field_offset(jvm, classes[THREAD], "name"),
				      .string_value = field_offset(jvm, classes[STRING], "value"),
				      .string_coder = field_offset(jvm, classes[STRING], "coder")};
	/* An array's length is where an object's first field would be. */
	ret->array_length = MIN(ret->string_value, field_offset(jvm, classes[STRING], "hash"));
	bool is_loaded = ret->thread_name && ret->array_length &&
			 (classes[STACK_CHUNK] || !jvm->layout.has[CONTINUATION_ENTRY]);
	if (is_loaded)
		describe_chunks(jvm, classes, &ret->process);
	remote_end_burst(&jvm->memory);
	if (!is_loaded)
		return false;
	ret->process.is_narrow = is_on(jvm, "UseCompressedOops");
	ret->process.is_colored = !ret->process.is_narrow && is_on(jvm, "UseZGC") &&
				  (jvm->layout.version >= FIRST_WITH_ONLY_GENERATIONAL_Z ||
				   is_on(jvm, "ZGenerational"));
	ret->process.base = jvm_fetch(jvm, 0, REFERENCE_BASE);
	ret->process.shift = (uint32_t)jvm_fetch(jvm, 0, REFERENCE_SHIFT);
	return true;
}

static uint64_t follow(struct jvm *jvm, const struct object_layout *layout, uint64_t object,
		       uint32_t field)
{
	return object ? java_reference(&layout->process,
				       remote_number(&jvm->memory, object + field, WORD))
		      : 0;
}

char *object_thread_name(struct jvm *jvm, const struct object_layout *layout, uint64_t thread)
{
	uint64_t string = follow(jvm, layout, thread, layout->thread_name);
	uint64_t array = follow(jvm, layout, string, layout->string_value);
	/* JDK 8 has an array of characters, and later ones of bytes. */
	bool is_wide = !layout->string_coder ||
		       remote_number(&jvm->memory, string + layout->string_coder, 1);
	uint64_t size = remote_number(&jvm->memory, array + layout->array_length, 4)
			<< !layout->string_coder;
	uint64_t data = layout->array_length + 4;
	data = jvm->layout.version < FIRST_WITH_PACKED_ARRAYS ? roundup(data, sizeof(uint64_t))
							      : data;
	uint8_t units[2 * LONGEST_NAME];
	if (!array || !size || size > sizeof(units) ||
	    !remote_read(&jvm->memory, array + data, units, (size_t)size) ||
	    follow(jvm, layout, follow(jvm, layout, thread, layout->thread_name),
		   layout->string_value) != array)
		return NULL;
	struct text_decoder name = {0};
	text_decode_units(&name, units, (size_t)size >> is_wide, is_wide ? 2 : 1);
	buffer_put_u8(&name.text, 0);
	return (char *)name.text.items;
}
