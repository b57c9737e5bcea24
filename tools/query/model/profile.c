#include "tools/query/model/profile.h"

#include "format/base/text.h"
#include "tools/query/model/imported_arcs.h"

void profile_set_layout(struct profile *profile, struct image *image, struct code_layout layout)
{
	image->stored.layout = (struct code_layout){
		arena_copy(&profile->arena, layout.ranges, layout.count * sizeof(*layout.ranges)),
		layout.count};
}

struct image *profile_add_image(struct profile *profile, const struct opa_image *stored)
{
	struct arena *arena = &profile->arena;
	struct image *image = arena_zeroed(arena, sizeof(*image));
	image->number = (uint32_t)profile->images.count;
	image->stored = *stored;
	image->stored.path = arena_strdup(arena, stored->path);
	image->stored.problem = arena_strdup(arena, stored->problem);
	profile_set_layout(profile, image, stored->layout);
	image->stored.contents = arena_copy(arena, stored->contents, stored->contents_size);
	image->long_name = arena_printable(arena, stored->path);
	image->name =
		image->long_name[0] == '/' ? path_base_name(image->long_name) : image->long_name;
	if (profile->tree && stored->kind == OPA_IMAGE_FILE) {
		AUTO_FREE char *in_tree = mem_printf("%s%s", profile->tree, stored->path);
		image->long_name = arena_printable(arena, in_tree);
	}
	image->unknown_code = profile_add_symbol(profile, image, "");
	array_push(&profile->images, image);
	return image;
}

struct symbol *profile_add_symbol(struct profile *profile, struct image *image,
				  const char *raw_name)
{
	struct symbol *symbol = arena_zeroed(&profile->arena, sizeof(*symbol));
	symbol->number = (uint32_t)profile->symbols.count;
	symbol->image = image;
	symbol->raw_name = arena_strdup(&profile->arena, raw_name);
	array_push(&profile->symbols, symbol);
	return symbol;
}

struct symbol *profile_function(struct profile *profile, struct image *image, uint64_t start,
				uint64_t size, const char *raw_name)
{
	if (!size)
		return image->unknown_code;
	/* One machine may have had a name for the function that another lacked. */
	struct symbol *symbol = map_get(&image->symbol_by_start, start).pointer;
	if (symbol && symbol->size == size && !*symbol->raw_name && *raw_name)
		symbol->raw_name = arena_strdup(&profile->arena, raw_name);
	if (symbol && symbol->size == size)
		return symbol;
	symbol = profile_add_symbol(profile, image, raw_name);
	symbol->start = start;
	symbol->size = size;
	map_put_pointer(&image->symbol_by_start, start, symbol);
	return symbol;
}

uint64_t image_address(const struct image *image, uint64_t offset)
{
	const struct location *location = map_get(&image->location_by_offset, offset).pointer;
	const struct compilation *compilation =
		location ? location->compilation
			 : map_get(&image->compilation_by_start, offset).pointer;
	if (compilation)
		return compilation->run_addr + (offset - compilation->start);
	uint64_t elf_addr;
	return code_layout_to_addr(image->stored.layout, offset, &elf_addr) ? elf_addr : offset;
}

void profile_deinit(struct profile *profile)
{
	array_for_each(item, &profile->images) {
		struct image *image = *item;
		map_deinit(&image->location_by_offset);
		map_deinit(&image->symbol_by_start);
		map_deinit(&image->compilation_by_start);
	}
	interner_deinit(&profile->hosts);
	interner_deinit(&profile->commands);
	map_deinit(&profile->sampled_series);
	array_deinit(&profile->events);
	array_deinit(&profile->images);
	array_deinit(&profile->symbols);
	array_deinit(&profile->locations);
	array_deinit(&profile->nodes);
	array_deinit(&profile->waits);
	array_deinit(&profile->classes);
	array_deinit(&profile->contexts);
	array_deinit(&profile->cells);
	imported_arcs_destroy(profile->imported_arcs);
	runtime_list_deinit(&profile->runtimes);
	arena_deinit(&profile->arena);
}

void profile_add_truncation_marks(struct profile *profile)
{
	array_for_each(cell, &profile->cells) {
		if (!opa_stack_is_truncated(profile->nodes.items[cell->node].unwind_status))
			continue;
		struct image *image = cell_context(profile, cell)->application;
		if (!image && !profile->nowhere)
			profile->nowhere = profile_add_image(
				profile,
				&(struct opa_image){.path = TRUNCATED_NAME, .problem = ""});
		image = image ? image : profile->nowhere;
		if (!image->truncated)
			image->truncated = profile_add_symbol(profile, image, TRUNCATED_NAME);
	}
}
