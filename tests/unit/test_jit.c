/* The readers of JIT side files, and JIT code in archives, on invented input. */
#include "format/jit/call_file.h"
#include "format/jit/code_file.h"
#include "format/jit/hsperfdata.h"
#include "format/jit/java_name.h"
#include "format/jit/protocol.h"
#include "record/runtime/hotspot/counter_reader.h"

#include "record/runtime/jitdump/deferred_symbols.h"
#include "tests/unit/support.h"

#define SECOND UINT64_C(1000000000)

static void assert_java(const char *raw, const char *declaration, const char *plain)
{
	AUTO_FREE char *tidy = mem_strdup(raw);
	java_name_tidy(tidy);
	AUTO_FREE char *full = java_name(tidy, JAVA_DECLARATION);
	AUTO_FREE char *brief = java_name(tidy, JAVA_PLAIN);
	assert_string_equal(full ? full : "none", declaration);
	assert_string_equal(brief ? brief : "none", plain);
}

static void java_names_read_as_in_the_source(void **state)
{
	(void)state;
	assert_java("LHot;churn(JI)J", "long Hot.churn(long, int)", "Hot.churn");
	assert_java("La/B$C;<init>([[Ljava/lang/String;Z)V",
		    "void a.B$C.<init>(java.lang.String[][], boolean)", "a.B$C.<init>");
	assert_java("LA$$Lambda.0x01;get()[B", "byte[] A$$Lambda.get()", "A$$Lambda.get");
	assert_java("LA;\xc3\xa9\xed\xa0\xb5\xed\xb2\xb3()V", "void A.\u00e9\U0001d4b3()",
		    "A.\u00e9\U0001d4b3");
	const char *const others[] = {
		"",         "L",        "LA;",    "LA;f(",     "LA;f()",
		"LA;f(Q)V", "LA;f()VV", "LA;()V", "LA;f(LB)V", "LazyCompile:*f a.js:1"};
	for (size_t i = 0; i < COUNT_OF(others); i++)
		assert_java(others[i], "none", "none");
}

static void put_words(struct buffer *out, size_t size, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_put_uint(out, words[i], size);
}

