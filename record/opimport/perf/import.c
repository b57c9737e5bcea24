#include "record/opimport/perf/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/archive/losses.h"
#include "format/archive/types.h"
#include "format/archive/writer.h"
#include "format/base/expansion.h"
#include "format/base/file.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/progress.h"
#include "format/base/text.h"
#include "format/jit/code_file.h"
#include "record/images/address_space.h"
#include "record/images/kernel.h"
#include "record/opimport/perf/events.h"
#include "record/opimport/perf/header.h"
#include "record/opimport/perf/header_read.h"
#include "record/opimport/perf/kernel.h"
#include "record/opimport/perf/machine.h"
#include "record/opimport/perf/reader.h"
#include "record/opimport/perf/samples.h"
#include "record/os/host.h"
#include "record/pipeline/pipeline.h"
#include "record/pipeline/tasks.h"
#include "record/runtime/archive_sink.h"
#include "record/stream/perf_record.h"

enum {
	TICK_NS = 1000,
	RECORDS_BETWEEN_PROGRESS = 1 << 8,
	RECORDS_BETWEEN_FLUSHES = 1 << 16,
};

struct replay {
	struct import *import;
	const char *name; /* of the input, for messages */
	struct perf_header header;
	struct perf_reader reader;
	struct perf_machine machine;
	struct opa_recording recording;
	struct opa_writer *writer;
	struct kernel kernel;
	struct pipeline pipeline;
	struct map renamed_pids; /* with no mapping since */
	uint64_t unplaced_samples;
};

static void replay_deinit(struct replay *replay)
{
	if (replay->writer)
		pipeline_deinit(&replay->pipeline);
	opa_writer_destroy(replay->writer);
	kernel_deinit(&replay->kernel);
	perf_machine_deinit(&replay->machine);
	perf_reader_deinit(&replay->reader);
	perf_header_deinit(&replay->header);
	map_deinit(&replay->renamed_pids);
	progress_clear();
}

/* In the pipe form, the header is complete by the time that the first record is released. */
static struct error *begin_archive(struct replay *replay)
{
	struct import *import = replay->import;
	TRY(perf_events_store(&replay->header, replay->reader.is_surveyed, replay->name));
	perf_machine_begin(&replay->machine, replay->reader.first_ns);
	struct opa_recording *recording = &replay->recording;
	*recording = replay->header.recording;
	if (!*recording->cpu_model)
		recording->cpu_model = *recording->machine ? recording->machine : "unknown";
	recording->tick_ns = TICK_NS;
	recording->start_unix_ns = perf_machine_start_unix_ns(&replay->machine);
	recording->target = OPA_TARGET_RUNNING;
	/* The same file is the same recording, however often it is imported. */
	if (replay->reader.first_ns % 1000 && *recording->host)
		recording->id = replay->reader.first_ns ^
				(uint64_t)crc32_z(0, (const Bytef *)recording->host,
						  strlen(recording->host))
					<< 32;
	array_for_each(event, &replay->header.events) {
		recording->stack_copy_size =
			MAX(recording->stack_copy_size, event->attr.sample_stack_user);
		if (event->attr.enable_on_exec)
			recording->target = OPA_TARGET_COMMAND;
	}
	TRY(opa_writer_create(import->output.fd, import->output.path, recording, &replay->writer));
	struct pipeline *pipeline = &replay->pipeline;
	pipeline_init(pipeline, &replay->machine.machine, NULL, &replay->kernel, NULL);
	pipeline->images.search = import->search;
	pipeline->settings = (struct pipeline_settings){.is_by_cpu = true,
							.keeps_idle_time = true,
							.recording = recording,
							.notes = &import->notes};
	pipeline_begin_archive(pipeline, replay->writer, replay->reader.first_ns);
	return NULL;
}

/* perf's name for a thread that was never announced. */
static void name_if_new(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	const struct thread *known = map_get(&tasks->thread_by_tid, tid).pointer;
	if (!pid || (known && known->process->pid == pid))
		return;
	char name[TASK_NAME_SIZE];
	snprintf(name, sizeof(name), ":%d", (int)tid);
	thread_rename(tasks_thread(tasks, pid, tid), name);
}

/* Nothing marks the program of a process that was running already, nor an exec before Linux 3.16.
 */
static void choose_application(struct replay *replay, const struct perf_record *record)
{
	struct process *process = tasks_find_process(&replay->pipeline.tasks, record->pid);
	bool may_follow_exec = map_get(&replay->renamed_pids, record->pid).number;
	if (may_follow_exec)
		map_remove(&replay->renamed_pids, record->pid);
	if (!process || (process->application && !may_follow_exec))
		return;
	const struct mapping *mapping = address_space_find(&process->space, record->mapping.start);
	if (mapping && mapping->image->stored.kind == OPA_IMAGE_FILE &&
	    !path_is_jitdump(mapping->image->stored.path) &&
	    !strstr(path_base_name(mapping->image->stored.path), ".so"))
		process_set_application(process, mapping->image);
}

