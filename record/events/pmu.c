#include "record/events/pmu.h"

#include <glob.h>
#include <math.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "record/os/host.h"

enum {
	MAX_FILE_SIZE = 1 << 16
};

/* NULL if it cannot be read. The caller frees it. */
PRINTF_LIKE(1, 2) static char *read_line(const char *path_format, ...)
{
	va_list arguments;
	va_start(arguments, path_format);
	AUTO_FREE char *path = mem_vprintf(path_format, arguments);
	va_end(arguments);
	AUTO(buffer_deinit) struct buffer text = {0};
	if (!file_try_read(path, MAX_FILE_SIZE, &text))
		return NULL;
	const char *line = (const char *)text.items;
	return mem_check(strndup(line, strcspn(line, "\n")));
}

/* Adds the paths that match, in order and relative to the directory. */
static void list_paths(const char *directory, const char *pattern, struct arena *arena,
		       struct string_list *ret)
{
	AUTO_FREE char *whole = mem_printf("%s/%s", directory, pattern);
	glob_t found = {0};
	if (glob(whole, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			array_push(ret,
				   arena_strdup(arena, found.gl_pathv[i] + strlen(directory) + 1));
	globfree(&found);
}

bool pmu_find(const char *directory, const char *pmu, struct arena *arena, struct event_code *ret)
{
	AUTO_FREE char *type_text = read_line("%s/%s/type", directory, pmu);
	uint64_t type;
	if (!type_text || !text_parse_number(type_text, &type))
		return false;
	*ret = (struct event_code){.type = (uint32_t)type};
	AUTO_FREE char *cpu_text = read_line("%s/%s/cpus", directory, pmu);
	/* A PMU that cores share names one CPU to read it on; more would count it again. */
	if (!cpu_text)
		cpu_text = read_line("%s/%s/cpumask", directory, pmu);
	AUTO(id_list_deinit) struct id_list cpus = {0};
	if (cpu_text && cpu_list_parse(cpu_text, &cpus)) {
		ret->cpus = arena_copy(arena, cpus.items, cpus.count * sizeof(*cpus.items));
		ret->cpu_count = cpus.count;
	}
	return true;
}

void pmu_list_hybrid_cores(const char *directory, struct arena *arena, struct event_codes *ret)
{
	AUTO(string_list_deinit) struct string_list paths = {0};
	list_paths(directory, "*/cpus", arena, &paths);
	if (paths.count < 2)
		return;
	array_for_each(path, &paths) {
		struct event_code core;
		const char *pmu = arena_copy(arena, *path, strcspn(*path, "/"));
		if (pmu_find(directory, pmu, arena, &core) && core.cpus)
			array_push(ret, core);
	}
}

void pmu_list_events(const char *directory, struct arena *arena, struct string_list *ret)
{
	AUTO(string_list_deinit) struct string_list paths = {0};
	list_paths(directory, "*/events/*", arena, &paths);
	array_for_each(path, &paths) {
		const char *name = path_base_name(*path);
		/* NAME.scale, NAME.unit and the like describe NAME. */
		if (!strchr(name, '.'))
			array_push(ret, arena_take(arena,
						   mem_printf("%.*s/%s/", (int)strcspn(*path, "/"),
							      *path, name)));
	}
}

static uint64_t *config_called(const char *name, struct event_code *code)
{
	if (strcmp(name, "config") == 0)
		return &code->config;
	if (strcmp(name, "config1") == 0)
		return &code->config1;
	return strcmp(name, "config2") == 0 ? &code->config2 : NULL;
}

/* A format such as "config:0-7,32-35" lists the bits that take the value, lowest first. */
static bool place_value(char *format, uint64_t value, struct event_code *code)
{
	uint64_t *config = config_called(strsep(&format, ":"), code);
	AUTO(id_list_deinit) struct id_list bits = {0};
	if (!config || !format || !cpu_list_parse(format, &bits))
		return false;
	array_for_each(bit, &bits) {
		if (*bit >= 64)
			return false;
		*config = (*config & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return !value;
}

static struct error *apply_term(const char *directory, const char *pmu, char *term,
				struct event_code *code)
{
	const char *name = strsep(&term, "=");
	uint64_t value = 1;
	/* In a named event, this marks a term that the user is to add. */
	if (term && strcmp(term, "?") == 0)
		return NULL;
	if (term && !text_parse_number(term, &value))
		return error_create("%s=%s of the PMU %s is not a number", name, term, pmu);
	AUTO_FREE char *format = config_called(name, code)
					 ? mem_printf("%s:0-63", name)
					 : read_line("%s/%s/format/%s", directory, pmu, name);
	if (!format)
		return error_create("the PMU %s has no event or term \"%s\" (see %s/%s)", pmu, name,
				    directory, pmu);
	return place_value(format, value, code)
		       ? NULL
		       : error_create("%s=%s does not fit the PMU %s (see %s/%s/format/%s)", name,
				      term ? term : "1", pmu, directory, pmu, name);
}

struct error *pmu_encode(const char *directory, const char *pmu, const char *terms,
			 struct event_code *code)
{
	AUTO_FREE char *copy = mem_strdup(terms);
	for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
		term += strspn(term, " ");
		AUTO_FREE char *meaning = read_line("%s/%s/events/%s", directory, pmu, term);
		for (char *parts = meaning ? meaning : term, *part; (part = strsep(&parts, ","));)
			TRY(apply_term(directory, pmu, part, code));
	}
	return NULL;
}

struct error *pmu_describe_unit(const char *directory, const char *pmu, const char *terms,
				struct arena *arena, struct event *event)
{
	AUTO_FREE char *copy = mem_strdup(terms);
	for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
		term += strspn(term, " ");
		AUTO_FREE char *path = mem_printf("%s/%s/events/%s", directory, pmu, term);
		AUTO_FREE char *unit = read_line("%s.unit", path);
		AUTO_FREE char *scale = read_line("%s.scale", path);
		if (unit && *unit)
			event->unit = arena_printable(arena, unit);
		if (!scale)
			continue;
		char *end;
		event->scale = strtod(scale, &end);
		if (*end || !isfinite(event->scale) || event->scale <= 0)
			return error_create("%s.scale holds no positive number", path);
	}
	return NULL;
}
