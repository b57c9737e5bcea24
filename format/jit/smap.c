#include "format/jit/smap.h"

#include <string.h>

#include "format/base/array.h"
#include "format/base/map.h"
#include "format/base/text.h"

/* The number after the mark, if the text is at that mark. */
static uint32_t take_number(char **text, const char *mark, uint32_t otherwise)
{
	if (!text_starts_with(*text, mark))
		return otherwise;
	return (uint32_t)strtoul(*text + strlen(mark), text, 10);
}

/* "+ ID NAME" is followed by a path, where Kotlin puts a class's name. "ID NAME" has none. */
static void take_file(char *line, char **rest, struct arena *arena, struct map *file_by_id)
{
	const char *path = *line == '+' && *rest ? strsep(rest, "\n") : "";
	uint32_t id = take_number(&line, *line == '+' ? "+" : "", 0);
	line += strspn(line, " ");
	/* The compiler's own code. */
	if (strcmp(line, "fake.kt") != 0)
		map_put_pointer(
			file_by_id, id,
			arena_take(arena, mem_printf("%.*s%s", (int)(path_base_name(path) - path),
						     path, line)));
}

/* INPUT[#FILE][,COUNT]:OUTPUT[,STEP] */
static struct smap_range take_range(char *line, const struct map *file_by_id, uint32_t *file)
{
	struct smap_range range = {.first_input = take_number(&line, "", 0)};
	*file = take_number(&line, "#", *file);
	range.count = take_number(&line, ",", 1);
	range.first_output = take_number(&line, ":", 0);
	range.outputs_each = take_number(&line, ",", 1);
	range.file = map_get(file_by_id, *file).pointer;
	return range;
}

struct smap smap_parse(const char *text, struct arena *arena)
{
	AUTO_FREE char *copy = mem_strdup(text_starts_with(text, "SMAP") ? text : "");
	AUTO(map_deinit) struct map file_by_id = {0};
	ARRAY(struct smap_range) ranges = {0};
	char section = 0;
	uint32_t file = 0, strata = 0;
	for (char *rest = copy; rest && strata <= 1;) {
		char *line = strsep(&rest, "\n");
		line[strcspn(line, "\r")] = 0;
		if (*line == '*') {
			section = line[1];
			strata += section == 'S';
		} else if (section == 'F') {
			take_file(line, &rest, arena, &file_by_id);
		} else if (section == 'L') {
			struct smap_range range = take_range(line, &file_by_id, &file);
			if (range.first_output && range.outputs_each)
				array_push(&ranges, range);
		}
	}
	array_sort_by_key(&ranges);
	const struct smap smap = {
		arena_copy(arena, ranges.items, ranges.count * sizeof(*ranges.items)),
		ranges.count};
	array_deinit(&ranges);
	return smap;
}

const struct smap_range *smap_translate(const struct smap *smap, uint32_t *line)
{
	size_t begun = sorted_count_up_to(smap->ranges, smap->count, sizeof(*smap->ranges), *line);
	const struct smap_range *range = begun ? &smap->ranges[begun - 1] : NULL;
	uint32_t index = range ? (*line - (uint32_t)range->first_output) / range->outputs_each : 0;
	if (!range || index >= range->count)
		return NULL;
	*line = range->file ? range->first_input + index : 0;
	return range;
}
