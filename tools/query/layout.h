/* The pieces of OProfile's text layouts that several tools print, and where they print to. */
#ifndef OPKIT_QUERY_LAYOUT_H
#define OPKIT_QUERY_LAYOUT_H

#include <stdio.h>

#include "format/base/buffer.h"
#include "tools/query/profile.h"

struct percent_text {
	char text[32];
};

/* Seven characters wide. */
struct percent_text layout_percent(double percent);

/* The CPU, the events and the classes, each line after `prefix`. */
void layout_preamble(FILE *out, const struct profile *profile, const char *prefix);

/* The text is from text_printable(). */
void layout_put_json_string(struct buffer *json, const char *printable);
void layout_json_string(FILE *out, const char *printable);
/* Likewise, for an element or an attribute of XML or HTML. */
void layout_xml_text(FILE *out, const char *printable);

#endif
