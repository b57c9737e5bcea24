#include "tools/query/load/jit_builder.h"

#include "format/base/text.h"
#include "format/elf/source_map.h"
#include "format/jit/java_name.h"
#include "format/jit/script_name.h"
#include "tools/query/symbolize/java_positions.h"
#include "tools/query/symbolize/script_symbols.h"

void jit_builder_deinit(struct jit_builder *builder)
{
	interner_deinit(&builder->symbol_keys);
	interner_deinit(&builder->file_keys);
	array_deinit(&builder->symbols);
	array_deinit(&builder->files);
	array_deinit(&builder->key);
}

static const char *file_named(struct jit_builder *builder, const char *path, size_t size)
{
	if (!size)
		return NULL;
	AUTO_FREE char *tidy = script_path(path, (int)size);
	java_name_tidy(tidy);
	uint32_t number = intern(&builder->file_keys, tidy, strlen(tidy));
	if (number == builder->files.count)
		array_push(&builder->files, arena_strdup(&builder->profile->arena, tidy));
	return builder->files.items[number];
}

static enum language language_of(const char *name)
{
	struct script_name script;
	AUTO_FREE char *java = java_name(name, JAVA_PLAIN);
	if (java)
		return LANGUAGE_JAVA;
	if (script_name_parse(name, &script))
		return script.is_python ? LANGUAGE_PYTHON : LANGUAGE_JAVASCRIPT;
	if (strcmp(name, OPA_UNKNOWN_PYTHON_NAME) == 0)
		return LANGUAGE_PYTHON;
	if (strcmp(name, OPA_DIVIDER_NAME) == 0)
		return LANGUAGE_DIVIDER;
	/* The JVM's own map has declarations, such as "int a.B.f(int)". */
	bool is_declaration = strchr(name, ' ') && strchr(name, '.') && text_ends_with(name, ")") &&
			      strchr(name, ' ') < strchr(name, '.') &&
			      strchr(name, '.') < strchr(name, '(');
	return text_starts_with(name, "py::") || strcmp(name, OPA_UNKNOWN_JS_NAME) == 0 ||
			       is_declaration
		       ? LANGUAGE_LISTED
		       : LANGUAGE_NATIVE;
}

static struct symbol *symbol_named(struct jit_builder *builder, struct image *image,
				   const char *stored_name)
{
	struct script_name js;
	bool is_js = script_name_parse(stored_name, &js);
	AUTO_FREE char *name = is_js ? script_name_canonical(&js) : mem_strdup(stored_name);
	java_name_tidy(name);
	builder->key.count = 0;
	buffer_put_varint(&builder->key, image->number);
	buffer_put_string(&builder->key, name);
	uint32_t number = intern(&builder->symbol_keys, builder->key.items, builder->key.count);
	struct symbol **symbol = array_slot(&builder->symbols, number);
	if (*symbol)
		return *symbol;
	*symbol = profile_add_symbol(builder->profile, image, name);
	(*symbol)->is_inlined = (*symbol)->has_position = true;
	(*symbol)->language = language_of(name);
	builder->has_python |= (*symbol)->language == LANGUAGE_PYTHON;
	if ((*symbol)->language == LANGUAGE_DIVIDER)
		builder->profile->has_divided_stacks = true;
	if (is_js && js.script_size && !(js.is_python && js.script[0] == '<'))
		(*symbol)->declared = (struct source_position){
			file_named(builder, js.script, (size_t)js.script_size), js.line};
	return *symbol;
}

static void note_declaration(struct symbol *symbol, const char *file, uint32_t first_line)
{
	struct source_position *declared = &symbol->declared;
	struct script_name js;
	if (declared->file && script_symbol_parse(symbol, &js)) {
		/* Its name has the line, but a redacted name has lost the directory. */
		if (strcmp(declared->file, path_base_name(file)) == 0)
			declared->file = file;
	} else if (!declared->file || (declared->file == file && first_line < declared->line)) {
		*declared = (struct source_position){file, first_line};
	}
}

static struct compilation *compilation_of(struct jit_builder *builder, struct image *image,
					  const struct opa_function *function, uint64_t start)
{
	struct compilation *compilation = map_get(&image->compilation_by_start, start).pointer;
	if (compilation && compilation->size == function->size)
		return compilation;
	struct symbol *symbol = symbol_named(builder, image, function->name);
	compilation = arena_zeroed(&builder->profile->arena, sizeof(*compilation));
	*compilation = (struct compilation){.start = start,
					    .size = function->size,
					    .run_addr = function->run_addr,
					    .kind = java_code_kind(builder->recording, function),
					    .older = symbol->compilations};
	symbol->compilations = compilation;
	if (symbol->is_inlined) {
		symbol->is_inlined = false;
		symbol->start = start;
		symbol->size = function->size;
	}
	compilation->symbol = symbol;
	map_put_pointer(&image->compilation_by_start, start, compilation);
	return compilation;
}

void jit_builder_fill(struct jit_builder *builder, struct location *location,
		      const struct opa_frame *frame)
{
	location->compilation =
		compilation_of(builder, location->image, frame->function,
			       location->offset - (frame->offset - frame->function->start));
	location->symbol = location->compilation->symbol;
	const struct opa_scopes *scopes = frame->scopes;
	if (!scopes || !(builder->needs & NEED_SOURCES))
		return;
	location->frames =
		arena_zeroed(&builder->profile->arena, scopes->count * sizeof(*location->frames));
	for (size_t i = 0; i < scopes->count; i++) {
		const struct opa_source *source = scopes->items[i].source;
		bool is_own = i + 1 == scopes->count;
		if (!is_own && !*source->function)
			continue;
		struct symbol *symbol =
			is_own ? location->symbol
			       : symbol_named(builder, location->image, source->function);
		const char *file = file_named(builder, source->file, strlen(source->file));
		if (file && source->first_line)
			note_declaration(symbol, file, source->first_line);
		uint32_t line = scopes->items[i].line;
		location->frames[location->frame_count++] =
			(struct frame){symbol, {line ? file : NULL, line}};
	}
}

void jit_builder_take_code(struct jit_builder *builder, const struct location *location,
			   const struct opa_function *function)
{
	struct compilation *compilation = location->compilation;
	if (builder->needs & NEED_CODE && function->code && compilation && !compilation->code &&
	    compilation->size == function->size)
		compilation->code = arena_copy(&builder->profile->arena, function->code,
					       (size_t)function->size);
}
