#include "tools/opgprof/convert.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/function.h"
#include "format/elf/symtab.h"
#include "tools/query/model/classes.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/tally.h"
#include "tools/query/symbolize/names.h"

/* The function under which gprof can show a symbol's samples. It is empty if there is none. */
struct target {
	bool is_known;
	uint64_t start, end;
};

struct converter {
	const struct profile *profile;
	struct symbolizer *symbolizer;
	struct image *image;
	struct target *targets; /* by symbol */
	double weight_per_count, most_counts;
};

/* gprof gives code to the last symbol before it, and drops local ones with other suffixes than
 * these. */
static bool gprof_keeps_local(const char *name)
{
	for (const char *dot = strchr(name, '.'); dot && *dot;) {
		dot += text_starts_with(dot, ".clone.") ? strlen(".clone") : 0;
		dot += text_starts_with(dot, ".constprop.") ? strlen(".constprop") : 0;
		size_t digits = strspn(dot + 1, "0123456789");
		dot += 1 + digits;
		if (!digits || (*dot && *dot != '.'))
			return false;
	}
	return !strchr(name, '$');
}

/* For foo.cold and foo.part.0: foo itself, if there is exactly one. */
static struct target original_of_clone(const struct symtab *symtab, const char *name)
{
	AUTO_FREE char *original = mem_check(strndup(name, strcspn(name, ".")));
	struct elf_function function;
	if (!symtab_find_name(symtab, original, &function))
		return (struct target){.is_known = true};
	return (struct target){true, function.elf_addr, function.elf_addr + function.size};
}

static struct target find_target(struct converter *converter, const struct symbol *symbol)
{
	struct target none = {.is_known = true};
	if (symbol->image != converter->image || !*symbol->raw_name ||
	    text_ends_with(symbol->raw_name, "@plt"))
		return none;
	uint64_t start = image_address(symbol->image, symbol->start);
	bool has_binary =
		image_binary_address(converter->symbolizer, symbol->image, symbol->start, &start);
	struct symtab *symtab =
		has_binary ? image_symbols(converter->symbolizer, symbol->image, start) : NULL;
	struct elf_symbol entry;
	if (gprof_keeps_local(symbol->raw_name) ||
	    (symtab && symtab_find(symtab, start, &entry) && !entry.is_local))
		return (struct target){true, start, start + symbol->size};
	return symtab ? original_of_clone(symtab, symbol->raw_name) : none;
}

/* NULL also for a function so short that gprof gives its one bin to the next. */
static const struct target *target_of(struct converter *converter, const struct symbol *symbol)
{
	struct target *target = &converter->targets[symbol->number];
	if (!target->is_known)
		*target = find_target(converter, symbol);
	return target->start / GMON_BIN_SIZE < target->end / GMON_BIN_SIZE ? target : NULL;
}

/* A bin that holds the start of a function is all that function's, so a last odd byte moves back.
 */
static uint64_t bin_of(const struct target *target, const struct location *location)
{
	uint64_t addr = target->start + (location->offset - location->symbol->start);
	return MIN(addr / GMON_BIN_SIZE, target->end / GMON_BIN_SIZE - 1);
}

/* Sets the unit of counts so that there are about as many as there are samples. */
enum {
	MOST_COUNTS_IN_SAMPLE = 2000 /* a recorder cuts elapsed time at least every second or two */
};

static void choose_unit(struct converter *converter, struct gmon *gmon)
{
	const struct event *event = converter->profile->classes.items->event;
	double second = event_weight_per_second(event), mean = (double)MAX(event_period(event), 1);
	if (second > 0)
		gmon->counts_per_second = (uint32_t)fmin(fmax(round(second / mean), 1), INT32_MAX);
	converter->weight_per_count = second > 0 ? second / gmon->counts_per_second : mean;
	/* A gmon.out is about as large as its counts, so a wild weight must not pass. */
	converter->most_counts = (double)MIN(cost_count(event->total),
					     event->total.samples * MOST_COUNTS_IN_SAMPLE) *
				 2;
}

static uint64_t to_counts(const struct converter *converter, uint64_t weight)
{
	return (uint64_t)fmin(round((double)weight / converter->weight_per_count),
			      converter->most_counts);
}

