#include "record/accounting/accounting.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "record/accounting/unsampled.h"
#include "record/capture/target.h"
#include "record/os/cpu_time.h"
#include "record/os/host.h"
#include "record/pipeline/wall_clock.h"

#define SHOWN_FROM 0.02
/* A smaller gap waits for its window's end, since it may turn out not to matter. */
#define URGENT_FROM 0.1
#define LONGEST_WINDOW_NS UINT64_C(10000000000)
#define MULTIPLEXED_BELOW 0.98

enum {
	/* Fewer periods than this are left over by any run. */
	LEAST_PERIODS = 4,
	STANDARD_DEVIATIONS = 3,
	POLL_INTERVAL_NS = 20 * 1000 * 1000,
	POLL_DUTY = 200,         /* glances take at most this part of the time */
	MAX_STAND_INS = 1 << 20, /* at one time; more are made heavier */
};

void accounting_init(struct accounting *accounting, struct pipeline *pipeline,
		     const struct sampler *sampler)
{
	const struct opa_event *first = &sampler->stored[0];
	accounting->pipeline = pipeline;
	accounting->sampler = sampler;
	accounting->accounts.event_count = sampler->events.count;
	accounting->accounts.interval_ns =
		opa_event_is_time(first) ? first->period : sampler->period_ns;
	pipeline->settings.accounts = pipeline->wall ? NULL : &accounting->accounts;
}

void accounting_deinit(struct accounting *accounting)
{
	accounts_deinit(&accounting->accounts);
	array_deinit(&accounting->long_losses);
}

void accounting_start_running(struct accounting *accounting, const struct id_list *pids)
{
	if (accounting->pipeline->wall)
		return;
	array_for_each(pid, pids)
		accounts_get(&accounting->accounts, *pid);
	charges_start(&accounting->charges, accounting->sampler, &accounting->accounts);
	accounting->window_ns = accounting->reconciled_ns = accounting_reading_ns(accounting);
}

void accounting_start_command(struct accounting *accounting, uint32_t pid)
{
	accounting_start_running(accounting, &(struct id_list){0});
	accounts_add_new(&accounting->accounts, pid, accounting->window_ns);
	accounting->accounts.command_pid = pid;
}

void accounting_read(struct accounting *accounting)
{
	if (accounting->pipeline->wall)
		accounting->charges.latest.time_ns = host_time_ns(CLOCK_MONOTONIC);
	else
		charges_read(&accounting->charges);
	accounting->has_reading = true;
}

void accounting_poll(struct accounting *accounting)
{
	uint64_t start_ns = host_time_ns(CLOCK_MONOTONIC);
	if (accounting->pipeline->wall || accounting->has_reading ||
	    start_ns < accounting->next_poll_ns)
		return;
	accounts_read(&accounting->accounts);
	uint64_t length_ns = host_time_ns(CLOCK_MONOTONIC) - start_ns;
	accounting->next_poll_ns = start_ns + MAX(POLL_INTERVAL_NS, POLL_DUTY * length_ns);
}

static double usual_weight(const struct accounting *accounting, size_t event)
{
	const struct balance *balance = &accounting->balances[event];
	uint64_t period = accounting->sampler->stored[event].period;
	if (period)
		return (double)period;
	/* The first samples of a task are light, while the kernel looks for its period. */
	double expected =
		charges_follow_time(&accounting->charges, event)
			? accounting->charges.rates[event] * (double)accounting->sampler->period_ns
			: 0;
	return MAX(MAX(balance->sampled / (double)MAX(balance->samples, 1), expected), 1);
}

/*
 * The part of the unreconciled charges that may have fallen after that time. It takes the CPUs that
 * were in use to have been fully busy then, since too small a part would show a gap that is none.
 */
