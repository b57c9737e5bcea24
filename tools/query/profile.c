#include "tools/query/profile.h"

#include "format/base/text.h"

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
