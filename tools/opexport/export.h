/* What the formats share: the names of frames, and where the output goes. */
#ifndef OPKIT_OPEXPORT_EXPORT_H
#define OPKIT_OPEXPORT_EXPORT_H

#include <stdio.h>

#include "format/base/map.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

struct export_job {
	const struct profile *profile; /* it has one class for each event, and no applications */
	struct symbolizer *symbolizer;
	const struct view *view;
	struct loader *loader;
	FILE *out;
	const char *out_name;  /* for messages */
	struct map twin_names; /* by symbol number */
};

void export_job_init(struct export_job *job, const struct view *view, struct loader *loader);
void export_job_deinit(struct export_job *job);

/* Fit to print. It may get its file added. */
const char *export_frame_name(const struct export_job *job, struct symbol *symbol);

#endif
