#include "tools/query/naming.h"

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/elf_file.h"
#include "format/elf/excerpt.h"
#include "format/elf/fingerprint.h"
#include "format/elf/folding.h"
#include "format/elf/function.h"
#include "format/elf/search.h"
#include "tools/query/excerpts.h"

/* What lies on this machine is no news to the reader of a bundle. */
static const struct elf_search *search_for(const struct profile *profile, const struct image *image)
{
	return image_is_bundled(profile, image) ? &profile->silent_search : &profile->search;
}

static struct elf_file *open_vmlinux(struct profile *profile, const struct image *image)
{
	struct elf_file *file = NULL;
	struct error *error = elf_file_open(profile->vmlinux, &file);
	if (!error && !identity_matches(&file->identity, &image->stored.identity)) {
		error = error_create("%s is not the kernel that was recorded", file->path);
		elf_file_destroy(file);
		file = NULL;
	}
	if (error)
		notes_add_warning(search_for(profile, image)->notes, error, "it is not used");
	return file;
}

static struct elf_file *find_build(const struct elf_search *search, const struct opa_image *stored)
{
	struct elf_file *file = elf_search_image(search, stored->path, &stored->identity);
	if (!file || !stored->fingerprint ||
	    !fingerprints_differ(stored->fingerprint, fingerprint_of(file)))
		return file;
	notes_add_warning(
		search->notes,
		error_create("%s is not the build that was recorded, though it has its build-id",
			     file->path),
		"it is not used, and the names are those in the archive");
	elf_file_destroy(file);
	return NULL;
}

static struct elf_file *open_image(struct profile *profile, const struct image *image)
{
	const struct opa_image *stored = &image->stored;
	struct elf_file *file = NULL;
	if (stored->contents_size)
		error_destroy(elf_file_from_memory(stored->path, stored->contents,
						   stored->contents_size, &file));
	else if (stored->kind == OPA_IMAGE_FILE)
		file = find_build(search_for(profile, image), stored);
	else if (stored->kind == OPA_IMAGE_KERNEL && stored->identity.kind != IDENTITY_NONE &&
		 profile->vmlinux)
		file = open_vmlinux(profile, image);
	return file;
}

struct binary *image_local_binary(struct profile *profile, struct image *image)
{
	if (image->has_looked_for_binary)
		return image->binary;
	image->has_looked_for_binary = true;
	size_t notes_before = profile->search.notes->added;
	struct elf_file *file = open_image(profile, image);
	image->is_refused = profile->search.notes->added != notes_before;
	if (!file)
		return NULL;
	image->binary = binary_create(file, image->stored.path, search_for(profile, image));
	if (!image->stored.layout.count && image->stored.kind == OPA_IMAGE_FILE)
		image->stored.layout = file->layout;
	return image->binary;
}

bool image_shares_build_id(const struct profile *profile, const struct image *image)
{
	array_for_each(other, &profile->images)
		if (fingerprints_differ((*other)->stored.fingerprint, image->stored.fingerprint) &&
		    identity_matches(&(*other)->stored.identity, &image->stored.identity))
			return true;
	return false;
}

struct binary *image_binary(struct profile *profile, struct image *image)
{
	const struct bundled *bundled = image_excerpts(profile, image);
	return bundled ? bundled->binary : image_local_binary(profile, image);
}

/* As image_binary(), but of several excerpts the one that has this function. */
static struct binary *binary_with_symbol(struct profile *profile, struct image *image,
					 uint64_t elf_addr)
{
	struct elf_symbol symbol;
	for (struct bundled *bundled = image_excerpts(profile, image); bundled;
	     bundled = bundled->next)
		if (symtab_find(binary_symbols(bundled->binary), elf_addr, &symbol))
			return bundled->binary;
	return image_local_binary(profile, image);
}

struct symtab *image_symbols(struct profile *profile, struct image *image, uint64_t elf_addr)
{
	struct binary *binary = binary_with_symbol(profile, image, elf_addr);
	return binary ? binary_symbols(binary) : NULL;
}

struct source_map *image_source_map(struct profile *profile, struct image *image)
{
	struct binary *binary = image_local_binary(profile, image);
	if (binary && !image->has_looked_for_sources) {
		const struct elf_file *debug_file = binary_debug_file(binary);
		image->sources = source_map_create(debug_file ? debug_file : binary->file,
						   search_for(profile, image));
		image->has_looked_for_sources = true;
	}
	return image->sources;
}

static uint64_t kernel_text_start(struct binary *binary)
{
	struct elf_function label;
	if (symtab_find_name(binary_symbols(binary), KERNEL_TEXT_SYMBOL, &label))
		return label.elf_addr;
	GElf_Shdr text;
	return elf_file_section(binary->file, ".text", &text) ? text.sh_addr : 0;
}

