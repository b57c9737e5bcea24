/* What the table of counts does not tell, kept for stderr. The caller keeps threads apart. */
#ifndef OPKIT_MTRACE_REMARKS_H
#define OPKIT_MTRACE_REMARKS_H

#include <stdio.h>

#include "agent/bytes.h"
#include "agent/mtrace/name.h"

/* Starts zeroed. */
struct remarks {
	struct bytes lines;
	size_t left_out;
};

/* An empty method stands for its whole class. A repeated remark is kept once. */
void remarks_add(struct remarks *remarks, const struct method_name *name, const char *verdict,
		 const char *reason);
void remarks_print(const struct remarks *remarks, FILE *stream);

#endif
