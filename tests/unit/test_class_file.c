/* The rewriter, on a class whose bytes before and after are worked out from the specification. */
#include "agent/mtrace/rewrite.h"
#include "tests/unit/support.h"

#define BE16(value) (uint8_t)((uint16_t)(value) >> 8), (uint8_t)(value)
#define BE32(value) BE16((uint32_t)(value) >> 16), BE16(value)
#define PROBE(callee) 0x13, BE16(METHOD_NUMBER), 0xb8, BE16(callee), 0, 0
#define PUT(out, ...) bytes_put(out, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

enum constant_index {
	NAME = 1,
	RUN,
	FINALIZE,
	VOID,
	CODE,
	FRAMES,
	LINES,
	VARIABLES,
	ANNOTATIONS,
	INTRINSIC,
	THIS_CLASS,
	A_LONG,
	CONSTANT_COUNT = A_LONG + 2,
	/* What the rewriter adds. */
	ON_CALL = CONSTANT_COUNT + 5,
	ON_RETURN = CONSTANT_COUNT + 8,
	METHOD_NUMBER,
};

enum {
	NUMBER = 0x123456
};

/* Bodies of Code: limits, instructions, two handlers, and tables. The unknown table is dropped. */
/* clang-format off */
static const uint8_t old_code[] = {
	BE16(2), BE16(1), BE32(68),
	/*  0 new          */ 0xbb, BE16(THIS_CLASS),
	/*  3 ifeq 0       */ 0x99, BE16(-3),
	/*  6 return       */ 0xb1,
	/*  7 tableswitch  */ 0xaa, BE32(60), BE32(-1), BE32(0), BE32(-1), BE32(21),
	/* 28 ireturn      */ 0xac,
	/* 29 lookupswitch */ 0xab, 0, 0, BE32(-29), BE32(1), BE32(0xb1b1), BE32(38),
	/* 48 wide iinc    */ 0xc4, 0x84, BE16(0), BE16(0xb1b1),
	/* 54 goto_w 6     */ 0xc8, BE32(-48),
	/* 59 ifnull 67    */ 0xc6, BE16(8),
	/* 62 invokeinterface */ 0xb9, 0xb1, 0xb1, 0xb1, 0,
	/* 67 areturn      */ 0xb0,
	BE16(2), BE16(0), BE16(6), BE16(29), BE16(0),
	BE16(28), BE16(68), BE16(7), BE16(THIS_CLASS),
	BE16(4),
	BE16(FRAMES), BE32(22), BE16(4),
	/*  0 same         */ 0,
	/*  6 full         */ 255, BE16(5), BE16(1), 7, BE16(THIS_CLASS), BE16(1), 8, BE16(0),
	/*  7 append       */ 252, BE16(0), 1,
	/* 67 one item     */ 64 + 59, 5,
	BE16(NAME), BE32(2), BE16(6),
	BE16(LINES), BE32(10), BE16(2), BE16(0), BE16(100), BE16(28), BE16(101),
	BE16(VARIABLES), BE32(22), BE16(2),
	BE16(0), BE16(68), BE16(RUN), BE16(VOID), BE16(0),
	BE16(7), BE16(22), BE16(RUN), BE16(VOID), BE16(1),
};

