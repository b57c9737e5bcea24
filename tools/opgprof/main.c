#include "tools/opgprof/convert.h"
#include "tools/query/classes.h"
#include "tools/query/layout.h"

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

/* Programs are tried first, so that their libraries' samples do not make the choice ambiguous. */
static struct error *choose_image(const struct profile *profile, struct image **ret)
{
	for (int programs_only = true; programs_only >= false; programs_only--) {
		*ret = NULL;
		array_for_each(cell, &profile->cells) {
			struct image *image = cell_leaf(profile, cell)->image;
			if (programs_only && image != cell_context(profile, cell)->application)
				continue;
			if (*ret && *ret != image)
				return error_create("specify exactly one binary to process: both "
						    "%s and %s have samples; "
						    "name one, as in lib-image:%s",
						    (*ret)->stored.path, image->stored.path,
						    image->name);
			*ret = image;
		}
		if (*ret)
			break;
	}
	return NULL;
}

static struct error *run(struct query *query, const struct gprof_options *options)
{
	TRY(query_refuse_differential(query));
	query->merged = BY_CPU | BY_TID | BY_TGID;
	AUTO(profile_deinit) struct profile profile = {0};
	TRY(profile_load(&profile, query, &query->specification.current,
			 NEED_SYMBOLS | NEED_STACKS));
	TRY(classes_check_one_event(&profile));
	struct image *image;
	TRY(choose_image(&profile, &image));
	AUTO(gmon_deinit) struct gmon gmon = {0};
	convert_to_gmon(&profile, image, options->threshold, &gmon);
	FILE *out;
	TRY(output_open(options->output_path, &out));
	gmon_write(&gmon, out);
	return output_close(out, options->output_path, NULL);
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