#define PUT(out, size, ...)                                   \
	put_words(out, size, (const uint64_t[]){__VA_ARGS__}, \
		  COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void put_dump_header(struct buffer *out, uint64_t flags)
{
	PUT(out, 4, JITDUMP_MAGIC, 1, JITDUMP_HEADER_SIZE, 62, 0, 1);
	PUT(out, 8, 0, flags);
}

struct made_code {
	uint64_t addr, size, from_ns, until_ns;
};

static void put_load(struct buffer *out, const struct made_code *code, size_t number)
{
	AUTO_FREE char *name = mem_printf("%zu", number);
	PUT(out, 4, JITDUMP_LOAD, 56 + strlen(name) + 1);
	PUT(out, 8, code->from_ns, 0, code->addr, code->addr, code->size, number);
	buffer_put_string(out, name);
	PUT(out, 4, JITDUMP_SCOPES, 24 + 10);
	PUT(out, 8, code->from_ns, code->addr);
	buffer_put_bytes(out, "\1f\0s\0\0\1\0", 8);
	PUT(out, 1, 0x80 | number % 100, 1);
}

struct naming_rig {
	struct scratch archive, dump;
	struct archive_sink sink;
	struct jit_image image;
	struct deferred_symbols names;
	struct opa_image anonymous;
	struct opa_function nameless;
	struct opa_task task;
	struct arena arena;
};

enum {
	AREA_START = 0x10000,
	AREA_SIZE = 4096
};

static void rig_init(struct naming_rig *rig)
{
	static const struct code_range area = {0, AREA_SIZE, AREA_START};
	*rig = (struct naming_rig){.archive = scratch_create(NULL, 0),
				   .dump = scratch_create(NULL, 0)};
	assert_no_error(opa_writer_create(rig->archive.fd, "scratch", &two_event_recording,
					  &rig->sink.writer));
	jit_image_init(&rig->image, "1.jo", 0);
	rig->names =
		(struct deferred_symbols){.sink = &rig->sink, .image = &rig->image, .runtime = 1};
	deferred_symbols_add_file(
		&rig->names, code_file_create(&jitdump_format, dup(rig->dump.fd), "dump", NULL));
	rig->anonymous = (struct opa_image){
		.kind = OPA_IMAGE_ANONYMOUS, .path = "anon", .layout = {&area, 1}};
	rig->nameless = (struct opa_function){.image = &rig->anonymous, .name = ""};
	rig->task = (struct opa_task){.pid = 1, .runtime = 1, .application = &rig->anonymous};
}

static void rig_sample(struct naming_rig *rig, uint64_t addr, uint64_t time_ns)
{
	struct opa_frame *frame = arena_zeroed(&rig->arena, sizeof(*frame));
	*frame = (struct opa_frame){.function = &rig->nameless, .offset = addr - AREA_START};
	const struct opa_sample sample = {.time_ns = time_ns, .task = &rig->task};
	opa_writer_add_sample(rig->sink.writer, &sample, OPA_UNWIND_WHOLE, &frame, 1);
	deferred_symbols_note(&rig->names, addr, time_ns, true);
}

/* Hands some of the bytes that are waiting to the file. */
static void rig_write_dump(struct naming_rig *rig, struct buffer *waiting, size_t size)
{
	assert_int_equal(write(rig->dump.fd, waiting->items, size), size);
	memmove(waiting->items, waiting->items + size, waiting->count -= size);
}

static struct opa_reader *rig_finish(struct naming_rig *rig)
{
	deferred_symbols_flush(&rig->names, true);
	assert_no_error(opa_writer_finish(rig->sink.writer, 0, false));
	struct opa_reader *reader = NULL;
	assert_no_error(opa_reader_create(rig->archive.path, &reader));
	opa_writer_destroy(rig->sink.writer);
	deferred_symbols_deinit(&rig->names);
	scratch_destroy(&rig->archive);
	scratch_destroy(&rig->dump);
	arena_deinit(&rig->arena);
	return reader;
}

static const struct opa_frame *next_name(struct opa_reader *reader, struct opa_read_sample *read)
{
	assert_true(opa_reader_next(reader, read));
	return opa_reader_rename(reader, read->segment->frames.items[read->leaf], &read->sample);
}

static void assert_named_as_it_was(struct opa_reader *reader, const struct made_code *made,
				   size_t count)
{
	struct opa_read_sample read;
	const struct opa_frame *named = next_name(reader, &read);
	uint64_t addr = AREA_START + read.segment->frames.items[read.leaf]->offset;
	uint64_t time_ns = read.sample.time_ns;
	while (count && (addr - made[count - 1].addr >= made[count - 1].size ||
			 time_ns < made[count - 1].from_ns || time_ns >= made[count - 1].until_ns))
		count--;
	assert_int_equal(named ? strtoul(named->function->name, NULL, 10) + 1 : 0, count);
	if (!named || !count)
		return;
	assert_int_equal(named->function->run_addr + named->offset - named->function->start, addr);
	assert_int_equal(named->scopes->items[0].line, 128 + (count - 1) % 100);
}

/* The dump arrives in pieces of any size, however long after the samples, which span segments. */
static void each_sample_gets_the_code_that_was_there(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++) {
		uint64_t random = seed;
		struct naming_rig rig;
		rig_init(&rig);
		AUTO(buffer_deinit) struct buffer waiting = {0};
		put_dump_header(&waiting, 0);
		struct made_code made[600];
		size_t count = 0, samples = 0;
		for (uint64_t time_ns = 1000000; time_ns <= 600000000; time_ns += 1000000) {
			uint64_t choice = random_below(&random, 100);
			uint64_t addr = AREA_START + 64 * random_below(&random, 16);
			if (choice < 15) {
				made[count] = (struct made_code){
					addr, 1 + random_below(&random, 400), time_ns, UINT64_MAX};
				put_load(&waiting, &made[count], count);
				count++;
			} else if (choice < 20 && count && made[count - 1].until_ns == UINT64_MAX) {
				made[count - 1].until_ns = time_ns;
				PUT(&waiting, 4, JITDUMP_UNLOAD, 24);
				PUT(&waiting, 8, time_ns, made[count - 1].addr);
			} else if (choice < 26) {
				rig_write_dump(&rig, &waiting,
					       random_below(&random, waiting.count + 1));
				deferred_symbols_flush(&rig.names, false);
			} else if (choice < 27) {
				opa_writer_end_segment(rig.sink.writer);
			} else {
				rig_sample(&rig, addr + 8, time_ns);
				samples++;
			}
		}
		rig_write_dump(&rig, &waiting, waiting.count);
		struct opa_reader *reader = rig_finish(&rig);
		while (samples--)
			assert_named_as_it_was(reader, made, count);
		assert_false(opa_reader_next(reader, &(struct opa_read_sample){0}));
		assert_no_error(opa_reader_check(reader));
		opa_reader_destroy(reader);
	}
}

