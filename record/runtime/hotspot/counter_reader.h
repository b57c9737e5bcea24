/* Follows a JVM's counters and call counts, and writes them to the archive. */
#ifndef OPKIT_HOTSPOT_COUNTER_READER_H
#define OPKIT_HOTSPOT_COUNTER_READER_H

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/jit/call_file.h"
#include "format/jit/hsperfdata.h"
#include "record/runtime/archive_sink.h"
#include "record/runtime/hotspot/hotspot.h"
#include "record/runtime/side_files.h"

struct counter_reader {
	struct archive_sink *sink;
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
void counter_reader_init(struct counter_reader *reader, struct archive_sink *sink);
void counter_reader_deinit(struct counter_reader *reader);

/* Both take over the descriptor. `is_new` says that the file was made during the recording. */
void counter_reader_add_locks(struct counter_reader *reader, int fd, uint64_t start_ns);
void counter_reader_add_calls(struct counter_reader *reader, int fd, bool is_new);

/* Writes the counters if they have changed. */
void counter_reader_poll(struct counter_reader *reader, struct side_files *files,
			 struct hotspot *hotspot);
void counter_reader_end_archive(struct counter_reader *reader, struct side_files *files,
				struct hotspot *hotspot);

#endif
