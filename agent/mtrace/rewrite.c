#include "agent/mtrace/rewrite.h"

#include "agent/mtrace/bytecode.h"
#include "agent/mtrace/class_cursor.h"
#include "agent/mtrace/code_attribute.h"
#include "format/base/cursor.h"
#include "format/base/memory.h"

#define POOL_IS_FULL "the constant pool is full"

/* New constants go after the old ones, so that no index moves. */
struct rewriter {
	const struct class_file *file;
	const struct rewrite_client *client;
	struct bytes new_constants, methods;
	uint32_t constant_count;
	uint16_t on_call, on_return;
};

static void rewriter_deinit(struct rewriter *rewriter)
{
	bytes_deinit(&rewriter->new_constants);
	bytes_deinit(&rewriter->methods);
}

/* Returns its index. The caller puts the rest. */
static uint16_t begin_constant(struct rewriter *rewriter, enum constant_tag tag)
{
	bytes_put_u8(&rewriter->new_constants, (uint8_t)tag);
	return (uint16_t)rewriter->constant_count++;
}

static uint16_t add_utf8(struct rewriter *rewriter, const char *text)
{
	uint16_t index = begin_constant(rewriter, CONSTANT_UTF8);
	bytes_put_be16(&rewriter->new_constants, (uint16_t)strlen(text));
	bytes_put_string(&rewriter->new_constants, text);
	return index;
}

static uint16_t add_pair(struct rewriter *rewriter, enum constant_tag tag, uint16_t first,
			 uint16_t second)
{
	uint16_t index = begin_constant(rewriter, tag);
	bytes_put_be16(&rewriter->new_constants, first);
	bytes_put_be16(&rewriter->new_constants, second);
	return index;
}

static uint16_t add_method(struct rewriter *rewriter, uint16_t holder, const char *name,
			   uint16_t descriptor)
{
	uint16_t name_and_type =
		add_pair(rewriter, CONSTANT_NAME_AND_TYPE, add_utf8(rewriter, name), descriptor);
	return add_pair(rewriter, CONSTANT_METHOD, holder, name_and_type);
}

static void add_counter_methods(struct rewriter *rewriter)
{
	uint16_t name = add_utf8(rewriter, COUNTER_CLASS);
	uint16_t holder = begin_constant(rewriter, CONSTANT_CLASS);
	bytes_put_be16(&rewriter->new_constants, name);
	uint16_t descriptor = add_utf8(rewriter, "(I)V");
	rewriter->on_call = add_method(rewriter, holder, "onCall", descriptor);
	rewriter->on_return = add_method(rewriter, holder, "onReturn", descriptor);
}

static const char *put_probed_method(struct rewriter *rewriter, const struct member *method)
{
	if (rewriter->constant_count >= UINT16_MAX)
		return POOL_IS_FULL;
	struct probe_constants constants = {(uint16_t)rewriter->constant_count, rewriter->on_call,
					    rewriter->on_return};
	struct cursor rest = method->whole;
	size_t code_length_at = (size_t)(method->code.next - rest.next) - 4;
	bytes_put_rest(&rewriter->methods, cursor_slice(&rest, code_length_at));
	const char *problem = code_attribute_put_probed(&rewriter->methods, rewriter->file,
							method->code, constants);
	if (problem)
		return problem;
	cursor_bytes(&rest, 4 + method->code.left);
	bytes_put_rest(&rewriter->methods, rest);

	/* Last, so that only a method with probes has a number. */
	uint32_t number;
	problem = rewriter->client->number(rewriter->client->context, method, &number);
	if (problem)
		return problem;
	begin_constant(rewriter, CONSTANT_INTEGER);
	bytes_put_be32(&rewriter->new_constants, number);
	return NULL;
}

/* HotSpot never runs one. With probes in it, every instance would wait for the finalizer thread. */
static bool is_empty_finalizer(const struct member *method)
{
	return name_is(method->name.method, "finalize") &&
	       name_is(method->name.descriptor, "()V") && code_attribute_is_empty(method->code);
}

/* Returns whether it got probes. */
static bool put_method(struct rewriter *rewriter, const struct member *method)
{
	const struct rewrite_client *client = rewriter->client;
	if (method->code.next && !is_empty_finalizer(method) &&
	    client->wants(client->context, &method->name)) {
		size_t start = rewriter->methods.size;
		const char *problem = put_probed_method(rewriter, method);
		if (!problem)
			return true;
		client->left_unchanged(client->context, &method->name, problem);
		rewriter->methods.size = start;
	}
	bytes_put_rest(&rewriter->methods, method->whole);
	return false;
}

const char *rewrite_class(const struct class_file *file, const struct rewrite_client *client,
			  struct bytes *out)
{
	/* It is the counter, or another agent is handing back bytes that already count. */
	if (class_file_refers_to(file, COUNTER_CLASS))
		return NULL;
	AUTO(rewriter_deinit)
	struct rewriter rewriter = {file, client, .constant_count = file->constant_count};
	add_counter_methods(&rewriter);
	if (rewriter.constant_count >= UINT16_MAX)
		return POOL_IS_FULL;

	struct cursor methods = file->methods;
	bytes_put_be16(&rewriter.methods, cursor_be16(&methods));
	bool has_changed = false;
	for (struct member method; methods.left && class_file_read_member(file, &methods, &method);)
		has_changed |= put_method(&rewriter, &method);
	if (!has_changed)
		return NULL;
	if (rewriter.new_constants.is_out_of_memory || rewriter.methods.is_out_of_memory)
		return OUT_OF_MEMORY;

	bytes_put_rest(out, file->magic_and_version);
	bytes_put_be16(out, (uint16_t)rewriter.constant_count);
	bytes_put_rest(out, file->pool);
	bytes_put(out, rewriter.new_constants.data, rewriter.new_constants.size);
	bytes_put_rest(out, file->before_methods);
	bytes_put(out, rewriter.methods.data, rewriter.methods.size);
	bytes_put_rest(out, file->attributes);
	return out->is_out_of_memory ? OUT_OF_MEMORY : NULL;
}
