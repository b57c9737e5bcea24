#ifndef OPKIT_OPANNOTATE_HOT_MODE_H
#define OPKIT_OPANNOTATE_HOT_MODE_H

#include "format/base/error.h"
#include "tools/opannotate/listing.h"

/* With neither --source nor --assembly: the hottest lines of all files, hottest first. */
struct error *hot_mode_print(struct annotator *annotator);

#endif
