#include "record/pipeline/timeline.h"

#include <sys/param.h>

enum {
	NS_PER_MS = 1000 * 1000,
	SHORTEST_KIND_NS = 8000,
	/* A pool that has gone this many intervals without a stack is no longer a matter of chance.
	 */
	MOST_POLLS_IN_POOL = 32,
	MOST_PERIODS_IN_POOL = 16,
	MOST_USER_PERIODS_IN_POOL = 6,
	/* About the most that entering and leaving a wait takes in the kernel. */
	WAIT_OVERHEAD_NS = 20000,
	/* Any wake-up takes a moment, even with a CPU free. */
	USUAL_DELAY_NS = 100000,
	/* The kernel's count is read late, so it may be ahead of the switches. */
	MOST_EARLY_DELAY_NS = 20 * NS_PER_MS,
	LEAST_UNKNOWN_STRETCH_NS = 4 * NS_PER_MS,
	LONGEST_UNREAD_NS = 100 * NS_PER_MS,
};

void timeline_init(struct timeline *timeline, struct timeline_rules rules,
		   struct stretch_list *stretches, enum opa_state state, uint64_t time_ns)
{
	*timeline = (struct timeline){rules, stretches, state, .since_ns = time_ns,
				      .booked_ns = time_ns};
}

/* Pooled time was spread over some moments before its stretch's end. */
static void give(const struct timeline *timeline, enum opa_state state, enum stretch_stack stack,
		 uint64_t end_ns, uint64_t length_ns)
{
	if (length_ns)
		array_push(timeline->stretches,
			   (struct stretch){state, stack, end_ns - length_ns, length_ns});
}

static void add_unknown(struct timeline *timeline, enum opa_state state, uint64_t length_ns,
			uint64_t least_ns)
{
	uint64_t *sum_ns = &timeline->unknown_ns[state];
	*sum_ns += length_ns;
	if (*sum_ns < least_ns)
		return;
	give(timeline, state, STACK_UNKNOWN, timeline->booked_ns, *sum_ns);
	*sum_ns = 0;
}

static uint64_t book_until(struct timeline *timeline, uint64_t time_ns)
{
	uint64_t length_ns = time_ns - MIN(timeline->booked_ns, time_ns);
	timeline->booked_ns += length_ns;
	return length_ns;
}

static void book_running(struct timeline *timeline, uint64_t time_ns)
{
	const struct timeline_rules *rules = &timeline->rules;
	timeline->running_ns += book_until(timeline, time_ns);
	uint64_t periods = rules->sees_kernel ? MOST_PERIODS_IN_POOL : MOST_USER_PERIODS_IN_POOL;
	if (timeline->running_ns <= periods * rules->period_ns)
		return;
	add_unknown(timeline, OPA_STATE_RUNNING, timeline->running_ns - rules->period_ns,
		    LEAST_UNKNOWN_STRETCH_NS);
	timeline->running_ns = rules->period_ns;
}

/* A thread is preempted at no particular point, so a sample of the same run is a fair one. */
static void give_preempted(struct timeline *timeline)
{
	if (timeline->has_sample)
		give(timeline, OPA_STATE_RUNNABLE, STACK_OF_SAMPLE, timeline->booked_ns,
		     timeline->preempted_ns);
	else
		add_unknown(timeline, OPA_STATE_RUNNABLE, timeline->preempted_ns,
			    LEAST_UNKNOWN_STRETCH_NS);
	timeline->preempted_ns = 0;
}

static void book_preempted(struct timeline *timeline, uint64_t time_ns)
{
	uint64_t length_ns = book_until(timeline, time_ns);
	timeline->preempted_ns += length_ns;
	timeline->owed_delay_ns -= (int64_t)length_ns;
}

static uint64_t take_owed_delay(struct timeline *timeline, uint64_t most_ns)
{
	if (timeline->owed_delay_ns <= USUAL_DELAY_NS) {
		timeline->owed_delay_ns = MIN(timeline->owed_delay_ns, 0);
		return 0;
	}
	uint64_t taken_ns = MIN((uint64_t)timeline->owed_delay_ns, most_ns);
	timeline->owed_delay_ns -= (int64_t)taken_ns;
	return taken_ns;
}

static void move_pool(struct wait_pool *to, struct wait_pool *from)
{
	to->blocked_ns += from->blocked_ns;
	to->runnable_ns += from->runnable_ns;
	to->count += from->count;
	*from = (struct wait_pool){0};
}

