/*
 * A runtime can be read only while it lives, and a short one ends before the kernel's symbols and
 * its own have been read. So for Java, Python and Node, those are read before the command starts.
 */
#ifndef OPKIT_SESSION_WARM_UP_H
#define OPKIT_SESSION_WARM_UP_H

#include "record/pipeline/pipeline.h"

/* `program` is the command's first word. */
void warm_up_for(struct pipeline *pipeline, const char *program, bool samples_kernel);

#endif
