/* What the summary says of the recording as a whole. The caller frees each text. */
#ifndef OPKIT_OPREPORT_SUMMARY_FACTS_H
#define OPKIT_OPREPORT_SUMMARY_FACTS_H

#include "tools/opreport/report.h"

char *summary_subject(const struct report *report);
char *summary_size(const struct report *report);
char *summary_trust(const struct report *report);

#endif
