/* Writes a model's first event as a static flame graph, with no script. */
#ifndef OPKIT_OPVIEW_SVG_H
#define OPKIT_OPVIEW_SVG_H

#include <stdio.h>

#include "tools/opview/model.h"

void svg_write(const struct model *model, FILE *out);

#endif
