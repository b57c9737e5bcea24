#include "record/accounting/charges.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "record/capture/target.h"
#include "record/os/host.h"

static enum cpu_mode mode_of(const struct opa_event *event)
{
	if (event->counts_kernel && event->counts_user)
		return CPU_TOTAL;
	return event->counts_user ? CPU_USER : CPU_KERNEL;
}

static bool is_clock(const struct charges *charges, size_t event)
{
	return event_is_clock(&charges->sampler->events.items[event]);
}

static bool needs_counter(const struct charges *charges, size_t event)
{
	return charges->sampler->events.items[event].codes[0].type != PERF_TYPE_SOFTWARE;
}

bool charges_follow_time(const struct charges *charges, size_t event)
{
	return is_clock(charges, event) || event_is_cycles(&charges->sampler->events.items[event]);
}

static enum charge_source choose_source(const struct target *target)
{
	if (!target_is_by_cpu(target))
		return CHARGED_TO_TASKS;
	struct cpu_time time;
	/* The root cgroup, which stands for the machine, has no such file. */
	return target->kind == TARGET_CGROUP &&
			       faccessat(target->cgroup_fd, "cgroup.events", F_OK, 0) == 0 &&
			       cpu_time_of_cgroup(target->cgroup_path, &time)
		       ? CHARGED_TO_CGROUP
		       : CHARGED_TO_LIVING;
}

void charges_read(struct charges *charges)
{
	struct kernel_reading reading = {.charged = charges->latest.charged};
	reading.running_ns = counts_read(charges->sampler, reading.counters);
	accounts_read(charges->accounts);
	if (charges->source == CHARGED_TO_CGROUP) {
		cpu_time_of_cgroup(charges->sampler->target->cgroup_path, &reading.charged);
	} else {
		reading.charged = charges->accounts->charged;
		reading.stolen_ns = charges->source == CHARGED_TO_TASKS ? cpu_time_stolen_ns() : 0;
	}
	/* Taken last, so that a slow reading errs towards too many samples. */
	reading.time_ns = host_time_ns(CLOCK_MONOTONIC);
	charges->latest = reading;
}

void charges_start(struct charges *charges, const struct sampler *sampler,
		   struct accounts *accounts)
{
	*charges = (struct charges){
		.sampler = sampler, .accounts = accounts, .source = choose_source(sampler->target)};
	accounts->needs_details = charges->source == CHARGED_TO_TASKS;
	for (size_t event = 0; event < sampler->events.count; event++) {
		charges->rates[event] = charges_follow_time(charges, event);
		accounts->needs_details |= mode_of(&sampler->stored[event]) != CPU_TOTAL;
	}
	charges_read(charges);
	charges->first = charges->taken = charges->latest;
}

static double charged_since(const struct charges *charges, const struct kernel_reading *start,
			    enum cpu_mode mode)
{
	return (double)(charges->latest.charged.ns[mode] - start->charged.ns[mode]);
}

/* The time of processes that ended with none of ours waiting for them. */
static double unaccounted_ns(const struct charges *charges)
{
	const struct kernel_reading *first = &charges->first, *latest = &charges->latest;
	double running_ns = (double)(latest->running_ns - first->running_ns) -
			    (double)(latest->stolen_ns - first->stolen_ns) - charges->duplicated_ns;
	return MAX(running_ns - charged_since(charges, first, CPU_TOTAL), 0);
}

/* Nothing says how that time was split, so user space gets only what samples and exits suggest. */
static double clock_total_ns(const struct charges *charges, enum cpu_mode mode)
{
	double total_ns = charged_since(charges, &charges->first, mode);
	if (charges->source != CHARGED_TO_TASKS || mode == CPU_KERNEL)
		return total_ns;
	double unaccounted = unaccounted_ns(charges);
	return total_ns + (mode == CPU_TOTAL ? unaccounted : MIN(unaccounted, charges->unread_ns));
}

/* Ticks and samples each fall in user space or the kernel by chance, and readings are rounded. */
static double clock_variance(const struct charges *charges, size_t event, struct cpu_time time)
{
	const double tick_ns = CPU_TICK_NS;
	const struct opa_event *stored = &charges->sampler->stored[event];
	double period_ns = (double)stored->period, total_ns = (double)time.ns[CPU_TOTAL];
	/* A CPU's timer falls in a process or misses it by chance too. */
	double variance = charges->source == CHARGED_TO_LIVING ? 2 * total_ns * period_ns : 0;
	if (mode_of(stored) == CPU_TOTAL || total_ns <= 0)
		return variance;
	return variance + (double)time.ns[CPU_USER] * (double)time.ns[CPU_KERNEL] / total_ns *
				  (tick_ns + period_ns);
}

/*
 * Ticks split CPU time into user and kernel time, and are far out for a program that sleeps often.
 * But an event that works misses no more than the last period of each thread on each CPU.
 */
static double misbooked_ns(const struct charges *charges, size_t event,
			   const struct account *account)
{
	const struct opa_event *stored = &charges->sampler->stored[event];
	const struct account_event *weights = &account->events[event];
	if (charges->source != CHARGED_TO_TASKS || !is_clock(charges, event) ||
	    mode_of(stored) == CPU_TOTAL || !weights->was_sampled)
		return 0;
	double most_ns = (double)stored->period * (double)account->threads *
			 (double)charges->sampler->cores.count;
	return MAX(weights->owed_ever - most_ns, 0);
}