static void only_an_agents_code_is_taken_to_be_announced_late(void **state)
{
	(void)state;
	for (int is_late = 0; is_late <= 1; is_late++) {
		struct naming_rig rig;
		rig_init(&rig);
		AUTO(buffer_deinit) struct buffer dump = {0};
		put_dump_header(&dump, is_late ? JITDUMP_FLAG_ANNOUNCED_LATE : 0);
		put_load(&dump, &(struct made_code){AREA_START, 16, 3 * SECOND, 0}, 0);
		rig_sample(&rig, AREA_START, SECOND);
		rig_sample(&rig, AREA_START, 3 * SECOND - 5000000);
		rig_write_dump(&rig, &dump, dump.count);
		struct opa_reader *reader = rig_finish(&rig);
		struct opa_read_sample read;
		assert_null(next_name(reader, &read));
		assert_int_equal(next_name(reader, &read) != NULL, is_late);
		opa_reader_destroy(reader);
	}
}

static void rig_add_file(struct naming_rig *rig, const struct made_code *code, size_t number,
			 struct notes *notes)
{
	AUTO(buffer_deinit) struct buffer dump = {0};
	put_dump_header(&dump, 0);
	put_load(&dump, code, number);
	deferred_symbols_add_file(&rig->names,
				  code_file_create(&jitdump_format,
						   scratch_create(dump.items, dump.count).fd,
						   "more", notes));
}

static void a_file_that_was_taken_over_goes_first_and_leaves_its_names(void **state)
{
	(void)state;
	struct naming_rig rig;
	rig_init(&rig);
	AUTO(notes_deinit) struct notes notes = {0};
	rig.names.files.items[0]->notes = &notes;
	const struct made_code made[] = {{AREA_START, 16, 1000, UINT64_MAX},
					 {AREA_START + 16, 16, 2000, UINT64_MAX},
					 {AREA_START + 32, 16, 3000, UINT64_MAX}};
	AUTO(buffer_deinit) struct buffer dump = {0};
	put_dump_header(&dump, 0);
	put_load(&dump, &made[0], 0);
	rig_write_dump(&rig, &dump, dump.count);
	rig_add_file(&rig, &made[1], 1, &notes);
	put_load(&dump, &made[2], 2);
	assert_int_equal(write(rig.names.files.items[1]->fd, dump.items, dump.count), dump.count);
	rig_sample(&rig, made[2].addr, SECOND);
	for (int i = 0; i < 20; i++)
		rig_add_file(&rig, &made[1], 1, &notes);
	rig_sample(&rig, made[0].addr, 2 * SECOND);
	assert_null(notes_take(&notes));
	for (uint64_t i = 0; i < 7; i++)
		rig_add_file(&rig, &(struct made_code){AREA_START + 64, 16, 4000 + i, 0}, 3,
			     &notes);
	assert_non_null(strstr(notes_take(&notes), "dump names no later samples"));
	struct opa_reader *reader = rig_finish(&rig);
	for (int i = 0; i < 2; i++)
		assert_named_as_it_was(reader, made, COUNT_OF(made));
	opa_reader_destroy(reader);
}

static void names_that_come_too_late_are_remarked_on(void **state)
{
	(void)state;
	struct naming_rig rig;
	rig_init(&rig);
	AUTO(notes_deinit) struct notes notes = {0};
	rig.names.files.items[0]->notes = &notes;
	for (int segment = 0; segment < 3; segment++) {
		rig_sample(&rig, AREA_START, SECOND);
		for (uint64_t addr = 1; segment == 1 && addr <= 1 << 18; addr++)
			deferred_symbols_note(&rig.names, addr, SECOND, false);
		opa_writer_end_segment(rig.sink.writer);
	}
	assert_null(notes_take(&notes));
	rig_add_file(&rig, &(struct made_code){AREA_START, 16, 1000, 0}, 0, &notes);
	opa_reader_destroy(rig_finish(&rig));
	assert_non_null(strstr(notes_take(&notes), "the oldest samples may lack names"));
}

static void put_counter(struct buffer *out, const char *name, uint64_t value)
{
	size_t size = strlen(name) + 1;
	PUT(out, 4, 20 + size + 8, 20, 0, 'J', 20 + size);
	buffer_put_string(out, name);
	PUT(out, 8, value);
}

static void put_counter_file(struct buffer *out)
{
	PUT(out, 4, 0xc0c0feca, 0x01000201, 0, 0, 0, 0, 32, 5);
	put_counter(out, "sun.os.hrt.frequency", 1000);
	put_counter(out, "sun.rt._sync_ContendedLockAttempts", 323);
	put_counter(out, "sun.gc.collector.0.time", 2);
	put_counter(out, "sun.gc.collector.1.time", 3);
	put_counter(out, "sun.gc.collector.1.lastEntryTime", 9);
}