bool image_binary_address(struct profile *profile, struct image *image, uint64_t offset,
			  uint64_t *elf_addr_ret)
{
	struct binary *binary = image_binary(profile, image);
	if (!binary)
		return false;
	/* strip and patchelf move segments within the file, and keep its build-id. */
	if (image->stored.kind != OPA_IMAGE_KERNEL)
		return code_layout_to_addr(image->stored.layout.count ? image->stored.layout
								      : binary->file->layout,
					   offset, elf_addr_ret);
	if (!image->kernel_text_start)
		image->kernel_text_start = kernel_text_start(binary);
	*elf_addr_ret = image->kernel_text_start + offset;
	return true;
}

/* The search is silent and keeps nothing: a bundle's excerpts, which silence it, come last. */
bool image_may_gain_names(struct profile *profile, struct image *image)
{
	const struct opa_image *stored = &image->stored;
	if (stored->kind != OPA_IMAGE_FILE || stored->contents_size)
		return true;
	if (!image->has_peeked) {
		const struct elf_search *search = &profile->silent_search;
		struct elf_file *file = find_build(search, stored);
		struct binary *binary = file ? binary_create(file, stored->path, search) : NULL;
		image->may_gain_names = binary && binary_has_symbol_table(binary);
		image->has_peeked = true;
		binary_destroy(binary);
	}
	return image->may_gain_names;
}

void naming_improve_symbols(struct profile *profile)
{
	array_for_each(item, &profile->locations) {
		struct location *location = *item;
		struct image *image = location->image;
		uint64_t elf_addr;
		struct elf_function function;
		bool is_named = *location->symbol->raw_name;
		/* Else the binary is looked for in any case, so that a rebuilt one gets its
		 * warning. */
		if (is_named && image_is_bundled(profile, image))
			continue;
		/* A function with an extent has been looked up in a copy of the file before. */
		if (image_local_binary(profile, image) && !is_named &&
		    (!location->symbol->size || binary_has_symbol_table(image->binary)) &&
		    image_binary_address(profile, image, location->offset, &elf_addr) &&
		    binary_find_function(image->binary, elf_addr, &function))
			location->symbol = profile_function(
				profile, image, function.elf_addr + location->offset - elf_addr,
				function.size, function.name);
	}
}

const char *symbol_folded_names(struct profile *profile, struct symbol *symbol)
{
	if (symbol->folded)
		return symbol->folded;
	symbol->folded = "";
	struct image *image = symbol->image;
	uint64_t elf_addr;
	/* The recorder may have been an older one, or have had a stripped copy. */
	if (image->stored.kind != OPA_IMAGE_FILE || !symbol->size || !*symbol->raw_name ||
	    !image_binary_address(profile, image, symbol->start, &elf_addr))
		return symbol->folded;
	struct binary *binary = binary_with_symbol(profile, image, elf_addr);
	char *found = binary ? folding_list_others(binary, elf_addr, symbol->raw_name) : NULL;
	if (found)
		symbol->folded = arena_take(&profile->arena, found);
	return symbol->folded;
}

void image_find_sources(struct profile *profile, struct image *image, uint64_t offset,
			struct source_frame_list *ret)
{
	uint64_t elf_addr;
	ret->count = 0;
	const struct location *jit = image->stored.kind == OPA_IMAGE_JIT
					     ? map_get(&image->location_by_offset, offset).pointer
					     : NULL;
	for (size_t i = 0; jit && i < jit->frame_count; i++)
		array_push(ret, (struct source_frame){.at = jit->frames[i].at});
	if (image_binary_address(profile, image, offset, &elf_addr))
		image_sources_at(profile, image, elf_addr, ret);
}

void image_sources_at(struct profile *profile, struct image *image, uint64_t elf_addr,
		      struct source_frame_list *ret)
{
	ret->count = 0;
	for (const struct bundled *bundled = image_excerpts(profile, image); bundled && !ret->count;
	     bundled = bundled->next)
		excerpt_find_sources(&bundled->excerpt, elf_addr, ret);
	if (!ret->count && image_source_map(profile, image))
		source_map_find(image->sources, elf_addr, ret);
}

/* A function of the source, which may be inlined in many places and have a body of its own too. */
struct source_function {
	struct symbol *body, *inlined;
};

struct frame_filler {
	struct interner keys;
	ARRAY(struct source_function) functions;
	struct buffer key;
	struct source_frame_list found;
};

