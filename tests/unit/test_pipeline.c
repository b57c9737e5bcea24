/* The recorder's pipeline, fed with invented records. */
#include <stdio.h>

#include "record/images/mapped_file.h"
#include "record/os/host.h"
#include "record/pipeline/pipeline.h"
#include "record/session/live_machine.h"
#include "tests/unit/support.h"

/* Above any real pid, so that nothing is learnt from /proc. */
enum {
	PARENT = 9000001,
	CHILD
};

static const char kallsyms[] = "ffffffff81000000 T _stext\n"
			       "ffffffff81000000 T first\n"
			       "ffffffff810000f0 t __pfx_second\n"
			       "ffffffff81000100 t second\n"
			       "ffffffff81000200 T _etext\n"
			       "ffffffffc0002000 t mod_later\t[mod]\n"
			       "ffffffffc0001000 t mod_work\t[mod]\n"
			       "ffffffffc0009000 t bpf_prog_1\t[bpf]\n";

struct rig {
	struct scratch archive, symbols;
	struct opa_writer *writer;
	struct kernel kernel;
	struct pipeline pipeline;
	uint64_t time_ns;
	struct transcript read;
};

static void rig_init(struct rig *rig, const char *symbols)
{
	*rig = (struct rig){.archive = scratch_create(NULL, 0),
			    .symbols = scratch_create(symbols, strlen(symbols))};
	assert_no_error(
		opa_writer_create(rig->archive.fd, "scratch", &two_event_recording, &rig->writer));
	kernel_init(&rig->kernel, rig->symbols.path, (struct identity){0});
	pipeline_init(&rig->pipeline, &live_machine, rig->writer, &rig->kernel, NULL);
}

static void rig_deinit(struct rig *rig)
{
	pipeline_deinit(&rig->pipeline);
	kernel_deinit(&rig->kernel);
	opa_writer_destroy(rig->writer);
	scratch_destroy(&rig->archive);
	scratch_destroy(&rig->symbols);
	transcript_deinit(&rig->read);
}

static void feed(struct rig *rig, uint32_t pid, struct perf_record record)
{
	record.pid = record.tid = pid;
	record.time_ns = ++rig->time_ns;
	pipeline_apply(&rig->pipeline, &record);
}

static void feed_name(struct rig *rig, uint32_t pid, const char *name, bool by_exec)
{
	feed(rig, pid, (struct perf_record){.kind = RECORDED_NAME, .name = {name, by_exec}});
}

static void feed_mapping(struct rig *rig, uint32_t pid, uint64_t start, uint64_t size,
			 const char *path)
{
	feed(rig, pid,
	     (struct perf_record){
		     .kind = RECORDED_MAPPING,
		     .mapping = {
			     .start = start, .size = size, .file_offset = 0x1000, .path = path}});
}

static void feed_sample(struct rig *rig, uint32_t pid, uint64_t ip)
{
	feed(rig, pid,
	     (struct perf_record){.kind = RECORDED_SAMPLE,
				  .sample = {.ip = ip, .in_kernel = ip >> 63}});
}

static void assert_samples(struct rig *rig, const char *const *expected, size_t count)
{
	pipeline_end_archive(&rig->pipeline);
	assert_no_error(opa_writer_finish(rig->writer, 0, false));
	transcript_read(&rig->read, rig->archive.path);
	assert_int_equal(rig->read.lines.count, count);
	for (size_t i = 0; i < count; i++)
		if (!strstr(rig->read.lines.items[i], expected[i]))
			fail_msg("\"%s\" lacks \"%s\"", rig->read.lines.items[i], expected[i]);
}

