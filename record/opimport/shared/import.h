/* What the importers of all kinds of input share. */
#ifndef OPKIT_SHARED_IMPORT_H
#define OPKIT_SHARED_IMPORT_H

#include "format/archive/output.h"
#include "format/base/notes.h"
#include "format/elf/search.h"

/* An importer writes whole recordings to the output, which is committed if it returns no error. */
struct import {
	const char *input_path;
	const char *kallsyms_path; /* NULL unless the user gave one */
	bool trusts_binaries;      /* where nothing recorded identifies them */
	struct elf_search search;
	struct output output;
	struct notes notes;
	uint64_t samples; /* written so far */
};

#endif
