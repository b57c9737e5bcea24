/* What OProfile says that it lost while it recorded a session. */
#ifndef OPKIT_OPROFILE_LOSSES_H
#define OPKIT_OPROFILE_LOSSES_H

#include "format/archive/types.h"

/* Adds to `losses`. A file that is missing or makes no sense adds nothing. */
void oprofile_losses_read(const char *session_directory, uint64_t losses[OPA_LOSS_COUNT]);

#endif
