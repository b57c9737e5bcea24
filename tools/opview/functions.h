/* Gives a model's symbols and processes their functions, which the two sides share. */
#ifndef OPKIT_OPVIEW_FUNCTIONS_H
#define OPKIT_OPVIEW_FUNCTIONS_H

#include "tools/opview/model.h"
#include "tools/query/model/profile.h"

/* After samples_gather(). Only what selected samples pass through gets a function. */
void functions_gather(struct model *model);

enum kind location_kind(const struct location *location);

#endif
