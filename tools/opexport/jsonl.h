/* One flat JSON object on a line for each sample. */
#ifndef OPKIT_OPEXPORT_JSONL_H
#define OPKIT_OPEXPORT_JSONL_H

#include "tools/opexport/export.h"

/* Needs NEED_REPLAY. */
struct error *jsonl_write(const struct export_job *job);

#endif
