#ifndef OPKIT_OPTOP_SAVE_H
#define OPKIT_OPTOP_SAVE_H

#include "format/base/error.h"

/* Joins the parts of a series into one complete archive. The last may still be growing. */
struct error *save_series(const char *directory, const char *path);

#endif
