/* Follows a JVM's counters and call counts, and writes them to the archive. */
#ifndef OPKIT_RUNTIME_READINGS_H
#define OPKIT_RUNTIME_READINGS_H

#include "format/jit/call_file.h"
#include "format/jit/hsperfdata.h"
#include "record/hotspot/hotspot.h"
#include "record/runtime/context.h"
#include "record/runtime/target.h"

struct readings {
	struct runtime_context *context;
	struct opa_reading heading; /* says whose they are */
	uint64_t jvm_start_ns;      /* 0 unless the JVM started during the archive */
	uint64_t locks_start_ns;    /* likewise for the agent's counting of locks */
	uint64_t read_ns;           /* when the counters could last be read, or 0 */
	bool is_continued;          /* from an archive that has ended */
	int counters_fd, locks_fd, calls_fd;
	unsigned searches;
	struct jvm_counters last;
	struct call_counts calls_before; /* the archive; only the numbers are used */
	struct buffer bytes;
};

/* Then set the heading. */
void readings_init(struct readings *readings, struct runtime_context *context);
void readings_deinit(struct readings *readings);

/* Both take over the descriptor. `is_new` says that the file was made during the recording. */
void readings_add_locks(struct readings *readings, int fd, uint64_t start_ns);
void readings_add_calls(struct readings *readings, int fd, bool is_new);

/* Writes the counters if they have changed. */
void readings_poll(struct readings *readings, struct target *target, struct hotspot *hotspot);
void readings_end_archive(struct readings *readings, struct target *target,
			  struct hotspot *hotspot);

#endif
