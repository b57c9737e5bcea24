#include "record/opimport/oprofile/images.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/identity.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"
#include "format/elf/symtab.h"
#include "record/images/image.h"
#include "record/opimport/oprofile/file.h"
#include "record/os/kernel_lists.h"
#include "record/unwind/unwind.h"

#define UNKNOWN_MTIME UINT64_MAX

enum {
	MAX_KALLSYMS_SIZE = 256 << 20
};

/* The code that OProfile's agents saw in one process, which opjitconv has made an ELF file of. */
struct oprofile_jit {
	struct image image;
	struct elf_file *file; /* NULL if there is none */
	struct symtab symtab;
	struct map end_by_addr; /* of each function that has been given offsets */
	uint64_t end;
};

struct oprofile_image {
	struct image image;
	bool is_kallsyms;
	uint64_t base_addr; /* what keys count from, in anonymous memory and a vmlinux */
	uint64_t stext_addr;
	struct oprofile_jit *jit;
};

void oprofile_images_init(struct oprofile_images *images, struct import *import,
			  const struct oprofile_session *session)
{
	*images = (struct oprofile_images){
		.import = import, .session = session, .search = import->search};
	images->search.notes = &import->notes;
	if (!images->search.root)
		images->search.root = session->tree;
	array_for_each(part, &session->parts) {
		uint64_t place = (uintptr_t)part->path.image.text;
		const struct oprofile_file *other = map_get(&images->file_by_place, place).pointer;
		if (other && other->mtime_unix_s != part->file.mtime_unix_s)
			map_put_number(&images->is_rebuilt, place, true);
		map_put_pointer(&images->file_by_place, place, &part->file);
	}
}

void oprofile_images_deinit(struct oprofile_images *images)
{
	array_for_each(item, &images->items)
		image_deinit(&(*item)->image);
	array_for_each(item, &images->jits) {
		struct oprofile_jit *jit = *item;
		image_deinit(&jit->image);
		symtab_deinit(&jit->symtab);
		elf_file_destroy(jit->file);
		map_deinit(&jit->end_by_addr);
	}
	array_deinit(&images->items);
	array_deinit(&images->jits);
	map_deinit(&images->file_by_place);
	map_deinit(&images->is_rebuilt);
	interner_deinit(&images->keys);
	interner_deinit(&images->jit_paths);
	kernel_deinit(&images->kernel);
	arena_deinit(&images->arena);
}

/* Takes over `path`. Keeps the first file that fits, and the first reason why one did not. */
static void try_file(struct oprofile_images *images, struct opa_image *stored, char *path,
		     struct elf_file **found)
{
	AUTO_FREE char *owned = path;
	if (*found)
		return;
	struct error *error = elf_file_open(owned, found);
	if (!error && (uint64_t)(*found)->status.st_mtime != stored->mtime_unix_s) {
		elf_file_destroy(*found);
		*found = NULL;
		error = error_create("%s has another modification time than OProfile noted", owned);
	}
	if (error && !stored->problem && error->system_errno != ENOENT &&
	    error->system_errno != ENOTDIR)
		stored->problem = arena_strdup(&images->arena, error->message);
	error_destroy(error);
}

static void attach_file(struct oprofile_images *images, struct image *image, uint64_t mtime_unix_s)
{
	struct opa_image *stored = &image->stored;
	if (!mtime_unix_s || mtime_unix_s == UNKNOWN_MTIME) {
		stored->problem = "OProfile did not note which build it was";
		return;
	}
	stored->mtime_unix_s = mtime_unix_s;
	struct elf_file *file = NULL;
	array_for_each(directory, &images->search.directories) {
		try_file(images, stored, mem_printf("%s%s", *directory, stored->path), &file);
		try_file(images, stored,
			 mem_printf("%s/%s", *directory, path_base_name(stored->path)), &file);
	}
	const char *root = images->search.root;
	if (root || stored->kind == OPA_IMAGE_FILE)
		try_file(images, stored, mem_printf("%s%s", root ? root : "", stored->path), &file);
	if (file) {
		stored->problem = NULL;
		image_attach_file(image, file, &images->search);
		return;
	}
	if (!stored->problem)
		stored->problem = "opimport did not find it; see its --root and --image-path";
}

/* Keys count from the .text section, and our offsets from _stext. */
static void attach_vmlinux(struct oprofile_images *images, struct oprofile_image *found,
			   uint64_t mtime_unix_s)
{
	struct image *image = &found->image;
	attach_file(images, image, mtime_unix_s);
	image->stored.layout = (struct code_layout){0};
	GElf_Shdr text;
	struct elf_function label;
	if (!image->binary || !elf_file_section(image->binary->file, ".text", &text))
		return;
	found->base_addr = found->stext_addr = text.sh_addr;
	if (symtab_find_name(binary_symbols(image->binary), "_stext", &label))
		found->stext_addr = label.elf_addr;
}

