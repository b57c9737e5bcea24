/* Opens the planned rings and events, and asks for less where the kernel refuses. */
#ifndef OPKIT_CAPTURE_EVENT_OPENING_H
#define OPKIT_CAPTURE_EVENT_OPENING_H

#include "format/base/notes.h"
#include "record/capture/event_set.h"
#include "record/capture/sampler_state.h"

/* Running processes are only tried: attach to them next. */
struct error *opening_open_all(struct sampler *sampler, struct notes *notes);
void opening_close_all(struct sampler *sampler);

/* Both are false, with errno set, on failure. The first leaves no ring of that CPU behind. */
bool opening_add_rings(struct sampler *sampler, uint32_t cpu);
bool opening_open_on_cpu(const struct sampler *sampler, struct event_set *set);

/* Of one that is not given: cycles if they work, else the clock. */
void opening_choose_default_event(struct sampler *sampler);

#endif
