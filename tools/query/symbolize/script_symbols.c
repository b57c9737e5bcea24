#include "tools/query/symbolize/script_symbols.h"

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "tools/query/spec/selection.h"

bool script_symbol_parse(const struct symbol *symbol, struct script_name *ret)
{
	return symbol->image->stored.kind == OPA_IMAGE_JIT &&
	       script_name_parse(symbol->raw_name, ret);
}

/* The symbols that would be printed alike. */
struct namesakes {
	const char *raw_name; /* of the first */
	bool has_others;      /* the same function in another process is no other */
};

/* Names the symbols that this much detail tells apart, and leaves the rest. */
static void name_with(struct profile *profile, enum script_detail detail, struct id_list *unnamed)
{
	AUTO(interner_deinit) struct interner names = {0};
	AUTO(id_list_deinit) struct id_list numbers = {0};
	AUTO_FREE struct namesakes *groups = mem_zeroed(unnamed->count, sizeof(*groups));
	array_for_each(symbol_number, unnamed) {
		const struct symbol *symbol = profile->symbols.items[*symbol_number];
		struct script_name js;
		script_name_parse(symbol->raw_name, &js);
		AUTO_FREE char *name = script_name_printed(&js, detail);
		uint32_t number = intern(&names, name, strlen(name));
		array_push(&numbers, number);
		struct namesakes *group = &groups[number];
		group->raw_name = group->raw_name ? group->raw_name : symbol->raw_name;
		group->has_others |= strcmp(group->raw_name, symbol->raw_name) != 0;
	}
	unnamed->count = 0;
	for (size_t i = 0; i < numbers.count; i++) {
		struct symbol *symbol = profile->symbols.items[unnamed->items[i]];
		if (groups[numbers.items[i]].has_others)
			unnamed->items[unnamed->count++] = symbol->number;
		else
			symbol->short_name = arena_printable(
				&profile->arena, names.keys.items[numbers.items[i]].bytes);
	}
}

void script_symbols_name(struct profile *profile)
{
	AUTO(id_list_deinit) struct id_list unnamed = {0};
	struct script_name js;
	array_for_each(symbol, &profile->symbols)
		if (script_symbol_parse(*symbol, &js))
			array_push(&unnamed, (*symbol)->number);
	for (enum script_detail detail = 0; detail < DETAIL_COUNT && unnamed.count; detail++)
		name_with(profile, detail, &unnamed);
}

/* A pattern that was written for one tier means the whole function. */
static bool matches_any_tier(const char *raw_name, const struct string_list *patterns)
{
	array_for_each(pattern, patterns) {
		const char *rest = script_name_skip_tier(*pattern);
		const struct string_list one = {.items = &rest, .count = 1};
		if (rest && patterns_match(&one, raw_name + strlen("JS:")))
			return true;
	}
	return false;
}

bool script_symbol_matches(const struct symbol *symbol, const struct string_list *patterns)
{
	struct script_name js;
	if (!script_symbol_parse(symbol, &js))
		return false;
	for (enum script_detail detail = 0; detail < DETAIL_COUNT; detail++) {
		AUTO_FREE char *name = script_name_printed(&js, detail);
		if (patterns_match(patterns, name))
			return true;
	}
	AUTO_FREE char *function = mem_printf("%.*s", js.function_size, js.function);
	/* A method is found with its class or without. */
	const char *method = js.is_python ? strrchr(function, '.') : NULL;
	return (*function && patterns_match(patterns, function)) ||
	       (method && patterns_match(patterns, method + 1)) ||
	       matches_any_tier(symbol->raw_name, patterns);
}