static const uint8_t new_code[] = {
	BE16(3), BE16(1), BE32(100),
	/*  0              */ PROBE(ON_CALL),
	/*  8 new          */ 0xbb, BE16(THIS_CLASS),
	/* 11 ifeq 8       */ 0x99, BE16(-3),
	/* 14              */ PROBE(ON_RETURN), 0xb1,
	/* 23 tableswitch  */ 0xaa, BE32(68), BE32(-1), BE32(0), BE32(-9), BE32(21),
	/* 44              */ PROBE(ON_RETURN), 0xac,
	/* 53 lookupswitch */ 0xab, 0, 0, BE32(-45), BE32(1), BE32(0xb1b1), BE32(38),
	/* 72 wide iinc    */ 0xc4, 0x84, BE16(0), BE16(0xb1b1),
	/* 78 goto_w 14    */ 0xc8, BE32(-64),
	/* 83 ifnull 91    */ 0xc6, BE16(8),
	/* 86 invokeinterface */ 0xb9, 0xb1, 0xb1, 0xb1, 0,
	/* 91              */ PROBE(ON_RETURN), 0xb0,
	BE16(2), BE16(8), BE16(14), BE16(53), BE16(0),
	BE16(44), BE16(100), BE16(23), BE16(THIS_CLASS),
	BE16(3),
	BE16(FRAMES), BE32(24), BE16(4),
	/*  8 same         */ 8,
	/* 14 full         */ 255, BE16(5), BE16(1), 7, BE16(THIS_CLASS), BE16(1), 8, BE16(8),
	/* 23 append       */ 252, BE16(8), 1,
	/* 91 one item     */ 247, BE16(67), 5,
	BE16(LINES), BE32(10), BE16(2), BE16(0), BE16(100), BE16(44), BE16(101),
	BE16(VARIABLES), BE32(22), BE16(2),
	BE16(0), BE16(100), BE16(RUN), BE16(VOID), BE16(0),
	BE16(23), BE16(30), BE16(RUN), BE16(VOID), BE16(1),
};

/* @Sample(run = {@Sample(run = Sample.run), 1}) @IntrinsicCandidate */
static const uint8_t annotations[] = {
	BE16(2),
	BE16(NAME), BE16(1), BE16(RUN), '[', BE16(2),
	'@', BE16(NAME), BE16(1), BE16(RUN), 'e', BE16(NAME), BE16(RUN),
	'J', BE16(A_LONG),
	BE16(INTRINSIC), BE16(0),
};
/* clang-format on */

static void put_utf8(struct bytes *out, const char *text)
{
	PUT(out, CONSTANT_UTF8, BE16(strlen(text)));
	bytes_put_string(out, text);
}

static void put_added_constants(struct bytes *out)
{
	put_utf8(out, "java/lang/OpkitCalls");
	PUT(out, CONSTANT_CLASS, BE16(CONSTANT_COUNT));
	put_utf8(out, "(I)V");
	for (int method = ON_CALL; method <= ON_RETURN; method += 3) {
		put_utf8(out, method == ON_CALL ? "onCall" : "onReturn");
		PUT(out, CONSTANT_NAME_AND_TYPE, BE16(method - 2), BE16(CONSTANT_COUNT + 2));
		PUT(out, CONSTANT_METHOD, BE16(CONSTANT_COUNT + 1), BE16(method - 1));
	}
	PUT(out, CONSTANT_INTEGER, BE32(NUMBER));
}

/* It has a field, and three methods: one with the code above, a native one, an empty finalizer. */
static struct bytes sample_class(bool is_rewritten)
{
	static const char *const texts[] = {"Sample",
					    "run",
					    "finalize",
					    "()V",
					    "Code",
					    "StackMapTable",
					    "LineNumberTable",
					    "LocalVariableTable",
					    "RuntimeVisibleAnnotations",
					    "Ljdk/internal/vm/annotation/IntrinsicCandidate;"};
	struct bytes out = {0};
	PUT(&out, BE32(0xcafebabe), BE32(69),
	    BE16(is_rewritten ? METHOD_NUMBER + 1 : CONSTANT_COUNT));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		put_utf8(&out, texts[i]);
	PUT(&out, CONSTANT_CLASS, BE16(NAME), CONSTANT_LONG, BE32(1), BE32(2));
	if (is_rewritten)
		put_added_constants(&out);
	PUT(&out, BE16(0x21), BE16(THIS_CLASS), BE16(0), BE16(1), BE16(THIS_CLASS));
	PUT(&out, BE16(1), BE16(0), BE16(RUN), BE16(VOID), BE16(0));

