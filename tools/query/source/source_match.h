/* Compares a file's text with what a profile and its debug information say of it. */
#ifndef OPKIT_SOURCE_SOURCE_MATCH_H
#define OPKIT_SOURCE_SOURCE_MATCH_H

#include "format/elf/source_map.h"
#include "tools/query/source/sources.h"

struct source_match {
	bool has_checksum, is_identical;
	/* Functions whose names are at their declared lines, only elsewhere, or in C, nowhere. */
	size_t found, moved, absent;
	bool is_shifted;
	/* None is found, and one is declared at a line that cannot be a declaration. */
	bool is_unrelated;
	/* Code is said to come from a blank line, a comment, or a line past the end. */
	bool has_impossible_line;
};

/* The source's lines are filled in. `facts` may be NULL. */
struct source_match source_match_text(const struct source *source,
				      const struct source_facts *facts);

/* `is_untouched` says that the file has stayed in its place, unchanged, since the build. */
bool source_match_differs(const struct source_match *match, bool is_untouched);

#endif
