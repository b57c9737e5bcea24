/* The optional parts of a perf.data's header: the machine, the command, event names, build-ids. */
#ifndef OPKIT_PERF_FEATURES_H
#define OPKIT_PERF_FEATURES_H

#include "format/base/cursor.h"
#include "record/opimport/perf/header.h"

/* The others can be large, and need not be read. */
bool perf_feature_is_used(uint64_t feature);
void perf_feature_apply(struct perf_header *header, uint64_t feature, struct cursor contents);

/* Takes one entry of the list of build-ids, which has the form of a record. */
void perf_take_build_id(struct perf_header *header, struct cursor *c);

/* Text in a field of that size, which it may fill. The copy is in the header's arena. */
const char *perf_take_text(struct perf_header *header, struct cursor *c, uint64_t size);

#endif
