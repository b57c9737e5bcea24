#include "tools/oparchive/stored_frames.h"

#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/symbolizer.h"

void stored_frames_deinit(struct stored_frames *stored)
{
	array_deinit(&stored->images);
	array_deinit(&stored->frames);
	map_deinit(&stored->function_by_owner);
	interner_deinit(&stored->source_keys);
	array_deinit(&stored->sources);
	arena_deinit(&stored->arena);
}

struct opa_image *stored_image(struct stored_frames *stored, const struct image *image)
{
	struct opa_image **copy = array_slot(&stored->images, image->number);
	if (*copy)
		return *copy;
	struct redactor *redactor = stored->packer->redactor;
	*copy = arena_copy(&stored->arena, &image->stored, sizeof(image->stored));
	(*copy)->slot = (struct opa_slot){0};
	(*copy)->path = redact_path(redactor, image->stored.path);
	(*copy)->owner = redactor ? 0 : image->stored.owner;
	if (redactor && *image->stored.problem)
		(*copy)->problem = "the reason has been redacted";
	return *copy;
}

static struct opa_function *function_of(struct stored_frames *stored,
					const struct location *location)
{
	const struct symbol *symbol = location->symbol;
	const struct compilation *jit = location->compilation;
	uint64_t key = jit ? (uintptr_t)jit : (uintptr_t)symbol;
	struct opa_function *function = map_get(&stored->function_by_owner, key).pointer;
	if (function)
		return function;
	function = arena_zeroed(&stored->arena, sizeof(*function));
	function->image = stored_image(stored, location->image);
	function->name = redact_name(stored->packer->redactor, symbol->raw_name);
	function->folded = symbol_folded_names(stored->packer->symbolizer, location->symbol);
	function->start = jit ? jit->start : symbol->start;
	function->size = jit ? jit->size : symbol->size;
	if (jit) {
		function->code_kind = jit->kind;
		function->run_addr = jit->run_addr;
		function->code = jit->code;
	}
	map_put_pointer(&stored->function_by_owner, key, function);
	return function;
}

static struct opa_source *source_of(struct stored_frames *stored, const struct frame *frame)
{
	const struct symbol *symbol = frame->symbol;
	const char *file = frame->at.line ? frame->at.file : symbol->declared.file;
	const uintptr_t key[] = {symbol->number, (uintptr_t)file};
	uint32_t number = intern(&stored->source_keys, key, sizeof(key));
	struct opa_source **source = array_slot(&stored->sources, number);
	if (!*source) {
		*source = arena_zeroed(&stored->arena, sizeof(**source));
		(*source)->function = redact_name(stored->packer->redactor, symbol->raw_name);
		(*source)->file =
			file ? packer_source_path(stored->packer, symbol->image, file) : "";
		(*source)->first_line = file == symbol->declared.file ? symbol->declared.line : 0;
	}
	return *source;
}

static const struct opa_scopes *scopes_of(struct stored_frames *stored,
					  const struct location *location)
{
	if (location->frame_count == 1 && !location->frames->at.line &&
	    !location->symbol->declared.file)
		return NULL;
	struct opa_scopes *scopes =
		arena_zeroed(&stored->arena, opa_scopes_size(location->frame_count));
	scopes->count = location->frame_count;
	for (size_t i = 0; i < scopes->count; i++)
		scopes->items[i] = (struct opa_scope){source_of(stored, &location->frames[i]),
						      location->frames[i].at.line};
	return scopes;
}

struct opa_frame *stored_frame(struct stored_frames *stored, const struct location *location)
{
	struct opa_frame **frame = array_slot(&stored->frames, location->number);
	if (!*frame) {
		*frame = arena_zeroed(&stored->arena, sizeof(**frame));
		(*frame)->function = function_of(stored, location);
		(*frame)->offset = location->offset;
		(*frame)->scopes = location->compilation ? scopes_of(stored, location) : NULL;
	}
	return *frame;
}
