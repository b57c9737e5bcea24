#include "record/runtime/hotspot/counter_reader.h"

#include <sys/param.h>

#include "format/archive/writer.h"
#include "format/base/cursor.h"
#include "format/base/file.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"

enum {
	/* A JVM makes its counter file within moments of loading libjvm.so, or never. */
	MAX_SEARCHES = 30,
	NS_PER_MS = 1000 * 1000,
};

void counter_reader_init(struct counter_reader *reader, struct archive_sink *sink)
{
	*reader = (struct counter_reader){
		.sink = sink, .counters_fd = -1, .locks_fd = -1, .calls_fd = -1};
}

void counter_reader_deinit(struct counter_reader *reader)
{
	fd_close_at(&reader->counters_fd);
	fd_close_at(&reader->locks_fd);
	fd_close_at(&reader->calls_fd);
	call_counts_deinit(&reader->calls_before);
	array_deinit(&reader->bytes);
}

/* A second copy of an agent counts the same things again. */
static bool keep_first(int *kept, int fd)
{
	if (*kept >= 0)
		close(fd);
	else
		*kept = fd;
	return *kept == fd;
}

void counter_reader_add_locks(struct counter_reader *reader, int fd, uint64_t start_ns)
{
	if (keep_first(&reader->locks_fd, fd))
		reader->locks_start_ns = start_ns;
}

void counter_reader_add_calls(struct counter_reader *reader, int fd, bool is_new)
{
	if (!keep_first(&reader->calls_fd, fd) || is_new ||
	    call_file_read(fd, &reader->calls_before))
		return;
	notes_add(&reader->sink->warnings,
		  "the call counts of process %ju were garbled or cut short at the start: they are "
		  "not used",
		  (uintmax_t)reader->heading.pid);
	close(fd);
	reader->calls_fd = -1;
	call_counts_deinit(&reader->calls_before);
	reader->calls_before = (struct call_counts){0};
}

/* The file is deleted at exit, but our descriptor then still gives the final values. */
static void find_counter_file(struct counter_reader *reader, struct side_files *files)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	AUTO_FREE char *own_name = mem_printf("/%u", files->inner_pid);
	if (!proc_read(files->pid, "maps", &maps))
		return;
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);) {
		const char *directory = strstr(found.mapping.path, "/hsperfdata_");
		const char *name = directory ? strchr(directory + 1, '/') : NULL;
		if (!name || strcmp(name, own_name) != 0)
			continue;
		struct error *error =
			side_files_open_mapped(files, &found.mapping, &reader->counters_fd);
		error_destroy(error);
		return;
	}
}

static bool read_counter_file(struct counter_reader *reader)
{
	struct stat status;
	if (fstat(reader->counters_fd, &status) != 0)
		return false;
	size_t size = MIN((size_t)status.st_size, HSPERFDATA_MAX_SIZE);
	reader->bytes.count = 0;
	array_reserve(&reader->bytes, size + 1);
	reader->bytes.count = size;
	return file_read_at(reader->counters_fd, 0, reader->bytes.items, size);
}

static void write_counters(struct counter_reader *reader, const struct jvm_counters *values,
			   uint64_t time_ns)
{
	struct opa_counter counters[JVM_COUNTER_COUNT];
	struct opa_reading reading = reader->heading;
	reading.time_ns = time_in_archive(reader->sink, time_ns);
	reading.counters = counters;
	reading.program = values->program;
	uint64_t unix_ns = time_ns + host_time_ns(CLOCK_REALTIME) - host_time_ns(CLOCK_MONOTONIC);
	if (time_ns && values->started_unix_ms && values->started_unix_ms < unix_ns / NS_PER_MS)
		reading.uptime_ns = unix_ns - values->started_unix_ms * NS_PER_MS;
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++) {
		counters[reading.counter_count] = jvm_counter(i);
		counters[reading.counter_count].value = values->values[i];
		reading.counter_count += values->present >> i & 1;
	}
	opa_writer_add_reading(reader->sink->writer, &reading);
}

