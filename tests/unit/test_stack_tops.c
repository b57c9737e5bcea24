/* A thread's stack is copied up to its top, once a walk has found that, and no other is cut. */
#include <pthread.h>
#include <ucontext.h>

#include "record/capture/ring.h"
#include "record/os/proc_files.h"
#include "record/pipeline/pipeline.h"
#include "record/session/live_machine.h"
#include "tests/unit/support.h"

enum {
	TID = 4000123,
	COPIED = 8192,
	REGISTER_COUNT = 17,
	/* In the order of x86-64's samples. */
	BP = 6,
	SP = 7,
	IP = 8,
};

#define TOP UINT64_C(0x7f12345ff000)

/* What a ring hands on of a sample that has COPIED bytes of stack. */
static size_t drained_size(const struct stack_tops *tops, uint32_t tid, uint64_t stack_pointer)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t abi, registers[REGISTER_COUNT], room;
		uint8_t stack[COPIED];
		uint64_t filled;
	} sample = {.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(sample)},
		    .tid = tid,
		    .abi = PERF_SAMPLE_REGS_ABI_64,
		    .registers[SP] = stack_pointer,
		    .room = COPIED,
		    .filled = COPIED};
	size_t page = (size_t)getpagesize(), size = (size_t)2 * COPIED;
	AUTO_FREE struct perf_event_mmap_page *control = mem_zeroed(page + size, 1);
	memcpy((char *)control + page, &sample, sizeof(sample));
	control->data_head = sizeof(sample);
	struct event_set events = {0};
	struct ring ring = {.kind = SOURCE_SAMPLES,
			    .events = &events,
			    .control = control,
			    .size = size,
			    .sampled_cpu = &sampled_x86_64,
			    .tops = tops};
	events.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	events.attr.sample_regs_user = sampled_x86_64.register_mask;
	AUTO(sorter_deinit) struct sorter sorter = {0};
	ring_source(&ring).ops->read(&ring, &sorter);
	AUTO_FREE struct perf_record *record = sorter_take(&sorter, UINT64_MAX);
	return record ? record->sample.stack_size : 0;
}

static void only_its_own_top_ends_a_copy(void **state)
{
	(void)state;
	static struct stack_tops tops;
	assert_int_equal(drained_size(&tops, TID, TOP - 1000), COPIED);
	stack_tops_set(&tops, TID, TOP);
	assert_int_equal(drained_size(&tops, TID, TOP - 1000), 1000);
	assert_int_equal(drained_size(&tops, TID, TOP - COPIED - 8), COPIED);
	assert_int_equal(drained_size(&tops, TID, TOP), COPIED);
	assert_int_equal(drained_size(&tops, TID, TOP + 1000), COPIED);
	assert_int_equal(drained_size(&tops, TID + 1, TOP - 1000), COPIED);
	assert_int_equal(drained_size(&tops, TID + STACK_TOP_SLOTS, TOP - 1000), COPIED);
	stack_tops_set(&tops, TID, 0);
	assert_int_equal(drained_size(&tops, TID, TOP - 1000), COPIED);
}

#ifdef __x86_64__
struct self_sample {
	struct perf_record record;
	uint64_t registers[REGISTER_COUNT];
	uint8_t stack[1 << 16];
	uint64_t outer_frame;
};

static void *sample_self(void *context)
{
	struct self_sample *self = context;
	ucontext_t now;
	getcontext(&now);
	self->registers[BP] = (uint64_t)now.uc_mcontext.gregs[REG_RBP];
	self->registers[SP] = (uint64_t)now.uc_mcontext.gregs[REG_RSP];
	self->registers[IP] = (uint64_t)now.uc_mcontext.gregs[REG_RIP];
	self->outer_frame = (uintptr_t)__builtin_frame_address(0);
	int memory = proc_open_memory((uint32_t)getpid());
	ssize_t size = pread(memory, self->stack, sizeof(self->stack), (off_t)self->registers[SP]);
	close(memory);
	self->record = (struct perf_record){.pid = (uint32_t)getpid(),
					    .tid = TID,
					    .time_ns = 1,
					    .sample = {.register_abi = PERF_SAMPLE_REGS_ABI_64,
						       .registers = self->registers,
						       .register_count = REGISTER_COUNT,
						       .stack = self->stack,
						       .stack_size = (size_t)size}};
	return NULL;
}

static void walks_find_the_top_and_forget_it(void **state)
{
	(void)state;
	static struct self_sample self;
	static struct stack_tops tops;
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, sample_self, &self), 0);
	pthread_join(thread, NULL);
	AUTO(scratch_destroy) struct scratch archive = scratch_create(NULL, 0);
	struct opa_writer *writer;
	assert_no_error(opa_writer_create(archive.fd, "scratch", &two_event_recording, &writer));
	struct kernel kernel;
	kernel_init_unplaced(&kernel);
	struct pipeline pipeline;
	pipeline_init(&pipeline, &live_machine, writer, &kernel, &sampled_x86_64);
	pipeline.settings.tops = &tops;

	/* The first walk shows which frame is a thread's root. */
	size_t *size = &self.record.sample.stack_size, copied = *size;
	uint64_t sp = self.registers[SP];
	pipeline_apply(&pipeline, &self.record);
	pipeline_apply(&pipeline, &self.record);
	*size = stack_tops_trim(&tops, TID, sp, copied);
	assert_in_range(sp + *size, self.outer_frame + 1, self.outer_frame + 1024);
	assert_true(*size < copied);
	pipeline_apply(&pipeline, &self.record);
	assert_int_equal(pipeline.totals.samples, 3);
	assert_int_equal(pipeline.totals.truncated_stacks, 0);

	size_t trimmed = *size;
	*size = 8;
	pipeline_apply(&pipeline, &self.record);
	assert_int_equal(stack_tops_trim(&tops, TID, sp, copied), copied);
	*size = trimmed;
	pipeline_apply(&pipeline, &self.record);
	assert_int_equal(stack_tops_trim(&tops, TID, sp, copied), trimmed);
	self.record.kind = RECORDED_EXIT;
	pipeline_apply(&pipeline, &self.record);
	assert_int_equal(stack_tops_trim(&tops, TID, sp, copied), copied);

	pipeline_deinit(&pipeline);
	kernel_deinit(&kernel);
	opa_writer_destroy(writer);
}
#else
static void walks_find_the_top_and_forget_it(void **state)
{
	(void)state;
	print_message("# it takes its own registers, as x86-64 has them\n");
	skip();
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_its_own_top_ends_a_copy),
		cmocka_unit_test(walks_find_the_top_and_forget_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