static double defer_after(struct accounting *accounting, uint64_t time_ns)
{
	const struct kernel_reading *from = &accounting->charges.taken,
				    *to = &accounting->charges.latest;
	double cpu_ns = accounting->deferred_cpu_ns +
			(double)MAX(to->charged.ns[CPU_TOTAL] - from->charged.ns[CPU_TOTAL],
				    to->running_ns - from->running_ns);
	time_ns = MAX(MIN(time_ns, to->time_ns), accounting->reconciled_ns);
	double part = 0;
	if (time_ns < to->time_ns) {
		double busy_cpus = cpu_ns / (double)(to->time_ns - accounting->reconciled_ns);
		double late_ns = (double)(to->time_ns - time_ns) *
				 MAX((double)(uint64_t)(busy_cpus + 1 - SHOWN_FROM), 1);
		part = late_ns < cpu_ns ? late_ns / cpu_ns : 1;
	}
	accounting->reconciled_ns = time_ns;
	accounting->deferred_cpu_ns = part * cpu_ns;
	return part;
}

static void enter_charges(struct accounting *accounting, uint64_t until_ns)
{
	uint64_t from_ns = accounting->reconciled_ns;
	double late = defer_after(accounting, until_ns);
	struct charge charges[EVENTS_MAX];
	charges_take(&accounting->charges, charges);
	for (size_t event = 0; event < accounting->accounts.event_count; event++) {
		struct balance *balance = &accounting->balances[event];
		struct event_sums *sums = &accounting->accounts.sums[event];
		balance->samples += sums->samples;
		balance->sampled += sums->sampled;
		double unreconciled = balance->deferred + charges[event].weight;
		double charged = (1 - late) * unreconciled;
		double lacking =
			(balance->gap + charged - sums->sampled) / usual_weight(accounting, event) -
			(double)sums->lost;
		if (lacking >= 1)
			long_losses_advance(&accounting->long_losses, accounting->pipeline,
					    (uint32_t)event, (uint64_t)lacking, from_ns);
		double lost = (double)sums->lost * usual_weight(accounting, event);
		balance->deferred = late * unreconciled;
		balance->gap += charged - sums->sampled - lost;
		balance->window.charged += charged;
		balance->window.lost += lost;
		/* A CPU's timer falls in the target or misses it by chance. */
		balance->window.variance += charges[event].variance + sums->by_cpu_squares;
		balance->archive.charged += charged;
		*sums = (struct event_sums){0};
	}
}

/* Of the readings at a window's ends: /proc rounds, and a running task's clock lags by a tick. */
static double reading_variance(const struct accounting *accounting, size_t event)
{
	const struct opa_event *stored = &accounting->sampler->stored[event];
	bool is_exact = accounting->sampler->target->kind == TARGET_COMMAND &&
			stored->counts_kernel && stored->counts_user;
	if (is_exact || !opa_event_is_time(stored))
		return 0;
	return (double)MAX(accounting->accounts.active_count, 1) * CPU_TICK_NS * CPU_TICK_NS / 12;
}

static double tails_ns(const struct accounts *accounts)
{
	double sum = 0;
	array_for_each(account, &accounts->list)
		sum += (double)(*account)->tails_ns;
	return sum;
}

static bool is_beyond_chance(const struct accounting *accounting, size_t event)
{
	const struct balance *balance = &accounting->balances[event];
	double excess = balance->gap - LEAST_PERIODS * usual_weight(accounting, event);
	double variance = reading_variance(accounting, event);
	/* Where short tasks make a gap certain, the kernel's estimate is the best that there is. */
	if (accounting->charges.source != CHARGED_TO_TASKS ||
	    tails_ns(&accounting->accounts) < SHOWN_FROM * balance->window.charged)
		variance += balance->window.variance;
	return excess > 0 && excess * excess > STANDARD_DEVIATIONS * STANDARD_DEVIATIONS * variance;
}

