/* Rewrites a method's Code attribute: its instructions, and every table that points into them. */
#ifndef OPKIT_MTRACE_CODE_ATTRIBUTE_H
#define OPKIT_MTRACE_CODE_ATTRIBUTE_H

#include "agent/bytes.h"
#include "agent/mtrace/bytecode.h"
#include "agent/mtrace/class_file.h"
#include "format/base/cursor.h"

/* Puts the attribute's length and new body. After a failure, discard what was put. */
const char *code_attribute_put_probed(struct bytes *out, const struct class_file *file,
				      struct cursor body, struct probe_constants constants);

/* Whether the body's code is a single instruction of one byte. */
bool code_attribute_is_empty(struct cursor body);

#endif