static struct error *apply(struct replay *replay, struct perf_record *record)
{
	struct pipeline *pipeline = &replay->pipeline;
	const struct perf_event *event = &replay->header.events.items[record->event];
	if (record->kind == RECORDED_MAPPING && record->pid == PERF_KERNEL_PID)
		return perf_kernel_place(&replay->kernel, &replay->machine,
					 replay->import->kallsyms_path, &record->mapping);
	if (record->kind == RECORDED_SAMPLE && !event->is_stored) {
		replay->reader.unusable_records++;
		return NULL;
	}
	if (record->kind == RECORDED_SAMPLE) {
		pipeline->sampled_cpu = perf_sampled_cpu(&replay->header, &event->attr);
		name_if_new(&pipeline->tasks, record->pid, record->tid);
		replay->unplaced_samples += record->sample.in_kernel && !replay->kernel.core_region;
	} else if (record->kind == RECORDED_NAME && record->pid == record->tid &&
		   !event->attr.comm_exec) {
		map_put_number(&replay->renamed_pids, record->pid, 1);
	}
	if (record->kind == RECORDED_MAPPING)
		perf_machine_check_build_id(&replay->machine, record);
	record->event = event->number;
	replay->machine.now_ns = MAX(replay->machine.now_ns, record->time_ns);
	pipeline_apply(pipeline, record);
	if (record->kind == RECORDED_MAPPING)
		choose_application(replay, record);
	return NULL;
}

static void remark_on_input(struct replay *replay)
{
	struct notes *warnings = &replay->pipeline.sink.warnings;
	const struct perf_reader *reader = &replay->reader;
	const char *name = replay->name;
	if (replay->header.is_unfinished)
		notes_add(warnings,
			  "perf did not finish %s: its last samples, its build-ids and the "
			  "description of the machine are missing",
			  name);
	if (reader->stream.flaw)
		notes_add(warnings, "%s %s: only what came before was imported", name,
			  reader->stream.flaw);
	else if (replay->header.flaw)
		notes_add(warnings, "%s %s", name, replay->header.flaw);
	if (reader->unusable_records)
		notes_add(warnings,
			  "%" PRIu64 " samples or mappings in %s are garbled or of no known event, "
			  "and were left out",
			  reader->unusable_records, name);
	if (replay->header.is_unfinished || reader->stream.flaw || reader->unusable_records)
		opa_writer_mark_salvaged(replay->writer);
	if (reader->stream.has_trace)
		notes_add(warnings,
			  "the processor trace in %s was not imported; perf inject --itrace turns "
			  "one into samples",
			  name);
	if (reader->guest_samples)
		notes_add(
			warnings,
			"%" PRIu64
			" samples are of a virtual machine or a hypervisor, and count as [unknown]",
			reader->guest_samples);
	if (replay->unplaced_samples)
		notes_add(warnings,
			  "%" PRIu64
			  " samples are in a kernel that perf did not map, and count as [unknown]",
			  replay->unplaced_samples);
}

/* Names can be found at a later report, but the stack copies are gone by then. */
static void note_missing_builds(const struct replay *replay)
{
	const struct perf_machine *machine = &replay->machine;
	if (!replay->recording.stack_copy_size || !replay->pipeline.totals.truncated_stacks)
		return;
	for (size_t i = 0; i < machine->found_paths.count; i++)
		if (!machine->found_paths.items[i]) {
			notes_add(&replay->import->notes,
				  "warning: builds that perf recorded were not found, such as %s; "
				  "stacks "
				  "stay cut in them unless you import again with --image-path",
				  (const char *)machine->sought.keys.items[i].bytes +
					  sizeof(struct identity));
			return;
		}
}

static struct error *end_archive(struct replay *replay)
{
	struct pipeline *pipeline = &replay->pipeline;
	remark_on_input(replay);
	pipeline_end_archive(pipeline);
	note_missing_builds(replay);
	replay->import->samples += pipeline->totals.samples;
	losses_note(&replay->import->notes, pipeline->totals.samples, pipeline->totals.losses);
	return opa_writer_finish(replay->writer,
				 time_in_archive(&pipeline->sink, replay->machine.now_ns), false);
}

static struct error *replay_from(struct replay *replay, int fd)
{
	TRY(perf_header_init(&replay->header, fd, replay->name));
	TRY(perf_reader_init(&replay->reader, &replay->header, fd, replay->name));
	for (uint64_t count = 1;; count++) {
		AUTO_FREE struct perf_record *record = perf_reader_next(&replay->reader);
		TRY(expansion_check(&replay->reader.stream.expansion, replay->name));
		if (!replay->writer)
			TRY(begin_archive(replay));
		if (!record)
			return end_archive(replay);
		TRY(apply(replay, record));
		if (count % RECORDS_BETWEEN_PROGRESS == 0)
			progress_show("importing", replay->reader.stream.offset,
				      (uint64_t)replay->header.input.st_size);
		if (count % RECORDS_BETWEEN_FLUSHES == 0) {
			pipeline_flush(&replay->pipeline);
			TRY(opa_writer_flush(replay->writer));
		}
	}
}

bool perf_is_directory(const char *path)
{
	AUTO_FREE char *inside = mem_printf("%s/data", path);
	struct stat status;
	return stat(inside, &status) == 0 && S_ISREG(status.st_mode);
}

struct error *perf_import(struct import *import)
{
	bool is_piped = strcmp(import->input_path, "-") == 0;
	AUTO_FREE char *path = mem_printf("%s%s", import->input_path,
					  perf_is_directory(import->input_path) ? "/data" : "");
	AUTO_CLOSE int fd =
		is_piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno("cannot read %s", path);
	if (isatty(fd))
		return error_create("the input is a terminal; pipe perf record -o - into opimport");
	if (import->kallsyms_path) {
		struct stat status;
		AUTO_CLOSE int list = -1;
		TRY(file_open_regular(import->kallsyms_path, &status, &list));
	}
	/* Every binary stays open while a process maps it. */
	host_allow_most_descriptors();
	AUTO(replay_deinit)
	struct replay replay = {.import = import, .name = is_piped ? "the input" : path};
	kernel_init_unplaced(&replay.kernel);
	perf_machine_init(&replay.machine, &replay.header, &import->search);
	replay.machine.trusts_binaries = import->trusts_binaries;
	return replay_from(&replay, fd);
}
