#include "tools/query/analysis/script_pairs.h"

#include "format/jit/script_name.h"
#include "tools/query/analysis/script_alignment.h"
#include "tools/query/model/profile.h"
#include "tools/query/symbolize/script_symbols.h"

enum {
	/* How many parts at the ends of two paths are compared, at most. */
	MAX_DEPTH = 8,
	/* Bounds the search for moved scripts, which compares those of each process with all. */
	MAX_COMPARED_SCRIPTS = 1 << 22,
};

struct member {
	const struct symbol *symbol;
	const char *path;
	uint32_t side, script;
	struct script_place place;
};

struct pairer {
	ARRAY(struct member) members;
	struct interner paths, names;
	/* Each script has the path under which it was first met. */
	struct string_list scripts;
	struct map script_by_path; /* one more than its number */
	size_t compared_scripts;
	uint32_t pairs;
};

static void pairer_deinit(struct pairer *pairer)
{
	array_deinit(&pairer->members);
	interner_deinit(&pairer->paths);
	interner_deinit(&pairer->names);
	array_deinit(&pairer->scripts);
	map_deinit(&pairer->script_by_path);
}

static void add_members(struct pairer *pairer, const struct profile *profile, uint32_t side)
{
	array_for_each(symbol, &profile->symbols) {
		struct script_name js;
		if (!script_symbol_parse(*symbol, &js))
			continue;
		AUTO_FREE char *path = script_path(js.script, js.script_size);
		AUTO_FREE char *name = script_name_printed(&js, DETAIL_FILE);
		const struct script_place place = {
			.name = intern(&pairer->names, name, strlen(name)),
			.line = js.line,
			.column = js.column};
		array_push(&pairer->members,
			   (struct member){*symbol, intern_string(&pairer->paths, path), side, 0,
					   place});
	}
}

static const char *path_end(const char *path, int depth)
{
	const char *end = path + strlen(path);
	while (end > path && (end[-1] != '/' || --depth))
		end--;
	return end;
}

/* The scripts of one process, which are all different. */
struct script_search {
	struct string_list unplaced;
	struct map is_taken; /* by script */
};

static void place_script(struct pairer *pairer, struct script_search *search, const char *path,
			 uint64_t script)
{
	map_put_number(&pairer->script_by_path, (uintptr_t)path, script + 1);
	map_put_number(&search->is_taken, script, 1);
}

/* Takes a path for a known script if they end alike, in this many parts. */
static void place_by_ends(struct pairer *pairer, struct script_search *search, int depth)
{
	AUTO(interner_deinit) struct interner ends = {0};
	AUTO_FREE uint32_t *script_by_end = mem_zeroed(pairer->scripts.count + 1, sizeof(uint32_t));
	pairer->compared_scripts += pairer->scripts.count;
	for (uint32_t i = 0; i < pairer->scripts.count; i++) {
		const char *end = path_end(pairer->scripts.items[i], depth);
		if (!map_get(&search->is_taken, i).number)
			script_by_end[intern(&ends, end, strlen(end))] = i;
	}
	size_t kept = 0;
	array_for_each(path, &search->unplaced) {
		const char *end = path_end(*path, depth);
		uint32_t number;
		if (interner_find(&ends, end, strlen(end), &number) &&
		    !map_get(&search->is_taken, script_by_end[number]).number)
			place_script(pairer, search, *path, script_by_end[number]);
		else
			search->unplaced.items[kept++] = *path;
	}
	search->unplaced.count = kept;
}