static void a_cut_counter_file_gives_only_what_is_sound(void **state)
{
	(void)state;
	AUTO(buffer_deinit) struct buffer file = {0};
	put_counter_file(&file);
	struct jvm_counters read;
	assert_true(hsperfdata_parse(cursor_over(file.items, file.count), &read));
	assert_int_equal(__builtin_popcountll(read.present), 2);
	for (size_t i = 0; i < JVM_COUNTER_COUNT; i++)
		if (strcmp(jvm_counter(i).name, "gc.time") == 0)
			assert_int_equal(read.values[i], 5000000);
	for (size_t size = 0; size < file.count; size++) {
		assert_false(hsperfdata_parse(cursor_over(file.items, size), &read));
		assert_int_equal(read.present & ~(1U << JVM_CONTENDED_LOCKS), 0);
		assert_int_equal(read.values[JVM_CONTENDED_LOCKS], read.present ? 323 : 0);
	}
	assert_int_equal(read.present, 1U << JVM_CONTENDED_LOCKS);
}

static void a_cut_call_file_gives_only_what_is_sound(void **state)
{
	(void)state;
	AUTO(buffer_deinit) struct buffer bytes = {0};
	PUT(&bytes, 4, CALLS_MAGIC, 2);
	PUT(&bytes, 8, UINT64_C(1) << 40, 7);
	struct scratch file = scratch_create(bytes.items, 8);
	assert_int_equal(pwrite(file.fd, bytes.items + 8, 16, CALLS_COUNTS_AT), 16);
	assert_int_equal(pwrite(file.fd, "\1LA;f()V\0\0LA;", 13, CALLS_NAMES_AT), 13);
	AUTO(call_counts_deinit) struct call_counts counts = {0};
	assert_false(call_file_read(file.fd, &counts));
	assert_int_equal(counts.count, 1);
	assert_string_equal(counts.items[0].function, "LA;f()V");
	assert_true(counts.items[0].calls == UINT64_C(1) << 40 && counts.items[0].returns == 7 &&
		    counts.items[0].may_be_low);
	scratch_destroy(&file);
}

static void set_calls(int fd, uint64_t method_count, uint64_t first, uint64_t second)
{
	AUTO(buffer_deinit) struct buffer bytes = {0};
	PUT(&bytes, 4, CALLS_MAGIC, method_count);
	PUT(&bytes, 8, first, first, second, second);
	assert_int_equal(pwrite(fd, bytes.items, 8, 0), 8);
	assert_int_equal(pwrite(fd, bytes.items + 8, 32, CALLS_COUNTS_AT), 32);
	assert_int_equal(pwrite(fd, "\0LA;f()V\0\0LA;g()V", 18, CALLS_NAMES_AT), 18);
}

static void add_calls(void *total, const struct opa_reading *reading)
{
	for (size_t i = 0; i < reading->call_count; i++)
		*(uint64_t *)total += reading->calls[i].calls;
}

/* The calls that an archive gets, if it ends now. */
static uint64_t calls_written(struct counter_reader *readings)
{
	struct scratch archive = scratch_create(NULL, 0);
	struct opa_writer **writer = &readings->sink->writer;
	assert_no_error(opa_writer_create(archive.fd, "scratch", &two_event_recording, writer));
	counter_reader_end_archive(readings, NULL, NULL);
	assert_no_error(opa_writer_finish(*writer, 0, false));
	opa_writer_destroy(*writer);
	struct opa_reader *reader = NULL;
	assert_no_error(opa_reader_create(archive.path, &reader));
	uint64_t calls = 0;
	opa_reader_listen(reader,
			  (struct opa_listener){.on_reading = add_calls, .context = &calls});
	assert_false(opa_reader_next(reader, &(struct opa_read_sample){0}));
	opa_reader_destroy(reader);
	scratch_destroy(&archive);
	return calls;
}

static void calls_from_before_an_archive_never_count_in_it(void **state)
{
	(void)state;
	struct archive_sink sink = {0};
	AUTO(counter_reader_deinit) struct counter_reader readings;
	counter_reader_init(&readings, &sink);
	readings.heading = (struct opa_reading){.runtime = 1, .pid = 1, .process_name = "java"};
	struct scratch file = scratch_create(NULL, 0);
	counter_reader_add_calls(&readings, dup(file.fd), false);
	set_calls(file.fd, 2, 100, 1000);
	assert_int_equal(calls_written(&readings), 0);
	assert_non_null(strstr(notes_take(&sink.warnings), "they are not used"));

	counter_reader_add_calls(&readings, file.fd, false);
	set_calls(file.fd, 1, 101, 1000);
	assert_int_equal(calls_written(&readings), 1);
	set_calls(file.fd, 2, 50, 1020);
	assert_int_equal(calls_written(&readings), 20);
	set_calls(file.fd, 2, 104, 1020);
	assert_int_equal(calls_written(&readings), 3);
	assert_non_null(strstr(notes_take(&sink.warnings), "some methods are missing"));
	notes_deinit(&sink.warnings);
}

