/* This machine, now, and the runtimes that can be read on it. */
#ifndef OPKIT_SESSION_LIVE_MACHINE_H
#define OPKIT_SESSION_LIVE_MACHINE_H

#include "record/pipeline/machine.h"

extern const struct machine live_machine;

#endif
