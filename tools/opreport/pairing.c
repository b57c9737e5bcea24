#include "tools/opreport/pairing.h"

#include "tools/query/model/profile.h"

static struct row row_at(const struct report *report, const struct tally *symbols, size_t i)
{
	return report_row(report, symbols->keys.items[i], tally_costs(symbols, i));
}

static void add_row(struct pairing *pairing, int side, struct row row, const struct match *match)
{
	row.index = match->pair;
	row.symbol = match->symbol;
	tally_row(&pairing->costs[!side], row.index);
	tally_add(&pairing->costs[side], row.index, row.costs);
	if (row.index == pairing->rows.count)
		array_push(&pairing->rows, row);
}

static void add_rows(struct pairing *pairing, const struct report *const reports[SIDES])
{
	struct tally symbols[SIDES];
	struct match_list matches[SIDES] = {0};
	for (int side = 0; side < SIDES; side++) {
		report_tally_symbols(reports[side], &symbols[side]);
		for (size_t i = 0; i < symbols[side].keys.count; i++) {
			struct row row = row_at(reports[side], &symbols[side], i);
			array_push(&matches[side],
				   (struct match){row.symbolizer, row.application, row.symbol, 0});
		}
	}
	symbols_match(matches);
	for (int side = NEW; side >= OLD; side--) {
		for (size_t i = 0; i < matches[side].count; i++)
			add_row(pairing, side, row_at(reports[side], &symbols[side], i),
				&matches[side].items[i]);
		array_deinit(&matches[side]);
		tally_deinit(&symbols[side]);
	}
}

static struct error *check_classes(const struct profile *old, const struct profile *new)
{
	bool are_alike = old->classes.count == new->classes.count;
	for (size_t i = 0; are_alike && i < old->classes.count; i++) {
		const struct sample_class *a = &old->classes.items[i], *b = &new->classes.items[i];
		are_alike = strcmp(a->event->stored.name, b->event->stored.name) == 0 &&
			    a->event->stored.unit_mask == b->event->stored.unit_mask &&
			    (old->classes.count == 1 || (a->tgid == b->tgid && a->tid == b->tid &&
							 a->cpu == b->cpu && a->state == b->state));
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
	add_rows(pairing, (const struct report *[]){[OLD] = old, [NEW] = new});
	array_for_each(row, &pairing->rows)
		row->costs =
			tally_costs(&pairing->costs[row->symbolizer == new->symbolizer ? NEW : OLD],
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
