#include "record/runtime/readings.h"

#include <sys/param.h>

#include "format/base/file.h"
#include "record/host.h"
#include "record/proc_files.h"

enum {
	/* A JVM makes its counter file within moments of loading libjvm.so, or never. */
	MAX_SEARCHES = 30
};

void readings_init(struct readings *readings, struct runtime_context *context)
{
	*readings = (struct readings){
		.context = context, .counters_fd = -1, .locks_fd = -1, .calls_fd = -1};
}

void readings_deinit(struct readings *readings)
{
	fd_close_at(&readings->counters_fd);
	fd_close_at(&readings->locks_fd);
	fd_close_at(&readings->calls_fd);
	call_counts_deinit(&readings->calls_before);
	array_deinit(&readings->bytes);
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

void readings_add_locks(struct readings *readings, int fd, uint64_t start_ns)
{
	if (keep_first(&readings->locks_fd, fd))
		readings->locks_start_ns = start_ns;
}

void readings_add_calls(struct readings *readings, int fd, bool is_new)
{
	if (!keep_first(&readings->calls_fd, fd) || is_new ||
	    call_file_read(fd, &readings->calls_before))
		return;
	notes_add(&readings->context->remarks,
		  "the call counts of process %ju were garbled or cut short at the start: they are "
		  "not used",
		  (uintmax_t)readings->heading.pid);
	close(fd);
	readings->calls_fd = -1;
	call_counts_deinit(&readings->calls_before);
	readings->calls_before = (struct call_counts){0};
}

/* The file is deleted at exit, but our descriptor then still gives the final values. */
static void find_counter_file(struct readings *readings, struct target *target)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	AUTO_FREE char *own_name = mem_printf("/%u", target->inner_pid);
	if (!proc_read(target->pid, "maps", &maps))
		return;
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);) {
		const char *directory = strstr(found.mapping.path, "/hsperfdata_");
		const char *name = directory ? strchr(directory + 1, '/') : NULL;
		if (!name || strcmp(name, own_name) != 0)
			continue;
		struct error *error =
			target_open_mapped(target, &found.mapping, &readings->counters_fd);
		error_destroy(error);
		return;
	}
}

static bool read_counter_file(struct readings *readings)
{
	struct stat status;
	if (fstat(readings->counters_fd, &status) != 0)
		return false;
	size_t size = MIN((size_t)status.st_size, HSPERFDATA_MAX_SIZE);
	readings->bytes.count = 0;
	array_reserve(&readings->bytes, size + 1);
	readings->bytes.count = size;
	return file_read_at(readings->counters_fd, 0, readings->bytes.items, size);
}

static void write_counters(struct readings *readings, const struct jvm_counters *values,
			   uint64_t time_ns)
{
	struct opa_counter counters[JVM_COUNTER_COUNT];
	struct opa_reading reading = readings->heading;
	reading.time_ns = time_in_archive(readings->context, time_ns);
	reading.counters = counters;
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++) {
		counters[reading.counter_count] = jvm_counter(i);
		counters[reading.counter_count].value = values->values[i];
		reading.counter_count += values->present >> i & 1;
	}
	opa_writer_add_reading(readings->context->writer, &reading);
}

static void take_reading(struct readings *readings, struct target *target, struct hotspot *hotspot,
			 bool is_last)
{
	if (readings->is_continued)
		write_counters(readings, &readings->last, 0);
	readings->is_continued = false;
	if (readings->counters_fd < 0 && readings->searches++ < MAX_SEARCHES)
		find_counter_file(readings, target);
	struct jvm_counters now = readings->last;
	bool has_bytes = readings->counters_fd >= 0
				 ? read_counter_file(readings)
				 : hotspot_read_counters(hotspot, &readings->bytes);
	if (has_bytes &&
	    !hsperfdata_parse(cursor_over(readings->bytes.items, readings->bytes.count), &now)) {
		/* While the JVM starts, it is still adding to the file. */
		if (!is_last)
			return;
		notes_add(&readings->context->remarks,
			  "the counter file of the JVM in process %u is garbled or cut short: some "
			  "counters are missing, or end early",
			  target->pid);
	}
	if (has_bytes) {
		hotspot_complete_counters(hotspot, &now);
		readings->read_ns = host_time_ns(CLOCK_MONOTONIC);
	}
	/* Counters appear one by one. Each was 0 when the JVM started. */
	struct jvm_counters zeros = {.present = now.present & ~readings->last.present};
	if (zeros.present && readings->jvm_start_ns)
		write_counters(readings, &zeros, readings->jvm_start_ns);
	uint64_t locks;
	if (!(now.present >> JVM_INFLATIONS & 1) &&
	    file_read_at(readings->locks_fd, 0, &locks, sizeof(locks))) {
		now.values[JVM_CONTENDED_LOCKS] = le64toh(locks);
		zeros.present = 1U << JVM_CONTENDED_LOCKS;
		now.present |= zeros.present;
		if (readings->locks_start_ns)
			write_counters(readings, &zeros, readings->locks_start_ns);
		readings->locks_start_ns = 0;
	}
	/* Counters that were only in memory end where they were last read, not with the JVM. */
	if (is_last || memcmp(&now, &readings->last, sizeof(now)) != 0)
		write_counters(readings, &now,
			       readings->read_ns ? readings->read_ns
						 : host_time_ns(CLOCK_MONOTONIC));
	readings->last = now;
}

void readings_poll(struct readings *readings, struct target *target, struct hotspot *hotspot)
{
	take_reading(readings, target, hotspot, false);
}

static void write_calls(struct readings *readings)
{
	AUTO(call_counts_deinit) struct call_counts counts = {0};
	bool is_sound = call_file_read(readings->calls_fd, &counts) &&
			counts.count >= readings->calls_before.count;
	ARRAY(struct opa_call_count) news = {0};
	for (size_t i = 0; i < counts.count; i++) {
		struct opa_call_count method = counts.items[i];
		struct opa_call_count *before = array_slot(&readings->calls_before, i);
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
		notes_add(&readings->context->remarks,
			  "the call counts of process %ju are garbled or cut short: some methods "
			  "are missing",
			  (uintmax_t)readings->heading.pid);
	struct opa_reading reading = readings->heading;
	reading.time_ns = time_in_archive(readings->context, host_time_ns(CLOCK_MONOTONIC));
	reading.calls = news.items;
	reading.call_count = news.count;
	opa_writer_add_reading(readings->context->writer, &reading);
	array_deinit(&news);
}

void readings_end_archive(struct readings *readings, struct target *target, struct hotspot *hotspot)
{
	if (hotspot)
		take_reading(readings, target, hotspot, true);
	if (readings->calls_fd >= 0)
		write_calls(readings);
	readings->is_continued = true;
	readings->jvm_start_ns = 0;
}
