#include "record/os/kernel_lists.h"

#include <stdio.h>

#include "format/base/file.h"

enum {
	MAX_MODULES_TEXT = 4 << 20
};

struct listed_module {
	const char *name;
	uint64_t addr;
	bool is_live;
};

/* A line is "NAME SIZE USERS NEEDED-BY STATE ADDRESS". */
static bool next_module(char **rest, struct listed_module *ret)
{
	char *line = strsep(rest, "\n");
	if (!line)
		return false;
	const char *addr = strstr(line, " 0x");
	*ret = (struct listed_module){line, addr ? strtoull(addr + 1, NULL, 16) : 0,
				      strstr(line, " Live ")};
	line[strcspn(line, " ")] = 0;
	return true;
}

void kernel_list_live_modules(const char *path, struct buffer *text, struct string_list *ret)
{
	char *rest = file_try_read(path, MAX_MODULES_TEXT, text) ? (char *)text->items : NULL;
	for (struct listed_module module; next_module(&rest, &module);)
		if (module.is_live)
			array_push(ret, module.name);
}

uint64_t kernel_module_address(const char *path, const char *name)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	char *rest = file_try_read(path, MAX_MODULES_TEXT, &text) ? (char *)text.items : NULL;
	for (struct listed_module module; next_module(&rest, &module);)
		if (strcmp(module.name, name) == 0)
			return module.addr;
	return 0;
}

uint64_t kernel_symbol_address(const char *path, const char *name)
{
	FILE *file = fopen(path, "re");
	uint64_t found = 0;
	for (char line[1024]; file && fgets(line, sizeof(line), file);) {
		char *rest;
		uint64_t addr = strtoull(line, &rest, 16);
		rest[strcspn(rest, "\r\n")] = 0;
		if (strnlen(rest, 4) == 4 && strcmp(rest + 3, name) == 0) {
			found = addr;
			break;
		}
	}
	if (file)
		fclose(file);
	return found;
}
