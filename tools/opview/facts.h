/* The part of a page's data that has words in it, as JSON. page/types.d.ts describes it. */
#ifndef OPKIT_OPVIEW_FACTS_H
#define OPKIT_OPVIEW_FACTS_H

#include "tools/opview/listings.h"
#include "tools/opview/model.h"
#include "tools/query/output/json.h"

/* `listings` is NULL if the user wants none. */
void facts_write(struct json *json, const struct model *model, const struct listings *listings,
		 const char *command_line);

#endif
