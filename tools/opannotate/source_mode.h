/* --source: whole files, hottest first. */
#ifndef OPKIT_OPANNOTATE_SOURCE_MODE_H
#define OPKIT_OPANNOTATE_SOURCE_MODE_H

#include "tools/opannotate/listing.h"

struct error *source_mode_print(struct annotator *annotator);

#endif
