#include "format/archive/types.h"
#include "format/base/command_line.h"
#include "format/base/output_file.h"
#include "tools/opgprof/convert.h"
#include "tools/opgprof/gmon.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/report_file.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/selection.h"

static const struct command command = {
	.name = "opgprof",
	.usage = "[OPTIONS] [SPECIFICATION]",
	.summary = "Writes the samples and call arcs of one program or library as a gmon.out for "
		   "gprof.",
	.examples = "  opgprof ./demo && gprof ./demo gmon.out\n"
		    "  opgprof -o mix.out run.opa lib-image:libmix.so\n",
};

static const struct option_spec specs[] = {
	{"output-filename", 'o', "FILE", "write to FILE (gmon.out)"},
	{"threshold", 't', "PCT", "leave symbols under PCT percent out of the histogram"},
	{0},
};

struct gprof_options {
	const char *output_path;
	double threshold;
};

static struct error *apply(void *settings, int key, const char *value)
{
	struct gprof_options *options = settings;
	if (key == 't')
		return option_parse_percent("--threshold", value, 100, &options->threshold);
	options->output_path = value;
	return NULL;
}

/* gprof needs a binary, which the kernel and generated code do not have. NULL if there is none. */
static const struct image *hottest_file(const struct profile *profile)
{
	AUTO_FREE uint64_t *weights = mem_zeroed(profile->images.count, sizeof(*weights));
	const struct image *hottest = NULL;
	array_for_each(cell, &profile->cells) {
		const struct image *image = cell_leaf(profile, cell)->image;
		weights[image->number] += cell->cost.weight;
		if (image->stored.kind == OPA_IMAGE_FILE &&
		    (!hottest || weights[image->number] > weights[hottest->number]))
			hottest = image;
	}
	return hottest;
}

static struct error *ambiguous(const struct profile *profile, const struct image *one,
			       const struct image *other)
{
	const struct image *example = hottest_file(profile);
	if (strcmp(one->stored.path, other->stored.path) == 0)
		return error_create("specify exactly one binary to process: two builds of %s have "
				    "samples; select one with its archive, tgid: or time:",
				    one->stored.path);
	return error_create("specify exactly one binary to process: both %s and %s have samples; "
			    "name one, as in lib-image:%s",
			    one->stored.path, other->stored.path,
			    (example ? example : other)->name);
}

static struct error *only_image(const struct profile *profile, bool among_programs,
				struct image **ret)
{
	*ret = NULL;
	array_for_each(cell, &profile->cells) {
		struct image *image = cell_leaf(profile, cell)->image;
		if (image->stored.kind == OPA_IMAGE_UNSAMPLED ||
		    (among_programs && image != cell_context(profile, cell)->application))
			continue;
		if (*ret && *ret != image)
			return ambiguous(profile, *ret, image);
		*ret = image;
	}
	return NULL;
}

static bool ran_most_of_the_time(const struct profile *profile, const struct image *program)
{
	uint64_t own = 0, others = 0;
	array_for_each(cell, &profile->cells)
		*(cell_context(profile, cell)->application == program ? &own : &others) +=
			cell->cost.weight;
	return own > others;
}

static bool is_mostly_generated(const struct profile *profile)
{
	uint64_t generated = 0, others = 0;
	array_for_each(cell, &profile->cells) {
		uint64_t kind = cell_leaf(profile, cell)->image->stored.kind;
		*(kind == OPA_IMAGE_JIT || kind == OPA_IMAGE_ANONYMOUS ? &generated : &others) +=
			cell->cost.weight;
	}
	return others && generated > others;
}

/* Programs come first, but not the shell that only started one whose work is all in libraries. */
static struct error *choose_image(const struct profile *profile, struct image **ret)
{
	if (is_mostly_generated(profile))
		return error_create("most samples are in Java or other JIT code, which has no "
				    "binary for gprof; use opreport -c, or name a native image "
				    "with lib-image:");
	TRY(only_image(profile, true, ret));
	return *ret && ran_most_of_the_time(profile, *ret) ? NULL : only_image(profile, false, ret);
}

static struct error *run(struct query *query, const struct gprof_options *options)
{
	TRY(query_refuse_differential(query));
	query->merged = BY_CPU | BY_TID | BY_TGID;

	if (query->frames == FRAMES_ALL)
		query->frames = FRAMES_WITHOUT_PYTHON;
	struct selection *selection = &query->specification.current;
	if (!selection->numbers[TAG_STATE].count)
		array_push(&selection->numbers[TAG_STATE],
			   (struct number_range){OPA_STATE_RUNNING, OPA_STATE_RUNNING});
	AUTO(loaded_profile_deinit) struct loaded_profile loaded = {0};
	const struct profile *profile = &loaded.profile;
	TRY(profile_load(&loaded, query, selection, NEED_SYMBOLS | NEED_STACKS | NEED_ARCS));
	TRY(classes_check_one_event(profile));
	struct image *image = NULL;
	TRY(choose_image(profile, &image));
	const struct event *event = profile->classes.items->event;
	const char *gap = event->stored.is_elapsed ? OPA_UNKNOWN_STACK_NAME : OPA_UNSAMPLED_NAME;
	if (!image)
		return error_create("all of the selection is %s, which has no binary for gprof",
				    gap);
	if (event->unsampled_weight > (event->stored.is_elapsed ? event->total.weight / 50 : 0))
		notes_add(&query->notes,
			  "warning: gprof cannot show %s, so its times are too low by up to that",
			  gap);
	AUTO(gmon_deinit) struct gmon gmon = {0};
	convert_to_gmon(&loaded.symbolizer, image, options->threshold, &gmon);
	struct output_file file = {0};
	TRY(report_file_open(&file, options->output_path, &loaded.symbolizer, NULL));
	gmon_write(&gmon, file.stream);
	return output_file_finish(&file, NULL);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct query query = {0};
	struct gprof_options options = {.output_path = "gmon.out"};
	struct error *error =
		query_parse(&query, &command, (struct option_group){specs, apply, &options},
			    WITHOUT_SYMBOL_OPTIONS, argv);
	if (!error && !query.is_answered)
		error = run(&query, &options);
	return query_finish(&query, error);
}