static void fill_bins(struct converter *converter, double threshold, struct gmon *gmon)
{
	const struct profile *profile = converter->profile;
	struct symbolizer *symbolizer = converter->symbolizer;
	struct cost total = {0};
	array_for_each(cell, &profile->cells)
		cost_add(&total, cell->cost);
	AUTO(tally_deinit) struct tally symbols = {.width = 1};
	AUTO(tally_deinit) struct tally bins = {.width = 1};
	array_for_each(cell, &profile->cells)
		tally_add(&symbols, cell_leaf(profile, cell)->symbol->number, &cell->cost);
	uint64_t left_out = 0, most = 0;
	struct symbol *dearest_left_out = NULL;
	array_for_each(cell, &profile->cells) {
		const struct location *leaf = cell_leaf(profile, cell);
		const struct cost *of_symbol =
			tally_costs(&symbols, tally_row(&symbols, leaf->symbol->number));
		if (leaf->image != converter->image ||
		    !costs_reach(of_symbol, &total, 1, threshold))
			continue;
		const struct target *target = target_of(converter, leaf->symbol);
		if (target) {
			tally_add(&bins, bin_of(target, leaf), &cell->cost);
			continue;
		}
		left_out += cell->cost.samples;
		if (of_symbol->samples > most) {
			most = of_symbol->samples;
			dearest_left_out = leaf->symbol;
		}
	}
	if (left_out)
		notes_add(symbolizer->notes,
			  "warning: %" PRIu64 " samples, %" PRIu64
			  " of them in %s, are left out: gprof "
			  "has no symbol for that code, and would charge it to a neighbour",
			  left_out, most, symbol_name(symbolizer, dearest_left_out));
	for (size_t i = 0; i < bins.keys.count; i++)
		array_push(&gmon->bins,
			   (struct gmon_bin){bins.keys.items[i], tally_costs(&bins, i)->weight});
	/* Rounding the running sum keeps a function's total right, however light its bins are. */
	array_sort(&gmon->bins, compare_leading_u64);
	uint64_t weight = 0;
	array_for_each(bin, &gmon->bins) {
		uint64_t before = to_counts(converter, weight);
		weight += bin->count;
		bin->count = MAX(to_counts(converter, weight), before) - before;
	}
}

static uint32_t arc_between(struct gmon *gmon, struct interner *keys, const struct target *caller,
			    const struct target *callee)
{
	const uint64_t key[] = {caller->start, callee->start};
	uint32_t arc = intern(keys, key, sizeof(key));
	if (arc == gmon->arcs.count)
		array_push(&gmon->arcs, (struct gmon_arc){caller->start, callee->start, 0});
	return arc;
}

static void fill_arcs(struct converter *converter, struct gmon *gmon)
{
	const struct profile *profile = converter->profile;
	AUTO(interner_deinit) struct interner keys = {0};
	ARRAY(const struct cell *) last_cell = {0};
	array_for_each(cell, &profile->cells) {
		const struct target *callee = NULL;
		for (uint32_t node = cell->node; node >= OPA_UNWIND_COUNT;
		     node = profile->nodes.items[node].parent) {
			const struct target *caller =
				target_of(converter, profile->nodes.items[node].location->symbol);
			if (caller && callee) {
				uint32_t arc = arc_between(gmon, &keys, caller, callee);
				const struct cell **last = array_slot(&last_cell, arc);
				gmon->arcs.items[arc].count +=
					*last == cell ? 0 : cell->cost.weight;
				*last = cell;
			}
			callee = caller;
		}
	}
	array_deinit(&last_cell);
	array_for_each(stored, imported_arcs_of(profile)) {
		const struct target *caller = target_of(converter, stored->caller->symbol);
		const struct target *callee = target_of(converter, stored->callee->symbol);
		if (caller && callee) {
			uint32_t arc = arc_between(gmon, &keys, caller, callee);
			gmon->arcs.items[arc].count += stored->cost.weight;
		}
	}
	/* gprof shares a function's time among its callers by these. */
	array_for_each(arc, &gmon->arcs)
		arc->count = (uint64_t)fmin(
			fmax(round((double)arc->count / converter->weight_per_count), 1),
			UINT32_MAX);
}

void convert_to_gmon(struct symbolizer *symbolizer, struct image *image, double threshold,
		     struct gmon *ret)
{
	const struct binary *binary = image_binary(symbolizer, image);
	GElf_Shdr header;
	if (binary && !elf_file_section(binary->file, ".symtab", &header))
		notes_add(
			symbolizer->notes,
			"warning: %s is stripped; give gprof an unstripped copy, or its debug file",
			image->stored.path);
	bool is_narrow =
		binary ? binary->file->header.e_ident[EI_CLASS] == ELFCLASS32
		       : image->stored.elf_machine == EM_386 || image->stored.elf_machine == EM_ARM;
	*ret = (struct gmon){
		.address_size = is_narrow ? 4 : 8,
		.is_big_endian = binary && binary->file->header.e_ident[EI_DATA] == ELFDATA2MSB,
	};
	struct converter converter = {
		.profile = symbolizer->profile,
		.symbolizer = symbolizer,
		.image = image,
		.targets = mem_zeroed(symbolizer->profile->symbols.count, sizeof(struct target))};
	choose_unit(&converter, ret);
	fill_bins(&converter, threshold, ret);
	fill_arcs(&converter, ret);
	free(converter.targets);
}
