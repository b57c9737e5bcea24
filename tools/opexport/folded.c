#include "tools/opexport/folded.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/base/buffer.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

enum {
	NS_PER_US = 1000
};

static void put_label(struct buffer *line, const char *label)
{
	if (!*label)
		label = "[unnamed]";
	size_t start = line->count;
	buffer_put_text(line, label);
	/* The format has no escapes. */
	for (size_t i = start; i < line->count; i++)
		if (line->items[i] == ';')
			line->items[i] = ':';
}

/* Of all that Perl takes for white space, these can be in printable text. */
static bool ends_in_space(const char *text, size_t length)
{
	static const char *const spaces[] = {" ",      "\u00a0", "\u1680", "\u2000", "\u2001",
					     "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
					     "\u2007", "\u2008", "\u2009", "\u200a", "\u202f",
					     "\u205f", "\u3000"};
	for (size_t i = 0; i < COUNT_OF(spaces); i++) {
		size_t size = strlen(spaces[i]);
		if (size <= length && memcmp(text + length - size, spaces[i], size) == 0)
			return true;
	}
	return false;
}

/* flamegraph.pl would take "step 2 17" for a differential, with the counts 2 and 17. */
static bool ends_like_a_count(const char *name)
{
	size_t length = strlen(name), start = length;
	while (start && (isdigit((unsigned char)name[start - 1]) || name[start - 1] == '.'))
		start--;
	return isdigit((unsigned char)name[start]) &&
	       strchr(name + start, '.') == strrchr(name + start, '.') &&
	       ends_in_space(name, start);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b, b = rest;
	}
	return a;
}

/* The weight of a sample if all are equal; else the largest unit in which all counts are exact. */
static uint64_t unit_of_counts(const struct view *view)
{
	uint64_t unit = 0;
	array_for_each(cell, &view->cells) {
		struct cost cost = cell->cost;
		if (cost.is_elapsed)
			return NS_PER_US;
		unit = common_divisor(unit, cost.weight % cost.samples
						    ? cost.weight
						    : cost.weight / cost.samples);
	}
	return unit;
}

struct error *folded_write(const struct export_job *job)
{
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, job->view);
	AUTO(buffer_deinit) struct buffer line = {0};
	AUTO_FREE size_t *length_above = mem_zeroed(tree.nodes.count, sizeof(*length_above));
	uint64_t unit = unit_of_counts(job->view);
	for (struct call_walk walk = {0}; call_tree_walk(&tree, &walk);) {
		if (walk.is_leaving) {
			line.count = length_above[walk.node];
			continue;
		}
		length_above[walk.node] = line.count;
		const struct call_node *node = &tree.nodes.items[walk.node];
		if (!node->symbol) {
			put_label(&line, node->context->process_name);
			continue;
		}
		const char *name = export_frame_name(job, node->symbol);
		buffer_put_u8(&line, ';');
		put_label(&line, name);
		if (ends_like_a_count(name))
			buffer_put_u8(&line, '_');
		const struct cost *self = tally_costs(&tree.self, walk.node);
		uint64_t count = unit ? self->weight / unit : self->samples;
		if (!count)
			continue;
		fwrite(line.items, 1, line.count, job->out);
		fprintf(job->out, " %" PRIu64 "\n", count);
		if (ferror(job->out))
			return error_from_errno("cannot write %s", job->out_name);
	}
	return NULL;
}
