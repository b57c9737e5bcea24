#include "tools/query/profile_load.h"

#include "format/archive/attachments.h"
#include "format/base/map.h"
#include "format/elf/binary.h"
#include "format/elf/source_map.h"
#include "tools/query/archives.h"
#include "tools/query/bounds.h"
#include "tools/query/caveats.h"
#include "tools/query/classes.h"
#include "tools/query/excerpts.h"
#include "tools/query/filters.h"
#include "tools/query/java_positions.h"
#include "tools/query/js_symbols.h"
#include "tools/query/loader.h"
#include "tools/query/naming.h"
#include "tools/query/runtimes.h"

struct error *profile_load(struct profile *profile, struct query *query,
			   const struct selection *selection, unsigned needs)
{
	profile->query = query;
	profile->search = query->search;
	profile->vmlinux = query->vmlinux;
	TRY(archives_find(query, selection, &profile->archives, &profile->tree));
	if (profile->tree && !profile->search.root)
		profile->search.root = profile->tree;
	profile->silent_search = profile->search;
	profile->silent_search.notes = NULL;

	bool filters_by_frame =
		selection->texts[TAG_FOCUS].count || selection->texts[TAG_IGNORE].count;
	unsigned loaded = needs;
	if (filters_by_frame)
		loaded = (needs & ~(unsigned)NEED_FEWER_SOURCES) | NEED_SYMBOLS | NEED_STACKS |
			 NEED_SOURCES;
	TRY(loader_read(profile, selection, &profile->archives, loaded));
	java_positions_drop_unproven(profile);
	runtime_list_drop_false_pauses(&profile->runtimes, &query->notes);
	if (loaded & NEED_SYMBOLS)
		naming_improve_symbols(profile);
	js_symbols_name(profile);
	naming_fill_frames(profile, loaded);
	TRY(bounds_check(profile));
	if (filters_by_frame)
		TRY(filter_by_frames(profile, selection));
	classes_settle(profile);
	TRY(bounds_check_report(profile));
	caveats_note(profile, needs | (loaded & NEED_STACKS));
	return NULL;
}

void profile_deinit(struct profile *profile)
{
	array_for_each(item, &profile->images) {
		struct image *image = *item;
		source_map_destroy(image->sources);
		binary_destroy(image->binary);
		excerpts_destroy(image->excerpts);
		map_deinit(&image->location_by_offset);
		map_deinit(&image->symbol_by_start);
		map_deinit(&image->compilation_by_start);
	}
	loader_destroy(profile->loader);
	attachments_deinit(&profile->attachments);
	array_deinit(&profile->archives);
	interner_deinit(&profile->hosts);
	interner_deinit(&profile->commands);
	map_deinit(&profile->sampled_series);
	array_deinit(&profile->events);
	array_deinit(&profile->images);
	array_deinit(&profile->symbols);
	array_deinit(&profile->locations);
	array_deinit(&profile->nodes);
	array_deinit(&profile->classes);
	array_deinit(&profile->contexts);
	array_deinit(&profile->cells);
	array_deinit(&profile->arcs);
	runtime_list_deinit(&profile->runtimes);
	arena_deinit(&profile->arena);
}
