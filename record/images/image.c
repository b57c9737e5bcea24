#include "record/images/image.h"

#include "format/base/identity.h"
#include "format/elf/fingerprint.h"
#include "format/elf/folding.h"
#include "record/os/host.h"

void image_init(struct image *image, enum opa_image_kind kind, const char *path)
{
	*image = (struct image){.stored.kind = kind};
	image->stored.path = arena_strdup(&image->arena, path);
	image->unknown_function = (struct opa_function){.image = &image->stored, .name = ""};
}

void image_deinit(struct image *image)
{
	binary_destroy(image->binary);
	map_deinit(&image->entry_by_offset);
	map_deinit(&image->function_by_start);
	arena_deinit(&image->arena);
}

void image_attach_file(struct image *image, struct elf_file *file, const struct elf_search *search)
{
	image->binary = binary_create(file, image->stored.path, search);
	image->stored.identity = file->identity;
	image->stored.fingerprint = fingerprint_of(file);
	image->fingerprint_ctime_ns = timespec_to_ns(file->status.st_ctim);
	image->stored.layout = file->layout;
	image->stored.traits = (binary_has_ada(image->binary) ? OPA_IMAGE_HAS_ADA : 0) |
			       (file->is_vouched_for ? OPA_IMAGE_IS_VOUCHED_FOR : 0);
	image->stored.elf_machine = file->header.e_machine;
	image->stored.mtime_unix_s = (uint64_t)file->status.st_mtime;
}

static bool to_elf_addr(const struct image *image, uint64_t offset, uint64_t *ret)
{
	return image->binary && code_layout_to_addr(image->stored.layout, offset, ret);
}

static struct opa_function *intern_function(struct image *image, const struct elf_function *found)
{
	struct opa_function *function = map_get(&image->function_by_start, found->elf_addr).pointer;
	if (function && function->size == found->size && strcmp(function->name, found->name) == 0)
		return function;
	function = arena_zeroed(&image->arena, sizeof(*function));
	*function = (struct opa_function){.image = &image->stored,
					  .name = found->name,
					  .start = found->elf_addr,
					  .size = found->size};
	uint64_t elf_addr;
	char *folded = to_elf_addr(image, function->start, &elf_addr)
			       ? folding_list_others(image->binary, elf_addr, function->name)
			       : NULL;
	function->folded = folded ? arena_take(&image->arena, folded) : NULL;
	map_put_pointer(&image->function_by_start, function->start, function);
	return function;
}

struct unwind_entry *image_add_entry(struct image *image, uint64_t offset,
				     const struct elf_function *function)
{
	struct unwind_entry *entry = arena_zeroed(&image->arena, sizeof(*entry));
	entry->frame.function =
		function ? intern_function(image, function) : &image->unknown_function;
	entry->frame.offset = offset;
	map_put_pointer(&image->entry_by_offset, offset, entry);
	return entry;
}

struct unwind_entry *image_entry(struct image *image, uint64_t offset)
{
	struct unwind_entry *entry = map_get(&image->entry_by_offset, offset).pointer;
	if (entry)
		return entry;
	uint64_t elf_addr;
	struct elf_function function;
	if (to_elf_addr(image, offset, &elf_addr) &&
	    binary_find_function(image->binary, elf_addr, &function)) {
		function.elf_addr += offset - elf_addr;
		return image_add_entry(image, offset, &function);
	}
	if (image->binary && image->binary->is_overwritten)
		image->stored.problem = "it was overwritten during the recording";
	return image_add_entry(image, offset, NULL);
}

void image_find_depth(struct unwind_entry *entry)
{
	const struct image *image = (const struct image *)entry->frame.function->image;
	uint64_t elf_addr;
	if (to_elf_addr(image, entry->frame.offset, &elf_addr))
		entry->depth = binary_frame_depth(image->binary, elf_addr);
	entry->has_depth = true;
}

struct unwind_entry *image_entry_with_rule(struct image *image, const struct cpu *cpu,
					   uint64_t offset, bool is_return_address)
{
	struct unwind_entry *entry = image_entry(image, offset);
	if (entry->has_rule)
		return entry;
	entry->has_rule = true;
	uint64_t elf_addr;
	if (to_elf_addr(image, offset, &elf_addr) && image->binary->cpu == cpu) {
		entry->rule = binary_find_rule(image->binary, elf_addr, is_return_address);
	} else if (image->is_generated) {
		entry->rule = cpu->frame_pointer_rule;
		entry->rule.is_assumed = true;
	}
	return entry;
}
