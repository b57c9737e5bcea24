#include "record/opcontrol/settings.h"

#include <ctype.h>

#include "format/archive/session.h"
#include "format/base/text.h"

struct value_kind {
	bool (*accepts)(const char *value);
	const char *wanted;
};

static bool is_flag(const char *value)
{
	return strcmp(value, "0") == 0 || strcmp(value, "1") == 0;
}

static bool is_number(const char *value)
{
	uint64_t number;
	return text_parse_number(value, &number);
}

static bool is_absolute(const char *value)
{
	return *value == '/';
}

static bool is_file_or_none(const char *value)
{
	return is_absolute(value) || strcmp(value, SETTING_NO_FILE) == 0;
}

static bool is_path_list(const char *value)
{
	for (const char *comma = value; (comma = strchr(comma, ',')); comma++)
		if (!is_absolute(comma + 1))
			return false;
	return is_absolute(value);
}

static bool is_range(const char *value)
{
	char *end;
	uint64_t low = strtoull(value, &end, 16);
	if (!isxdigit((unsigned char)*value) || *end != ',' || !isxdigit((unsigned char)end[1]))
		return false;
	return low <= strtoull(end + 1, &end, 16) && !*end;
}

static const struct value_kind flag = {is_flag, "0 or 1"};
static const struct value_kind number = {is_number, "a whole number"};
static const struct value_kind directory = {is_absolute, "an absolute path"};
static const struct value_kind file = {is_file_or_none, "an absolute path, or none"};
static const struct value_kind files = {is_path_list, "absolute paths with only commas between"};
static const struct value_kind range = {is_range, "LOW,HIGH in hexadecimal"};

static const struct {
	const char *key;
	const struct value_kind *kind;
} definitions[SETTING_COUNT] = {
	[SETTING_SESSION_DIR] = {"SESSION_DIR", &directory},
	[SETTING_SEPARATE_LIB] = {"SEPARATE_LIB", &flag},
	[SETTING_SEPARATE_KERNEL] = {"SEPARATE_KERNEL", &flag},
	[SETTING_SEPARATE_THREAD] = {"SEPARATE_THREAD", &flag},
	[SETTING_SEPARATE_CPU] = {"SEPARATE_CPU", &flag},
	[SETTING_VMLINUX] = {"VMLINUX", &file},
	[SETTING_IMAGE_FILTER] = {"IMAGE_FILTER", &files},
	[SETTING_CALLGRAPH] = {"CALLGRAPH", &number},
	[SETTING_BUF_SIZE] = {"BUF_SIZE", &number},
	[SETTING_BUF_WATERSHED] = {"BUF_WATERSHED", &number},
	[SETTING_CPU_BUF_SIZE] = {"CPU_BUF_SIZE", &number},
	[SETTING_NOTE_SIZE] = {"NOTE_SIZE", &number},
	[SETTING_KERNEL_RANGE] = {"KERNEL_RANGE", &range},
	[SETTING_XENIMAGE] = {"XENIMAGE", &file},
};

void settings_deinit(struct settings *settings)
{
	array_deinit(&settings->events);
	arena_deinit(&settings->arena);
}

const char *setting_key(enum setting setting)
{
	return definitions[setting].key;
}

const char *settings_set(struct settings *settings, enum setting setting, const char *value)
{
	const struct value_kind *kind = definitions[setting].kind;
	if (*value && !kind->accepts(value))
		return kind->wanted;
	if (strpbrk(value, "\r\n"))
		return "a value with no line break";
	settings->values[setting] = arena_strdup(&settings->arena, value);
	return NULL;
}

const char *settings_text(const struct settings *settings, enum setting setting)
{
	const char *value = settings->values[setting];
	return value && *value ? value : NULL;
}

uint64_t settings_number(const struct settings *settings, enum setting setting)
{
	const char *value = settings_text(settings, setting);
	uint64_t parsed;
	return value && text_parse_number(value, &parsed) ? parsed : 0;
}

const char *settings_session_directory(const struct settings *settings)
{
	const char *path = settings_text(settings, SETTING_SESSION_DIR);
	return path ? path : SESSION_SYSTEM_DIRECTORY;
}

bool settings_walk_stacks(const struct settings *settings)
{
	return !settings_text(settings, SETTING_CALLGRAPH) ||
	       settings_number(settings, SETTING_CALLGRAPH);
}

const char *settings_vmlinux(const struct settings *settings)
{
	const char *path = settings_text(settings, SETTING_VMLINUX);
	return path && is_absolute(path) ? path : NULL;
}
