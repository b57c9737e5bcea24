/* Samples the CPUs that come online during a recording. */
#ifndef OPKIT_CAPTURE_HOTPLUG_H
#define OPKIT_CAPTURE_HOTPLUG_H

#include "format/base/notes.h"
#include "record/capture/sampler_state.h"

/* Adds those that have come, or gone and come back, since they were last covered. */
void hotplug_list_arrivals(const struct sampler *sampler, struct id_list *ret);
/* It may add sources, so nothing may be reading them meanwhile. */
void hotplug_cover(struct sampler *sampler, uint32_t cpu, struct notes *warnings);

/* At the end, for those that came too late. */
void hotplug_note_uncovered(const struct sampler *sampler, struct notes *warnings);

#endif
