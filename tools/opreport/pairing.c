#include "tools/opreport/pairing.h"

#include "format/base/buffer.h"
#include "tools/query/names.h"

struct matcher {
	const struct report *reports[SIDES];
	struct tally symbols[SIDES];
	struct interner paths, identities; /* of the images with samples */
	struct id_list sides_with_path, sides_with_identity;
	struct interner names, pairs;
	struct buffer key;
	bool has_one_application; /* on each side, whatever they are called */
};

static void matcher_deinit(struct matcher *matcher)
{
	for (int side = 0; side < SIDES; side++)
		tally_deinit(&matcher->symbols[side]);
	interner_deinit(&matcher->paths);
	interner_deinit(&matcher->identities);
	interner_deinit(&matcher->names);
	interner_deinit(&matcher->pairs);
	array_deinit(&matcher->sides_with_path);
	array_deinit(&matcher->sides_with_identity);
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

static struct row row_at(const struct matcher *matcher, int side, size_t i)
{
	return report_row(matcher->reports[side], matcher->symbols[side].keys.items[i],
			  tally_costs(&matcher->symbols[side], i));
}

static void survey_images(struct matcher *matcher)
{
	matcher->has_one_application = true;
	for (int side = 0; side < SIDES; side++) {
		report_tally_symbols(matcher->reports[side], &matcher->symbols[side]);
		for (size_t i = 0; i < matcher->symbols[side].keys.count; i++) {
			struct row row = row_at(matcher, side, i);
			*sides_with_path(matcher, row.application) |= 1U << side;
			*sides_with_path(matcher, row.symbol->image) |= 1U << side;
			*sides_with_build(matcher, row.symbol->image) |= 1U << side;
			matcher->has_one_application &=
				row.application == row_at(matcher, side, 0).application;
		}
	}
}

enum {
	BOTH_SIDES = 3
};

static void put_image(struct matcher *matcher, const struct row *row, const struct image *image)
{
	if (matcher->has_one_application && image == row->application)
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
static uint32_t name_number(struct matcher *matcher, const struct row *row)
{
	const struct symbol *symbol = row->symbol;
	matcher->key.count = 0;
	put_image(matcher, row, row->application);
	put_image(matcher, row, symbol->image);
	buffer_put_string(&matcher->key, symbol->raw_name);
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
		for (size_t i = 0; i < matcher->symbols[side].keys.count; i++) {
			struct row row = row_at(matcher, side, i);
			uint32_t name = name_number(matcher, &row);
			const struct symbol *earlier =
				map_get(&seen, map_pair(row.symbol->image->number, name)).pointer;
			if (earlier && earlier != row.symbol && *row.symbol->raw_name)
				map_put_number(ret, name, 1);
			map_put_pointer(&seen, map_pair(row.symbol->image->number, name),
					row.symbol);
		}
	}
}

static void add_row(struct pairing *pairing, struct matcher *matcher,
		    const struct map *shared_names, int side, struct row row)
{
	if (map_get(shared_names, name_number(matcher, &row)).number)
		buffer_put_string(&matcher->key, symbol_qualifier(row.profile, row.symbol));
	row.index = intern(&matcher->pairs, matcher->key.items, matcher->key.count);
	tally_row(&pairing->costs[!side], row.index);
	tally_add(&pairing->costs[side], row.index, row.costs);
	if (!*row.symbol->raw_name && *sides_with_build(matcher, row.symbol->image) != BOTH_SIDES)
		row.symbol = row.symbol->image->unknown_code;
	if (row.index == pairing->rows.count)
		array_push(&pairing->rows, row);
}

static struct error *check_classes(const struct profile *old, const struct profile *new)
{
	bool are_alike = old->classes.count == new->classes.count;
	for (size_t i = 0; are_alike && i < old->classes.count; i++) {
		const struct sample_class *a = &old->classes.items[i], *b = &new->classes.items[i];
		are_alike = strcmp(a->event->stored.name, b->event->stored.name) == 0 &&
			    a->event->stored.unit_mask == b->event->stored.unit_mask &&
			    (old->classes.count == 1 ||
			     (a->tgid == b->tgid && a->tid == b->tid && a->cpu == b->cpu));
	}
	if (are_alike)
		return NULL;
	return error_create("profile classes are incompatible: the old side has %zu, starting with "
			    "%s, and the new "
			    "side %zu, starting with %s; choose with event:, or add --merge all",
			    old->classes.count, old->classes.items->event->stored.name,
			    new->classes.count, new->classes.items->event->stored.name);
}

struct error *pairing_init(struct pairing *pairing, const struct report *old,
			   const struct report *new)
{
	*pairing = (struct pairing){.costs = {{.width = new->width}, {.width = new->width}}};
	TRY(check_classes(old->profile, new->profile));
	AUTO(matcher_deinit) struct matcher matcher = {.reports = {old, new}};
	AUTO(map_deinit) struct map shared_names = {0};
	survey_images(&matcher);
	find_shared_names(&matcher, &shared_names);
	for (int side = NEW; side >= OLD; side--)
		for (size_t i = 0; i < matcher.symbols[side].keys.count; i++)
			add_row(pairing, &matcher, &shared_names, side, row_at(&matcher, side, i));
	array_for_each(row, &pairing->rows)
		row->costs = tally_costs(&pairing->costs[row->profile == new->profile ? NEW : OLD],
					 row->index);
	report_sort_rows(new, &pairing->rows);
	return NULL;
}

void pairing_deinit(struct pairing *pairing)
{
	for (int side = 0; side < SIDES; side++)
		tally_deinit(&pairing->costs[side]);
	array_deinit(&pairing->rows);
}