	size_t code_size = is_rewritten ? sizeof(new_code) : sizeof(old_code);
	PUT(&out, BE16(3), BE16(0), BE16(RUN), BE16(VOID), BE16(2), BE16(CODE), BE32(code_size));
	bytes_put(&out, is_rewritten ? new_code : old_code, code_size);
	PUT(&out, BE16(ANNOTATIONS), BE32(sizeof(annotations)));
	bytes_put(&out, annotations, sizeof(annotations));
	PUT(&out, BE16(0x100), BE16(NAME), BE16(VOID), BE16(0));
	PUT(&out, BE16(0), BE16(FINALIZE), BE16(VOID), BE16(1), BE16(CODE), BE32(13), BE16(0),
	    BE16(1), BE32(1), 0xb1, BE16(0), BE16(0));
	PUT(&out, BE16(1), BE16(NAME), BE32(1), 42);
	return out;
}

struct outcome {
	struct bytes rewritten;
	const char *class_problem, *method_problem;
	size_t numbered, intrinsics;
};

static void outcome_deinit(struct outcome *outcome)
{
	bytes_deinit(&outcome->rewritten);
}

static bool wants_all(void *context, const struct method_name *name)
{
	(void)context, (void)name;
	return true;
}

static const char *give_number(void *context, const struct member *method, uint32_t *ret)
{
	struct outcome *outcome = context;
	outcome->numbered++;
	outcome->intrinsics += method->is_intrinsic_candidate;
	*ret = NUMBER;
	return NULL;
}

static void note_unchanged(void *context, const struct method_name *name, const char *reason)
{
	(void)name;
	((struct outcome *)context)->method_problem = reason;
}

static struct outcome rewrite(const uint8_t *bytes, size_t size)
{
	/* A block of just this size lets the sanitizer see any read beyond it. */
	AUTO_FREE uint8_t *copy = memcpy(mem_check(malloc(size ? size : 1)), bytes, size);
	struct outcome outcome = {0};
	const struct rewrite_client client = {wants_all, give_number, note_unchanged, &outcome};
	AUTO(class_file_deinit) struct class_file file;
	outcome.class_problem = class_file_init(&file, copy, size);
	if (!outcome.class_problem)
		outcome.class_problem = rewrite_class(&file, &client, &outcome.rewritten);
	return outcome;
}

static void assert_rewritten_sample(const struct outcome *outcome)
{
	AUTO(bytes_deinit) struct bytes expected = sample_class(true);
	assert_null(outcome->class_problem);
	assert_null(outcome->method_problem);
	assert_int_equal(outcome->rewritten.size, expected.size);
	assert_memory_equal(outcome->rewritten.data, expected.data, expected.size);
}

static void every_offset_follows_its_instruction(void **state)
{
	const struct bytes *sample = *state;
	AUTO(outcome_deinit) struct outcome outcome = rewrite(sample->data, sample->size);
	assert_rewritten_sample(&outcome);
	assert_int_equal(outcome.numbered, 1);
	assert_int_equal(outcome.intrinsics, 1);
}

static void assert_sound_and_not_rewritten_again(const struct bytes *rewritten)
{
	AUTO(outcome_deinit) struct outcome again = rewrite(rewritten->data, rewritten->size);
	assert_null(again.class_problem);
	assert_int_equal(again.numbered, 0);
	assert_int_equal(again.rewritten.size, 0);
}

