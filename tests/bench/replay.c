/*
 * Usage: replay COMMAND...
 * Samples the command, keeps its records in memory, and replays its samples through the pipeline as
 * fast as that goes. Prints lines of a name and a number of samples a second.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "format/archive/writer.h"
#include "format/base/thread_pool.h"
#include "record/os/host.h"
#include "record/os/launcher.h"
#include "record/session/live_machine.h"
#include "record/session/recorder.h"

enum {
	REPLAYED_SAMPLES = 1000000
};

struct capture {
	struct target target;
	struct sampler sampler;
	const struct sampled_cpu *cpu;
	struct opa_recording recording;
	struct record_list all, samples;
	struct arena arena;
};

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "replay: %s\n", error->message);
		exit(1);
	}
}

/* Exits are left out, so that the processes are still known in later rounds. */
static void keep_ready_records(struct capture *capture, struct drain *drain)
{
	struct record_list batch = {0};
	drain_take(drain, &batch);
	array_for_each(record, &batch) {
		if ((*record)->kind != RECORDED_EXIT)
			array_push(&capture->all, perf_record_copy(*record));
		if ((*record)->kind == RECORDED_MAPPING)
			(*array_last(&capture->all))->mapping.pinned_fd = 0;
		if ((*record)->kind == RECORDED_SAMPLE)
			array_push(&capture->samples, *array_last(&capture->all));
		drain_release(drain, *record);
	}
	array_deinit(&batch);
}

static void capture_command(struct capture *capture, char **command)
{
	AUTO(launcher_deinit) struct launcher launcher;
	check(launcher_init(&launcher, command));
	array_push(&capture->target.pids, (uint32_t)launcher.pid);
	host_describe(&capture->arena, &capture->recording);
	capture->cpu = sampled_cpu_of(capture->recording.machine);
	const struct sampler_request request = {.target = &capture->target,
						.has_call_graphs = true,
						.cpu = capture->cpu,
						.may_use_bpf = true};
	check(sampler_init(&capture->sampler, &request, NULL));
	capture->recording.tick_ns = 1000;
	capture->recording.events = capture->sampler.stored;
	capture->recording.event_count = 1;
	struct drain *drain = NULL;
	check(drain_create(&capture->sampler.sources, (struct drain_settings){.thread_count = 1},
			   &drain));
	check(launcher_release(&launcher));
	while (!launcher.has_ended) {
		if (poll(&(struct pollfd){launcher.signal_fd, POLLIN, 0}, 1, 20) > 0)
			launcher_handle_signal(&launcher);
		keep_ready_records(capture, drain);
	}
	drain_destroy(drain);
}

static void report(const char *name, unsigned threads, size_t samples, uint64_t start_ns)
{
	printf("%s%.0u %.0f\n", name, threads,
	       (double)samples * 1e9 / (double)(host_time_ns(CLOCK_MONOTONIC) - start_ns));
}

struct copier {
	const struct capture *capture;
	unsigned threads;
	size_t done;
	struct sorter gathered[THREAD_POOL_MAX_SIZE];
};

static void copy_share(void *context, unsigned worker)
{
	struct copier *copier = context;
	const struct record_list *samples = &copier->capture->samples;
	for (size_t i = worker; i < PIPELINE_BATCH; i += copier->threads) {
		const struct perf_record *record =
			samples->items[(copier->done + i) % samples->count];
		sorter_add(&copier->gathered[worker], record->time_ns, perf_record_copy(record));
	}
}

/* What the drain does with each sample. */
static void replay_copying(const struct capture *capture, unsigned threads)
{
	struct thread_pool *pool = thread_pool_create(threads);
	struct copier copier = {.capture = capture, .threads = thread_pool_size(pool)};
	AUTO(sorter_deinit) struct sorter sorter = {0};
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	for (; copier.done < REPLAYED_SAMPLES; copier.done += PIPELINE_BATCH) {
		thread_pool_run(pool, copy_share, &copier);
		for (unsigned worker = 0; worker < threads; worker++)
			sorter_move(&sorter, &copier.gathered[worker]);
		for (void *item; (item = sorter_take(&sorter, UINT64_MAX));)
			free(item);
	}
	report("copying", threads, copier.done, start_ns);
	for (unsigned worker = 0; worker < threads; worker++)
		sorter_deinit(&copier.gathered[worker]);
	thread_pool_destroy(pool);
}

/* The part that threads share, alone. */
static void replay_walking(const struct capture *capture, struct pipeline *pipeline)
{
	AUTO(parallel_unwind_deinit)
	struct parallel_unwind parallel = {.pool = thread_pool_create(1)};
	const struct stack_sources sources = {.sampled_cpu = capture->cpu,
					      .kernel = pipeline->kernel,
					      .unmapped = &pipeline->unmapped};
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	size_t done = 0;
	while (done < REPLAYED_SAMPLES) {
		size_t first = done % capture->samples.count;
		size_t count = MIN(capture->samples.count - first, PIPELINE_BATCH);
		parallel_unwind_run(&parallel, &pipeline->tasks, &sources,
				    capture->samples.items + first, count);
		done += count;
	}
	report("walking", 0, done, start_ns);
}

static void replay(const struct capture *capture, unsigned threads)
{
	AUTO_CLOSE int fd = memfd_create("archive", MFD_CLOEXEC);
	struct opa_writer *writer = NULL;
	check(opa_writer_create(fd, "the archive", &capture->recording, &writer));
	AUTO(kernel_deinit) struct kernel kernel;
	kernel_init(&kernel, "/proc/kallsyms", host_kernel_build_id());
	struct pipeline pipeline;
	pipeline_init(&pipeline, &live_machine, writer, &kernel, capture->cpu);
	pipeline_use_threads(&pipeline, threads);
	array_for_each(record, &capture->all)
		pipeline_apply(&pipeline, *record);
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	size_t done = 0;
	while (done < REPLAYED_SAMPLES) {
		size_t first = done % capture->samples.count;
		size_t count = MIN(capture->samples.count - first, PIPELINE_BATCH);
		pipeline_apply_all(&pipeline, capture->samples.items + first, count);
		done += count;
	}
	check(opa_writer_flush(writer));
	report("threads", threads, done, start_ns);
	if (threads == 1)
		replay_walking(capture, &pipeline);
	pipeline_deinit(&pipeline);
	opa_writer_destroy(writer);
}

int main(int argc, char **argv)
{
	static struct capture capture;
	if (argc < 2)
		return 2;
	capture_command(&capture, argv + 1);
	if (!capture.samples.count)
		return 1;
	recorder_tune_allocator(THREAD_POOL_MAX_SIZE);
	for (unsigned threads = 1;
	     threads <= MIN(capture.sampler.cores.count, THREAD_POOL_MAX_SIZE); threads *= 2) {
		replay_copying(&capture, threads);
		replay(&capture, threads);
	}
	return 0;
}
