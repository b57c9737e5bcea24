#include "tools/query/analysis/cost_basis.h"

#include <sys/param.h>

static const char *const names[] = {"run", "second", NULL};

struct error *cost_basis_parse(const char *value, enum cost_basis *ret)
{
	unsigned choice = 0;
	TRY(option_parse_choice("--per", value, names, &choice));
	*ret = PER_RUN + choice;
	return NULL;
}

struct error *cost_basis_choose(struct query *query, const struct profile *old,
				const struct profile *new)
{
	bool has_times = !old->has_timeless_run && !new->has_timeless_run;
	if (query->basis == PER_SECOND && !has_times)
		return error_create("--per=second: a recording on the %s side has no duration",
				    old->has_timeless_run ? "old" : "new");
	if (query->basis == PER_UNDECIDED)
		query->basis = has_times && (old->has_clocked_run || new->has_clocked_run)
				       ? PER_SECOND
				       : PER_RUN;
	if (query->basis == PER_SECOND && (old->may_have_old_slice || new->may_have_old_slice))
		notes_add(&query->notes,
			  "warning: the %s side is a bundle from before format 1.3 whose samples "
			  "cover only "
			  "a part of its time; if it was made with time:, its costs per second are "
			  "too low",
			  old->may_have_old_slice ? "old" : "new");
	return NULL;
}

const char *cost_basis_name(enum cost_basis basis)
{
	return names[basis == PER_SECOND];
}

double event_divisor(const struct event *event, enum cost_basis basis)
{
	return basis == PER_SECOND ? (double)MAX(event->covered_ns, 1) / 1e9
				   : (double)MAX(event->runs, 1);
}
