/* V8 names each compilation of a JavaScript function "TAG:TIER NAME SCRIPT:LINE:COLUMN". */
#ifndef OPKIT_JIT_JS_NAME_H
#define OPKIT_JIT_JS_NAME_H

#include <stdbool.h>
#include <stdint.h>

/* It points into the text that was parsed. */
struct js_name {
	const char *function, *script; /* either may be empty, and neither ends with a NUL */
	int function_size, script_size;
	uint32_t line, column; /* before V8 10 there is no column, and it is 0 */
};

bool js_name_parse(const char *text, struct js_name *ret);
/* What follows the tag and the tier. NULL if the text does not start with V8's tag for a function.
 */
const char *js_name_skip_tier(const char *text);

/* The caller frees each of these. */

/* The same for all tiers of one function, and for no other function. It parses as the name did. */
char *js_name_canonical(const struct js_name *name);
/* "JS:NAME FILE", with no directory or position. */
char *js_name_short(const struct js_name *name);
/* The script's path, which V8 may give as a file: URL. */
char *js_script_path(const char *script, int size);

#endif