static void each_flaw_in_a_method_is_named(void **state)
{
	(void)state;
	enum {
		CODE_AT = 8,
		HANDLERS_AT = CODE_AT + 68,
		FRAMES_AT = HANDLERS_AT + 28,
	};
	static const struct {
		size_t offset;
		uint8_t replacement[2];
		const char *reason;
	} flaws[] = {
		{0, {BE16(65535)}, "its operand stack is full"},
		{6, {BE16(0)}, "its code has an impossible size"},
		{CODE_AT + 4, {BE16(-2)}, "a branch leads to no instruction"},
		{CODE_AT + 4, {BE16(-4)}, "a branch leads to no instruction"},
		{CODE_AT + 12, {BE16(1)}, "it has an unknown or unfinished instruction"},
		{CODE_AT + 36, {BE16(65535)}, "it has an unknown or unfinished instruction"},
		{HANDLERS_AT + 4, {BE16(69)}, "one of its tables points to no instruction"},
		{FRAMES_AT, {200, 255}, "its Code attribute is garbled"},
		{FRAMES_AT + 18, {64 + 59, 9}, "its Code attribute is garbled"},
	};
	for (size_t i = 0; i < COUNT_OF(flaws); i++) {
		AUTO(bytes_deinit) struct bytes flawed = sample_class(false);
		uint8_t *code = memmem(flawed.data, flawed.size, old_code, sizeof(old_code));
		memcpy(code + flaws[i].offset, flaws[i].replacement, 2);
		AUTO(outcome_deinit) struct outcome outcome = rewrite(flawed.data, flawed.size);
		assert_non_null(outcome.method_problem);
		assert_string_equal(outcome.method_problem, flaws[i].reason);
		assert_int_equal(outcome.numbered + outcome.rewritten.size, 0);
	}
}

static void a_cut_anywhere_is_reported(void **state)
{
	const struct bytes *sample = *state;
	for (size_t size = 0; size < sample->size; size++) {
		AUTO(outcome_deinit) struct outcome outcome = rewrite(sample->data, size);
		assert_non_null(outcome.class_problem);
		assert_string_equal(outcome.class_problem, "its class file is truncated");
	}
}

static void garbled_classes_are_refused_or_come_out_whole(void **state)
{
	(void)state;
	size_t refused_classes = 0, refused_methods = 0, rewritten = 0;
	for (uint64_t seed = 0; seed < 30000; seed++) {
		uint64_t random = seed;
		AUTO(bytes_deinit) struct bytes garbled = sample_class(false);
		for (uint64_t left = 1 + random_below(&random, 4); left; left--) {
			uint8_t *byte = &garbled.data[random_below(&random, garbled.size)];
			uint64_t change = random_next(&random);
			*byte = (uint8_t)(seed % 2 ? change : *byte + change % 5 - 2);
		}
		AUTO(outcome_deinit) struct outcome outcome = rewrite(garbled.data, garbled.size);
		assert_int_equal(outcome.rewritten.size != 0, outcome.numbered != 0);
		if (outcome.rewritten.size)
			assert_sound_and_not_rewritten_again(&outcome.rewritten);
		refused_classes += outcome.class_problem != NULL;
		refused_methods += outcome.method_problem != NULL;
		rewritten += outcome.rewritten.size != 0;
	}
	assert_true(refused_classes > 3000 && refused_methods > 3000 && rewritten > 3000);
}

/* The linker sends these two through us. The allocation that takes this to 0 fails. */
static long allocations_until_failure;

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
	return --allocations_until_failure ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size)
{
	return --allocations_until_failure ? __real_realloc(block, size) : NULL;
}

static void any_failed_allocation_is_reported(void **state)
{
	const struct bytes *sample = *state;
	for (long failing = 1;; failing++) {
		allocations_until_failure = failing;
		AUTO(outcome_deinit) struct outcome outcome = rewrite(sample->data, sample->size);
		if (allocations_until_failure > 0) {
			allocations_until_failure = 0;
			assert_rewritten_sample(&outcome);
			assert_true(failing > 5);
			return;
		}
		const char *problem =
			outcome.class_problem ? outcome.class_problem : outcome.method_problem;
		assert_non_null(problem);
		assert_string_equal(problem, "out of memory");
	}
}

int main(void)
{
	AUTO(bytes_deinit) struct bytes sample = sample_class(false);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(every_offset_follows_its_instruction, &sample),
		cmocka_unit_test(each_flaw_in_a_method_is_named),
		cmocka_unit_test_prestate(a_cut_anywhere_is_reported, &sample),
		cmocka_unit_test(garbled_classes_are_refused_or_come_out_whole),
		cmocka_unit_test_prestate(any_failed_allocation_is_reported, &sample),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
