/*
 * Turns on DebugNonSafepoints in JVMs as they start. That one byte is all that opkit ever writes to
 * a process, and only to descendants of its own command.
 *
 * A hot loop can be compiled for good 40 ms after libjvm.so is mapped, and the pipeline may need
 * longer than that to open the file. So this runs on the thread that drains the rings.
 */
#ifndef OPKIT_HOTSPOT_EXACT_JAVA_H
#define OPKIT_HOTSPOT_EXACT_JAVA_H

#include "format/base/array.h"
#include "format/base/notes.h"
#include "record/stream/perf_record.h"

/* It starts zeroed. */
struct exact_java {
	ARRAY(struct starting_jvm *) jvms;
	struct notes warnings;
};

void exact_java_deinit(struct exact_java *exact);

/* For a drain_observer. */
void exact_java_observe(void *exact_java, const struct perf_record *record);

/* Call it once no more records come. */
void exact_java_report(struct exact_java *exact, struct notes *notes);

#endif
