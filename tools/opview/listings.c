#include "tools/opview/listings.h"

#include <stdio.h>

#include "format/base/progress.h"
#include "tools/opview/excerpt.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/source/sources.h"

enum {
	/* Each costs a run of objdump. */
	MAX_DISASSEMBLED = 200
};

/* People look at a function for its own samples first, and then for the calls that it makes. */
#define CALLER_HEAT 0.05

struct candidate {
	uint32_t function;
	double heat;
	ARRAY(struct use) uses;
};

struct chooser {
	struct listings *listings;
	struct model *model;
	struct sources sources;
	ARRAY(struct candidate) candidates;
};

static void chooser_deinit(struct chooser *chooser)
{
	sources_deinit(&chooser->sources);
	array_for_each(candidate, &chooser->candidates)
		array_deinit(&candidate->uses);
	array_deinit(&chooser->candidates);
}

static int hottest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return a->heat != b->heat ? COMPARE(b->heat, a->heat) : COMPARE(a->function, b->function);
}

static void rank_functions(struct chooser *chooser)
{
	const struct side *side = &chooser->model->sides[NEW];
	array_for_each(item, &side->loaded.profile.locations) {
		struct location *location = *item;
		const struct heat *heat = &side->heat_of_location[location->number];
		for (size_t i = location_innermost(location, chooser->model->attribution);
		     heat->is_used && i < location->frame_count; i++) {
			uint32_t function =
				side->function_of_symbol[location->frames[i].symbol->number];
			struct candidate *candidate = array_slot(&chooser->candidates, function);
			struct use use = {location, i, heat->self + CALLER_HEAT * heat->beneath};
			candidate->function = function;
			candidate->heat += use.heat;
			array_push(&candidate->uses, use);
		}
	}
	array_sort(&chooser->candidates, hottest_first);
}

/* A function that has nothing gets an empty list. One that there is no room for gets no entry. */
static void list_functions(struct chooser *chooser, void (*list)(struct function_excerpt *),
			   size_t budget, size_t most, struct json *json)
{
	size_t spent = 0, listed = 0;
	array_for_each(candidate, &chooser->candidates) {
		if (!candidate->uses.count)
			continue;
		if (spent >= budget || listed == most)
			break;
		progress_show("listing", spent, budget);
		struct function_excerpt excerpt = {
			.listings = chooser->listings,
			.sources = &chooser->sources,
			.function = &chooser->model->functions.items[candidate->function],
			.uses = candidate->uses.items,
			.use_count = candidate->uses.count};
		list(&excerpt);
		char key[16];
		snprintf(key, sizeof(key), "%u", candidate->function);
		if (excerpt.excuse && !excerpt.json.text.count)
			json_text(json, key, excerpt.excuse);
		else
			json_enclose(json, key, "[]", &excerpt.json);
		if (excerpt.json.text.count && list == excerpt_assembly)
			array_push(&chooser->listings->originals,
				   image_original(chooser->sources.symbolizer,
						  excerpt.function->symbol->image));
		spent += excerpt.json.text.count;
		listed += excerpt.json.text.count || excerpt.excuse;
		json_deinit(&excerpt.json);
	}
	progress_clear();
}

void listings_fill(struct listings *listings, struct model *model, size_t budget)
{
	AUTO(chooser_deinit)
	struct chooser chooser = {
		listings, model, {.symbolizer = model->sides[NEW].view.symbolizer}, {0}};
	rank_functions(&chooser);
	list_functions(&chooser, excerpt_source, budget / 2, SIZE_MAX, &listings->source);
	size_t left = listings->source.text.count < budget / 2
			      ? budget - listings->source.text.count
			      : budget / 2;
	list_functions(&chooser, excerpt_assembly, left, MAX_DISASSEMBLED, &listings->assembly);
	array_for_each(source, &chooser.sources.all) {
		if (!(*source)->has_been_read || (*source)->state != SOURCE_USABLE)
			continue;
		array_push(&listings->originals, source_original(*source));
		if (model->query->redactor)
			notes_add(&model->query->notes, "note: the text of source files is not "
							"redacted; --no-code leaves it out");
	}
}

void listings_deinit(struct listings *listings)
{
	json_deinit(&listings->source);
	json_deinit(&listings->assembly);
	array_deinit(&listings->originals);
	map_deinit(&listings->line_place_by_frame);
	map_deinit(&listings->code_place_by_location);
}
