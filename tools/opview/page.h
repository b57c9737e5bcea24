/* Writes a model as one page of HTML that needs nothing else. */
#ifndef OPKIT_OPVIEW_PAGE_H
#define OPKIT_OPVIEW_PAGE_H

#include "tools/opview/model.h"

struct page_options {
	size_t max_size;
	bool has_listings;
	const char *command_line;
};

struct error *page_write(struct model *model, const struct page_options *options, const char *path);

#endif
