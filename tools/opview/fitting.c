#include "tools/opview/fitting.h"

#include <sys/param.h>

#include "format/base/progress.h"
#include "tools/opview/columns.h"
#include "tools/query/analysis/matching.h"

enum {
	/* More would take a browser too long, however well they compress. */
	MAX_NODES = 3000000,
	MAX_EXACT_SAMPLES = 2000000,
	FOLDED_DEPTH = 100,
	/* How many ticks a coarse time axis has, at least. */
	FINE_TICKS = 5000,
	SCREEN_TICKS = 500,
	FEWEST_TICKS = 100,
};

struct fitter {
	struct fitting *fitting;
	const struct model *model;
	size_t budget;
	struct stacks stacks;
	struct id_list order;
};

static void fitter_deinit(struct fitter *fitter)
{
	stacks_deinit(&fitter->stacks);
	array_deinit(&fitter->order);
}

/* 1, 2 or 5 times a power of ten, so that ranges have round ends. */
static uint64_t tick_for(const struct model *model, uint64_t ticks)
{
	uint64_t most = (model->last_ns - model->first_ns) / ticks, power = 1;
	while (power <= most / 10)
		power *= 10;
	uint64_t tick_ns = power * (most / power >= 5 ? 5 : most / power >= 2 ? 2 : 1);
	return most ? tick_ns : 0;
}

static bool tree_fits(struct fitter *fitter)
{
	progress_show("packing", 0, 0);
	columns_pack_tree(&fitter->stacks, fitter->model, &fitter->order, &fitter->fitting->tree);
	return fitter->fitting->tree.count < fitter->budget && fitter->order.count <= MAX_NODES;
}

/* No ticks stand for exact times. */
static bool samples_fit(struct fitter *fitter, uint64_t ticks)
{
	struct fitting *fitting = fitter->fitting;
	fitting->detail.tick_ns =
		MAX(ticks ? tick_for(fitter->model, ticks) : 0, fitter->model->least_tick_ns);
	columns_pack_samples(&fitter->stacks, fitter->model, &fitter->order, fitting->detail,
			     &fitting->samples);
	return fitting->tree.count + fitting->samples.count <= fitter->budget;
}

static bool regrown_tree_fits(struct fitter *fitter, const struct listings *listings)
{
	struct detail *detail = &fitter->fitting->detail;
	stacks_deinit(&fitter->stacks);
	stacks_fill(&fitter->stacks, fitter->model, listings, *detail);
	if (!fitter->stacks.has_folded)
		detail->folded_depth = 0;
	return tree_fits(fitter);
}

static bool times_fit(struct fitter *fitter)
{
	return (fitter->model->samples.count <= MAX_EXACT_SAMPLES && samples_fit(fitter, 0)) ||
	       samples_fit(fitter, FINE_TICKS) || samples_fit(fitter, SCREEN_TICKS);
}

/* What changes no function's figures is given up first. */
static void fit(struct fitter *fitter, const struct listings *listings)
{
	const struct model *model = fitter->model;
	struct detail *detail = &fitter->fitting->detail;
	size_t nodes = model->sides[OLD].loaded.profile.nodes.count +
		       model->sides[NEW].loaded.profile.nodes.count;
	if (nodes <= MAX_NODES && regrown_tree_fits(fitter, listings) && times_fit(fitter))
		return;
	detail->folded_depth = FOLDED_DEPTH;
	bool has_room = regrown_tree_fits(fitter, listings);
	if (has_room && times_fit(fitter))
		return;
	if (listings->places) {
		detail->lacks_call_places = true;
		has_room = regrown_tree_fits(fitter, listings);
		if (has_room && samples_fit(fitter, SCREEN_TICKS))
			return;
	}
	for (uint64_t least = 2; !(has_room && samples_fit(fitter, FEWEST_TICKS)); least *= 3) {
		detail->least_samples = (uint32_t)least;
		stacks_prune(&fitter->stacks, model, detail->least_samples);
		has_room = tree_fits(fitter);
		/* Pruning callers with over a hundredth of the samples would leave little to see.
		 */
		if (least * 3 > model->samples.count / 100) {
			samples_fit(fitter, FEWEST_TICKS);
			return;
		}
	}
}

void fitting_fill(struct fitting *fitting, const struct model *model,
		  const struct listings *listings, size_t budget)
{
	AUTO(fitter_deinit)
	struct fitter fitter = {.fitting = fitting, .model = model, .budget = budget};
	fit(&fitter, listings);
	progress_clear();
}

void fitting_deinit(struct fitting *fitting)
{
	array_deinit(&fitting->tree);
	array_deinit(&fitting->samples);
}