static void write_gap(struct accounting *accounting, size_t event, uint64_t until_ns)
{
	struct balance *balance = &accounting->balances[event];
	double weight = MAX(usual_weight(accounting, event), balance->gap / MAX_STAND_INS);
	bool follows_time = charges_follow_time(&accounting->charges, event);
	const struct unsampled unsampled = {
		.event = (uint32_t)event,
		.count = (uint64_t)(balance->gap / weight + 0.5),
		.weight = (uint64_t)weight,
		.weight_per_ns = follows_time ? accounting->charges.rates[event]
					      : weight / (double)accounting->accounts.interval_ns,
		.follows_time = follows_time,
		.from_ns = accounting->window_ns,
		.until_ns = until_ns,
	};
	unsampled_write(accounting->pipeline, &unsampled);
	double written = (double)unsampled.count * (double)unsampled.weight;
	balance->gap -= written;
	balance->archive.unsampled += written;
	balance->unsampled += written;
}

static void close_window(struct accounting *accounting, uint64_t until_ns, bool is_full)
{
	for (size_t event = 0; event < accounting->accounts.event_count; event++) {
		struct balance *balance = &accounting->balances[event];
		bool matters = balance->gap + balance->archive.unsampled >
				       SHOWN_FROM * balance->archive.charged ||
			       (is_full && balance->gap > SHOWN_FROM * balance->window.charged);
		if (matters && is_beyond_chance(accounting, event))
			write_gap(accounting, event, until_ns);
		/* A surplus may be only early, as a loss is; but it must not hide a later gap. */
		double most_surplus = balance->window.lost + balance->deferred +
				      URGENT_FROM * balance->window.charged +
				      LEAST_PERIODS * usual_weight(accounting, event);
		balance->gap = MAX(MIN(balance->gap, 0), -most_surplus);
		balance->window.charged = balance->window.lost = balance->window.variance = 0;
	}
	accounts_clear_window(&accounting->accounts);
	accounting->window_ns = until_ns;
}

static bool has_urgent_gap(const struct accounting *accounting)
{
	for (size_t event = 0; event < accounting->accounts.event_count; event++) {
		const struct balance *balance = &accounting->balances[event];
		if (balance->gap > URGENT_FROM * balance->window.charged &&
		    is_beyond_chance(accounting, event))
			return true;
	}
	return false;
}

/* While nothing is missing, a later gap cannot belong to this time. */
static bool is_even(const struct accounting *accounting)
{
	for (size_t event = 0; event < accounting->accounts.event_count; event++)
		if (accounting->balances[event].gap >
		    SHOWN_FROM / 2 * accounting->balances[event].window.charged)
			return false;
	return true;
}

static void note_counters(const struct accounting *accounting)
{
	struct notes *warnings = &accounting->pipeline->sink.warnings;
	for (size_t event = 0; event < accounting->accounts.event_count; event++) {
		const char *name = accounting->sampler->stored[event].name;
		double part = charges_part_counted(&accounting->charges, event);
		if (part <= 0)
			notes_add(warnings, "%s never got a hardware counter, so it has no samples",
				  name);
		else if (part < MULTIPLEXED_BELOW)
			notes_add(
				warnings,
				"%s was multiplexed, and had a hardware counter for %.0f%% of the "
				"time; the rest is " OPA_UNSAMPLED_NAME,
				name, 100 * part);
	}
}

void accounting_reconcile(struct accounting *accounting, uint64_t until_ns,
			  enum reconciliation extent)
{
	accounting->has_reading = false;
	if (accounting->pipeline->wall) {
		wall_clock_write_until(accounting->pipeline->wall, until_ns,
				       extent != RECONCILE_WHAT_IS_DUE);
		return;
	}
	enter_charges(accounting, until_ns);
	bool is_full = until_ns >= accounting->window_ns + LONGEST_WINDOW_NS;
	bool is_urgent = has_urgent_gap(accounting);
	if (extent != RECONCILE_WHAT_IS_DUE || is_full || is_urgent || is_even(accounting))
		close_window(accounting, until_ns, is_full || is_urgent);
	if (extent != RECONCILE_ARCHIVE)
		return;
	note_counters(accounting);
	for (size_t event = 0; event < accounting->accounts.event_count; event++)
		accounting->balances[event].archive.charged =
			accounting->balances[event].archive.unsampled = 0;
}
