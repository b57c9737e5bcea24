#include "tools/query/analysis/matching.h"

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/query/analysis/script_pairs.h"
#include "tools/query/symbolize/names.h"

struct matcher {
	struct match_list *sides;
	struct interner paths, identities; /* of the images with samples */
	struct id_list sides_with_path, sides_with_identity;
	struct interner names, pairs;
	struct map script_pairs;
	struct buffer key;
	bool has_one_application; /* on each side, whatever they are called */
};

static void matcher_deinit(struct matcher *matcher)
{
	interner_deinit(&matcher->paths);
	interner_deinit(&matcher->identities);
	interner_deinit(&matcher->names);
	interner_deinit(&matcher->pairs);
	array_deinit(&matcher->sides_with_path);
	array_deinit(&matcher->sides_with_identity);
	map_deinit(&matcher->script_pairs);
	array_deinit(&matcher->key);
}

static uint32_t *mark_of(struct interner *interner, struct id_list *marks, const void *key,
			 size_t size)
{
	uint32_t number = intern(interner, key, size);
	return array_slot(marks, number);
}

static uint32_t *sides_with_path(struct matcher *matcher, const struct image *image)
{
	return mark_of(&matcher->paths, &matcher->sides_with_path, image->long_name,
		       strlen(image->long_name));
}

static uint32_t *sides_with_build(struct matcher *matcher, const struct image *image)
{
	return mark_of(&matcher->identities, &matcher->sides_with_identity, &image->stored.identity,
		       sizeof(image->stored.identity));
}

static void survey_images(struct matcher *matcher)
{
	matcher->has_one_application = true;
	for (int side = 0; side < SIDES; side++) {
		array_for_each(match, &matcher->sides[side]) {
			*sides_with_path(matcher, match->application) |= 1U << side;
			*sides_with_path(matcher, match->symbol->image) |= 1U << side;
			*sides_with_build(matcher, match->symbol->image) |= 1U << side;
			matcher->has_one_application &=
				match->application == matcher->sides[side].items->application;
		}
	}
}

enum {
	BOTH_SIDES = 3
};

static void put_image(struct matcher *matcher, const struct match *match, const struct image *image)
{
	if (matcher->has_one_application && image == match->application)
		buffer_put_string(&matcher->key, "");
	else if (image->stored.kind == OPA_IMAGE_ANONYMOUS)
		buffer_put_string(&matcher->key, "anon"); /* its name holds a pid and addresses */
	else if (image->stored.kind == OPA_IMAGE_JIT)
		buffer_put_string(&matcher->key, "PID.jo");
	else
		buffer_put_string(&matcher->key, *sides_with_path(matcher, image) == BOTH_SIDES
							 ? image->long_name
							 : image->name);
}

/* Leaves the key in the matcher. */
static uint32_t name_number(struct matcher *matcher, const struct match *match)
{
	const struct symbol *symbol = match->symbol;
	matcher->key.count = 0;
	put_image(matcher, match, match->application);
	put_image(matcher, match, symbol->image);
	uint64_t script_pair = map_get(&matcher->script_pairs, (uintptr_t)symbol).number;
	buffer_put_varint(&matcher->key, script_pair);
	buffer_put_string(&matcher->key, script_pair ? "" : symbol->raw_name);
	/* Unnamed functions are known by address, which means nothing in another build. */
	if (!*symbol->raw_name && symbol->size &&
	    *sides_with_build(matcher, symbol->image) == BOTH_SIDES)
		buffer_put_varint(&matcher->key, symbol->start);
	return intern(&matcher->names, matcher->key.items, matcher->key.count);
}

/* Marks the names that several functions of one image have, on either side. */
static void find_shared_names(struct matcher *matcher, struct map *ret)
{
	for (int side = 0; side < SIDES; side++) {
		AUTO(map_deinit) struct map seen = {0};
		array_for_each(match, &matcher->sides[side]) {
			uint32_t name = name_number(matcher, match);
			const struct symbol *earlier =
				map_get(&seen, map_pair(match->symbol->image->number, name))
					.pointer;
			if (earlier && earlier != match->symbol && *match->symbol->raw_name)
				map_put_number(ret, name, 1);
			map_put_pointer(&seen, map_pair(match->symbol->image->number, name),
					match->symbol);
		}
	}
}

static void find_pair(struct matcher *matcher, const struct map *shared_names, struct match *match)
{
	if (map_get(shared_names, name_number(matcher, match)).number)
		buffer_put_string(&matcher->key,
				  symbol_qualifier(match->symbolizer, match->symbol));
	match->pair = intern(&matcher->pairs, matcher->key.items, matcher->key.count);
	if (!*match->symbol->raw_name &&
	    *sides_with_build(matcher, match->symbol->image) != BOTH_SIDES)
		match->symbol = match->symbol->image->unknown_code;
}

void symbols_match(struct match_list sides[SIDES])
{
	AUTO(matcher_deinit) struct matcher matcher = {.sides = sides};
	AUTO(map_deinit) struct map shared_names = {0};
	survey_images(&matcher);
	script_pairs_find(sides, &matcher.script_pairs);
	find_shared_names(&matcher, &shared_names);
	for (int side = NEW; side >= OLD; side--)
		array_for_each(match, &sides[side])
			find_pair(&matcher, &shared_names, match);
}
