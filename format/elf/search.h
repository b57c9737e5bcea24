/* Finds images and their debug files on this machine. A file of another build is never returned. */
#ifndef OPKIT_ELF_SEARCH_H
#define OPKIT_ELF_SEARCH_H

#include "format/base/identity.h"
#include "format/base/notes.h"
#include "format/elf/elf_file.h"

enum download {
	DOWNLOAD_IMAGE,
	DOWNLOAD_DEBUG_FILE,
	DOWNLOAD_SOURCE
};

/* Zeroed, it searches the system's own places only, and in silence. */
struct elf_search {
	const char *root; /* stands for / in recorded paths */
	struct string_list directories;
	/* Set only if the user allows the network. Returns a local path to free, or NULL. */
	char *(*download)(const struct elf_search *search, const struct identity *build_id,
			  enum download what, const char *source_path);
	struct notes *notes; /* told of files that were found but are unfit */
};

/* All return NULL, or a file that the caller releases with elf_file_destroy(). */
struct elf_file *elf_search_image(const struct elf_search *search, const char *recorded_path,
				  const struct identity *identity);
/* `path` is where the image is or was installed. */
struct elf_file *elf_search_debug_file(const struct elf_search *search,
				       const struct elf_file *image, const char *path);
/* The dwz file that `debug_file` names as `link`. */
struct elf_file *elf_search_shared_dwarf(const struct elf_search *search,
					 const struct elf_file *debug_file, const char *link,
					 const struct identity *identity);

#endif
