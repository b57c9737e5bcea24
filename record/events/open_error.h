/* Turns the kernel's refusal to sample into its real cause and the cure. */
#ifndef OPKIT_EVENTS_OPEN_ERROR_H
#define OPKIT_EVENTS_OPEN_ERROR_H

#include <stdint.h>

#include "format/base/error.h"

/* `verb` is what cannot be done: "record" or "count". */
struct error *open_error_explain(const char *verb, int errnum, size_t event_count);
struct error *open_error_explain_by_cpu(int errnum, size_t event_count);
struct error *open_error_explain_attach(int errnum, uint32_t pid, size_t event_count);
struct error *open_error_explain_mmap(int errnum, size_t least_bytes);

#endif
