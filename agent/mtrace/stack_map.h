/* Probes neither branch nor leave values behind, so the verifier's frames only have to move. */
#ifndef OPKIT_MTRACE_STACK_MAP_H
#define OPKIT_MTRACE_STACK_MAP_H

#include "agent/bytes.h"
#include "agent/mtrace/bytecode.h"
#include "format/base/cursor.h"

/* Copies the body of a StackMapTable. False if a frame or a type is of an unknown kind. */
bool stack_map_put_relocated(struct bytes *out, struct cursor *table,
			     struct relocation *relocation);

#endif
