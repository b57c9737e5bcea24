#include "tools/opview/svg.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/opview/listings.h"
#include "tools/opview/stacks.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/output/layout.h"
#include "tools/query/spec/options.h"

enum {
	WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = WIDTH - 2 * MARGIN,
	GRAPH_TOP = 76,
	ROW_HEIGHT = 17,
	MAX_ROWS = 100,
};

#define MIN_BOX_WIDTH 0.5
#define CHARACTER_WIDTH 6.7
#define SLOWER_HUE 4
#define FASTER_HUE 215

/* As in page/paint.js. */
static const struct look {
	const char *name;
	int hue, saturation;
} looks[KIND_COUNT] = {
	[KIND_NATIVE] = {"native", 38, 88},
	[KIND_KERNEL] = {"kernel", 262, 70},
	[KIND_JIT] = {"JIT", 138, 50},
	[KIND_INTERPRETED] = {"interpreted", 80, 55},
	[KIND_INLINED] = {"inlined", 192, 62},
	[KIND_UNKNOWN] = {"unknown", 25, 14},
	[KIND_GAP] = {"missing frames", 354, 85},
	[KIND_PROCESS] = {"process", 220, 12},
};

/* A function under one chain of callers. Its number is its row in the graph's totals. */
struct box {
	uint32_t parent, function;
	uint64_t weight_of_kind[KIND_COUNT];
	uint32_t depth;
	double x, next_x; /* the second is where its next child starts */
};

struct graph {
	const struct model *model;
	struct tally totals;
	ARRAY(struct box) boxes;
	struct id_list shown; /* parents first, widest siblings first */
	uint32_t rows;
	bool is_too_deep;
	FILE *out;
};

static void graph_deinit(struct graph *graph)
{
	tally_deinit(&graph->totals);
	array_deinit(&graph->boxes);
	array_deinit(&graph->shown);
}

static void add_up(struct graph *graph)
{
	const struct model *model = graph->model;
	AUTO(stacks_deinit) struct stacks stacks = {0};
	stacks_fill(&stacks, model, &(struct listings){0}, (struct detail){0});
	AUTO_FREE struct cost *costs = mem_zeroed(stacks.nodes.count, SIDES * sizeof(*costs));
	for (size_t i = 0; i < model->samples.count; i++) {
		const struct sample *sample = &model->samples.items[i];
		const struct track *track = &model->tracks.items[sample->track];
		if (!track->event)
			cost_add(&costs[stacks.node_of_sample[i] * SIDES + (size_t)track->side],
				 cost_of_sample(sample->weight, model_is_elapsed(model, sample)));
	}
	for (size_t node = stacks.nodes.count; node-- > 1;)
		costs_add(&costs[stacks.nodes.items[node].parent * SIDES], &costs[node * SIDES],
			  SIDES);
	AUTO_FREE uint32_t *box_of_node = mem_zeroed(stacks.nodes.count, sizeof(uint32_t));
	for (uint32_t node = 0; node < stacks.nodes.count; node++) {
		struct stack_frame frame = stacks_frame(&stacks, node);
		uint32_t parent = box_of_node[stacks.nodes.items[node].parent];
		uint32_t number = box_of_node[node] = tally_add(
			&graph->totals, map_pair(parent, frame.function), &costs[node * SIDES]);
		struct box *box = array_slot(&graph->boxes, number);
		box->parent = parent;
		box->function = frame.function;
		box->depth = node ? graph->boxes.items[parent].depth + 1 : 0;
		box->weight_of_kind[frame.kind] += costs[node * SIDES + NEW].weight;
	}
}

static double percent_of(const struct graph *graph, uint32_t box, int side)
{
	return cost_percent(tally_costs(&graph->totals, box)[side],
			    graph->totals.costs.items[side]);
}

static double width_of(const struct graph *graph, uint32_t box)
{
	return percent_of(graph, box, NEW) / 100 * GRAPH_WIDTH;
}

static int by_depth_and_width(const void *left, const void *right, void *context)
{
	const struct graph *graph = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = COMPARE(graph->boxes.items[a].depth, graph->boxes.items[b].depth);
	order = order ? order : COMPARE(width_of(graph, b), width_of(graph, a));
	return order ? order : COMPARE(a, b);
}

