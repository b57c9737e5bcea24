/* Decodes the table from a code object's positions to its lines. */
#ifndef OPKIT_PYTHON_LINES_H
#define OPKIT_PYTHON_LINES_H

#include "format/base/array.h"
#include "format/base/cursor.h"

struct python_line {
	uint64_t position; /* from which on it holds, in units of two bytes */
	uint32_t line;     /* 0 for none */
};

struct python_lines {
	ARRAY_FIELDS(struct python_line);
};

/* The last entry has no line, and holds for all that the table does not cover. */
void python_lines_decode(struct cursor table, uint8_t minor, uint32_t first_line,
			 struct python_lines *ret);

#endif
