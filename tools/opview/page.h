/* Writes a model as one page of HTML that needs nothing else. */
#ifndef OPKIT_OPVIEW_PAGE_H
#define OPKIT_OPVIEW_PAGE_H

#include "format/base/output_file.h"
#include "tools/opview/model.h"

struct page_options {
	size_t max_size;
	bool has_listings;
	const char *command_line;
};

void page_write(struct model *model, const struct page_options *options, struct output_file *file);

#endif