static bool is_kallsyms(const struct oprofile_place *place)
{
	return strcmp(place->name, KERNEL_IMAGE_PATH) == 0;
}

/* A callee's key is also that of a sample or of a caller. */
static uint64_t highest_kernel_key(const struct oprofile_session *session)
{
	uint64_t highest = 0;
	array_for_each(part, &session->parts) {
		if (!is_kallsyms(&part->path.image))
			continue;
		array_for_each(entry, &part->file.entries)
			highest = MAX(highest, entry->key >> (part->path.callee.text ? 32 : 0));
	}
	return highest;
}

static void load_kallsyms(struct oprofile_images *images)
{
	if (images->has_looked_for_kallsyms)
		return;
	images->has_looked_for_kallsyms = true;
	const char *path = images->import->kallsyms_path, *root = images->search.root;
	if (!path && root) {
		path = arena_take(&images->arena, mem_printf("%s" KERNEL_IMAGE_PATH, root));
		/* A copy has a size. One with none is the running kernel's, which may be another.
		 */
		struct stat status;
		if (stat(path, &status) != 0 || !status.st_size)
			return;
	}
	if (!path)
		return;
	AUTO(buffer_deinit) struct buffer text = {0};
	struct error *error = file_read_whole(path, MAX_KALLSYMS_SIZE, &text);
	/* operf counts from _text, which on some CPUs lies before _stext, and stops at _etext. */
	uint64_t start = error ? 0 : kernel_symbol_address(path, "_text");
	uint64_t end = error ? 0 : kernel_symbol_address(path, "_etext");
	if (!error && (!start || end <= start))
		error = error_create("%s has no addresses for _text and _etext", path);
	else if (!error && highest_kernel_key(images->session) > end - start)
		error = error_create("%s is of another kernel: samples lie beyond its end", path);
	if (error) {
		notes_add_warning(&images->import->notes, error, "the kernel gets no names");
		return;
	}
	const uint64_t hash[] = {htole64(crc32_z(0, text.items, text.count)), htole64(text.count)};
	kernel_init(&images->kernel, path,
		    identity_from(IDENTITY_CONTENT_HASH, hash, sizeof(hash)));
	images->kernel_text_addr = start;
	kernel_load(&images->kernel);
}

static struct oprofile_jit *find_jit(struct oprofile_images *images,
				     const struct oprofile_part *part,
				     const struct oprofile_place *place)
{
	AUTO_FREE char *name = mem_printf("%" PRIu64 ".jo", place->tgid);
	AUTO_FREE char *path = mem_printf(
		"%s/%s/{dep}/%.*s%s", images->session->directory, part->path.application.text,
		(int)(path_base_name(place->text) - place->text), place->text, name);
	uint32_t number = intern(&images->jit_paths, path, strlen(path));
	if (number < images->jits.count)
		return images->jits.items[number];
	struct oprofile_jit *jit = arena_zeroed(&images->arena, sizeof(*jit));
	array_push(&images->jits, jit);
	image_init(&jit->image, OPA_IMAGE_JIT, name);
	struct error *error = elf_file_open(path, &jit->file);
	if (!error) {
		jit->image.stored.identity = jit->file->identity;
		jit->image.stored.elf_machine = jit->file->header.e_machine;
		symtab_add_file(&jit->symtab, jit->file);
		symtab_finish(&jit->symtab);
	} else if (error->system_errno == ENOENT) {
		error_destroy(error);
	} else {
		notes_add_warning(&images->import->notes, error, "its code gets no names");
	}
	return jit;
}

static void init_anonymous(struct oprofile_images *images, struct oprofile_image *found,
			   const struct oprofile_place *place)
{
	AUTO_FREE char *name = mem_printf("%s (tgid:%" PRIu64 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
					  place->name, place->tgid, place->start, place->end);
	image_init(&found->image, OPA_IMAGE_ANONYMOUS, name);
	const struct code_range range = {0, place->end - place->start, place->start};
	found->image.stored.layout =
		(struct code_layout){arena_copy(&images->arena, &range, sizeof(range)), 1};
	found->base_addr = place->start;
}

static void init_kernel(struct oprofile_images *images, struct oprofile_image *found,
			const struct oprofile_place *place, uint64_t mtime_unix_s)
{
	struct opa_image *stored = &found->image.stored;
	bool is_module = place->space == OPROFILE_KERN && !strstr(place->name, "vmlinux");
	image_init(&found->image, is_module ? OPA_IMAGE_MODULE : OPA_IMAGE_KERNEL, place->name);
	if (is_module) {
		stored->problem = "OProfile notes neither the build of a module nor its layout";
	} else if (strcmp(place->name, "/no-vmlinux") == 0) {
		stored->problem = "OProfile recorded the kernel with no symbols";
	} else if (is_kallsyms(place)) {
		stored->problem = "opimport had no usable copy of the recorded kernel's symbols; "
				  "see its --kallsyms";
		load_kallsyms(images);
		found->is_kallsyms = images->kernel_text_addr != 0;
	} else {
		attach_vmlinux(images, found, mtime_unix_s);
	}
}

