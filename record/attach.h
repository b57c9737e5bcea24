/* Has every thread of running processes write to a sampler's rings, without stopping them. */
#ifndef OPKIT_RECORD_ATTACH_H
#define OPKIT_RECORD_ATTACH_H

#include "record/sampler.h"

/* A thread that is born meanwhile may get two events; its samples then have two sources. */
struct error *attach_processes(struct sampler *sampler);

#endif
