#include "tools/query/analysis/script_alignment.h"

#include <math.h>
#include <sys/param.h>

#include "format/base/map.h"

enum {
	/* For one script. Past these, namesakes are paired more roughly. */
	MAX_COMPARISONS = 1 << 26,
	MAX_LINKS = 1 << 20,
};

int script_place_compare(const struct script_place *a, const struct script_place *b)
{
	if (a->line != b->line)
		return COMPARE(a->line, b->line);
	return a->column != b->column ? COMPARE(a->column, b->column) : COMPARE(a->name, b->name);
}

static void make_partners(struct script_place *old, struct script_place *new)
{
	old->has_partner = new->has_partner = true;
	new->pair = old->pair;
}

/* A possible pair, as the end of the best chain of pairs that leads to it. */
struct link {
	uint32_t old, new, previous;
	int64_t shift;
	double score;
};

struct aligner {
	ARRAY(struct link) links; /* the first is the start of both scripts */
	struct map best_by_shift;
};

/* A pair gains 1. An edit costs over half of that, so a lone pair cannot pay for two edits. */
static double score_after(const struct link *previous, int64_t shift)
{
	double lines = fabs((double)(shift - previous->shift));
	return previous->score + 1 - (lines > 0 ? MIN(0.55 + 0.15 * log2(lines), 0.95) : 0);
}

/* `best` is the best chain that ends before this pair on both sides. */
static uint32_t add_link(struct aligner *aligner, struct link link, uint32_t best)
{
	const struct link *links = aligner->links.items;
	uint32_t alike = (uint32_t)map_get(&aligner->best_by_shift, (uint64_t)link.shift).number;
	if (alike && (links[alike].old >= link.old || links[alike].new >= link.new))
		alike = 0;
	link.previous =
		score_after(&links[alike], link.shift) >= score_after(&links[best], link.shift)
			? alike
			: best;
	link.score = score_after(&links[link.previous], link.shift);
	uint32_t number = (uint32_t)aligner->links.count;
	array_push(&aligner->links, link);
	map_put_number(&aligner->best_by_shift, (uint64_t)link.shift, number);
	return number;
}

static uint32_t better(const struct aligner *aligner, uint32_t a, uint32_t b)
{
	return aligner->links.items[b].score > aligner->links.items[a].score ? b : a;
}

/* As diff does: the most functions that kept their name, column and order, with the fewest edits.
 */
static void pair_unchanged(struct script_places *old, struct script_places *new)
{
	struct aligner aligner = {0};
	array_push(&aligner.links, (struct link){0});
	/* Of the old places so far, and the new ones before each index. */
	AUTO_FREE uint32_t *best = mem_zeroed(new->count + 1, sizeof(*best));
	for (uint32_t i = 0; i < old->count && aligner.links.count < MAX_LINKS; i++) {
		const struct script_place *a = &old->items[i];
		for (uint32_t j = 0, diagonal = 0; j < new->count; j++) {
			const struct script_place *b = &new->items[j];
			uint32_t here = better(&aligner, best[j + 1], best[j]);
			if (a->name == b->name && a->column == b->column) {
				struct link link = {i, j, .shift = (int64_t)b->line - a->line};
				here = better(&aligner, here, add_link(&aligner, link, diagonal));
			}
			diagonal = best[j + 1];
			best[j + 1] = here;
		}
	}
	for (uint32_t number = best[new->count]; number;) {
		const struct link *link = &aligner.links.items[number];
		make_partners(&old->items[link->old], &new->items[link->new]);
		number = link->previous;
	}
	array_deinit(&aligner.links);
	map_deinit(&aligner.best_by_shift);
}

struct leftovers {
	ARRAY_FIELDS(struct script_place *);
};

static int by_name_and_position(const void *left, const void *right)
{
	const struct script_place *a = *(struct script_place *const *)left;
	const struct script_place *b = *(struct script_place *const *)right;
	return a->name != b->name ? COMPARE(a->name, b->name) : script_place_compare(a, b);
}

static void list_leftovers(struct script_places *places, struct leftovers *ret)
{
	array_for_each(place, places)
		if (!place->has_partner)
			array_push(ret, place);
	array_sort(ret, by_name_and_position);
}

static size_t count_named(const struct leftovers *list, size_t start, uint32_t name)
{
	size_t end = start;
	while (end < list->count && list->items[end]->name == name)
		end++;
	return end - start;
}

static uint64_t distance(const struct script_place *a, const struct script_place *b)
{
	return map_pair(MAX(a->line, b->line) - MIN(a->line, b->line),
			MAX(a->column, b->column) - MIN(a->column, b->column));
}

/* In order. The side that has more passes over one if its next is nearer. */
static void pair_namesakes(struct script_place **old, size_t old_count, struct script_place **new,
			   size_t new_count)
{
	while (old_count && new_count) {
		uint64_t apart = distance(*old, *new);
		bool skips_old = old_count > new_count && distance(old[1], *new) < apart;
		bool skips_new = new_count > old_count && distance(*old, new[1]) < apart;
		if (!skips_old && !skips_new)
			make_partners(*old, *new);
		old += !skips_new;
		old_count -= !skips_new;
		new += !skips_old;
		new_count -= !skips_old;
	}
}

/* These have been moved past others, or their lines edited. */
static void pair_leftovers(struct script_places *old_places, struct script_places *new_places)
{
	struct leftovers old = {0}, new = {0};
	list_leftovers(old_places, &old);
	list_leftovers(new_places, &new);
	for (size_t i = 0, j = 0; i < old.count && j < new.count;) {
		uint32_t name = MIN(old.items[i]->name, new.items[j]->name);
		size_t old_count = count_named(&old, i, name),
		       new_count = count_named(&new, j, name);
		pair_namesakes(old.items + i, old_count, new.items + j, new_count);
		i += old_count;
		j += new_count;
	}
	array_deinit(&old);
	array_deinit(&new);
}

void script_align(struct script_places *old, struct script_places *new)
{
	if ((uint64_t)old->count * new->count <= MAX_COMPARISONS)
		pair_unchanged(old, new);
	pair_leftovers(old, new);
}
