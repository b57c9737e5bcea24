#include "tools/opview/functions.h"

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/short_name.h"

static enum kind image_kind(const struct image *image)
{
	switch (image->stored.kind) {
	case OPA_IMAGE_FILE:
	case OPA_IMAGE_VDSO:
		return KIND_NATIVE;
	case OPA_IMAGE_KERNEL:
	case OPA_IMAGE_MODULE:
		return KIND_KERNEL;
	case OPA_IMAGE_JIT:
		return KIND_JIT;
	default:
		return KIND_UNKNOWN;
	}
}

enum kind location_kind(const struct location *location)
{
	return location->compilation && location->compilation->kind == OPA_CODE_BYTECODE
		       ? KIND_INTERPRETED
		       : image_kind(location->image);
}

static struct function function_for(const struct match *match, int side)
{
	struct symbol *symbol = match->symbol;
	const char *name = symbol_name(match->symbolizer, symbol);
	const char *label = symbol_short_name(match->symbolizer, symbol);
	return (struct function){name, label, symbol->image->long_name,
				 symbol->is_inlined ? KIND_INLINED : image_kind(symbol->image),
				 side == NEW ? symbol : NULL};
}

static void list_symbols(struct model *model, struct side *side, struct match_list *ret)
{
	const struct profile *profile = &side->loaded.profile;
	/* Two programs that are compared need not have the same name. */
	bool has_application = model->sides[OLD].application && model->sides[NEW].application;
	AUTO_FREE bool *is_listed = mem_zeroed(profile->symbols.count, sizeof(*is_listed));
	array_for_each(item, &profile->locations) {
		const struct location *location = *item;
		if (!side->heat_of_location[location->number].is_used)
			continue;
		for (size_t i = location_innermost(location, model->attribution);
		     i < location->frame_count; i++) {
			struct symbol *symbol = location->frames[i].symbol;
			struct image *application =
				has_application ? side->application : symbol->image;
			if (!is_listed[symbol->number])
				array_push(ret, (struct match){side->view.symbolizer, application,
							       symbol, (uint32_t)ret->count});
			is_listed[symbol->number] = true;
		}
	}
}

static void add_symbols(struct model *model)
{
	struct match_list matches[SIDES] = {0};
	struct id_list symbols[SIDES] = {0};
	for (int side = model->first_side; side < SIDES; side++) {
		list_symbols(model, &model->sides[side], &matches[side]);
		array_for_each(match, &matches[side])
			array_push(&symbols[side], match->symbol->number);
	}
	if (model_is_differential(model))
		symbols_match(matches);
	uint32_t first = (uint32_t)model->functions.count;
	for (int number = NEW; number >= model->first_side; number--) {
		struct side *side = &model->sides[number];
		side->function_of_symbol =
			mem_zeroed(side->loaded.profile.symbols.count, sizeof(uint32_t));
		for (size_t i = 0; i < symbols[number].count; i++) {
			const struct match *match = &matches[number].items[i];
			side->function_of_symbol[symbols[number].items[i]] = first + match->pair;
			if (first + match->pair == model->functions.count)
				array_push(&model->functions, function_for(match, number));
		}
		array_deinit(&matches[number]);
		array_deinit(&symbols[number]);
	}
}

static bool each_side_has_one_process_name(const struct model *model)
{
	array_for_each(track, &model->tracks)
		if (track != model->tracks.items && track->side == track[-1].side &&
		    strcmp(track->process_name, track[-1].process_name) != 0)
			return false;
	return true;
}

static void add_processes(struct model *model)
{
	AUTO(interner_deinit) struct interner names = {0};
	uint32_t first = (uint32_t)model->functions.count;
	bool are_one = each_side_has_one_process_name(model);
	array_for_each(track, &model->tracks) {
		const char *name = (are_one ? array_last(&model->tracks) : track)->process_name;
		name = *name ? name : "[process]";
		track->process = first + intern(&names, name, strlen(name));
		if (track->process == model->functions.count)
			array_push(&model->functions,
				   (struct function){name, name, "", KIND_PROCESS, NULL});
	}
}

void functions_gather(struct model *model)
{
	static const char *const names[] = {[FUNCTION_ALL] = "all",
					    [FUNCTION_TRUNCATED] = TRUNCATED_NAME,
					    [FUNCTION_PRUNED] = "[pruned]"};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		array_push(&model->functions,
			   (struct function){names[i], names[i], "",
					     i == FUNCTION_ALL ? KIND_PROCESS : KIND_GAP, NULL});
	add_symbols(model);
	add_processes(model);
}
