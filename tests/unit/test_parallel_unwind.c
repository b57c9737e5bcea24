/* Real stacks of this process, unwound by one thread and by several. */
#include <ucontext.h>

#include "record/os/proc_files.h"
#include "record/pipeline/pipeline.h"
#include "record/session/live_machine.h"
#include "tests/unit/support.h"

#ifdef __x86_64__
enum {
	STACKS = 24,
	BATCH = 200,
	ROUNDS = 20,
	/* In the order of the recorder's register mask. */
	BP = 6,
	SP = 7,
	IP = 8,
	REGISTER_COUNT = 17,
};

static struct perf_record *sample_here(void)
{
	static uint8_t stack[1 << 16];
	ucontext_t now;
	getcontext(&now);
	uint64_t registers[REGISTER_COUNT] = {[BP] = (uint64_t)now.uc_mcontext.gregs[REG_RBP],
					      [SP] = (uint64_t)now.uc_mcontext.gregs[REG_RSP],
					      [IP] = (uint64_t)now.uc_mcontext.gregs[REG_RIP]};
	AUTO_CLOSE int memory = proc_open_memory((uint32_t)getpid());
	ssize_t size = pread(memory, stack, sizeof(stack), (off_t)registers[SP]);
	assert_true(size > 0);
	return perf_record_copy(
		&(struct perf_record){.pid = (uint32_t)getpid(),
				      .tid = (uint32_t)getpid(),
				      .time_ns = 1,
				      .sample = {.register_abi = PERF_SAMPLE_REGS_ABI_64,
						 .registers = registers,
						 .register_count = REGISTER_COUNT,
						 .stack = stack,
						 .stack_size = (size_t)size}});
}

/* NOLINTNEXTLINE(misc-no-recursion): each depth is another stack */
__attribute__((noinline)) static void descend(struct perf_record **records, size_t left)
{
	if (left > 1)
		descend(records + 1, left - 1);
	*records = sample_here();
}

/* Returns how many stacks the pool unwound. */
static size_t transcribe(struct perf_record *const *records, unsigned threads,
			 struct transcript *ret)
{
	AUTO(scratch_destroy) struct scratch archive = scratch_create(NULL, 0);
	struct opa_writer *writer;
	assert_no_error(opa_writer_create(archive.fd, "scratch", &two_event_recording, &writer));
	AUTO(kernel_deinit) struct kernel kernel;
	kernel_init_unplaced(&kernel);
	struct pipeline pipeline;
	pipeline_init(&pipeline, &live_machine, writer, &kernel, &sampled_x86_64);
	pipeline_use_threads(&pipeline, threads);
	size_t by_pool = 0;
	uint64_t random = 1;
	for (size_t round = 0; round < ROUNDS; round++) {
		struct perf_record *batch[BATCH];
		for (size_t i = 0; i < BATCH; i++)
			batch[i] = records[random_below(&random, STACKS)];
		pipeline_apply_all(&pipeline, batch, BATCH);
		array_for_each(stack, &pipeline.parallel.stacks)
			by_pool += stack->process != NULL;
	}
	assert_int_equal(pipeline.totals.truncated_stacks, 0);
	pipeline_deinit(&pipeline);
	assert_no_error(opa_writer_finish(writer, 0, false));
	opa_writer_destroy(writer);
	transcript_read(ret, archive.path);
	return by_pool;
}
#endif

static void threads_change_no_result(void **state)
{
	(void)state;
#ifdef __x86_64__
	struct perf_record *records[STACKS];
	descend(records, STACKS);
	AUTO(transcript_deinit) struct transcript alone = {0};
	AUTO(transcript_deinit) struct transcript together = {0};
	assert_int_equal(transcribe(records, 1, &alone), 0);
	assert_true(transcribe(records, 4, &together) > BATCH * ROUNDS / 2);
	assert_int_equal(together.lines.count, BATCH * ROUNDS);
	AUTO(interner_deinit) struct interner distinct = {0};
	for (size_t i = 0; i < together.lines.count; i++) {
		assert_string_equal(together.lines.items[i], alone.lines.items[i]);
		assert_non_null(strstr(together.lines.items[i], "threads_change_no_result"));
		intern_string(&distinct, together.lines.items[i]);
	}
	assert_int_equal(distinct.keys.count, STACKS);
	for (size_t i = 0; i < STACKS; i++)
		free(records[i]);
#else
	skip();
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(threads_change_no_result)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
