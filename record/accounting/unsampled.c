#include "record/accounting/unsampled.h"

#include <sys/param.h>

#include "format/archive/types.h"
#include "record/pipeline/accounts.h"
#include "record/pipeline/tasks.h"

#define UNKNOWN_NAME "[unknown]"

/* The evidence of whose it is, strongest first. Each takes what it can explain. */
enum claim {
	CLAIM_OWED,     /* the process's own CPU time shows it */
	CLAIM_TAILS,    /* its threads ended in the midst of a period */
	CLAIM_UNREAD,   /* it ended, so its own CPU time could not be read; takes all */
	CLAIM_SAMPLED,  /* takes all */
	CLAIM_EXISTING, /* takes all */
	CLAIMS
};

static double claim_of(const struct unsampled *unsampled, const struct account *account,
		       enum claim claim)
{
	const struct account_event *weights = &account->events[unsampled->event];
	bool is_unread = account->has_ended || !unsampled->follows_time;
	double tails = unsampled->weight_per_ns * (double)account->tails_ns;
	switch (claim) {
	case CLAIM_OWED:
		return MAX(weights->owed, 0);
	case CLAIM_TAILS:
		/* The guess is half of the most that they can hold. */
		return is_unread ? MAX(2 * tails - MAX(weights->owed, 0), 0) : 0;
	case CLAIM_UNREAD:
		return is_unread ? weights->sampled + tails : 0;
	case CLAIM_SAMPLED:
		return weights->sampled;
	default:
		return 1;
	}
}

/* For each account, in stand-ins. */
static void share_out(const struct accounts *accounts, const struct unsampled *unsampled,
		      double *shares)
{
	double weight = (double)unsampled->weight;
	double left = (double)unsampled->count * weight;
	for (enum claim claim = 0; claim < CLAIMS && left > 0; claim++) {
		double claimed = 0;
		array_for_each(account, &accounts->list)
			claimed += claim_of(unsampled, *account, claim);
		if (claimed <= 0)
			continue;
		double given = claim < CLAIM_UNREAD ? MIN(claimed, left) : left;
		for (size_t i = 0; i < accounts->list.count; i++)
			shares[i] += claim_of(unsampled, accounts->list.items[i], claim) / claimed *
				     given / weight;
		left -= given;
	}
}

static struct opa_task task_of(const struct tasks *tasks, const struct account *account)
{
	struct opa_task task = {.pid = account->pid, .process_name = UNKNOWN_NAME};
	const struct process *process = tasks_find_process(tasks, account->pid);
	bool is_threaded = account->is_threaded;
	if (*account->name) {
		task.process_name = account->name;
		task.application = account->application;
	} else if (!account->has_ended && process) {
		task.process_name = process->name;
		task.application = process->application ? &process->application->stored : NULL;
		is_threaded |= process->thread_count > 1;
	}
	task.tid = is_threaded ? 0 : task.pid;
	task.thread_name = is_threaded ? OPA_UNSAMPLED_NAME : task.process_name;
	return task;
}

static void write_for(struct pipeline *pipeline, const struct unsampled *unsampled,
		      const struct account *account, uint64_t count)
{
	struct opa_task task = task_of(&pipeline->tasks, account);
	uint64_t until_ns = account->has_ended ? MIN(account->end_ns, unsampled->until_ns)
					       : unsampled->until_ns;
	uint64_t from_ns = MIN(MAX(account->birth_ns, unsampled->from_ns), until_ns);
	uint64_t step_ns = (until_ns - from_ns) / count;
	for (uint64_t i = 0; i < count; i++)
		pipeline_write_unsampled(pipeline, &task, unsampled->event,
					 from_ns + step_ns / 2 + i * step_ns, unsampled->weight);
}

void unsampled_write(struct pipeline *pipeline, const struct unsampled *unsampled)
{
	const struct accounts *accounts = pipeline->settings.accounts;
	AUTO_FREE double *shares = mem_zeroed(accounts->list.count + 1, sizeof(*shares));
	share_out(accounts, unsampled, shares);
	/* Rounding the running sum gives many small shares their due between them. */
	double sum = 0.5;
	uint64_t written = 0;
	for (size_t i = 0; i < accounts->list.count; i++) {
		sum += shares[i];
		if ((uint64_t)sum > written)
			write_for(pipeline, unsampled, accounts->list.items[i],
				  (uint64_t)sum - written);
		written = (uint64_t)sum;
	}
}
