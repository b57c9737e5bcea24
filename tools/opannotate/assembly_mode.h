/* --assembly: the sampled functions of each image, with or without their source lines. */
#ifndef OPKIT_OPANNOTATE_ASSEMBLY_MODE_H
#define OPKIT_OPANNOTATE_ASSEMBLY_MODE_H

#include "tools/opannotate/listing.h"

struct error *assembly_mode_print(struct annotator *annotator);

#endif