/* Returns how many pieces could be described. */
static size_t read_code_file(const struct code_format *format, const struct buffer *bytes)
{
	struct scratch scratch = scratch_create(bytes->items, bytes->count);
	struct code_file *file = code_file_create(format, dup(scratch.fd), "file", NULL);
	code_file_update(file, SECOND, true);
	AUTO(arena_deinit) struct arena arena = {0};
	size_t described = 0;
	array_for_each(piece, &file->index.pieces) {
		struct code_description description;
		if (!format->describe(file, piece, &arena, &description))
			continue;
		assert_true(*description.name);
		const struct opa_scopes *scopes = code_description_scopes(&description, 0);
		assert_true(!scopes || (scopes->count && scopes->items[scopes->count - 1].source));
		described++;
	}
	code_file_destroy(file);
	scratch_destroy(&scratch);
	return described;
}

static void garbled_side_files_are_survived(void **state)
{
	(void)state;
	uint64_t random = 7;
	size_t described = 0;
	for (int round = 0; round < 2000; round++) {
		struct buffer files[3] = {{0}};
		put_dump_header(&files[0], 0);
		for (size_t i = 0; i < 4; i++) {
			put_load(&files[0], &(struct made_code){AREA_START, 16, 5, 0}, i);
			buffer_put_bytes(&files[1], "10000 10 name\n", 14);
		}
		put_counter_file(&files[2]);
		for (size_t i = 0; i < COUNT_OF(files); i++) {
			for (uint64_t flips = random_below(&random, 4); flips > 0; flips--)
				files[i].items[random_below(&random, files[i].count)] =
					(uint8_t)random_next(&random);
			files[i].count -= random_below(&random, 4)
						  ? 0
						  : random_below(&random, files[i].count);
		}
		described += read_code_file(&jitdump_format, &files[0]) +
			     read_code_file(&perf_map_format, &files[1]);
		hsperfdata_parse(cursor_over(files[2].items, files[2].count),
				 &(struct jvm_counters){0});
		for (size_t i = 0; i < COUNT_OF(files); i++)
			array_deinit(&files[i]);
	}
	/* Most of what is sound is still used. */
	assert_in_range(described, 2000 * 4, 2000 * 8 - 1);
}

static struct code_file *map_of_repeats(const char *line, size_t count, struct notes *notes)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	for (size_t i = 0; i < count; i++)
		buffer_put_text(&text, line);
	buffer_put_bytes(&text, "1000 8 last\n", 12);
	AUTO(scratch_destroy) struct scratch map = scratch_create(text.items, text.count);
	struct code_file *file = code_file_create(&perf_map_format, dup(map.fd), "map", notes);
	code_file_update(file, 1, true);
	return file;
}

static void garbage_and_crowded_addresses_cost_bounded_work(void **state)
{
	(void)state;
	AUTO(notes_deinit) struct notes notes = {0};
	struct code_file *file = map_of_repeats("\n", 65536, &notes);
	assert_int_equal(file->index.pieces.count, 0);
	assert_non_null(strstr(notes_take(&notes), "passes the limit"));
	code_file_destroy(file);

	file = map_of_repeats("1000 8 earlier\n", 20000, &notes);
	file->index.is_unordered = true;
	struct piece_list found = {0};
	code_index_find(&file->index, 0x1000, 0, &found);
	assert_int_equal(found.count, 16384);
	array_deinit(&found);
	code_file_destroy(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(java_names_read_as_in_the_source),
		cmocka_unit_test(each_sample_gets_the_code_that_was_there),
		cmocka_unit_test(only_an_agents_code_is_taken_to_be_announced_late),
		cmocka_unit_test(a_cut_counter_file_gives_only_what_is_sound),
		cmocka_unit_test(a_file_that_was_taken_over_goes_first_and_leaves_its_names),
		cmocka_unit_test(names_that_come_too_late_are_remarked_on),
		cmocka_unit_test(calls_from_before_an_archive_never_count_in_it),
		cmocka_unit_test(a_cut_call_file_gives_only_what_is_sound),
		cmocka_unit_test(garbled_side_files_are_survived),
		cmocka_unit_test(garbage_and_crowded_addresses_cost_bounded_work),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