static void lay_out(struct graph *graph)
{
	for (uint32_t number = 0; number < graph->boxes.count; number++) {
		uint32_t depth = graph->boxes.items[number].depth;
		if (width_of(graph, number) < MIN_BOX_WIDTH)
			continue;
		graph->is_too_deep |= depth >= MAX_ROWS;
		if (depth < MAX_ROWS) {
			array_push(&graph->shown, number);
			graph->rows = MAX(graph->rows, depth + 1);
		}
	}
	array_sort_with(&graph->shown, by_depth_and_width, graph);
	array_for_each(number, &graph->shown) {
		struct box *box = &graph->boxes.items[*number];
		struct box *parent = &graph->boxes.items[box->parent];
		box->x = box->next_x = *number ? parent->next_x : MARGIN;
		parent->next_x += *number ? width_of(graph, *number) : 0;
	}
}

/* Not every program that shows SVG knows hsl(). */
static void put_fill(FILE *out, double hue, double saturation, double lightness)
{
	double reach = saturation / 100 * fmin(lightness, 100 - lightness);
	fputs(" fill=\"#", out);
	for (int start = 12; start > 0; start -= 4) {
		double sector = fmod(start + hue / 30, 12);
		double level = lightness - reach * fmax(-1, fmin(fmin(sector - 3, 9 - sector), 1));
		fprintf(out, "%02x", (unsigned)lround(level * 2.55));
	}
	putc('"', out);
}

static void put_box_fill(const struct graph *graph, uint32_t number)
{
	const struct box *box = &graph->boxes.items[number];
	if (model_is_differential(graph->model)) {
		const struct cost *costs = tally_costs(&graph->totals, number);
		struct event *const *events = graph->model->events.items->of_side;
		enum cost_basis basis = graph->model->query->basis;
		double old = (double)costs[OLD].weight / event_divisor(events[OLD], basis);
		double new = (double)costs[NEW].weight / event_divisor(events[NEW], basis);
		double strength = pow(fabs(new - old) / fmax(old, new), 0.75);
		put_fill(graph->out, new > old ? SLOWER_HUE : FASTER_HUE,
			 90 * fmin(1, 4 * strength), 90 - 24 * strength);
		return;
	}
	size_t kind = 0;
	for (size_t i = 0; i < KIND_COUNT; i++)
		kind = box->weight_of_kind[i] > box->weight_of_kind[kind] ? i : kind;
	put_fill(graph->out, looks[kind].hue, looks[kind].saturation, 70 + box->function * 7 % 11);
}

/* Ends it with an ellipsis if it has over `most` characters. */
static void put_cut_text(FILE *out, const char *text, size_t most)
{
	size_t length = 0, kept = 0, characters = 0;
	for (; text[length] && characters <= most; length++)
		if ((text[length] & 0xc0) != 0x80 && ++characters == most)
			kept = length;
	AUTO_FREE char *cut = mem_check(strndup(text, characters > most ? kept : length));
	layout_xml_text(out, cut);
	fputs(characters > most ? "\xe2\x80\xa6" : "", out);
}

/* Gives up namespaces and packages for a label to fit. */
static const char *shortened(const struct function *function, size_t most)
{
	const char *label = function->label, *separator = strstr(label, "::") ? "::" : ".";
	bool is_qualified = *separator == ':' || label != function->name;
	for (const char *next;
	     is_qualified && strlen(label) > most && (next = strstr(label, separator));)
		label = next + strlen(separator);
	return label;
}

