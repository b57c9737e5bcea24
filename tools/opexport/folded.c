#include "tools/opexport/folded.h"

#include <inttypes.h>

#include "format/base/buffer.h"
#include "tools/query/call_tree.h"
#include "tools/query/names.h"

/* Tools would add up two functions of one name, and show a call between them as a recursion. */
static const char **frame_labels(struct profile *profile)
{
	const char **labels = mem_zeroed(profile->symbols.count, sizeof(*labels));
	AUTO(interner_deinit) struct interner names = {0};
	AUTO(map_deinit) struct map first_by_name = {0};
	array_for_each(item, &profile->symbols) {
		struct symbol *symbol = *item;
		if (!symbol->size || !*symbol->raw_name)
			continue;
		uint64_t key = map_pair(symbol->image->number,
					intern(&names, symbol->raw_name, strlen(symbol->raw_name)));
		struct symbol *twins[] = {map_get(&first_by_name, key).pointer, symbol};
		if (!twins[0])
			map_put_pointer(&first_by_name, key, symbol);
		for (size_t i = 0; twins[0] && i < COUNT_OF(twins); i++)
			labels[twins[i]->number] =
				arena_take(&profile->arena,
					   mem_printf("%s [%s]", symbol_name(profile, twins[i]),
						      symbol_qualifier(profile, twins[i])));
	}
	return labels;
}

static void put_label(struct buffer *line, const char *label)
{
	if (!*label)
		label = "[unnamed]";
	size_t start = line->count;
	buffer_put_bytes(line, label, strlen(label));
	/* The format has no escapes. */
	for (size_t i = start; i < line->count; i++)
		if (line->items[i] == ';')
			line->items[i] = ':';
}

void folded_write(FILE *out, struct profile *profile, enum charging charging)
{
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, profile, charging);
	AUTO_FREE const char **labels = frame_labels(profile);
	AUTO(buffer_deinit) struct buffer line = {0};
	AUTO_FREE size_t *length_above = mem_zeroed(tree.nodes.count, sizeof(*length_above));
	for (struct call_walk walk = {0}; call_tree_walk(&tree, &walk);) {
		if (walk.is_leaving) {
			line.count = length_above[walk.node];
			continue;
		}
		length_above[walk.node] = line.count;
		const struct call_node *node = &tree.nodes.items[walk.node];
		if (!node->symbol) {
			put_label(&line, node->context->process_name);
			continue;
		}
		buffer_put_u8(&line, ';');
		put_label(&line, labels[node->symbol->number]
					 ? labels[node->symbol->number]
					 : symbol_plain_name(profile, node->symbol));
		uint64_t samples = tally_costs(&tree.self, walk.node)->samples;
		if (samples) {
			fwrite(line.items, 1, line.count, out);
			fprintf(out, " %" PRIu64 "\n", samples);
		}
	}
}
