#include "tools/query/symbolize/symbolizer.h"

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/elf/elf_file.h"
#include "format/elf/excerpt.h"
#include "format/elf/fingerprint.h"
#include "format/elf/folding.h"
#include "format/elf/function.h"
#include "tools/query/symbolize/debuginfod.h"
#include "tools/query/symbolize/excerpts.h"

struct error *symbolizer_init(struct symbolizer *symbolizer, const struct profile *profile,
			      struct query *query)
{
	*symbolizer = (struct symbolizer){profile, query, &query->notes, .search = query->search};
	if (query->uses_debuginfod)
		TRY(debuginfod_enable(&symbolizer->search));
	if (profile->tree && !symbolizer->search.root)
		symbolizer->search.root = profile->tree;
	symbolizer->silent_search = symbolizer->search;
	symbolizer->silent_search.notes = NULL;
	return NULL;
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
	array_for_each(files, &symbolizer->images) {
		if (!*files)
			continue;
		source_map_destroy((*files)->sources);
		binary_destroy((*files)->binary);
		excerpts_destroy((*files)->excerpts);
	}
	attachments_deinit(&symbolizer->attachments);
	array_deinit(&symbolizer->images);
	array_deinit(&symbolizer->symbols);
	arena_deinit(&symbolizer->arena);
}

struct image_files *image_files_of(struct symbolizer *symbolizer, const struct image *image)
{
	struct image_files **files = array_slot(&symbolizer->images, image->number);
	if (!*files)
		*files = arena_zeroed(&symbolizer->arena, sizeof(**files));
	return *files;
}

static const char *vmlinux_path(const struct symbolizer *symbolizer)
{
	return symbolizer->query->vmlinux ? symbolizer->query->vmlinux
					  : symbolizer->profile->vmlinux;
}

/* What lies on this machine is no news to the reader of a bundle. */
static const struct elf_search *search_for(struct symbolizer *symbolizer, const struct image *image)
{
	return image_is_bundled(symbolizer, image) ? &symbolizer->silent_search
						   : &symbolizer->search;
}

