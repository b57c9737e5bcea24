/* Turns one image's part of a profile into what gprof will charge to the right functions. */
#ifndef OPKIT_OPGPROF_CONVERT_H
#define OPKIT_OPGPROF_CONVERT_H

#include "tools/opgprof/gmon.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

/* The profile has one class. Functions under `threshold` percent stay out of the histogram. */
void convert_to_gmon(struct symbolizer *symbolizer, struct image *image, double threshold,
		     struct gmon *ret);

#endif
