#include "tools/optop/source_rows.h"

#include <sys/param.h>

#include "format/base/map.h"
#include "tools/optop/rows.h"
#include "tools/query/analysis/places.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"
#include "tools/query/source/hot_lines.h"
#include "tools/query/source/sources.h"

enum {
	REACH = 8
};

struct lister {
	struct state *state;
	struct sources sources;
	struct places places;
	ARRAY(uint64_t) keys; /* of the places: a source's number, and a line */
};

static void lister_deinit(struct lister *lister)
{
	sources_deinit(&lister->sources);
	places_deinit(&lister->places);
	array_deinit(&lister->keys);
}

static bool find_line(void *context, const struct location *location, size_t number,
		      uint64_t *key_ret)
{
	struct lister *lister = context;
	const struct frame *frame = &location->frames[number];
	if (!frame->at.file || !frame->at.line ||
	    !mark_is_symbol(&state_page(lister->state)->subject, frame->symbol))
		return false;
	*key_ret = map_pair(sources_get(&lister->sources, location->image, frame->at.file)->number,
			    frame->at.line);
	return true;
}

static void add_line(struct lister *lister, struct source *source, uint32_t number)
{
	struct state *state = lister->state;
	AUTO_FREE char *text = source_line_text(&lister->sources, source, number);
	struct row row = {
		.text = arena_take(&state->row_arena, mem_printf("%5u  %s", number, text))};
	uint64_t place =
		map_get(&lister->places.self.row_by_key, map_pair(source->number, number)).number;
	if (place) {
		row.left = tally_costs(&lister->places.self, place - 1)[state_column(state)];
		row.right = tally_costs(&lister->places.beneath, place - 1)[state_column(state)];
	}
	array_push(&state->rows, row);
}

static void add_file(struct lister *lister, const uint64_t *keys, size_t count)
{
	struct source *source = lister->sources.all.items[keys[0] >> 32];
	bool is_read = source_read(&lister->sources, source);
	rows_add_text(lister->state, source->path);
	if (!is_read)
		rows_add_text(lister->state,
			      "Its text cannot be shown: n says why, and -d where to look.");
	uint64_t next = 1;
	for (size_t i = 0; i < count; i++) {
		uint64_t hot = (uint32_t)keys[i];
		bool has_text = is_read && hot <= source->lines.count;
		uint64_t first = has_text ? hot - MIN(hot - 1, REACH) : hot;
		uint64_t last = has_text ? MIN(hot + REACH, source->lines.count) : hot;
		if (i && has_text && first > next)
			rows_add_text(lister->state, "  ...");
		for (next = MAX(next, first); next <= last; next++)
			add_line(lister, source, (uint32_t)next);
	}
}

size_t source_rows_list(struct state *state)
{
	rows_set_headings(state, "Self", "Beneath", "Source");
	AUTO(lister_deinit)
	struct lister lister = {state, .sources = {.symbolizer = state->view.symbolizer}};
	places_init(&lister.places, &state->view, find_line, &lister);
	array_for_each(key, &lister.places.self.keys)
		array_push(&lister.keys, *key);
	array_sort(&lister.keys, compare_leading_u64);
	for (size_t first = 0, end; first < lister.keys.count; first = end) {
		end = array_count_up_to(&lister.keys, lister.keys.items[first] | UINT32_MAX);
		add_file(&lister, lister.keys.items + first, end - first);
	}
	if (!state->rows.count)
		rows_add_text(state,
			      "No lines: they need the binary, built with -g, or its debug file.");
	const struct row *hottest = state->rows.items;
	array_for_each(row, &state->rows)
		if (row->left.weight + row->right.weight >
		    hottest->left.weight + hottest->right.weight)
			hottest = row;
	return (size_t)(hottest - state->rows.items);
}
