/* Runs the stages that make a model, and releases what they have made. */
#ifndef OPKIT_OPVIEW_MODEL_LOAD_H
#define OPKIT_OPVIEW_MODEL_LOAD_H

#include "tools/opview/model.h"

/* `needs` are those beyond stacks and names. Fails if nothing is selected. */
struct error *model_load(struct model *model, unsigned needs);
void model_deinit(struct model *model);

#endif
