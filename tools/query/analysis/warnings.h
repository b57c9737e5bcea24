/* Says what a reader of the report should know about the selected samples. */
#ifndef OPKIT_ANALYSIS_WARNINGS_H
#define OPKIT_ANALYSIS_WARNINGS_H

#include "tools/query/symbolize/symbolizer.h"

void warnings_add(struct symbolizer *symbolizer, unsigned needs);

#endif
