/* Makes an excerpt's ELF file: the code sections, empty but for some code, and a few symbols. */
#ifndef OPKIT_ELF_EXCERPT_ELF_H
#define OPKIT_ELF_EXCERPT_ELF_H

#include "format/base/map.h"
#include "format/elf/elf_file.h"
#include "format/elf/excerpt.h"

struct wanted_stretch {
	uint64_t start, end;
	const struct elf_file *file; /* to copy the code from; NULL to keep only its symbols */
};

/* It starts zeroed. All files are of one build, and the first gives the headers. */
struct excerpt_wishes {
	ARRAY(const struct elf_file *) files;
	ARRAY(struct wanted_stretch) stretches;
	struct interner names; /* of symbols to keep wherever they are */
};

void excerpt_wishes_deinit(struct excerpt_wishes *wishes);

/* Fills in the pieces. Code that cannot be read is left out. */
void excerpt_make_elf(struct excerpt *excerpt, struct excerpt_wishes *wishes);

#endif
