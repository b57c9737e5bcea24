/* The table that the JDK's mtrace demo printed at exit. */
#ifndef OPKIT_MTRACE_REPORT_H
#define OPKIT_MTRACE_REPORT_H

#include "agent/bytes.h"
#include "agent/mtrace/counts.h"
#include "agent/mtrace/remarks.h"

/* Adds remarks on what it lists that may be undercounted. False if memory ran out. */
bool report_put_table(struct bytes *out, const struct counts *counts, size_t max_classes,
		      struct remarks *remarks);

#endif
