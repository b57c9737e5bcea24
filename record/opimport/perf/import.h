/* Imports a perf.data through the recorder's pipeline. */
#ifndef OPKIT_PERF_IMPORT_H
#define OPKIT_PERF_IMPORT_H

#include "record/opimport/shared/import.h"

/* Whether perf made this directory, as it does with --kcore and --threads. */
bool perf_is_directory(const char *path);

/* The input is a file, a FIFO, such a directory, or "-". */
struct error *perf_import(struct import *import);

#endif
