#include "record/images/kernel_lookup.h"

#include <sys/param.h>

#include "format/base/text.h"

void kernel_lookup_init(struct kernel_lookup *lookup)
{
	*lookup = (struct kernel_lookup){.names = bpf_names_create()};
	if (lookup->names) {
		lookup->start = bpf_names_address(lookup->names, "_stext");
		lookup->end = bpf_names_address(lookup->names, "_etext");
	}
	if (!lookup->start || !lookup->end)
		kernel_lookup_deinit(lookup);
}

void kernel_lookup_deinit(struct kernel_lookup *lookup)
{
	bpf_names_destroy(lookup->names);
	array_deinit(&lookup->known);
	arena_deinit(&lookup->arena);
	*lookup = (struct kernel_lookup){0};
}

static bool ask(struct kernel_lookup *lookup, uint64_t addr, struct elf_function *ret)
{
	const char *text = bpf_names_describe(lookup->names, addr);
	const char *plus = strrchr(text, '+');
	if (!plus)
		return false;
	char *rest;
	ret->elf_addr = addr - strtoull(plus + 1, &rest, 16);
	ret->size = *rest == '/' ? strtoull(rest + 1, NULL, 16) : 0;
	ret->name = arena_copy(&lookup->arena, text, (size_t)(plus - text));
	return addr - ret->elf_addr < ret->size;
}

/* The kernel gives an address's first name, which need not be the one that its list would show. */
static const char *usual_alias(struct kernel_lookup *lookup, const struct elf_function *function)
{
	static const char *const prefixes[][2] = {
		{"__pi_", ""}, {"__ia32_sys_", "__x64_sys_"}, {"__do_sys_", "__x64_sys_"}};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (!text_starts_with(function->name, prefixes[i][0]))
			continue;
		AUTO_FREE char *alias =
			mem_printf("%s%s", prefixes[i][1], function->name + strlen(prefixes[i][0]));
		if (bpf_names_address(lookup->names, alias) == function->elf_addr)
			return arena_strdup(&lookup->arena, alias);
	}
	return function->name;
}

/* As in the list, so that both ways give the same function. */
static void add_padding(struct kernel_lookup *lookup, struct elf_function *function)
{
	struct elf_function next;
	while (function->elf_addr + function->size < lookup->end &&
	       ask(lookup, function->elf_addr + function->size, &next) &&
	       (text_starts_with(next.name, "__pfx_") || text_starts_with(next.name, "__cfi_")))
		function->size += next.size;
	function->size = MIN(function->size, lookup->end - function->elf_addr);
}

const struct elf_function *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t addr)
{
	const struct elf_function *known = function_list_find(&lookup->known, addr);
	struct elf_function found;
	if (known || addr < lookup->start || addr >= lookup->end || !ask(lookup, addr, &found))
		return known;
	found.name = usual_alias(lookup, &found);
	add_padding(lookup, &found);
	size_t index = array_count_up_to(&lookup->known, found.elf_addr);
	array_insert(&lookup->known, index, found);
	return &lookup->known.items[index];
}