static struct elf_file *open_vmlinux(struct symbolizer *symbolizer, const struct image *image)
{
	struct elf_file *file = NULL;
	struct error *error = elf_file_open(vmlinux_path(symbolizer), &file);
	if (!error && !identity_matches(&file->identity, &image->stored.identity)) {
		error = error_create("%s is not the kernel that was recorded", file->path);
		elf_file_destroy(file);
		file = NULL;
	}
	if (error)
		notes_add_warning(search_for(symbolizer, image)->notes, error, "it is not used");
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

static struct elf_file *open_image(struct symbolizer *symbolizer, const struct image *image)
{
	const struct opa_image *stored = &image->stored;
	struct elf_file *file = NULL;
	if (stored->contents_size)
		error_destroy(elf_file_from_memory(stored->path, stored->contents,
						   stored->contents_size, &file));
	else if (stored->kind == OPA_IMAGE_FILE)
		file = find_build(search_for(symbolizer, image), stored);
	else if (stored->kind == OPA_IMAGE_KERNEL && stored->identity.kind != IDENTITY_NONE &&
		 vmlinux_path(symbolizer))
		file = open_vmlinux(symbolizer, image);
	return file;
}

struct binary *image_local_binary(struct symbolizer *symbolizer, const struct image *image)
{
	struct image_files *files = image_files_of(symbolizer, image);
	if (files->has_looked_for_binary)
		return files->binary;
	files->has_looked_for_binary = true;
	size_t notes_before = symbolizer->notes->added;
	struct elf_file *file = open_image(symbolizer, image);
	files->is_refused = symbolizer->notes->added != notes_before;
	if (!file)
		return NULL;
	files->binary = binary_create(file, image->stored.path, search_for(symbolizer, image));
	return files->binary;
}

bool image_shares_build_id(struct symbolizer *symbolizer, const struct image *image)
{
	array_for_each(other, &symbolizer->profile->images)
		if (fingerprints_differ((*other)->stored.fingerprint, image->stored.fingerprint) &&
		    identity_matches(&(*other)->stored.identity, &image->stored.identity))
			return true;
	return false;
}

struct binary *image_binary(struct symbolizer *symbolizer, const struct image *image)
{
	const struct bundled *bundled = image_excerpts(symbolizer, image);
	return bundled ? bundled->binary : image_local_binary(symbolizer, image);
}

/* As image_binary(), but of several excerpts the one that has this function. */
static struct binary *binary_with_symbol(struct symbolizer *symbolizer, const struct image *image,
					 uint64_t elf_addr)
{
	struct elf_symbol symbol;
	for (struct bundled *bundled = image_excerpts(symbolizer, image); bundled;
	     bundled = bundled->next)
		if (symtab_find(binary_symbols(bundled->binary), elf_addr, &symbol))
			return bundled->binary;
	return image_local_binary(symbolizer, image);
}

struct symtab *image_symbols(struct symbolizer *symbolizer, const struct image *image,
			     uint64_t elf_addr)
{
	struct binary *binary = binary_with_symbol(symbolizer, image, elf_addr);
	return binary ? binary_symbols(binary) : NULL;
}

struct source_map *image_source_map(struct symbolizer *symbolizer, const struct image *image)
{
	struct image_files *files = image_files_of(symbolizer, image);
	struct binary *binary = image_local_binary(symbolizer, image);
	if (binary && !files->has_looked_for_sources) {
		const struct elf_file *debug_file = binary_debug_file(binary);
		files->sources = source_map_create(debug_file ? debug_file : binary->file,
						   search_for(symbolizer, image));
		files->has_looked_for_sources = true;
	}
	return files->sources;
}

static uint64_t kernel_text_start(struct binary *binary)
{
	struct elf_function label;
	if (symtab_find_name(binary_symbols(binary), KERNEL_TEXT_SYMBOL, &label))
		return label.elf_addr;
	GElf_Shdr text;
	return elf_file_section(binary->file, ".text", &text) ? text.sh_addr : 0;
}

bool image_binary_address(struct symbolizer *symbolizer, const struct image *image, uint64_t offset,
			  uint64_t *elf_addr_ret)
{
	struct image_files *files = image_files_of(symbolizer, image);
	struct binary *binary = image_binary(symbolizer, image);
	if (!binary)
		return false;
	/* strip and patchelf move segments within the file, and keep its build-id. */
	if (image->stored.kind != OPA_IMAGE_KERNEL)
		return code_layout_to_addr(image->stored.layout.count ? image->stored.layout
								      : binary->file->layout,
					   offset, elf_addr_ret);
	if (!files->kernel_text_start)
		files->kernel_text_start = kernel_text_start(binary);
	*elf_addr_ret = files->kernel_text_start + offset;
	return true;
}

/* The search is silent and keeps nothing: a bundle's excerpts, which silence it, come last. */
bool image_may_gain_names(struct symbolizer *symbolizer, const struct image *image)
{
	struct image_files *files = image_files_of(symbolizer, image);
	const struct opa_image *stored = &image->stored;
	if (stored->kind != OPA_IMAGE_FILE || stored->contents_size)
		return true;
	if (!files->has_peeked) {
		const struct elf_search *search = &symbolizer->silent_search;
		struct elf_file *file = find_build(search, stored);
		struct binary *binary = file ? binary_create(file, stored->path, search) : NULL;
		files->may_gain_names = binary && binary_has_symbol_table(binary);
		files->has_peeked = true;
		binary_destroy(binary);
	}
	return files->may_gain_names;
}

const char *symbol_folded_names(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
	if (symbol->folded || facts->folded)
		return symbol->folded ? symbol->folded : facts->folded;
	facts->folded = "";
	const struct image *image = symbol->image;
	uint64_t elf_addr;
	/* The recorder may have been an older one, or have had a stripped copy. */
	if (image->stored.kind != OPA_IMAGE_FILE || !symbol->size || !*symbol->raw_name ||
	    !image_binary_address(symbolizer, image, symbol->start, &elf_addr))
		return facts->folded;
	struct binary *binary = binary_with_symbol(symbolizer, image, elf_addr);
	char *found = binary ? folding_list_others(binary, elf_addr, symbol->raw_name) : NULL;
	if (found)
		facts->folded = arena_take(&symbolizer->arena, found);
	return facts->folded;
}

void image_find_sources(struct symbolizer *symbolizer, const struct image *image, uint64_t offset,
			struct source_frame_list *ret)
{
	uint64_t elf_addr;
	ret->count = 0;
	const struct location *jit = image->stored.kind == OPA_IMAGE_JIT
					     ? map_get(&image->location_by_offset, offset).pointer
					     : NULL;
	for (size_t i = 0; jit && i < jit->frame_count; i++)
		array_push(ret, (struct source_frame){.at = jit->frames[i].at});
	if (image_binary_address(symbolizer, image, offset, &elf_addr))
		image_sources_at(symbolizer, image, elf_addr, ret);
}

void image_sources_at(struct symbolizer *symbolizer, const struct image *image, uint64_t elf_addr,
		      struct source_frame_list *ret)
{
	ret->count = 0;
	for (const struct bundled *bundled = image_excerpts(symbolizer, image);
	     bundled && !ret->count; bundled = bundled->next)
		excerpt_find_sources(&bundled->excerpt, elf_addr, ret);
	if (!ret->count && image_source_map(symbolizer, image))
		source_map_find(image_source_map(symbolizer, image), elf_addr, ret);
}

struct source_position symbol_position(struct symbolizer *symbolizer, const struct symbol *symbol)
{
	if (symbol->is_inlined || !symbol->size || symbol->has_position)
		return symbol->declared;
	struct symbol_facts *facts = symbol_facts_of(symbolizer, symbol);
	if (facts->has_position)
		return facts->position;
	facts->has_position = true;
	struct source_frame_list found = {0};
	image_find_sources(symbolizer, symbol->image, symbol->start, &found);
	/* The first instruction may be inlined from elsewhere, and then says nothing of this
	 * function. */
	if (found.count)
		facts->position = found.count > 1 && array_last(&found)->declared.file
					  ? array_last(&found)->declared
					  : array_last(&found)->at;
	array_deinit(&found);
	return facts->position;
}