static void a_mapping_replaces_only_what_it_covers(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_name(&rig, PARENT, "a", true);
	feed_mapping(&rig, PARENT, 0x10000, 0x3000, "/none/a");
	feed_sample(&rig, PARENT, 0x11008);
	feed_mapping(&rig, PARENT, 0x11000, 0x1000, "/none/b (deleted)");
	for (uint64_t ip = 0x10008; ip < 0x14000; ip += 0x1000)
		feed_sample(&rig, PARENT, ip);
	static const char *const expected[] = {"/none/a+2008<", "/none/a+1008<", "/none/b+1008<",
					       "/none/a+3008<", "[unknown]+13008<"};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void fork_copies_exec_clears_and_a_rename_does_neither(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_name(&rig, PARENT, "a", true);
	feed_mapping(&rig, PARENT, 0x10000, 0x2000, "/none/a");
	feed(&rig, CHILD, (struct perf_record){.kind = RECORDED_FORK, .parent = {PARENT, PARENT}});
	feed_sample(&rig, CHILD, 0x11000);
	feed_name(&rig, CHILD, "renamed", false);
	feed_sample(&rig, CHILD, 0x11000);
	feed_name(&rig, CHILD, "b", true);
	feed_sample(&rig, CHILD, 0xffffffff81000010);
	feed_mapping(&rig, CHILD, 0x10000, 0x1000, "/none/b");
	feed_sample(&rig, CHILD, 0x11000);
	feed_sample(&rig, PARENT, 0x11000);
	static const char *const expected[] = {
		"9000002 a/a app=/none/a end=3 /none/a+2000<",
		"9000002 renamed/renamed app=/none/a end=3 /none/a+2000<",
		"9000002 b/b app=/none/b end=3 /proc/kallsyms+10<",
		"9000002 b/b app=/none/b end=3 [unknown]+11000<",
		"9000001 a/a app=/none/a end=3 /none/a+2000<",
	};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void kernel_frames_are_offsets_and_get_no_neighbours_name(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	static const uint64_t ips[] = {0xffffffff81000000, 0xffffffff810001ff, 0xffffffff81000200,
				       0xffffffffc0001010, 0xffffffffc0005000, 0xffffffffc0009000};
	for (size_t i = 0; i < COUNT_OF(ips); i++)
		feed_sample(&rig, PARENT, ips[i]);
	static const char *const expected[] = {"/proc/kallsyms+0<first 0 100>",
					       "/proc/kallsyms+1ff<second 100 100>",
					       "/no-vmlinux+0< ",
					       "[mod]+10<mod_work ",
					       "/no-vmlinux+0< ",
					       "/no-vmlinux+0< "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void hidden_kernel_addresses_give_no_names(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(
		&rig,
		"0000000000000000 T _stext\n0000000000000000 T first\n0000000000000000 T _etext\n");
	feed_sample(&rig, PARENT, 0xffffffff81000010);
	static const char *const expected[] = {"/no-vmlinux+0< "};
	assert_samples(&rig, expected, COUNT_OF(expected));
	assert_non_null(strstr(rig.kernel.nameless.stored.problem, "kptr_restrict"));
}

static void the_kernels_loss_and_throttle_records_are_stored(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	const struct perf_event_attr sampling = {.sample_period = 1000,
						 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
	const struct perf_event_attr changes = {.sample_type = sampling.sample_type};
	const struct {
		const struct perf_event_attr *attr;
		struct perf_event_header header;
		uint64_t words[5];
	} raw[] = {
		{&sampling, {PERF_RECORD_LOST, 0, 40}, {77, 12}},
		{&sampling, {PERF_RECORD_LOST_SAMPLES, 0, 32}, {30}},
		{&changes, {PERF_RECORD_LOST, 0, 40}, {77, 5}},
		{&sampling, {PERF_RECORD_THROTTLE, 0, 48}, {1, 77, 77}},
	};
	for (size_t i = 0; i < COUNT_OF(raw); i++) {
		struct perf_record record;
		assert_true(perf_record_decode(raw[i].attr, &raw[i].header, &record));
		feed(&rig, PARENT, record);
	}
	assert_samples(&rig, NULL, 0);
	assert_int_equal(rig.read.losses[OPA_LOST_SAMPLES], 42);
	assert_int_equal(rig.read.losses[OPA_LOST_RECORDS], 5);
	assert_int_equal(rig.read.losses[OPA_THROTTLES], 1);
}

static void feed_loss(struct rig *rig)
{
	feed(rig, PARENT,
	     (struct perf_record){.kind = RECORDED_LOSS, .loss = {OPA_LOST_RECORDS, 1, 0}});
}

static void mappings_are_read_again_after_records_were_lost(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	uint32_t self = (uint32_t)getpid();
	uint64_t ip = (uintptr_t)feed_sample;
	pipeline_add_running(&rig.pipeline, self);
	feed_mapping(&rig, self, ip, 0x1000, "/none/before");
	feed_loss(&rig);
	feed_sample(&rig, self, ip);
	static const char *const expected[] = {"<feed_sample "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void a_later_program_names_no_earlier_samples(void **state)
{
	(void)state;
	uint32_t self = (uint32_t)getpid();
	uint64_t ip = (uintptr_t)feed_sample;
	for (int is_exec_lost = 0; is_exec_lost <= 1; is_exec_lost++) {
		AUTO(rig_deinit) struct rig rig;
		rig_init(&rig, kallsyms);
		feed_name(&rig, self, "before", true);
		feed_mapping(&rig, self, ip, 0x1000, "/none/before");
		feed_loss(&rig);
		feed_sample(&rig, self, ip);
		feed_sample(&rig, self, ip);
		if (is_exec_lost) {
			rig.time_ns = host_time_ns(CLOCK_MONOTONIC);
		} else {
			feed_name(&rig, self, "after", true);
			feed_mapping(&rig, self, ip, 0x1000, "/none/after");
		}
		feed_sample(&rig, self, ip);
		static const char unnamed[] = "[unknown]/[unknown] app=[unknown] end=3 [unknown]+";
		const char *const expected[] = {
			unnamed, unnamed, is_exec_lost ? "<feed_sample " : "/none/after+1000<"};
		assert_samples(&rig, expected, COUNT_OF(expected));
	}
}

static void bpf_programs_are_listed_again_after_records_were_lost(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	rig.kernel.hears_of_new_code = true;
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	assert_int_equal(pwrite(rig.symbols.fd, "new", 3, strstr(kallsyms, "bpf_prog") - kallsyms),
			 3);
	feed_loss(&rig);
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	kernel_check_modules(&rig.kernel, "/none/modules");
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	rig.time_ns = host_time_ns(CLOCK_MONOTONIC);
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	static const char *const expected[] = {"<bpf_prog_1 ", "/no-vmlinux+0< ", "/no-vmlinux+0< ",
					       "<new_prog_1 "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void a_file_is_known_by_its_build_id_or_by_the_process_that_has_it(void **state)
{
	(void)state;
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
	struct elf_file *own, *found;
	assert_no_error(elf_file_open(path, &own));
	struct perf_record record = {.pid = (uint32_t)getpid(),
				     .time_ns = host_time_ns(CLOCK_MONOTONIC),
				     .mapping = {.path = path,
						 .device = own->status.st_dev,
						 .inode = own->status.st_ino + 1}};
	struct error *error = mapped_file_open(&record, path, &found);
	assert_non_null(error);
	error_destroy(error);
	record.mapping.device++;
	assert_no_error(mapped_file_open(&record, path, &found));
	elf_file_destroy(found);
	record.pid = PARENT;
	record.mapping.build_id = own->identity;
	assert_no_error(mapped_file_open(&record, path, &found));
	elf_file_destroy(found);
	elf_file_destroy(own);
}

static void huge_pages_and_shared_memory_are_anonymous(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	static const char *const paths[] = {"/anon_hugepage (deleted)", "/memfd:code (deleted)",
					    "/dev/shm/none/code (deleted)"};
	const char *expected[COUNT_OF(paths)];
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		feed_mapping(&rig, PARENT, 0x200000, 0x200000, paths[i]);
		feed_sample(&rig, PARENT, 0x200010);
		expected[i] = "anon (tgid:9000001 range:0x200000-0x3fffff)+10<";
	}
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void the_perf_map_of_a_seven_digit_pid_is_found(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	uint32_t pid = 5000000 + (uint32_t)getpid();
	AUTO_FREE char *path = mem_printf("/tmp/perf-%u.map", pid);
	FILE *map = fopen(path, "wx");
	assert_non_null(map);
	fputs("10000 20 compiled\n", map);
	fclose(map);
	feed_mapping(&rig, pid, 0x10000, 0x1000, "//anon");
	feed_sample(&rig, pid, 0x10010);
	pipeline_flush(&rig.pipeline);
	unlink(path);
	static const char *const expected[] = {"<compiled "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void processes_outside_the_pid_namespace_lend_each_other_nothing(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_name(&rig, 0, "outsider", true);
	feed_mapping(&rig, 0, 0x10000, 0x1000, "/none/a");
	feed_sample(&rig, 0, 0x10010);
	static const char *const expected[] = {
		"[unknown]/[unknown] app=[unknown] end=3 [unknown]+10010<"};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void a_guests_address_gets_no_name_of_ours(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_mapping(&rig, PARENT, 0x10000, 0x1000, "/none/a");
	const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP};
	const struct {
		struct perf_event_header header;
		uint64_t ip;
	} raw[] = {{{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_USER, 16}, 0x10010},
		   {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_GUEST_KERNEL, 16}, 0xffffffff81000010}};
	for (size_t i = 0; i < COUNT_OF(raw); i++) {
		struct perf_record record;
		assert_true(perf_record_decode(&attr, &raw[i].header, &record));
		feed(&rig, PARENT, record);
	}
	static const char *const expected[] = {"/no-vmlinux+0< ", "/no-vmlinux+0< "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void a_thread_with_two_events_for_one_job_is_counted_once(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	for (uint64_t i = 0; i < 6; i++)
		feed(&rig, PARENT,
		     (struct perf_record){.kind = RECORDED_SAMPLE,
					  .cpu = i >= 4,
					  .sample = {.ip = i, .source = 70 + (i + (i >= 4)) % 2}});
	static const char *const expected[] = {"[unknown]+0<", "[unknown]+2<", "[unknown]+4<"};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void a_process_is_known_while_the_kernel_takes_it_down(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	rig.pipeline.settings.is_by_cpu = true;
	feed_name(&rig, PARENT, "a", true);
	feed_mapping(&rig, PARENT, 0x10000, 0x2000, "/none/a");
	feed(&rig, PARENT, (struct perf_record){.kind = RECORDED_EXIT});
	feed_sample(&rig, PARENT, 0xffffffff81000010);
	rig.time_ns += 1000000000;
	feed_sample(&rig, CHILD, 0xffffffff81000010);
	assert_null(tasks_find_process(&rig.pipeline.tasks, PARENT));
	/* The second was never announced, and does not exist. */
	for (size_t sweeps = 0; sweeps < 2; sweeps++) {
		assert_non_null(tasks_find_process(&rig.pipeline.tasks, CHILD));
		tasks_sweep(&rig.pipeline.tasks);
	}
	assert_null(tasks_find_process(&rig.pipeline.tasks, CHILD));
	static const char *const expected[] = {"a/a app=/none/a", "app=[unknown]"};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void of_an_idle_cpu_only_its_interrupts_count(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, "ffffffff81000000 T _stext\nffffffff81000100 T default_idle\n"
		       "ffffffff81000200 T handle_softirqs\nffffffff81000300 T net_rx_action\n"
		       "ffffffff81000400 T _etext\n");
	const struct opa_event clock = {.weight_unit = OPA_TIME_UNIT};
	const struct opa_recording recording = {.events = &clock, .event_count = 1};
	rig.pipeline.settings =
		(struct pipeline_settings){.is_by_cpu = true, .recording = &recording};
	static const uint64_t chain[] = {PERF_CONTEXT_KERNEL, 0xffffffff81000310,
					 0xffffffff81000210, 0xffffffff81000110};
	feed_sample(&rig, 0, chain[3]);
	feed(&rig, 0,
	     (struct perf_record){.sample = {.ip = chain[1],
					     .in_kernel = true,
					     .chain = chain,
					     .chain_length = 4}});
	static const char *const expected[] = {
		"swapper/swapper app=/proc/kallsyms end=1 /proc/kallsyms+310<net_rx_action"};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static void an_image_that_nothing_maps_is_closed_in_time(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_mapping(&rig, PARENT, 0x10000, 0x1000, "/none/a");
	feed_mapping(&rig, PARENT, 0x10000, 0x1000, "/none/b");
	image_store_sweep(&rig.pipeline.images);
	feed_mapping(&rig, PARENT, 0x10000, 0x1000, "/none/c");
	for (size_t left = 2; left > 0; left--) {
		assert_int_equal(rig.pipeline.images.idle_count, left);
		image_store_sweep(&rig.pipeline.images);
	}
	assert_int_equal(rig.pipeline.images.idle_count, 0);
}

static void without_an_unwinder_the_kernels_chain_is_used(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	feed_name(&rig, PARENT, "a", true);
	feed_mapping(&rig, PARENT, 0x10000, 0x1000, "/none/a");
	feed_mapping(&rig, PARENT, 0x20000, 0x1000, "/none/libc.so.6");
	static const uint64_t chains[][5] = {
		{PERF_CONTEXT_USER, 0x10010, 0x10021, 0x20031, 0},
		{PERF_CONTEXT_USER, 0x10010, 0x10021, 0x77777, 0x20031}};
	for (size_t i = 0; i < COUNT_OF(chains); i++)
		feed(&rig, PARENT,
		     (struct perf_record){
			     .kind = RECORDED_SAMPLE,
			     .sample = {.ip = 0x10010, .chain = chains[i], .chain_length = 5}});
	/* With no names, nothing shows that libc's frame is the first of the stack. */
	static const char *const expected[] = {"end=9 /none/a+1010<", "end=9 /none/a+1010<"};
	assert_samples(&rig, expected, COUNT_OF(expected));
	assert_non_null(strstr(rig.read.lines.items[0], "/none/libc.so.6+1030<"));
	assert_non_null(strstr(rig.read.lines.items[1], "/none/a+1020<"));
	assert_null(strstr(rig.read.lines.items[1], "libc"));
}

static void bpf_programs_may_come_and_go(void **state)
{
	(void)state;
	AUTO(rig_deinit) struct rig rig;
	rig_init(&rig, kallsyms);
	rig.kernel.hears_of_new_code = true;
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	struct perf_record change = {.kind = RECORDED_KERNEL_CODE,
				     .kernel_code = {"bpf_prog_1", 0xffffffffc0009000, 64, true}};
	feed(&rig, PARENT, change);
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	change.kernel_code.name = "bpf_prog_2";
	change.kernel_code.is_gone = false;
	feed(&rig, PARENT, change);
	feed_sample(&rig, PARENT, 0xffffffffc0009010);
	static const char *const expected[] = {"<bpf_prog_1 ", "/no-vmlinux+0< ", "<bpf_prog_2 "};
	assert_samples(&rig, expected, COUNT_OF(expected));
}

static struct perf_record random_record(uint64_t *random, uint64_t time_ns, uint64_t chain[4])
{
	static const char *const paths[] = {"/none/a", "/none/b", "/none/c"};
	uint32_t pid = PARENT + (uint32_t)random_below(random, 8);
	struct perf_record record = {.pid = pid, .tid = pid, .time_ns = time_ns};
	uint64_t choice = random_below(random, 200);
	if (choice < 4) {
		record.kind = RECORDED_MAPPING;
		record.mapping = (struct perf_mapping){
			.start = 0x10000, .size = 0x1000, .path = paths[random_below(random, 3)]};
	} else if (choice < 5) {
		record.kind = RECORDED_FORK;
		record.parent.pid = record.parent.tid = pid ^ 1;
	} else if (choice < 6) {
		record.kind = RECORDED_EXIT;
	} else {
		chain[0] = PERF_CONTEXT_USER;
		for (size_t i = 1; i < 4; i++)
			chain[i] = 0x10001 + random_below(random, 20);
		record.sample =
			(struct perf_sample){.ip = chain[1], .chain = chain, .chain_length = 4};
	}
	return record;
}

static void threads_keep_up_with_changing_mappings(void **state)
{
	(void)state;
	struct rig rigs[2];
	size_t by_pool = 0;
	for (unsigned i = 0; i < COUNT_OF(rigs); i++) {
		struct rig *rig = &rigs[i];
		rig_init(rig, kallsyms);
		pipeline_use_threads(&rig->pipeline, 1 + 3 * i);
		uint64_t random = 1;
		for (int round = 0; round < 50; round++) {
			struct perf_record *batch[100];
			for (size_t j = 0; j < COUNT_OF(batch); j++) {
				uint64_t chain[4];
				struct perf_record record =
					random_record(&random, ++rig->time_ns, chain);
				batch[j] = perf_record_copy(&record);
			}
			pipeline_apply_all(&rig->pipeline, batch, COUNT_OF(batch));
			array_for_each(stack, &rig->pipeline.parallel.stacks)
				by_pool += stack->process != NULL;
			for (size_t j = 0; j < COUNT_OF(batch); j++)
				free(batch[j]);
		}
	}
	assert_no_error(opa_writer_finish(rigs[0].writer, 0, false));
	transcript_read(&rigs[0].read, rigs[0].archive.path);
	assert_samples(&rigs[1], rigs[0].read.lines.items, rigs[0].read.lines.count);
	assert_true(by_pool > 2000);
	for (size_t i = 0; i < COUNT_OF(rigs); i++)
		rig_deinit(&rigs[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_replaces_only_what_it_covers),
		cmocka_unit_test(fork_copies_exec_clears_and_a_rename_does_neither),
		cmocka_unit_test(kernel_frames_are_offsets_and_get_no_neighbours_name),
		cmocka_unit_test(hidden_kernel_addresses_give_no_names),
		cmocka_unit_test(the_kernels_loss_and_throttle_records_are_stored),
		cmocka_unit_test(mappings_are_read_again_after_records_were_lost),
		cmocka_unit_test(a_later_program_names_no_earlier_samples),
		cmocka_unit_test(bpf_programs_are_listed_again_after_records_were_lost),
		cmocka_unit_test(a_file_is_known_by_its_build_id_or_by_the_process_that_has_it),
		cmocka_unit_test(huge_pages_and_shared_memory_are_anonymous),
		cmocka_unit_test(the_perf_map_of_a_seven_digit_pid_is_found),
		cmocka_unit_test(processes_outside_the_pid_namespace_lend_each_other_nothing),
		cmocka_unit_test(a_guests_address_gets_no_name_of_ours),
		cmocka_unit_test(a_thread_with_two_events_for_one_job_is_counted_once),
		cmocka_unit_test(a_process_is_known_while_the_kernel_takes_it_down),
		cmocka_unit_test(of_an_idle_cpu_only_its_interrupts_count),
		cmocka_unit_test(an_image_that_nothing_maps_is_closed_in_time),
		cmocka_unit_test(without_an_unwinder_the_kernels_chain_is_used),
		cmocka_unit_test(bpf_programs_may_come_and_go),
		cmocka_unit_test(threads_keep_up_with_changing_mappings),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