static void put_box(const struct graph *graph, uint32_t number)
{
	FILE *out = graph->out;
	const struct box *box = &graph->boxes.items[number];
	const struct function *function = &graph->model->functions.items[box->function];
	const struct cost *costs = tally_costs(&graph->totals, number);
	double width = width_of(graph, number);
	unsigned y = GRAPH_TOP + box->depth * ROW_HEIGHT;
	fputs("<g><title>", out);
	put_cut_text(out, function->name, 500);
	fprintf(out, " (%" PRIu64 " sample%s, %.2f%%", cost_count(costs[NEW]),
		cost_count(costs[NEW]) == 1 ? "" : "s", percent_of(graph, number, NEW));
	if (model_is_differential(graph->model))
		fprintf(out, "; was %" PRIu64 ", %.2f%%", cost_count(costs[OLD]),
			percent_of(graph, number, OLD));
	fprintf(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"", box->x, y,
		width > 2 ? width - 0.7 : width, ROW_HEIGHT - 1);
	put_box_fill(graph, number);
	fputs("/>", out);
	if (width > 6 + 3 * CHARACTER_WIDTH) {
		fprintf(out, "<text x=\"%.1f\" y=\"%u\">", box->x + 3, y + 12);
		size_t most = (size_t)((width - 6) / CHARACTER_WIDTH);
		put_cut_text(out, shortened(function, most), most);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void put_key(FILE *out, struct look look, double *x)
{
	fprintf(out, "<rect x=\"%.0f\" y=\"55\" width=\"11\" height=\"11\"", *x);
	put_fill(out, look.hue, look.saturation, 72);
	fprintf(out, "/><text x=\"%.0f\" y=\"65\">%s</text>\n", *x + 15, look.name);
	*x += 30 + CHARACTER_WIDTH * (double)strlen(look.name);
}

static void put_legend(const struct graph *graph)
{
	double x = MARGIN;
	if (model_is_differential(graph->model)) {
		put_key(graph->out, (struct look){"costs more", SLOWER_HUE, 90}, &x);
		put_key(graph->out, (struct look){"costs less", FASTER_HUE, 90}, &x);
		fprintf(graph->out,
			"<text x=\"%.0f\" y=\"65\">Costs are per %s. Widths are the new "
			"profile's.</text>\n",
			x, cost_basis_name(graph->model->query->basis));
		return;
	}
	for (size_t kind = 0; kind < KIND_PROCESS; kind++) {
		bool is_used = false;
		array_for_each(number, &graph->shown)
			is_used |= graph->boxes.items[*number].weight_of_kind[kind] > 0;
		if (is_used)
			put_key(graph->out, looks[kind], &x);
	}
}

static void put_heading(const struct graph *graph)
{
	const struct model *model = graph->model;
	FILE *out = graph->out;
	fprintf(out, "<text x=\"%d\" y=\"24\" font-size=\"15\" font-weight=\"bold\">", MARGIN);
	put_cut_text(out, model->title, 125);
	fprintf(out, "</text>\n<text x=\"%d\" y=\"44\">%" PRIu64 " samples of ", MARGIN,
		cost_count(model->events.items->totals[NEW]));
	put_cut_text(out, model->events.items->of_side[NEW]->label, 60);
	uint64_t lost = model->sides[NEW].loaded.profile.losses[OPA_LOST_SAMPLES];
	uint64_t old_lost = model->sides[OLD].loaded.profile.losses[OPA_LOST_SAMPLES];
	if (lost)
		fprintf(out, "; %" PRIu64 " lost", lost);
	if (old_lost)
		fprintf(out, "; the old side lost %" PRIu64, old_lost);
	for (int side = model->first_side; side < SIDES; side++)
		if (!model->sides[side].loaded.profile.is_complete)
			fputs("; an archive is damaged or incomplete", out);
	if (graph->is_too_deep)
		fprintf(out, "; frames over %d deep are left out", MAX_ROWS);
	fputs("</text>\n", out);
}

void svg_write(const struct model *model, FILE *out)
{
	const struct event *event = model->events.items->of_side[NEW];
	if (model->events.count > 1)
		notes_add(&model->query->notes, "note: the graph is of %s; %s chooses another",
			  event->label,
			  event->label == event->stored.name ? "event:" : "unit-mask:");
	AUTO(graph_deinit) struct graph graph = {.model = model, .totals.width = SIDES};
	add_up(&graph);
	lay_out(&graph);
	graph.out = out;
	unsigned height = GRAPH_TOP + graph.rows * ROW_HEIGHT + MARGIN;
	fprintf(graph.out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" "
		"fill=\"#1b1f24\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height);
	put_heading(&graph);
	put_legend(&graph);
	array_for_each(number, &graph.shown)
		put_box(&graph, *number);
	fputs("</svg>\n", graph.out);
}
