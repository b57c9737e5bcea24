/* Cuts long samples of elapsed time, so that the page can treat each as lying at one time. */
#ifndef OPKIT_OPVIEW_WAITS_H
#define OPKIT_OPVIEW_WAITS_H

#include "tools/opview/model.h"

/* The samples are on the page's time axis, and in any order. It sets the model's least tick. */
void waits_cut(struct model *model);

#endif
