#ifndef OPKIT_ARCHIVE_LOSSES_H
#define OPKIT_ARCHIVE_LOSSES_H

#include "format/archive/types.h"
#include "format/base/notes.h"

/* Words a recording's losses, if it had any, the same way for the recorder and for every report. */
void losses_note(struct notes *notes, uint64_t samples, const uint64_t losses[OPA_LOSS_COUNT]);
/* Likewise for the stand-ins, which are among the samples. */
void unsampled_note(struct notes *notes, uint64_t samples, uint64_t unsampled);
void unknown_stack_note(struct notes *notes, uint64_t total_ns, uint64_t unknown_ns);

#endif