static void place_scripts_of_image(struct pairer *pairer, struct member *members, size_t count)
{
	struct script_search search = {0};
	for (size_t i = 0; i < count; i++) {
		const char *path = members[i].path;
		uint64_t known = map_get(&pairer->script_by_path, (uintptr_t)path).number;
		if (i && path == members[i - 1].path)
			continue;
		if (known && !map_get(&search.is_taken, known - 1).number)
			place_script(pairer, &search, path, known - 1);
		else
			array_push(&search.unplaced, path);
	}
	for (int depth = MAX_DEPTH;
	     depth && search.unplaced.count && pairer->compared_scripts < MAX_COMPARED_SCRIPTS;
	     depth--)
		place_by_ends(pairer, &search, depth);
	array_for_each(path, &search.unplaced) {
		place_script(pairer, &search, *path, pairer->scripts.count);
		array_push(&pairer->scripts, *path);
	}
	for (size_t i = 0; i < count; i++)
		members[i].script =
			(uint32_t)map_get(&pairer->script_by_path, (uintptr_t)members[i].path)
				.number;
	array_deinit(&search.unplaced);
	map_deinit(&search.is_taken);
}

static int by_image_and_path(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	if (a->side != b->side)
		return COMPARE(a->side, b->side);
	return a->symbol->image != b->symbol->image
		       ? COMPARE(a->symbol->image->number, b->symbol->image->number)
		       : strcmp(a->path, b->path);
}

static int by_script_and_position(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	if (a->script != b->script)
		return COMPARE(a->script, b->script);
	return script_place_compare(&a->place, &b->place);
}

/*
 * One side may hold several versions of a script. So a function that found no partner joins the
 * others of its name, if no process has two functions of that name.
 */
static void join_versions(struct member *members, size_t count)
{
	AUTO(map_deinit) struct map seen = {0};
	AUTO(map_deinit) struct map is_shared = {0};
	AUTO(map_deinit) struct map pair_by_name = {0};
	for (size_t i = 0; i < count; i++) {
		const struct script_place *place = &members[i].place;
		uint64_t key = map_pair(members[i].symbol->image->number * SIDES + members[i].side,
					place->name);
		if (map_get(&seen, key).number)
			map_put_number(&is_shared, place->name, 1);
		map_put_number(&seen, key, 1);
		if (place->has_partner)
			map_put_number(&pair_by_name, place->name, place->pair);
	}
	for (size_t i = 0; i < count; i++) {
		struct script_place *place = &members[i].place;
		uint64_t pair = map_get(&pair_by_name, place->name).number;
		if (!place->has_partner && pair && !map_get(&is_shared, place->name).number)
			place->pair = (uint32_t)pair;
	}
}

static void pair_within_script(struct pairer *pairer, struct member *members, size_t count)
{
	struct script_places places[SIDES] = {0};
	AUTO_FREE size_t *place_of_member = mem_zeroed(count, sizeof(*place_of_member));
	for (size_t i = 0; i < count; i++) {
		struct script_places *own = &places[members[i].side];
		members[i].place.pair = ++pairer->pairs;
		if (!own->count || script_place_compare(array_last(own), &members[i].place))
			array_push(own, members[i].place);
		place_of_member[i] = own->count - 1;
	}
	script_align(&places[OLD], &places[NEW]);
	for (size_t i = 0; i < count; i++)
		members[i].place = places[members[i].side].items[place_of_member[i]];
	join_versions(members, count);
	for (int side = 0; side < SIDES; side++)
		array_deinit(&places[side]);
}

void script_pairs_find(const struct match_list sides[SIDES], struct map *ret)
{
	AUTO(pairer_deinit) struct pairer pairer = {0};
	for (uint32_t side = 0; side < SIDES; side++)
		if (sides[side].count)
			add_members(&pairer, sides[side].items->symbolizer->profile, side);
	struct member *members = pairer.members.items;
	size_t count = pairer.members.count;
	array_sort(&pairer.members, by_image_and_path);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && members[end].symbol->image == members[start].symbol->image)
			end++;
		place_scripts_of_image(&pairer, members + start, end - start);
	}
	array_sort(&pairer.members, by_script_and_position);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && members[end].script == members[start].script)
			end++;
		pair_within_script(&pairer, members + start, end - start);
	}
	array_for_each(member, &pairer.members)
		map_put_number(ret, (uintptr_t)member->symbol, member->place.pair);
}
