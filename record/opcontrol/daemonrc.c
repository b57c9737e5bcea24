#include "record/opcontrol/daemonrc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "record/events/event.h"

#define EVENT_KEY "CHOSEN_EVENTS_"
#define EVENT_COUNT_KEY "NR_CHOSEN"
#define BLANKS " \t"
/* How a shell has a ' between single quotes: it ends them, is escaped, and they begin again. */
#define QUOTED_QUOTE "'\\''"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	LARGEST_FILE = 1 << 20
};

struct reader {
	const char *path;
	struct settings *settings;
	struct notes *notes;
	size_t line;
	const char *events[EVENTS_MAX];
	uint64_t event_count;
	size_t event_count_line; /* 0 if there is none */
};

static struct error *find_file(char **path_ret)
{
	const char *home = getenv("HOME");
	if (!home || !*home) {
		const struct passwd *user = getpwuid(geteuid());
		if (!user)
			return error_create(
				"there is no home directory for the settings; set HOME");
		home = user->pw_dir;
	}
	*path_ret = mem_printf("%s/.oprofile/daemonrc", home);
	return NULL;
}

static struct error *bad_line(const struct reader *reader, const char *text, const char *wanted)
{
	return error_create("%s:%zu: cannot use \"%s\": write %s, or delete the file to get the "
			    "defaults",
			    reader->path, reader->line, text, wanted);
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t length = strlen(text); length && isblank((unsigned char)text[length - 1]);)
		text[--length] = 0;
	return text;
}

/* Takes off quotes and a comment. NULL if the quotes are not around the whole value. */
static char *bare_value(char *text)
{
	char *start = text + strspn(text, BLANKS);
	if (*start == '"' || *start == '\'') {
		char *end = strchr(start + 1, *start);
		while (end && text_starts_with(end, QUOTED_QUOTE)) {
			const char *after = end + strlen(QUOTED_QUOTE);
			memmove(end + 1, after, strlen(after) + 1);
			end = strchr(end + 1, '\'');
		}
		const char *rest = end ? end + 1 + strspn(end + 1, BLANKS) : NULL;
		if (!rest || (*rest && *rest != '#'))
			return NULL;
		*end = 0;
		return start + 1;
	}
	for (char *next = text; *next; next++)
		if (isblank((unsigned char)*next) && next[1] == '#')
			next[1] = 0;
	return trim(text);
}

static struct error *assign(struct reader *reader, const char *key, const char *value)
{
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
		if (strcmp(key, setting_key(setting)) != 0)
			continue;
		const char *wanted = settings_set(reader->settings, setting, value);
		return wanted ? bad_line(reader, value, wanted) : NULL;
	}
	uint64_t index;
	if (strcmp(key, EVENT_COUNT_KEY) == 0) {
		reader->event_count_line = *value ? reader->line : 0;
		if (*value && !text_parse_number(value, &reader->event_count))
			return bad_line(reader, value, "the number of events");
	} else if (text_starts_with(key, EVENT_KEY) &&
		   text_parse_number(key + strlen(EVENT_KEY), &index) && index < EVENTS_MAX) {
		reader->events[index] = arena_strdup(&reader->settings->arena, value);
	} else {
		notes_add(reader->notes, "warning: %s:%zu: %s is no setting, and is ignored",
			  reader->path, reader->line, key);
	}
	return NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
	line = trim(line);
	if (!*line || *line == '#')
		return NULL;
	if (text_starts_with(line, "export "))
		line += strlen("export ");
	char *equals = strchr(line, '=');
	if (!equals)
		return bad_line(reader, line, "KEY=value");
	*equals = 0;
	const char *key = trim(line), *value = bare_value(equals + 1);
	for (const char *next = key; *next; next++)
		if (!isalnum((unsigned char)*next) && *next != '_')
			return bad_line(reader, key, "only letters, digits and _ before the =");
	return value ? assign(reader, key, value)
		     : bad_line(reader, equals + 1, "quotes around the whole value");
}

static struct error *gather_events(struct reader *reader)
{
	struct string_list *events = &reader->settings->events;
	for (size_t i = 0; i < EVENTS_MAX; i++)
		if (reader->events[i] && *reader->events[i])
			array_push(events, reader->events[i]);
	if (reader->event_count_line && reader->event_count != events->count)
		return error_create("%s:%zu: " EVENT_COUNT_KEY " must be the number of " EVENT_KEY
				    "N lines, which is %zu",
				    reader->path, reader->event_count_line, events->count);
	return NULL;
}

struct error *daemonrc_load(struct notes *notes, struct settings *ret)
{
	AUTO_FREE char *path = NULL;
	TRY(find_file(&path));
	AUTO(buffer_deinit) struct buffer contents = {0};
	struct error *error = file_read_whole(path, LARGEST_FILE, &contents);
	if (error && error->system_errno != ENOENT)
		return error;
	if (error) {
		error_destroy(error);
		return NULL;
	}
	char *rest = (char *)contents.items;
	if (strlen(rest) != contents.count)
		return error_create("%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
	if (text_starts_with(rest, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	struct reader reader = {.path = path, .settings = ret, .notes = notes};
	while (*rest) {
		char *line = rest, *end = rest + strcspn(rest, "\r\n");
		rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != 0);
		*end = 0;
		reader.line++;
		TRY(read_line(&reader, line));
	}
	return gather_events(&reader);
}

/* Scripts may source the file, so whatever a shell would act on is quoted. */
static void put_value(FILE *stream, const char *value)
{
	const char *quote = strpbrk(value, BLANKS "#'\"$`\\;&|<>()~") ? "'" : "";
	fprintf(stream, "=%s", quote);
	for (; *value; value++) {
		if (*value == '\'')
			fputs(QUOTED_QUOTE, stream);
		else
			fputc(*value, stream);
	}
	fprintf(stream, "%s\n", quote);
}

char *daemonrc_format(const struct settings *settings)
{
	char *text;
	size_t size;
	FILE *stream = mem_check(open_memstream(&text, &size));
	for (size_t i = 0; i < settings->events.count; i++) {
		fprintf(stream, EVENT_KEY "%zu", i);
		put_value(stream, settings->events.items[i]);
	}
	fprintf(stream, EVENT_COUNT_KEY "=%zu\n", settings->events.count);
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
		const char *value = settings_text(settings, setting);
		if (!value)
			continue;
		fputs(setting_key(setting), stream);
		put_value(stream, value);
	}
	return mem_check(fclose(stream) == 0 ? text : NULL);
}

struct error *daemonrc_save(const struct settings *settings)
{
	AUTO_FREE char *path = NULL;
	TRY(find_file(&path));
	AUTO_FREE char *directory = mem_printf("%.*s", (int)(path_base_name(path) - path), path);
	if (mkdir(directory, 0755) != 0 && errno != EEXIST)
		return error_from_errno("cannot create %s for the settings", directory);
	AUTO_FREE char *temporary = mem_printf("%s-XXXXXX", path);
	AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
	AUTO_FREE char *text = daemonrc_format(settings);
	if (fd >= 0 && file_write_all(fd, text, strlen(text)) && fsync(fd) == 0 &&
	    rename(temporary, path) == 0)
		return NULL;
	struct error *error = error_from_errno("cannot save the settings in %s", path);
	if (fd >= 0)
		unlink(temporary);
	return error;
}
