/*
 * Unless it is told otherwise, HotSpot records lines and inlining only at calls and safepoints. The
 * nearest of those may belong to any other inlined method, so it must not stand in for a sample's.
 */
#ifndef OPKIT_SYMBOLIZE_JAVA_POSITIONS_H
#define OPKIT_SYMBOLIZE_JAVA_POSITIONS_H

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "tools/query/model/profile.h"

/* The function's opa_code_kind, as far as its recording bears that out. */
uint64_t java_code_kind(const struct opa_recording *recording, const struct opa_function *function);

/*
 * Charges unproven positions to the compiled method, with no line. That turns all OPA_CODE_COARSE
 * into OPA_CODE_SPARSE. Call it after loading, and before symbolize_frames().
 */
void java_positions_drop_unproven(struct profile *profile);

/* Says how to get the positions that are missing, if they matter. */
void java_positions_note(const struct profile *profile, struct notes *notes);

#endif