static void take_reading(struct counter_reader *reader, struct side_files *files,
			 struct hotspot *hotspot, bool is_last)
{
	if (reader->is_continued)
		write_counters(reader, &reader->last, 0);
	reader->is_continued = false;
	if (reader->counters_fd < 0 && reader->searches++ < MAX_SEARCHES)
		find_counter_file(reader, files);
	struct jvm_counters now = reader->last;
	bool has_bytes = reader->counters_fd >= 0 ? read_counter_file(reader)
						  : hotspot_read_counters(hotspot, &reader->bytes);
	if (has_bytes &&
	    !hsperfdata_parse(cursor_over(reader->bytes.items, reader->bytes.count), &now)) {
		/* While the JVM starts, it is still adding to the file. */
		if (!is_last)
			return;
		notes_add(&reader->sink->warnings,
			  "the counter file of the JVM in process %u is garbled or cut short: some "
			  "counters are missing, or end early",
			  files->pid);
	}
	if (has_bytes) {
		hotspot_complete_counters(hotspot, &now);
		reader->read_ns = host_time_ns(CLOCK_MONOTONIC);
	}
	/* Counters appear one by one. Each was 0 when the JVM started. */
	struct jvm_counters zeros = {.present = now.present & ~reader->last.present};
	if (zeros.present && reader->jvm_start_ns)
		write_counters(reader, &zeros, reader->jvm_start_ns);
	uint64_t locks;
	if (!(now.present >> JVM_INFLATIONS & 1) &&
	    file_read_at(reader->locks_fd, 0, &locks, sizeof(locks))) {
		now.values[JVM_CONTENDED_LOCKS] = le64toh(locks);
		zeros.present = 1U << JVM_CONTENDED_LOCKS;
		now.present |= zeros.present;
		if (reader->locks_start_ns)
			write_counters(reader, &zeros, reader->locks_start_ns);
		reader->locks_start_ns = 0;
	}
	/* Counters that were only in memory end where they were last read, not with the JVM. */
	if (is_last || memcmp(&now, &reader->last, sizeof(now)) != 0)
		write_counters(reader, &now,
			       reader->read_ns ? reader->read_ns : host_time_ns(CLOCK_MONOTONIC));
	reader->last = now;
}

void counter_reader_poll(struct counter_reader *reader, struct side_files *files,
			 struct hotspot *hotspot)
{
	take_reading(reader, files, hotspot, false);
}

static void write_calls(struct counter_reader *reader)
{
	AUTO(call_counts_deinit) struct call_counts counts = {0};
	bool is_sound = call_file_read(reader->calls_fd, &counts) &&
			counts.count >= reader->calls_before.count;
	ARRAY(struct opa_call_count) news = {0};
	for (size_t i = 0; i < counts.count; i++) {
		struct opa_call_count method = counts.items[i];
		struct opa_call_count *before = array_slot(&reader->calls_before, i);
		if (method.calls < before->calls || method.returns < before->returns) {
			is_sound = false;
			continue;
		}
		method.calls -= before->calls;
		method.returns -= before->returns;
		before->calls += method.calls;
		before->returns += method.returns;
		if (method.calls || method.returns)
			array_push(&news, method);
	}
	if (!is_sound)
		notes_add(&reader->sink->warnings,
			  "the call counts of process %ju are garbled or cut short: some methods "
			  "are missing",
			  (uintmax_t)reader->heading.pid);
	struct opa_reading reading = reader->heading;
	reading.time_ns = time_in_archive(reader->sink, host_time_ns(CLOCK_MONOTONIC));
	reading.calls = news.items;
	reading.call_count = news.count;
	opa_writer_add_reading(reader->sink->writer, &reading);
	array_deinit(&news);
}

void counter_reader_end_archive(struct counter_reader *reader, struct side_files *files,
				struct hotspot *hotspot)
{
	if (hotspot)
		take_reading(reader, files, hotspot, true);
	if (reader->calls_fd >= 0)
		write_calls(reader);
	reader->is_continued = true;
	reader->jvm_start_ns = 0;
}
