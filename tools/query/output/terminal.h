/* Fits text that is fit to print into the columns of a terminal. */
#ifndef OPKIT_OUTPUT_TERMINAL_H
#define OPKIT_OUTPUT_TERMINAL_H

#include <stdio.h>

struct terminal_size {
	size_t columns, lines;
};

/* Zeroed unless the stream is a terminal. */
struct terminal_size terminal_size_of(FILE *stream);

size_t text_columns(const char *text);
/* These two put "..." for what they drop. The caller frees the result. */
char *text_clip(const char *text, size_t columns);
/* It gives up a function's outer namespaces, or a path's directories, first. */
char *name_clip(const char *name, size_t columns);

/* Ends the line. With 0 columns, all of it is printed. */
void terminal_put_line(FILE *out, const char *text, size_t columns);

#endif
