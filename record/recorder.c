#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>

#include "format/base/text.h"
#include "record/host.h"

/* With the tenth of a second that a sample can wait in its ring, it is on disk within a second. */
enum {
	FLUSH_INTERVAL_NS = 880 * 1000 * 1000,
	READING_INTERVAL_NS = 50 * 1000 * 1000,
	TICK_NS = 1000
};

static void describe(struct recorder *recorder, const struct recorder_request *request)
{
	struct opa_recording *recording = &recorder->recording;
	size_t word_count = 0;
	while (request->command[word_count])
		word_count++;
	recording->recorder = "opkit " OPKIT_VERSION;
	recording->command =
		arena_take(&recorder->arena,
			   text_join_command((const char *const *)request->command, word_count));
	recording->cpu_count = recorder->sampler.cpu_count;
	recording->start_unix_ns = host_time_ns(CLOCK_REALTIME);
	recording->tick_ns = TICK_NS;
	recording->default_split = request->default_split;
	recording->stack_copy_size = recorder->sampler.samples.sample_stack_user;
	recording->vmlinux = request->vmlinux;
	recording->events = &recorder->sampler.event;
	recording->event_count = 1;
}

struct error *recorder_init(struct recorder *recorder, const struct recorder_request *request,
			    pid_t pid, struct notes *notes)
{
	*recorder = (struct recorder){.output = {.fd = -1, .size_before = -1}};
	host_describe(&recorder->arena, &recorder->recording);
	const struct sampled_cpu *cpu =
		request->walks_stacks ? sampled_cpu_of(recorder->recording.machine) : NULL;
	if (request->walks_stacks && !cpu)
		notes_add(notes, "recording without call graphs: opkit cannot walk stacks on %s",
			  recorder->recording.machine);
	const struct sampler_request wanted = {pid, request->frequency_hz,
					       cpu ? cpu->register_mask : 0};
	TRY(sampler_init(&recorder->sampler, &wanted, notes));
	describe(recorder, request);
	TRY(output_init(&recorder->output, &request->output));
	const char *path = arena_strdup(&recorder->arena, recorder->output.path);
	TRY(opa_writer_create(recorder->output.fd, path, &recorder->recording, &recorder->writer));
	kernel_init(&recorder->kernel, "/proc/kallsyms", host_kernel_build_id());
	pipeline_init(&recorder->pipeline, recorder->writer, &recorder->kernel, cpu);
	recorder->start_ns = host_time_ns(CLOCK_MONOTONIC);
	/* Early, so that even a recorder that is killed at once leaves something. */
	recorder->next_flush_ns = recorder->start_ns + FLUSH_INTERVAL_NS / 2;
	return drain_create(&recorder->sampler, &recorder->drain);
}

void recorder_deinit(struct recorder *recorder)
{
	drain_destroy(recorder->drain);
	pipeline_deinit(&recorder->pipeline);
	kernel_deinit(&recorder->kernel);
	opa_writer_destroy(recorder->writer);
	output_deinit(&recorder->output);
	sampler_deinit(&recorder->sampler);
	array_deinit(&recorder->batch);
	arena_deinit(&recorder->arena);
}

static void apply_ready_records(struct recorder *recorder)
{
	drain_take(recorder->drain, &recorder->batch);
	array_for_each(record, &recorder->batch) {
		pipeline_apply(&recorder->pipeline, *record);
		drain_release(recorder->drain, *record);
	}
	recorder->batch.count = 0;
}

struct error *recorder_run_until(struct recorder *recorder, int fd)
{
	struct pollfd polled[] = {{fd, POLLIN, 0}, {drain_ready_fd(recorder->drain), POLLIN, 0}};
	while (!polled[0].revents) {
		uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
		if (now_ns >= recorder->next_reading_ns) {
			recorder->next_reading_ns = now_ns + READING_INTERVAL_NS;
			recorder->has_jvm = pipeline_read_counters(&recorder->pipeline);
			drain_set_prompt(recorder->drain, recorder->has_jvm);
		}
		if (now_ns >= recorder->next_flush_ns) {
			recorder->next_flush_ns = now_ns + FLUSH_INTERVAL_NS;
			pipeline_settle(&recorder->pipeline);
			struct error *error = opa_writer_flush(recorder->writer);
			if (error) {
				drain_stop(recorder->drain);
				return error;
			}
		}
		uint64_t wake_ns = MIN(recorder->next_flush_ns,
				       recorder->has_jvm ? recorder->next_reading_ns : UINT64_MAX);
		poll(polled, COUNT_OF(polled), (int)((wake_ns - now_ns) / 1000000) + 1);
		apply_ready_records(recorder);
	}
	return NULL;
}

struct error *recorder_finish(struct recorder *recorder)
{
	uint64_t duration_ns = host_time_ns(CLOCK_MONOTONIC) - recorder->start_ns;
	drain_stop(recorder->drain);
	apply_ready_records(recorder);
	pipeline_finish(&recorder->pipeline);
	TRY(opa_writer_finish(recorder->writer, duration_ns, false));
	/* Network file systems report a full disk only when a descriptor is closed. */
	int duplicate = dup(recorder->output.fd);
	if (duplicate >= 0 && close(duplicate) != 0)
		return error_from_errno("cannot write %s", recorder->output.path);
	return NULL;
}