static void give_up_pool(struct timeline *timeline, struct wait_pool *pool)
{
	add_unknown(timeline, OPA_STATE_BLOCKED, pool->blocked_ns, LEAST_UNKNOWN_STRETCH_NS);
	add_unknown(timeline, OPA_STATE_RUNNABLE, pool->runnable_ns, LEAST_UNKNOWN_STRETCH_NS);
	*pool = (struct wait_pool){0};
}

static struct wait_pool *pool_for(struct timeline *timeline, uint64_t length_ns)
{
	size_t kind = 0;
	while (kind < WAIT_KINDS - 1 && length_ns >> kind >= SHORTEST_KIND_NS)
		kind++;
	return &timeline->waits[kind];
}

static void give_wait(struct timeline *timeline, struct wait_pool own, struct wait_pool others)
{
	uint64_t delay_ns = take_owed_delay(timeline, others.blocked_ns);
	others.blocked_ns -= delay_ns;
	others.runnable_ns += delay_ns;
	move_pool(&own, &others);
	uint64_t end_ns = timeline->booked_ns, period_ns = timeline->rules.period_ns;
	/* More than a period without a sample was spent in the kernel. */
	if (!timeline->rules.sees_kernel && timeline->running_ns > period_ns) {
		uint64_t overhead_ns =
			MIN(timeline->running_ns - period_ns, own.count * WAIT_OVERHEAD_NS);
		timeline->running_ns -= overhead_ns;
		give(timeline, OPA_STATE_RUNNING, STACK_OF_WAIT,
		     end_ns - own.runnable_ns - own.blocked_ns, overhead_ns);
	}
	give(timeline, OPA_STATE_BLOCKED, STACK_OF_WAIT, end_ns - own.runnable_ns, own.blocked_ns);
	give(timeline, OPA_STATE_RUNNABLE, STACK_OF_WAIT, end_ns, own.runnable_ns);
}

/* The switches do not show when it was woken, but the kernel's count of its delay does. */
static void end_wait(struct timeline *timeline, uint64_t time_ns, uint64_t poll_interval_ns)
{
	uint64_t open_ns = time_ns - MIN(MAX(timeline->read_ns, timeline->booked_ns), time_ns);
	uint64_t length_ns = book_until(timeline, time_ns);
	struct wait_pool own = {.count = 1};
	if (timeline->read_ns || timeline->awake_ns)
		own.runnable_ns = take_owed_delay(timeline, open_ns);
	own.blocked_ns = length_ns - own.runnable_ns;
	uint64_t blocked_ns = time_ns - MIN(timeline->since_ns + own.runnable_ns, time_ns);
	bool is_short = blocked_ns < 2 * poll_interval_ns;
	struct wait_pool *pool = pool_for(timeline, blocked_ns), others = {0};
	if (timeline->read_ns) {
		move_pool(&others, pool);
		if (is_short)
			move_pool(&others, &timeline->woken);
		give_wait(timeline, own, others);
		return;
	}
	if (own.runnable_ns > own.blocked_ns)
		pool = &timeline->woken;
	if (is_short)
		move_pool(pool, &own);
	else
		give_up_pool(timeline, &own);
	if (pool->blocked_ns > MOST_POLLS_IN_POOL * poll_interval_ns && poll_interval_ns)
		give_up_pool(timeline, pool);
}

static void enter(struct timeline *timeline, enum opa_state state, uint64_t time_ns)
{
	timeline->state = state;
	timeline->since_ns = time_ns;
	timeline->read_ns = timeline->awake_ns = 0;
}

static void settle_unseen_state(struct timeline *timeline)
{
	if (timeline->state == OPA_STATE_NONE)
		timeline->state = timeline->awake_ns ? OPA_STATE_RUNNABLE : OPA_STATE_BLOCKED;
}

void timeline_switch_in(struct timeline *timeline, uint64_t time_ns, uint64_t poll_interval_ns,
			uint64_t delay_ns)
{
	timeline->owed_delay_ns = MAX(timeline->owed_delay_ns + (int64_t)delay_ns,
				      delay_ns ? -MOST_EARLY_DELAY_NS : INT64_MIN);
	settle_unseen_state(timeline);
	if (timeline->state == OPA_STATE_RUNNABLE)
		book_preempted(timeline, time_ns);
	else
		end_wait(timeline, time_ns, poll_interval_ns);
	/* At once, where that is possible, so that a long one stands at its own time. */
	if (timeline->has_sample && timeline->preempted_ns >= timeline->rules.period_ns)
		give_preempted(timeline);
	enter(timeline, OPA_STATE_RUNNING, time_ns);
}

