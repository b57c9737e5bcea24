#include "agent/opagent/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/code_log.h"
#include "agent/live_code.h"
#include "agent/scope_table.h"

struct line {
	uint32_t start;
	size_t entry_index;
	const char *file;
	struct scope scope;
};

static int compare_files(const void *a, const void *b)
{
	const struct line *left = a, *right = b;
	return strcmp(left->file, right->file);
}

static int compare_starts(const void *a, const void *b)
{
	const struct line *left = a, *right = b;
	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return (left->entry_index > right->entry_index) - (left->entry_index < right->entry_index);
}

static bool find_code(const void *code, const struct debug_line_info *entries, size_t count,
		      struct code_span *ret)
{
	/* A client that gave a copy, or no bytes at all, may now give the address that runs. */
	if (code)
		return code_log_find_copied_from(code, ret) ||
		       code_log_find_holding((uintptr_t)code, ret);
	for (size_t i = 0; i < count; i++)
		if (code_log_find_holding(entries[i].vma, ret))
			return true;
	return false;
}

static int log_scopes(uint64_t addr, struct line *lines, size_t count)
{
	struct scope_table table = {0};
	qsort(lines, count, sizeof(*lines), compare_files);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || compare_files(&lines[i - 1], &lines[i]) != 0)
			scope_table_add_source(&table, "", lines[i].file);
		lines[i].scope.source = table.source_count - 1;
	}
	qsort(lines, count, sizeof(*lines), compare_starts);
	for (size_t i = 0; i < count; i++) {
		bool covers_nothing = i + 1 < count && lines[i + 1].start == lines[i].start;
		if (!covers_nothing)
			scope_table_add_range(&table, lines[i].start, &lines[i].scope, 1);
	}
	int failure = code_log_scopes(addr, &table);
	scope_table_deinit(&table);
	return failure;
}

int lines_log(const void *code, const struct debug_line_info *entries, size_t count)
{
	struct code_span range;
	if (!find_code(code, entries, count, &range))
		return 0;
	struct line *lines = calloc(count, sizeof(*lines));
	if (!lines)
		return ENOMEM;
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t start = entries[i].vma - range.addr;
		if (start >= range.size)
			continue;
		lines[kept++] = (struct line){
			.start = (uint32_t)start,
			.entry_index = i,
			.file = entries[i].filename ? entries[i].filename : "",
			.scope.line = entries[i].lineno,
		};
	}
	int failure = kept ? log_scopes(range.addr, lines, kept) : 0;
	free(lines);
	return failure;
}
