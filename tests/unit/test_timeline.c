/* A thread's timeline, on an invented life whose every moment is known. */
#include <math.h>

#include "format/base/memory.h"
#include "record/pipeline/timeline.h"
#include "tests/unit/support.h"

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

enum {
	FUNCTIONS = 4,
	UNKNOWN = FUNCTIONS,
	READING_NS = 15000,
};

struct life {
	struct timeline timeline;
	struct stretch_list stretches;
	uint64_t seed, now_ns, next_poll_ns, until_sample_ns;
	int sampled, read; /* the functions of the stacks that are held */
	double truth[FUNCTIONS], found[FUNCTIONS + 1], by_state[OPA_STATE_COUNT];
};

static void begin(struct life *life, uint64_t seed, enum opa_state state)
{
	*life = (struct life){.seed = seed, .now_ns = MS, .until_sample_ns = MS};
	timeline_init(&life->timeline, (struct timeline_rules){MS, true}, &life->stretches, state,
		      life->now_ns);
}

static void collect(struct life *life)
{
	array_for_each(stretch, &life->stretches) {
		int function = stretch->stack == STACK_OF_WAIT     ? life->read
			       : stretch->stack == STACK_OF_SAMPLE ? life->sampled
								   : UNKNOWN;
		assert_in_range(stretch->start_ns, MS, life->now_ns);
		life->found[function] += (double)stretch->length_ns;
		life->by_state[stretch->state] += (double)stretch->length_ns;
	}
	array_deinit(&life->stretches);
}

static void run_in(struct life *life, int function, uint64_t length_ns)
{
	life->truth[function] += (double)length_ns;
	for (; length_ns >= life->until_sample_ns; life->until_sample_ns = MS + 1000) {
		life->now_ns += life->until_sample_ns;
		length_ns -= life->until_sample_ns;
		assert_true(timeline_sample(&life->timeline, life->now_ns));
		life->sampled = function;
		collect(life);
	}
	life->until_sample_ns -= length_ns;
	life->now_ns += length_ns;
}

static void wait_in(struct life *life, int function, uint64_t length_ns)
{
	life->truth[function] += (double)length_ns;
	timeline_switch_out(&life->timeline, life->now_ns, OPA_STATE_BLOCKED);
	collect(life);
	while (life->next_poll_ns < life->now_ns)
		life->next_poll_ns += MS / 2 + random_below(&life->seed, MS);
	life->now_ns += length_ns;
	if (life->next_poll_ns + READING_NS < life->now_ns &&
	    timeline_read_wait(&life->timeline, life->next_poll_ns,
			       life->next_poll_ns + READING_NS))
		life->read = function;
	timeline_switch_in(&life->timeline, life->now_ns, MS, 0);
	collect(life);
}

static void end(struct life *life)
{
	timeline_settle(&life->timeline, life->now_ns, true);
	collect(life);
	double sum = 0;
	for (int i = 0; i <= FUNCTIONS; i++)
		sum += life->found[i];
	assert_int_equal((uint64_t)sum, life->now_ns - MS);
}

static void waits_of_any_length_get_their_shares(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct life life;
		begin(&life, seed, OPA_STATE_RUNNING);
		for (int round = 0; round < 100; round++) {
			wait_in(&life, 0, 8 * MS);
			for (int i = 0; i < 200; i++)
				wait_in(&life, 1, 25 * US + random_below(&life.seed, 10 * US));
			for (int i = 0; i < 20; i++)
				wait_in(&life, 2, 1 + random_below(&life.seed, 600 * US));
			run_in(&life, 3, 5 * MS);
		}
		end(&life);
		for (int i = 0; i < FUNCTIONS; i++)
			assert_true(fabs(life.found[i] - life.truth[i]) <
				    0.01 * (double)life.now_ns);
	}
}

static void a_reading_that_a_switch_falls_in_proves_nothing(void **state)
{
	(void)state;
	struct life life;
	begin(&life, 1, OPA_STATE_RUNNING);
	timeline_switch_out(&life.timeline, 2 * MS, OPA_STATE_BLOCKED);
	timeline_switch_in(&life.timeline, 50 * MS, MS, 0);
	assert_false(timeline_read_wait(&life.timeline, 49 * MS, 51 * MS));
	timeline_switch_out(&life.timeline, 52 * MS, OPA_STATE_BLOCKED);
	assert_false(timeline_read_wait(&life.timeline, 49 * MS, 53 * MS));
	life.now_ns = 100 * MS;
	end(&life);
	assert_int_equal((uint64_t)life.found[UNKNOWN], 99 * MS);
}

static void time_in_which_switches_were_lost_has_no_stack(void **state)
{
	(void)state;
	struct life life;
	begin(&life, 1, OPA_STATE_NONE);
	life.now_ns = 101 * MS;
	assert_true(timeline_read_wait(&life.timeline, 5 * MS, 6 * MS));
	timeline_lose_switches(&life.timeline, 21 * MS, 51 * MS);
	assert_false(timeline_read_wait(&life.timeline, 40 * MS, 41 * MS));
	assert_true(timeline_read_wait(&life.timeline, 60 * MS, 61 * MS));
	end(&life);
	assert_int_equal((uint64_t)life.found[UNKNOWN], 30 * MS);
}

static void the_wait_for_a_cpu_after_waking_is_runnable(void **state)
{
	(void)state;
	struct life life;
	begin(&life, 1, OPA_STATE_BLOCKED);
	assert_true(timeline_read_wait(&life.timeline, 2 * MS, 3 * MS));
	life.now_ns = 21 * MS;
	timeline_switch_in(&life.timeline, life.now_ns, MS, 6 * MS);
	end(&life);
	assert_int_equal((uint64_t)life.by_state[OPA_STATE_RUNNABLE], 6 * MS);
	assert_int_equal((uint64_t)life.found[0], 20 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waits_of_any_length_get_their_shares),
		cmocka_unit_test(a_reading_that_a_switch_falls_in_proves_nothing),
		cmocka_unit_test(time_in_which_switches_were_lost_has_no_stack),
		cmocka_unit_test(the_wait_for_a_cpu_after_waking_is_runnable),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
