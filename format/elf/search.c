#include "format/elf/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fts.h>
#include <string.h>

#include "format/base/text.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct hunt {
	const struct elf_search *search;
	const struct identity *identity;
	const struct elf_file *image; /* set when it is the debug file that is wanted */
	uint32_t debuglink_crc;
	struct elf_file *found;
	struct error *first_rejection;
};

static bool is_wanted_build(const struct hunt *hunt, const struct elf_file *file)
{
	if (!hunt->image || hunt->identity->kind == IDENTITY_BUILD_ID)
		return identity_matches(&file->identity, hunt->identity);
	return elf_file_has_crc32(file, hunt->debuglink_crc);
}

/* A stripped image has the same build-id as its debug file, and a debug file as its image. */
static bool has_wanted_contents(const struct hunt *hunt, const struct elf_file *file)
{
	GElf_Shdr header;
	if (!hunt->image)
		return !elf_section_is_hollow(file, ".text");
	bool is_the_image = file->status.st_ino == hunt->image->status.st_ino &&
			    file->status.st_dev == hunt->image->status.st_dev;
	return !is_the_image &&
	       (elf_file_section(file, ".symtab", &header) || elf_file_has_dwarf(file));
}

/* Takes over `path`. */
static void try_path(struct hunt *hunt, char *path)
{
	AUTO_FREE char *owned = path;
	if (hunt->found)
		return;
	struct elf_file *file = NULL;
	struct error *error = elf_file_open(owned, &file);
	if (!error && has_wanted_contents(hunt, file)) {
		if (is_wanted_build(hunt, file)) {
			hunt->found = file;
			return;
		}
		error = error_create(hunt->image ? "%s is the debug file of another build"
						 : "%s is not the build that was recorded",
				     owned);
	}
	elf_file_destroy(file);
	if (error && !hunt->first_rejection && error->system_errno != ENOENT &&
	    error->system_errno != ENOTDIR)
		hunt->first_rejection = error;
	else
		error_destroy(error);
}

static void try_build_id(struct hunt *hunt, const char *root, const char *directory,
			 const char *suffix)
{
	if (hunt->identity->kind != IDENTITY_BUILD_ID)
		return;
	AUTO_FREE char *place = build_id_path(hunt->identity, suffix);
	try_path(hunt, mem_printf("%s%s/%s", root, directory, place));
}

static void try_tree(struct hunt *hunt, const char *directory, const char *base_name)
{
	char *const roots[] = {(char *)directory, NULL};
	FTS *tree = hunt->found ? NULL
				: fts_open(roots,
					   FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT,
					   NULL);
	if (!tree)
		return;
	for (const FTSENT *entry; !hunt->found && (entry = fts_read(tree));)
		if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
		    strcmp(entry->fts_name, base_name) == 0)
			try_path(hunt, mem_strdup(entry->fts_path));
	fts_close(tree);
}

static void try_download(struct hunt *hunt, enum download what)
{
	const struct elf_search *search = hunt->search;
	if (hunt->found || !search->download || hunt->identity->kind != IDENTITY_BUILD_ID)
		return;
	char *path = search->download(search, hunt->identity, what, NULL);
	if (path)
		try_path(hunt, path);
}

static struct elf_file *conclude(struct hunt *hunt, const char *consequence)
{
	if (hunt->first_rejection && !hunt->found)
		notes_add_warning(hunt->search->notes, hunt->first_rejection, consequence);
	else
		error_destroy(hunt->first_rejection);
	return hunt->found;
}

static const char *root_of(const struct elf_search *search)
{
	return search->root ? search->root : "";
}

struct elf_file *elf_search_image(const struct elf_search *search, const char *recorded_path,
				  const struct identity *identity)
{
	struct hunt hunt = {.search = search, .identity = identity};
	if (identity->kind == IDENTITY_NONE)
		return NULL;
	array_for_each(directory, &search->directories) {
		try_build_id(&hunt, "", *directory, "");
		try_path(&hunt, mem_printf("%s/%s", *directory, recorded_path));
		try_tree(&hunt, *directory, path_base_name(recorded_path));
	}
	if (recorded_path[0] == '/')
		try_path(&hunt, mem_printf("%s%s", root_of(search), recorded_path));
	try_build_id(&hunt, root_of(search), "/usr/lib", "");
	try_download(&hunt, DOWNLOAD_IMAGE);
	return conclude(&hunt, "it is not used, and the names are those in the archive");
}

static void try_debug_directories(struct hunt *hunt)
{
	const struct elf_search *search = hunt->search;
	array_for_each(directory, &search->directories)
		try_build_id(hunt, "", *directory, ".debug");
	if (search->root) {
		try_build_id(hunt, search->root, SYSTEM_DEBUG_DIRECTORY, ".debug");
		try_build_id(hunt, search->root, "", ".debug");
	}
	try_build_id(hunt, "", SYSTEM_DEBUG_DIRECTORY, ".debug");
}

static void try_debuglink(struct hunt *hunt, const char *path, const char *link)
{
	const char *root = root_of(hunt->search);
	const char *opened = hunt->image->path;
	int length = (int)(path_base_name(path) - path);
	int opened_length = (int)(path_base_name(opened) - opened);
	try_path(hunt, mem_printf("%.*s%s", opened_length, opened, link));
	try_path(hunt, mem_printf("%.*s.debug/%s", opened_length, opened, link));
	try_path(hunt, mem_printf("%s%.*s%s", root, length, path, link));
	try_path(hunt, mem_printf("%s%.*s.debug/%s", root, length, path, link));
	try_path(hunt, mem_printf("%s" SYSTEM_DEBUG_DIRECTORY "%.*s%s", root, length, path, link));
	if (*root)
		try_path(hunt, mem_printf(SYSTEM_DEBUG_DIRECTORY "%.*s%s", length, path, link));
	array_for_each(directory, &hunt->search->directories)
		try_tree(hunt, *directory, link);
}

struct elf_file *elf_search_debug_file(const struct elf_search *search,
				       const struct elf_file *image, const char *path)
{
	struct hunt hunt = {.search = search, .identity = &image->identity, .image = image};
	try_debug_directories(&hunt);
	const char *link = dwelf_elf_gnu_debuglink(image->elf, &hunt.debuglink_crc);
	if (link)
		try_debuglink(&hunt, path, path_base_name(link));
	/* An unstripped copy is as good as a debug file. */
	if (image->identity.kind == IDENTITY_BUILD_ID)
		array_for_each(directory, &search->directories)
			try_tree(&hunt, *directory, path_base_name(path));
	try_download(&hunt, DOWNLOAD_DEBUG_FILE);
	return conclude(&hunt, "it is not used");
}

struct elf_file *elf_search_shared_dwarf(const struct elf_search *search,
					 const struct elf_file *debug_file, const char *link,
					 const struct identity *identity)
{
	struct hunt hunt = {.search = search, .identity = identity};
	/* A relative link starts where the debug file really is, not where .build-id points to it.
	 */
	AUTO_FREE char *real = realpath(debug_file->path, NULL);
	if (link[0] == '/')
		try_path(&hunt, mem_printf("%s%s", root_of(search), link));
	else if (real)
		try_path(&hunt,
			 mem_printf("%.*s%s", (int)(path_base_name(real) - real), real, link));
	try_debug_directories(&hunt);
	array_for_each(directory, &search->directories)
		try_tree(&hunt, *directory, path_base_name(link));
	try_download(&hunt, DOWNLOAD_DEBUG_FILE);
	error_destroy(hunt.first_rejection);
	return hunt.found;
}
