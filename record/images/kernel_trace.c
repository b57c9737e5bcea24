#include "record/images/kernel_trace.h"

#include <stdio.h>
#include <zlib.h>

#include "format/base/map.h"
#include "record/os/kernel_lists.h"

enum {
	/* The list leaves out the symbols of the padding between functions. */
	MOST_PADDING = 128,
	NO_ADDRESS = 2, /* it is in no code, and gives a frame without a name */
};

/* Static functions may share a name, and then only a size that no other has tells which it is. */
static uint64_t find_function(const struct kernel *kernel, const char *name, uint64_t size)
{
	const struct kernel_symbol *symbols = kernel->symbols.items;
	uint64_t named = 0, sized = 0;
	size_t named_count = 0, sized_count = 0;
	for (size_t i = 0; i < kernel->symbols.count; i++) {
		if (symbols[i].name[0] != name[0] || strcmp(symbols[i].name, name) != 0)
			continue;
		named = symbols[i].addr;
		named_count++;
		if (i + 1 < kernel->symbols.count &&
		    symbols[i + 1].addr - named - size < MOST_PADDING) {
			sized = named;
			sized_count++;
		}
	}
	/* Of the aliases of a function, the list keeps one. */
	if (!named_count && kernel->symbols.count)
		return kernel_symbol_address(kernel->kallsyms_path, name);
	return named_count == 1 ? named : sized_count == 1 ? sized : 0;
}

/* A line is "[<0>] NAME+0xOFFSET/0xSIZE", and for a module " [MODULE]". */
static uint64_t find_address(struct kernel *kernel, const char *line)
{
	char name[512];
	int name_end = 0;
	if (sscanf(line, "%*s %511[^+\n]+%n", name, &name_end) != 1 || !name_end)
		return NO_ADDRESS;
	char *rest;
	uint64_t offset = strtoull(line + name_end, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, NULL, 16) : 0;
	kernel_load(kernel);
	uint64_t start = find_function(kernel, name, size);
	return start ? start + offset : NO_ADDRESS;
}

size_t kernel_trace_parse(struct kernel *kernel, const char *text,
			  uint64_t addrs[KERNEL_TRACE_DEPTH])
{
	size_t depth = 0;
	while (text && *text && depth < KERNEL_TRACE_DEPTH) {
		size_t length = strcspn(text, "\n");
		const uint8_t *bytes = (const uint8_t *)text;
		uint64_t key = map_pair((uint32_t)crc32_z(0, bytes, length),
					(uint32_t)adler32_z(1, bytes, length));
		uint64_t addr = map_get(&kernel->addr_by_trace_line, key).number;
		if (!addr) {
			addr = find_address(kernel, text);
			map_put_number(&kernel->addr_by_trace_line, key, addr);
		}
		addrs[depth++] = addr;
		text += length + (text[length] == '\n');
	}
	return depth;
}
