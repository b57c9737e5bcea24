/*
 * The files that the header of a DWARF 2 to 5 line table lists. libdw 0.188 does not give their
 * checksums, and lists them only after running the whole line program.
 */
#ifndef OPKIT_ELF_LINE_HEADER_H
#define OPKIT_ELF_LINE_HEADER_H

#include "format/base/array.h"
#include "format/base/cursor.h"

enum {
	MD5_SIZE = 16
};

/* Little-endian .debug_line, .debug_line_str and .debug_str. */
struct line_sections {
	struct cursor lines, line_strings, strings;
};

/* It borrows from the sections. */
struct line_file {
	const char *directory; /* NULL for the unit's own, before DWARF 5 */
	const char *name;
	const uint8_t *md5; /* NULL if it has none */
};

struct line_file_list {
	ARRAY_FIELDS(struct line_file);
};

/* Replaces the list's contents. False if the header is malformed, or has a form that is unknown. */
bool line_header_read(const struct line_sections *sections, uint64_t offset,
		      struct line_file_list *ret);

#endif
