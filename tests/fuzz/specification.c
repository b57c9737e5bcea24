/* A profile specification, a word on each line. Its first word is then judged by it. */
#include "format/base/text.h"
#include "tests/fuzz/fuzz.h"
#include "tools/query/symbolize/names.h"

static void judge(const struct selection *selection, const char *text)
{
	for (enum tag tag = 0; tag < TAG_KINDS; tag++) {
		selection_allows_text(selection, tag, text);
		patterns_match_path(&selection->texts[tag], text);
		array_for_each(range, &selection->numbers[tag])
			FUZZ_CHECK(selection_allows_number(selection, tag, range->first));
	}
	selection_allows_event(selection, text);
	const struct opa_span recorded = {1700000000000000000, 1700000000000000000 + strlen(text)};
	if (selection->clock)
		error_destroy(clock_range_resolve(selection->clock, &recorded, 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	AUTO(specification_deinit) struct specification specification = {0};
	AUTO_FREE char **words = mem_zeroed(size + 2, sizeof(*words));
	char *rest = arena_copy(&specification.arena, data, size);
	for (size_t count = 0; rest; count++)
		words[count] = mem_strdup(strsep(&rest, "\n"));
	struct error *error = specification_parse(&specification, words);
	if (!error) {
		fuzz_count_result();
		judge(&specification.old, words[0]);
		judge(&specification.current, words[0]);
	}
	error_destroy(error);
	AUTO_FREE char *printable = text_printable(words[0]);
	AUTO_FREE char *again = text_printable(printable);
	FUZZ_CHECK(strcmp(printable, again) == 0);
	name_simplify(printable);
	for (char **word = words; *word; word++)
		free(*word);
	return 0;
}
