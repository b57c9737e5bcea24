#include "tools/opreport/images.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/opreport/options.h"
#include "tools/opreport/sheet.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/layout.h"

enum {
	TITLE_WIDTH = 17
};

/* An image's row is that of its unknown code, which every image has. */
struct breakdown {
	struct tally applications, images;
	struct row_list outer, inner;
	struct map first_inner; /* by application: one more than an index into `inner` */
};

static void breakdown_deinit(struct breakdown *breakdown)
{
	tally_deinit(&breakdown->applications);
	tally_deinit(&breakdown->images);
	array_deinit(&breakdown->outer);
	array_deinit(&breakdown->inner);
	map_deinit(&breakdown->first_inner);
}

/* Links the sorted rows of each application through their `index`. */
static void add_up(const struct report *report, struct breakdown *breakdown)
{
	const struct profile *profile = report->profile;
	array_for_each(cell, &report->view.cells) {
		struct image *application = cell_context(profile, cell)->application;
		struct image *image = cell_leaf(profile, cell)->image;
		tally_add_cell(
			&breakdown->applications,
			symbol_key(application, (application ? application : image)->unknown_code),
			profile, cell);
		tally_add_cell(&breakdown->images, symbol_key(application, image->unknown_code),
			       profile, cell);
	}
	report_list_rows(report, &breakdown->applications, &breakdown->outer);
	report_drop_small_rows(report, &breakdown->outer);
	report_list_rows(report, &breakdown->images, &breakdown->inner);
	for (size_t i = breakdown->inner.count; i-- > 0;) {
		struct row *row = &breakdown->inner.items[i];
		row->index =
			(size_t)map_get(&breakdown->first_inner, row->application->number).number;
		map_put_number(&breakdown->first_inner, row->application->number, i + 1);
	}
}

static const struct row *first_image(const struct breakdown *breakdown,
				     const struct row *application)
{
	return &breakdown->inner.items
			[map_get(&breakdown->first_inner, application->application->number).number -
			 1];
}

static const struct row *next_image(const struct breakdown *breakdown, const struct row *image)
{
	return image->index ? &breakdown->inner.items[image->index - 1] : NULL;
}

static char *class_title(const struct sample_class *sample_class, enum axis axis)
{
	switch (axis) {
	case AXIS_CPU:
		return sample_class->cpu == NO_CPU ? mem_strdup("cpu:any")
						   : mem_printf("cpu:%" PRId64, sample_class->cpu);
	case AXIS_STATE:
		return mem_printf("state:%s", opa_state_name((uint64_t)sample_class->state));
	case AXIS_TID:
		return mem_printf("tid:%" PRId64, sample_class->tid);
	case AXIS_TGID:
		return mem_printf("tgid:%" PRId64, sample_class->tgid);
	default:
		return mem_printf("%s:%" PRIu64, sample_class->event->stored.name,
				  event_period(sample_class->event));
	}
}

static void print_heading(const struct report *report, const char *indent)
{
	FILE *out = report->out;
	if (report->options->no_header)
		return;
	enum axis axis = classes_axis(report->profile);
	fputs(indent, out);
	array_for_each(sample_class, &report->profile->classes) {
		AUTO_FREE char *title = class_title(sample_class, axis);
		if (strlen(title) > TITLE_WIDTH)
			fprintf(out, "%.*s...|", TITLE_WIDTH - 3, title);
		else
			fprintf(out, "%*s|", TITLE_WIDTH, title);
	}
	const char *const lines[] = {"  samples|      %|", "------------------"};
	for (size_t line = 0; line < COUNT_OF(lines); line++) {
		fprintf(out, "\n%s", indent);
		for (size_t i = 0; i < report->width; i++)
			fputs(lines[line], out);
	}
	putc('\n', out);
}

static void print_row(const struct report *report, const char *indent, const struct row *row,
		      const struct cost *wholes)
{
	fputs(indent, report->out);
	for (size_t i = 0; i < report->width; i++)
		fprintf(report->out, "%9" PRIu64 " %s ", cost_count(row->costs[i]),
			layout_percent(cost_percent(row->costs[i], wholes[i])).text);
	fprintf(report->out, "%s\n", report_image_name(report, row->symbol->image));
}

static void print_text(const struct report *report, const struct breakdown *breakdown)
{
	if (!report->options->no_header)
		layout_preamble(report->out, report->profile, "");
	print_heading(report, "");
	array_for_each(application, &breakdown->outer) {
		print_row(report, "", application, report->totals);
		const struct row *image = first_image(breakdown, application);
		if (image->symbol == application->symbol && !next_image(breakdown, image))
			continue;
		print_heading(report, "\t");
		for (; image; image = next_image(breakdown, image))
			print_row(report, "\t", image,
				  report->options->global_percent ? report->totals
								  : application->costs);
	}
}

static void print_sheet(const struct report *report, const struct breakdown *breakdown)
{
	struct sheet sheet =
		sheet_begin(report, NULL, "images", FIELDS_CLASS ",application,image," FIELDS_COST);
	array_for_each(application, &breakdown->outer) {
		for (const struct row *image = first_image(breakdown, application); image;
		     image = next_image(breakdown, image)) {
			for (size_t i = 0; i < report->width; i++) {
				if (!image->costs[i].samples)
					continue;
				sheet_put_class(&sheet, &report->profile->classes.items[i]);
				sheet_text(&sheet, row_has_application(image)
							   ? image->application->long_name
							   : NULL);
				sheet_text(&sheet, image->symbol->image->long_name);
				sheet_put_cost(&sheet, image->costs[i], report->totals[i]);
			}
		}
	}
	sheet_end(&sheet);
}

void images_print(const struct report *report)
{
	AUTO(breakdown_deinit)
	struct breakdown breakdown = {.applications.width = report->width,
				      .images.width = report->width};
	add_up(report, &breakdown);
	(report->options->format == FORMAT_TEXT ? print_text : print_sheet)(report, &breakdown);
}
