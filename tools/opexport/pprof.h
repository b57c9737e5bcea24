/* pprof's profile.proto, in gzip. */
#ifndef OPKIT_OPEXPORT_PPROF_H
#define OPKIT_OPEXPORT_PPROF_H

#include "tools/opexport/export.h"

/* Needs NEED_REPLAY. */
struct error *pprof_write(const struct export_job *job);

#endif
