#include "record/books.h"

#include <sys/param.h>

#include "record/host.h"
#include "record/unsampled.h"

#define SHOWN_FROM 0.02
/* A smaller gap waits for its window's end, since it may turn out not to matter. */
#define URGENT_FROM 0.1
#define LONGEST_WINDOW_NS UINT64_C(10000000000)
#define MULTIPLEXED_BELOW 0.98

enum {
	/* Fewer periods than this are left over by any run. */
	LEAST_PERIODS = 4,
	STANDARD_DEVIATIONS = 3,
	GLANCE_INTERVAL_NS = 20 * 1000 * 1000,
	GLANCE_DUTY = 200,       /* glances take at most this part of the time */
	MAX_STAND_INS = 1 << 20, /* at one time; more are made heavier */
};

void books_init(struct books *books, struct pipeline *pipeline, const struct sampler *sampler)
{
	const struct opa_event *first = &sampler->stored[0];
	books->pipeline = pipeline;
	books->sampler = sampler;
	books->accounts.event_count = sampler->events.count;
	books->accounts.interval_ns = opa_event_is_time(first) ? first->period : sampler->period_ns;
	pipeline->settings.accounts = &books->accounts;
}

void books_deinit(struct books *books)
{
	accounts_deinit(&books->accounts);
}

void books_start_running(struct books *books, const struct id_list *pids)
{
	array_for_each(pid, pids)
		accounts_get(&books->accounts, *pid);
	charges_start(&books->charges, books->sampler, &books->accounts);
	books->window_ns = books->settled_ns = books_reading_ns(books);
}

void books_start_command(struct books *books, uint32_t pid)
{
	books_start_running(books, &(struct id_list){0});
	accounts_add_new(&books->accounts, pid, books->window_ns);
	books->accounts.command_pid = pid;
}

void books_read(struct books *books)
{
	charges_read(&books->charges);
	books->has_reading = true;
}

void books_glance(struct books *books)
{
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	if (books->has_reading || start_ns < books->next_glance_ns)
		return;
	accounts_read(&books->accounts);
	uint64_t length_ns = host_time_ns(CLOCK_MONOTONIC) - start_ns;
	books->next_glance_ns = start_ns + MAX(GLANCE_INTERVAL_NS, GLANCE_DUTY * length_ns);
}

static double usual_weight(const struct books *books, size_t event)
{
	const struct balance *balance = &books->balances[event];
	uint64_t period = books->sampler->stored[event].period;
	if (period)
		return (double)period;
	/* The first samples of a task are light, while the kernel looks for its period. */
	double expected = charges_follow_time(&books->charges, event)
				  ? books->charges.rates[event] * (double)books->sampler->period_ns
				  : 0;
	return MAX(MAX(balance->sampled / (double)MAX(balance->samples, 1), expected), 1);
}

/*
 * The part of the unsettled charges that may have fallen after that time. It takes the CPUs that
 * were in use to have been fully busy then, since too small a part would show a gap that is none.
 */
static double defer_after(struct books *books, uint64_t time_ns)
{
	const struct kernel_reading *from = &books->charges.taken, *to = &books->charges.latest;
	double cpu_ns = books->deferred_cpu_ns +
			(double)MAX(to->charged.ns[CPU_TOTAL] - from->charged.ns[CPU_TOTAL],
				    to->running_ns - from->running_ns);
	time_ns = MAX(MIN(time_ns, to->time_ns), books->settled_ns);
	double part = 0;
	if (time_ns < to->time_ns) {
		double busy_cpus = cpu_ns / (double)(to->time_ns - books->settled_ns);
		double late_ns = (double)(to->time_ns - time_ns) *
				 MAX((double)(uint64_t)(busy_cpus + 1 - SHOWN_FROM), 1);
		part = late_ns < cpu_ns ? late_ns / cpu_ns : 1;
	}
	books->settled_ns = time_ns;
	books->deferred_cpu_ns = part * cpu_ns;
	return part;
}

static void enter_charges(struct books *books, uint64_t until_ns)
{
	double late = defer_after(books, until_ns);
	struct charge charges[EVENTS_MAX];
	charges_take(&books->charges, charges);
	for (size_t event = 0; event < books->accounts.event_count; event++) {
		struct balance *balance = &books->balances[event];
		struct event_takings *takings = &books->accounts.takings[event];
		balance->samples += takings->samples;
		balance->sampled += takings->sampled;
		double unsettled = balance->deferred + charges[event].weight;
		double charged = (1 - late) * unsettled;
		double lost = (double)takings->lost * usual_weight(books, event);
		balance->deferred = late * unsettled;
		balance->gap += charged - takings->sampled - lost;
		balance->window.charged += charged;
		balance->window.lost += lost;
		balance->window.variance += charges[event].variance;
		balance->archive.charged += charged;
		*takings = (struct event_takings){0};
	}
}

