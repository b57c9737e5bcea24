#include "format/jit/untimed.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/jit/script_name.h"

enum {
	MAX_LISTED = 4,
	MAX_DESCRIBED = 32,
};

static int oldest_first(const void *left, const void *right)
{
	const struct code_piece *a = *(struct code_piece *const *)left;
	const struct code_piece *b = *(struct code_piece *const *)right;
	return a->is_inherited != b->is_inherited ? COMPARE(b->is_inherited, a->is_inherited)
						  : COMPARE((uintptr_t)a, (uintptr_t)b);
}

void untimed_walk_begin(struct untimed_walk *walk)
{
	/* A perf map is the less likely to be buffered. */
	const struct code_file *chosen[2] = {0};
	array_for_each(piece, walk->pieces) {
		const struct code_file **file = &chosen[(*piece)->is_inherited];
		if (!*file || (*file)->format != &perf_map_format)
			*file = (*piece)->file;
		walk->lacks_older |= (*piece)->file->has_dropped_pieces;
	}
	size_t kept = 0;
	array_for_each(piece, walk->pieces)
		if ((*piece)->file == chosen[(*piece)->is_inherited])
			walk->pieces->items[kept++] = *piece;
	walk->pieces->count = kept;
	array_sort(walk->pieces, oldest_first);
}

static uint64_t possible_from_ns(const struct code_piece *piece)
{
	return piece->file->is_buffered ? piece->window.previous_write_ns : piece->window.from_ns;
}

/* Passes the pieces that had surely come by this time. Returns when the next will have. */
static uint64_t pass_sure_pieces(struct untimed_walk *walk, uint64_t time_ns)
{
	for (size_t i = walk->sure; i < walk->pieces->count; i++) {
		uint64_t until_ns = walk->pieces->items[i]->window.until_ns;
		if (until_ns <= time_ns)
			walk->sure = i + 1;
		else if (until_ns != UINT64_MAX)
			return until_ns;
	}
	return UINT64_MAX;
}

struct candidates untimed_walk_to(struct untimed_walk *walk, uint64_t time_ns,
				  uint64_t *until_ns_ret)
{
	struct code_piece *const *items = walk->pieces->items;
	size_t count = walk->pieces->count;
	*until_ns_ret = pass_sure_pieces(walk, time_ns);
	if (!count || (walk->lacks_older && !walk->sure))
		return (struct candidates){0};
	/* Code that ran before any entry for it was listed late, as by a map made at the exit. */
	time_ns = MAX(time_ns, possible_from_ns(items[0]));
	walk->possible = MAX(walk->possible, walk->sure);
	while (walk->possible < count && possible_from_ns(items[walk->possible]) <= time_ns)
		walk->possible++;
	if (walk->possible < count)
		*until_ns_ret = MIN(*until_ns_ret, possible_from_ns(items[walk->possible]));
	size_t first = walk->sure ? walk->sure - 1 : 0;
	if (items[first]->is_unordered)
		while (first && items[first - 1]->file == items[first]->file)
			first--;
	return (struct candidates){items + first, walk->possible - first};
}

struct code_file *untimed_walk_late_file(const struct untimed_walk *walk, uint64_t time_ns)
{
	const struct code_piece *first = walk->pieces->count ? walk->pieces->items[0] : NULL;
	return first && !walk->lacks_older && time_ns < first->window.from_ns ? first->file : NULL;
}

static int compare_strings(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Adds the piece's name, unless it is of one of the functions. */
static void add_name(const struct code_piece *piece, struct interner *functions,
		     struct string_list *names)
{
	AUTO(arena_deinit) struct arena arena = {0};
	struct code_description description;
	const char *name = piece->file->format->describe(piece->file, piece, &arena, &description)
				   ? description.name
				   : "?";
	struct script_name js;
	bool is_js = script_name_parse(name, &js);
	size_t count_before = functions->keys.count;
	intern_string(functions, is_js ? arena_take(&arena, script_name_canonical(&js)) : name);
	if (functions->keys.count > count_before)
		array_push(names, is_js ? arena_take(&functions->arena,
						     script_name_printed(&js, DETAIL_FILE))
					: arena_strdup(&functions->arena, name));
}

char *candidates_name(struct candidates candidates)
{
	AUTO(interner_deinit) struct interner functions = {0};
	AUTO(string_list_deinit) struct string_list names = {0};
	AUTO(map_deinit) struct map seen = {0};
	size_t left = candidates.count;
	for (size_t described = 0; left && described < MAX_DESCRIBED; left--) {
		const struct code_piece *piece = candidates.items[left - 1];
		/* Code that was moved has no hash. */
		if (piece->name_hash && map_get(&seen, piece->name_hash).number)
			continue;
		map_put_number(&seen, piece->name_hash, 1);
		add_name(piece, &functions, &names);
		described++;
	}
	if (names.count < 2 && !left)
		return NULL;
	array_sort(&names, compare_strings);
	AUTO(buffer_deinit) struct buffer text = {0};
	for (size_t i = 0; i < MIN(names.count, MAX_LISTED); i++) {
		buffer_put_text(&text, i ? " | " : "");
		buffer_put_text(&text, names.items[i]);
	}
	buffer_put_string(&text, left || names.count > MAX_LISTED ? " | ..." : "");
	return mem_printf("[ambiguous: %s]", (const char *)text.items);
}