static void ensure_running(struct timeline *timeline, uint64_t time_ns)
{
	if (timeline->state == OPA_STATE_NONE)
		timeline->state = OPA_STATE_RUNNING;
	if (timeline->state != OPA_STATE_RUNNING)
		timeline_switch_in(timeline, time_ns, 0, 0);
	book_running(timeline, time_ns);
}

void timeline_switch_out(struct timeline *timeline, uint64_t time_ns, enum opa_state state)
{
	ensure_running(timeline, time_ns);
	if (state == OPA_STATE_BLOCKED) {
		give_preempted(timeline);
		timeline->has_sample = false;
	}
	enter(timeline, state, time_ns);
}

void timeline_find_awake(struct timeline *timeline, uint64_t time_ns)
{
	if (timeline->state == OPA_STATE_BLOCKED || timeline->state == OPA_STATE_NONE)
		timeline->awake_ns = time_ns;
}

void timeline_lose_switches(struct timeline *timeline, uint64_t time_ns, uint64_t until_ns)
{
	timeline_settle(timeline, time_ns, true);
	timeline->has_sample = false;
	timeline->doubt_until_ns = MAX(timeline->doubt_until_ns, until_ns);
	enter(timeline, OPA_STATE_NONE, timeline->booked_ns);
}

bool timeline_sample(struct timeline *timeline, uint64_t time_ns)
{
	bool is_off_cpu =
		timeline->state == OPA_STATE_RUNNABLE || timeline->state == OPA_STATE_BLOCKED;
	/* It may fall in the switch itself. */
	if (is_off_cpu && timeline->since_ns >= timeline->doubt_until_ns)
		return false;
	ensure_running(timeline, time_ns);
	const struct timeline_rules *rules = &timeline->rules;
	uint64_t length_ns = rules->sees_kernel ? timeline->running_ns
						: MIN(timeline->running_ns, rules->period_ns);
	timeline->has_sample = true;
	uint64_t run_ns = MIN(time_ns - MIN(timeline->since_ns, time_ns), length_ns);
	give(timeline, OPA_STATE_RUNNABLE, STACK_OF_SAMPLE, timeline->booked_ns - run_ns,
	     timeline->preempted_ns);
	timeline->preempted_ns = 0;
	give(timeline, OPA_STATE_RUNNING, STACK_OF_SAMPLE, timeline->booked_ns, length_ns);
	timeline->running_ns -= length_ns;
	return true;
}

bool timeline_read_wait(struct timeline *timeline, uint64_t from_ns, uint64_t until_ns)
{
	bool may_be_blocked =
		timeline->state == OPA_STATE_BLOCKED || timeline->state == OPA_STATE_NONE;
	if (!may_be_blocked || timeline->read_ns || timeline->since_ns > from_ns ||
	    timeline->doubt_until_ns > from_ns)
		return false;
	timeline->state = OPA_STATE_BLOCKED;
	add_unknown(timeline, OPA_STATE_BLOCKED, book_until(timeline, timeline->doubt_until_ns),
		    LEAST_UNKNOWN_STRETCH_NS);
	timeline->read_ns = until_ns;
	return true;
}

void timeline_settle(struct timeline *timeline, uint64_t time_ns, bool all)
{
	bool is_due = all || time_ns > timeline->booked_ns + LONGEST_UNREAD_NS;
	enum opa_state state = timeline->state;
	if (state == OPA_STATE_RUNNING) {
		book_running(timeline, time_ns);
	} else if (state == OPA_STATE_RUNNABLE && is_due) {
		book_preempted(timeline, time_ns);
		give_preempted(timeline);
	} else if (timeline->read_ns && is_due) {
		give(timeline, state, STACK_OF_WAIT, MAX(time_ns, timeline->booked_ns),
		     time_ns - MIN(timeline->booked_ns, time_ns));
		book_until(timeline, time_ns);
	} else if (is_due) {
		uint64_t length_ns = book_until(timeline, time_ns);
		timeline->owed_delay_ns -= timeline->awake_ns ? (int64_t)length_ns : 0;
		add_unknown(timeline, timeline->awake_ns ? OPA_STATE_RUNNABLE : OPA_STATE_BLOCKED,
			    length_ns, LEAST_UNKNOWN_STRETCH_NS);
	}
	if (!all)
		return;
	give_preempted(timeline);
	for (size_t kind = 0; kind < WAIT_KINDS; kind++)
		give_up_pool(timeline, &timeline->waits[kind]);
	give_up_pool(timeline, &timeline->woken);
	timeline->unknown_ns[OPA_STATE_RUNNING] += timeline->running_ns;
	timeline->running_ns = 0;
	for (state = OPA_STATE_RUNNING; state < OPA_STATE_COUNT; state++)
		add_unknown(timeline, state, 0, 0);
}