/* Of the readings at a window's ends: /proc rounds, and a running task's clock lags by a tick. */
static double reading_variance(const struct books *books, size_t event)
{
	const struct opa_event *stored = &books->sampler->stored[event];
	bool is_exact = books->sampler->scope->kind == SCOPE_COMMAND && stored->counts_kernel &&
			stored->counts_user;
	if (is_exact || !opa_event_is_time(stored))
		return 0;
	return (double)MAX(books->accounts.active_count, 1) * CPU_TICK_NS * CPU_TICK_NS / 12;
}

static double tails_ns(const struct accounts *accounts)
{
	double sum = 0;
	array_for_each(account, &accounts->list)
		sum += (double)(*account)->tails_ns;
	return sum;
}

static bool is_beyond_chance(const struct books *books, size_t event)
{
	const struct balance *balance = &books->balances[event];
	double excess = balance->gap - LEAST_PERIODS * usual_weight(books, event);
	double variance = reading_variance(books, event);
	/* Where short tasks make a gap certain, the kernel's estimate is the best that there is. */
	if (books->charges.source != CHARGED_TO_TASKS ||
	    tails_ns(&books->accounts) < SHOWN_FROM * balance->window.charged)
		variance += balance->window.variance;
	return excess > 0 && excess * excess > STANDARD_DEVIATIONS * STANDARD_DEVIATIONS * variance;
}

static void write_gap(struct books *books, size_t event, uint64_t until_ns)
{
	struct balance *balance = &books->balances[event];
	double weight = MAX(usual_weight(books, event), balance->gap / MAX_STAND_INS);
	bool follows_time = charges_follow_time(&books->charges, event);
	const struct unsampled unsampled = {
		.event = (uint32_t)event,
		.count = (uint64_t)(balance->gap / weight + 0.5),
		.weight = (uint64_t)weight,
		.weight_per_ns = follows_time ? books->charges.rates[event]
					      : weight / (double)books->accounts.interval_ns,
		.follows_time = follows_time,
		.from_ns = books->window_ns,
		.until_ns = until_ns,
	};
	unsampled_write(books->pipeline, &unsampled);
	double written = (double)unsampled.count * (double)unsampled.weight;
	balance->gap -= written;
	balance->archive.unsampled += written;
}

static void close_window(struct books *books, uint64_t until_ns, bool is_full)
{
	for (size_t event = 0; event < books->accounts.event_count; event++) {
		struct balance *balance = &books->balances[event];
		bool matters = balance->gap + balance->archive.unsampled >
				       SHOWN_FROM * balance->archive.charged ||
			       (is_full && balance->gap > SHOWN_FROM * balance->window.charged);
		if (matters && is_beyond_chance(books, event))
			write_gap(books, event, until_ns);
		/* A surplus may be only early, as a loss is; but it must not hide a later gap. */
		double most_surplus = balance->window.lost + balance->deferred +
				      URGENT_FROM * balance->window.charged +
				      LEAST_PERIODS * usual_weight(books, event);
		balance->gap = MAX(MIN(balance->gap, 0), -most_surplus);
		balance->window.charged = balance->window.lost = balance->window.variance = 0;
	}
	accounts_clear_window(&books->accounts);
	books->window_ns = until_ns;
}

static bool has_urgent_gap(const struct books *books)
{
	for (size_t event = 0; event < books->accounts.event_count; event++) {
		const struct balance *balance = &books->balances[event];
		if (balance->gap > URGENT_FROM * balance->window.charged &&
		    is_beyond_chance(books, event))
			return true;
	}
	return false;
}

/* While nothing is missing, a later gap cannot belong to this time. */
static bool is_even(const struct books *books)
{
	for (size_t event = 0; event < books->accounts.event_count; event++)
		if (books->balances[event].gap >
		    SHOWN_FROM / 2 * books->balances[event].window.charged)
			return false;
	return true;
}

static void note_counters(const struct books *books)
{
	struct notes *remarks = &books->pipeline->tasks.runtime_context.remarks;
	for (size_t event = 0; event < books->accounts.event_count; event++) {
		const char *name = books->sampler->stored[event].name;
		double part = charges_part_counted(&books->charges, event);
		if (part <= 0)
			notes_add(remarks, "%s never got a hardware counter, so it has no samples",
				  name);
		else if (part < MULTIPLEXED_BELOW)
			notes_add(
				remarks,
				"%s was multiplexed, and had a hardware counter for %.0f%% of the "
				"time; the rest is " OPA_UNSAMPLED_NAME,
				name, 100 * part);
	}
}

void books_settle(struct books *books, uint64_t until_ns, enum settlement settlement)
{
	books->has_reading = false;
	enter_charges(books, until_ns);
	bool is_full = until_ns >= books->window_ns + LONGEST_WINDOW_NS;
	bool is_urgent = has_urgent_gap(books);
	if (settlement != SETTLE_WHAT_IS_DUE || is_full || is_urgent || is_even(books))
		close_window(books, until_ns, is_full || is_urgent);
	if (settlement != SETTLE_ARCHIVE)
		return;
	note_counters(books);
	for (size_t event = 0; event < books->accounts.event_count; event++)
		books->balances[event].archive.charged = books->balances[event].archive.unsampled =
			0;
}
