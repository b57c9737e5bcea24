/* Says what a reader of the report should know about the selected samples. */
#ifndef OPKIT_QUERY_CAVEATS_H
#define OPKIT_QUERY_CAVEATS_H

#include "tools/query/profile.h"

void caveats_note(struct profile *profile, unsigned needs);

#endif
