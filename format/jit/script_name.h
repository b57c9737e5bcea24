/*
 * The raw names of functions in scripts. V8 names each compilation "TAG:TIER NAME
 * SCRIPT:LINE:COLUMN", and after that model we name a Python function "Py:NAME FILE:LINE".
 */
#ifndef OPKIT_JIT_SCRIPT_NAME_H
#define OPKIT_JIT_SCRIPT_NAME_H

#include <stdbool.h>
#include <stdint.h>

/* It points into the text that was parsed. */
struct script_name {
	const char *function, *script; /* either may be empty, and neither ends with a NUL */
	int function_size, script_size;
	uint32_t line, column; /* before V8 10 there is no column, and it is 0 */
	bool is_python;
};

bool script_name_parse(const char *text, struct script_name *ret);
/* What follows the tag and the tier. NULL if the text does not start with V8's tag for a function.
 */
const char *script_name_skip_tier(const char *text);

/* The caller frees each of these. */

/* The same for all tiers of one function, and for no other function. It parses as the name did. */
char *script_name_canonical(const struct script_name *name);
char *script_name_for_python(const char *function, const char *file, uint32_t line);

/* How much of its position a printed name has. */
enum script_detail {
	DETAIL_FILE,
	DETAIL_LINE,
	DETAIL_COLUMN,
	DETAIL_DIRECTORY,
	DETAIL_COUNT,
};

/* "JS:NAME FILE", or as Python's tools print it, "NAME (FILE)". */
char *script_name_printed(const struct script_name *name, enum script_detail detail);
/* The script's path, which V8 may give as a file: URL. */
char *script_path(const char *script, int size);

#endif
