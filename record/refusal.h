/* Turns the kernel's refusal to sample into its real cause and the cure. */
#ifndef OPKIT_RECORD_REFUSAL_H
#define OPKIT_RECORD_REFUSAL_H

#include <stdint.h>

#include "format/base/error.h"

/* `verb` is what cannot be done: "record" or "count". */
struct error *refusal_to_open(const char *verb, int refusal, size_t event_count);
struct error *refusal_to_open_by_cpu(int refusal, size_t event_count);
struct error *refusal_to_attach(int refusal, uint32_t pid, size_t event_count);
struct error *refusal_to_map(int refusal, size_t least_bytes);

#endif