static struct source_function *source_function(struct frame_filler *filler,
					       const struct image *image,
					       const struct source_frame *frame)
{
	filler->key.count = 0;
	buffer_put_varint(&filler->key, image->number);
	buffer_put_string(&filler->key, frame->function);
	/* A mangled name is unique. For others the file tells, whichever way units spell its
	 * directory. */
	if (!text_starts_with(frame->function, "_Z") && frame->declared.file) {
		buffer_put_string(&filler->key, path_base_name(frame->declared.file));
		buffer_put_varint(&filler->key, frame->declared.line);
	}
	uint32_t number = intern(&filler->keys, filler->key.items, filler->key.count);
	return array_slot(&filler->functions, number);
}

static struct symbol *inlined_symbol(struct profile *profile, struct frame_filler *filler,
				     struct image *image, const struct source_frame *frame)
{
	struct source_function *function = source_function(filler, image, frame);
	if (!function->inlined) {
		function->inlined = profile_add_symbol(profile, image, frame->function);
		function->inlined->is_inlined = true;
		function->inlined->declared = frame->declared;
	}
	return function->inlined;
}

static void fill_location(struct profile *profile, struct frame_filler *filler,
			  struct location *location)
{
	const struct source_frame_list *found = &filler->found;
	location->frames = arena_zeroed(&profile->arena,
					(found->count + !found->count) * sizeof(*location->frames));
	/* Each of several folded functions may have had other ones inlined into it. */
	bool is_folded = found->count > 1 && *symbol_folded_names(profile, location->symbol);
	for (size_t i = 0; i + 1 < found->count && !is_folded; i++)
		if (found->items[i].function)
			location->frames[location->frame_count++] = (struct frame){
				inlined_symbol(profile, filler, location->image, &found->items[i]),
				found->items[i].at};
	struct frame *own = &location->frames[location->frame_count++];
	own->symbol = location->symbol;
	if (!found->count)
		return;
	const struct source_frame *outermost = array_last(found);
	own->at = outermost->at;
	if (outermost->function && strcmp(outermost->function, location->symbol->raw_name) == 0)
		source_function(filler, location->image, outermost)->body = location->symbol;
}

/* A function gets one row, whether it was inlined or called. */
static void join_inlined_to_bodies(struct profile *profile, const struct frame_filler *filler)
{
	AUTO(map_deinit) struct map body_by_inlined = {0};
	array_for_each(function, &filler->functions)
		if (function->body && function->inlined)
			map_put_pointer(&body_by_inlined, function->inlined->number,
					function->body);
	array_for_each(location, &profile->locations) {
		for (size_t i = 0; i + 1 < (*location)->frame_count; i++) {
			struct frame *frame = &(*location)->frames[i];
			struct symbol *body =
				map_get(&body_by_inlined, frame->symbol->number).pointer;
			if (body)
				frame->symbol = body;
		}
	}
}

static bool admit_frames(struct profile *profile, const struct source_frame_list *frames)
{
	array_for_each(frame, frames)
		expansion_add(&profile->expansion, EXPANSION_WORK,
			      (frame->function ? strlen(frame->function) : 0) +
				      (frame->declared.file ? strlen(frame->declared.file) : 0));
	return expansion_add(&profile->expansion, EXPANSION_NODES, frames->count);
}

void naming_fill_frames(struct profile *profile, unsigned needs)
{
	struct frame_filler filler = {0};
	array_for_each(location, &profile->locations) {
		if ((*location)->frames)
			continue;
		filler.found.count = 0;
		if (needs & NEED_SOURCES && !(needs & NEED_JIT_SOURCES_ONLY) &&
		    ((*location)->image->is_selected || !(needs & NEED_FEWER_SOURCES)))
			image_find_sources(profile, (*location)->image, (*location)->offset,
					   &filler.found);
		if (!admit_frames(profile, &filler.found))
			break;
		fill_location(profile, &filler, *location);
	}
	join_inlined_to_bodies(profile, &filler);
	interner_deinit(&filler.keys);
	array_deinit(&filler.functions);
	array_deinit(&filler.key);
	array_deinit(&filler.found);
}

struct source_position symbol_position(struct profile *profile, struct symbol *symbol)
{
	if (!symbol->is_inlined && symbol->size && !symbol->has_position) {
		struct source_frame_list found = {0};
		image_find_sources(profile, symbol->image, symbol->start, &found);
		/* The first instruction may be inlined from elsewhere, and then says nothing of
		 * this function. */
		if (found.count)
			symbol->declared = found.count > 1 && array_last(&found)->declared.file
						   ? array_last(&found)->declared
						   : array_last(&found)->at;
		array_deinit(&found);
	}
	symbol->has_position = true;
	return symbol->declared;
}