/* Returns the growth of what the living owe. */
static double charge_accounts(struct charges *charges, size_t event)
{
	enum cpu_mode mode = mode_of(&charges->sampler->stored[event]);
	/* A counter's rate is for all of the time, whatever part of it the counter counts. */
	mode = is_clock(charges, event) ? mode : CPU_TOTAL;
	double owed = 0;
	charges->misbooked_ns = 0;
	array_for_each(item, &charges->accounts->list) {
		struct account *account = *item;
		struct account_event *weights = &account->events[event];
		/* It was born just before the reading, and the next will have all of its time. */
		if (!account->has_fresh && account->has_time && account->birth_ns)
			continue;
		if (account->has_fresh) {
			double growth = charges->rates[event] * (double)account->fresh.ns[mode] -
					weights->recent;
			weights->owed_ever += growth;
			double misbooked = misbooked_ns(charges, event, account);
			weights->owed_ever -= misbooked;
			charges->misbooked_ns += misbooked;
			growth -= misbooked;
			weights->owed += growth;
			owed += growth;
		} else if (account->has_ended && is_clock(charges, event) && mode == CPU_USER) {
			charges->unread_ns += weights->recent + (double)account->fresh_tails_ns;
		}
		weights->recent = 0;
	}
	return owed;
}

static struct charge take_clock(struct charges *charges, size_t event, struct cpu_time of_living)
{
	const struct event_sums *sums = &charges->accounts->sums[event];
	double owed = charge_accounts(charges, event);
	if (charges->source == CHARGED_TO_LIVING)
		return (struct charge){sums->sampled + owed,
				       clock_variance(charges, event, of_living)};
	charges->duplicated_ns += sums->duplicated;
	double before_ns = charges->clock_ns[event];
	charges->clock_ns[event] =
		clock_total_ns(charges, mode_of(&charges->sampler->stored[event]));
	struct cpu_time time;
	for (int mode = 0; mode < CPU_MODES; mode++)
		time.ns[mode] =
			(int64_t)charged_since(charges, &charges->taken, (enum cpu_mode)mode);
	return (struct charge){charges->clock_ns[event] - before_ns - charges->misbooked_ns,
			       clock_variance(charges, event, time)};
}

static struct charge take_counter(struct charges *charges, size_t event)
{
	const struct counter_reading *from = &charges->taken.counters[event];
	const struct counter_reading *to = &charges->latest.counters[event];
	double count = (double)(to->count - from->count);
	double running_ns = (double)(to->running_ns - from->running_ns);
	double missed_ns = 0;
	if (needs_counter(charges, event)) {
		missed_ns = (double)(to->offered_ns - from->offered_ns) - running_ns;
		if (count > 0 && running_ns > 0)
			charges->rates[event] = count / running_ns;
		/* It claims to run, but a virtual machine's counter may never move. */
		if (!to->count && charges_follow_time(charges, event) &&
		    mode_of(&charges->sampler->stored[event]) == CPU_TOTAL)
			missed_ns += running_ns;
	}
	/* A task's events are closed before it has finished exiting. */
	if (charges->source == CHARGED_TO_TASKS && charges_follow_time(charges, event) &&
	    charges->sampler->stored[event].counts_kernel)
		missed_ns += MAX(
			charged_since(charges, &charges->taken, CPU_TOTAL) -
				(double)(charges->latest.running_ns - charges->taken.running_ns) -
				CPU_TICK_NS,
			0);
	if (charges_follow_time(charges, event))
		charge_accounts(charges, event);
	return (struct charge){count + missed_ns * charges->rates[event] -
				       charges->accounts->sums[event].duplicated,
			       0};
}

void charges_take(struct charges *charges, struct charge ret[EVENTS_MAX])
{
	struct cpu_time of_living = {0};
	array_for_each(account, &charges->accounts->list)
		for (int mode = 0; mode < CPU_MODES; mode++)
			of_living.ns[mode] += (*account)->fresh.ns[mode];
	for (size_t event = 0; event < charges->sampler->events.count; event++)
		ret[event] = is_clock(charges, event) ? take_clock(charges, event, of_living)
						      : take_counter(charges, event);
	array_for_each(item, &charges->accounts->list) {
		struct account *account = *item;
		account->fresh = (struct cpu_time){0};
		if (account->has_fresh || account->has_ended)
			account->fresh_tails_ns = 0;
		account->has_fresh = false;
	}
	charges->taken = charges->latest;
}

double charges_part_counted(const struct charges *charges, size_t event)
{
	const struct counter_reading *from = &charges->first.counters[event];
	const struct counter_reading *to = &charges->latest.counters[event];
	int64_t offered_ns = to->offered_ns - from->offered_ns;
	if (!needs_counter(charges, event) || offered_ns < CPU_TICK_NS)
		return 1;
	return (double)(to->running_ns - from->running_ns) / (double)offered_ns;
}