struct oprofile_image *oprofile_image_find(struct oprofile_images *images,
					   const struct oprofile_part *part,
					   const struct oprofile_place *place)
{
	/* A header describes one image. Other files' headers tell of the application and callee. */
	const struct oprofile_file *file = &part->file;
	bool is_own = place->text == part->path.image.text;
	if (!is_own)
		file = map_get(&images->file_by_place, (uintptr_t)place->text).pointer;
	bool is_in_doubt =
		!file || (!is_own && map_get(&images->is_rebuilt, (uintptr_t)place->text).number);
	uint64_t mtime_unix_s = is_in_doubt ? UNKNOWN_MTIME : file->mtime_unix_s;
	bool is_anonymous = place->space == OPROFILE_ANON;
	const uint64_t key[] = {(uintptr_t)place->text,
				is_anonymous ? (uintptr_t)part->path.application.text
					     : mtime_unix_s};
	uint32_t number = intern(&images->keys, key, sizeof(key));
	if (number < images->items.count)
		return images->items.items[number];
	struct oprofile_image *found = arena_zeroed(&images->arena, sizeof(*found));
	array_push(&images->items, found);
	if (is_anonymous) {
		init_anonymous(images, found, place);
		found->jit = find_jit(images, part, place);
	} else if (place->space == OPROFILE_KERN || (file && file->is_kernel) ||
		   is_kallsyms(place)) {
		init_kernel(images, found, place, mtime_unix_s);
	} else {
		image_init(&found->image, OPA_IMAGE_FILE, place->name);
		attach_file(images, &found->image, mtime_unix_s);
	}
	return found;
}

struct opa_image *oprofile_image_stored(struct oprofile_images *images,
					struct oprofile_image *image)
{
	return image->is_kallsyms ? kernel_core_image(&images->kernel) : &image->image.stored;
}

/* opjitconv tells the compilations of a function apart as NAME~1, NAME~2. */
static const char *without_serial(struct arena *arena, const char *name)
{
	const char *tilde = strrchr(name, '~');
	uint64_t serial;
	return tilde && text_parse_number(tilde + 1, &serial)
		       ? arena_copy(arena, name, (size_t)(tilde - name))
		       : name;
}

/* NULL if the file has no symbol there. */
static struct opa_frame *jit_frame(struct oprofile_jit *jit, uint64_t addr)
{
	struct elf_symbol symbol;
	if (!jit->file || !symtab_find(&jit->symtab, addr, &symbol))
		return NULL;
	struct elf_function function = symbol.function;
	uint64_t run_addr = function.elf_addr;
	if (!map_get(&jit->end_by_addr, run_addr).number)
		map_put_number(&jit->end_by_addr, run_addr, jit->end += function.size);
	function.elf_addr = map_get(&jit->end_by_addr, run_addr).number - function.size;
	uint64_t offset = function.elf_addr + (addr - run_addr);
	struct unwind_entry *entry = map_get(&jit->image.entry_by_offset, offset).pointer;
	if (!entry) {
		function.name = without_serial(&jit->image.arena, function.name);
		entry = image_add_entry(&jit->image, offset, &function);
		entry->frame.function->run_addr = run_addr;
	}
	return &entry->frame;
}

static struct opa_frame *vmlinux_frame(struct oprofile_image *found, uint64_t key)
{
	struct image *image = &found->image;
	uint64_t elf_addr = found->base_addr + key, offset = elf_addr - found->stext_addr;
	struct elf_function function;
	if (map_get(&image->entry_by_offset, offset).pointer ||
	    !binary_find_function(image->binary, elf_addr, &function))
		return &image_entry(image, offset)->frame;
	function.elf_addr -= found->stext_addr;
	return &image_add_entry(image, offset, &function)->frame;
}

struct opa_frame *oprofile_image_frame(struct oprofile_images *images, struct oprofile_image *image,
				       uint64_t key)
{
	if (image->is_kallsyms)
		return kernel_frame(&images->kernel, images->kernel_text_addr + key, false);
	if (image->image.stored.kind == OPA_IMAGE_KERNEL && image->base_addr)
		return vmlinux_frame(image, key);
	struct opa_frame *named = image->jit ? jit_frame(image->jit, image->base_addr + key) : NULL;
	/* With no vmlinux a key is the address itself, which an archive does not give away. */
	bool is_address = strcmp(image->image.stored.path, "/no-vmlinux") == 0;
	return named ? named : &image_entry(&image->image, is_address ? 0 : key)->frame;
}

void oprofile_images_note_problems(const struct oprofile_images *images)
{
	array_for_each(item, &images->items) {
		const struct image *image = &(*item)->image;
		if (image->stored.problem && image->entry_by_offset.count)
			notes_add(&images->import->notes, "warning: %s has no names: %s",
				  image->stored.path, image->stored.problem);
	}
}
