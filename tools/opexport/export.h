/* What the formats share: the names of frames, and where the output goes. */
#ifndef OPKIT_OPEXPORT_EXPORT_H
#define OPKIT_OPEXPORT_EXPORT_H

#include <stdio.h>

#include "format/base/map.h"
#include "tools/query/filters.h"
#include "tools/query/profile.h"

struct export_job {
	struct profile *profile; /* it has one class for each event, and no applications */
	enum charging charging;
	FILE *out;
	const char *out_name;  /* for messages */
	struct map twin_names; /* by symbol number */
};

void export_job_init(struct export_job *job, struct profile *profile, enum charging charging);
void export_job_deinit(struct export_job *job);

/* Fit to print. It may get its file added. */
const char *export_frame_name(const struct export_job *job, struct symbol *symbol);

#endif
