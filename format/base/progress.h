/* One line on a terminal that says how far a long job is. Elsewhere, and in a short job, nothing.
 */
#ifndef OPKIT_BASE_PROGRESS_H
#define OPKIT_BASE_PROGRESS_H

#include <stdint.h>

/* Cheap enough to call some thousand times a second. `total` is 0 if it is not known. */
void progress_show(const char *activity, uint64_t done, uint64_t total);
/* Call this before anything else is printed. */
void progress_clear(void);
/* For a tool that draws the whole screen. */
void progress_disable(void);

#endif
