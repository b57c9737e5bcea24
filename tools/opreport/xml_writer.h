/* Elements and attributes, spaced as OProfile spaces them, and the head of the XML report. */
#ifndef OPKIT_OPREPORT_XML_WRITER_H
#define OPKIT_OPREPORT_XML_WRITER_H

#include "tools/opreport/report.h"
#include "tools/query/model/profile.h"

/* Writes ` name="text"` with one space more before it, and makes the text fit for XML. */
void xml_attribute(FILE *out, const char *name, const char *text);

/* From the declaration to the classes. `classes` are the distinct pairs of event and CPU. */
void xml_write_head(const struct report *report, const struct sample_class *classes,
		    size_t class_count);

#endif
