/* The pieces of OProfile's text layouts that several tools print, and where they print to. */
#ifndef OPKIT_OUTPUT_LAYOUT_H
#define OPKIT_OUTPUT_LAYOUT_H

#include <stdio.h>

#include "tools/query/model/profile.h"

struct percent_text {
	char text[32];
};

/* Seven characters wide. */
struct percent_text layout_percent(double percent);

/* The CPU, the events and the classes, each line after `prefix`. */
void layout_preamble(FILE *out, const struct profile *profile, const char *prefix);

/* For an element or an attribute of XML or HTML. The text is from text_printable(). */
void layout_xml_text(FILE *out, const char *printable);

#endif
