#include "tools/query/spec/selection.h"

#include <ctype.h>
#include <elf.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "format/archive/chunk.h"
#include "format/archive/session.h"
#include "format/archive/spool.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/quantity.h"
#include "format/base/text.h"
#include "tools/query/spec/archive_directory.h"

enum value_kind {
	VALUE_WHOLE,
	VALUE_TEXTS,
	VALUE_IMAGES,
	VALUE_FUNCTIONS,
	VALUE_NUMBERS, /* from here on, items have ranges too */
	VALUE_TIMES,
	VALUE_CHOICES,
};

static const struct {
	const char *name;
	enum value_kind kind;
	const char *choices[4]; /* their places are their numbers */
} tags[TAG_NONE] = {
	[TAG_ARCHIVE] = {"archive", VALUE_WHOLE, {0}},
	[TAG_SESSION] = {"session", VALUE_TEXTS, {0}},
	[TAG_SESSION_EXCLUDE] = {"session-exclude", VALUE_TEXTS, {0}},
	[TAG_IMAGE] = {"image", VALUE_IMAGES, {0}},
	[TAG_LIB_IMAGE] = {"lib-image", VALUE_IMAGES, {0}},
	[TAG_IMAGE_EXCLUDE] = {"image-exclude", VALUE_IMAGES, {0}},
	[TAG_LIB_IMAGE_EXCLUDE] = {"lib-image-exclude", VALUE_IMAGES, {0}},
	[TAG_EVENT] = {"event", VALUE_TEXTS, {0}},
	[TAG_COUNT] = {"count", VALUE_NUMBERS, {0}},
	[TAG_UNIT_MASK] = {"unit-mask", VALUE_NUMBERS, {0}},
	[TAG_CPU] = {"cpu", VALUE_NUMBERS, {0}},
	[TAG_TGID] = {"tgid", VALUE_NUMBERS, {0}},
	[TAG_TID] = {"tid", VALUE_NUMBERS, {0}},
	[TAG_COMM] = {"comm", VALUE_TEXTS, {0}},
	[TAG_THREAD] = {"thread", VALUE_TEXTS, {0}},
	[TAG_HOST] = {"host", VALUE_TEXTS, {0}},
	[TAG_TIME] = {"time", VALUE_TIMES, {0}},
	[TAG_SINCE] = {"since", VALUE_WHOLE, {0}},
	[TAG_UNTIL] = {"until", VALUE_WHOLE, {0}},
	[TAG_FOCUS] = {"focus", VALUE_FUNCTIONS, {0}},
	[TAG_IGNORE] = {"ignore", VALUE_FUNCTIONS, {0}},
	[TAG_STATE] = {"state", VALUE_CHOICES, {NULL, "running", "runnable", "blocked"}},
	[TAG_IDLE] = {"idle", VALUE_CHOICES, {"no", "yes"}},
};

const char specification_help[] =
	"Specification:\n"
	"Different tags must all match. Of the items in a LIST, with commas between, any may.\n"
	"  FILE.opa, archive:PATH        these archives, added up; with none, a session\n"
	"  DIRECTORY, -                  all of its archives; one on standard input\n"
	"  session:LIST                  these sessions (current)\n"
	"  session-exclude:LIST          not these sessions\n"
	"  image:LIST                    by the process's executable: paths, names or globs\n"
	"  lib-image:LIST                by the file that holds the sampled address\n"
	"  NAME                          where either of those two matches\n"
	"  image-exclude:LIST            where neither matches\n"
	"  lib-image-exclude:LIST        where the second does not\n"
	"  event:LIST, count:LIST, unit-mask:LIST  by event name, period or mask\n"
	"  cpu:LIST, tgid:LIST, tid:LIST  by CPU, process or thread number\n"
	"  comm:LIST, thread:LIST, host:LIST  by process, thread or host name; globs\n"
	"  time:FROM-TO                  seconds from the start; either may be left out\n"
	"  since:WHEN, until:WHEN        by the clock: 2026-03-01T14:05, 14:05, or an age such as "
	"10m\n"
	"  focus:LIST, ignore:LIST       stacks with, or without, such a function; globs\n"
	"  state:LIST                    running, runnable or blocked: a thread's elapsed time\n"
	"  idle:CHOICE                   no, or yes: the waits of threads that have no work\n";

const char *tag_name(enum tag tag)
{
	return tag == TAG_NONE ? "" : tags[tag].name;
}

static int nesting_change(char c)
{
	return (c == '(' || c == '<') - (c == ')' || c == '>');
}

void list_split(const char *text, struct arena *arena, struct string_list *ret)
{
	int imbalance = 0;
	for (const char *c = text; *c; c++)
		imbalance += nesting_change(*c);
	char *item = arena_strdup(arena, text);
	char *end = item;
	for (int depth = 0;; text++) {
		depth += imbalance ? 0 : nesting_change(*text);
		if (text[0] == '\\' && text[1] == ',') {
			*end++ = *++text;
		} else if (*text && (*text != ',' || depth > 0)) {
			*end++ = *text;
		} else {
			*end++ = 0;
			item += strspn(item, " ");
			if (*item)
				array_push(ret, item);
			item = end;
			if (!*text)
				return;
		}
	}
}

/*
 * Recordings have the paths that the kernel gives: absolute, with links resolved. A recorded path
 * may have become a link since, so an absolute name stands for itself too.
 */
static void add_image(struct string_list *texts, const char *name, struct arena *arena)
{
	struct stat status;
	char *real =
		stat(name, &status) == 0 && S_ISREG(status.st_mode) ? realpath(name, NULL) : NULL;
	if (!real || (name[0] == '/' && strcmp(name, real) != 0))
		array_push(texts, name);
	if (real)
		array_push(texts, arena_take(arena, real));
}

static bool parse_seconds(const char **text, uint64_t if_absent, uint64_t *ns_ret)
{
	*ns_ret = if_absent;
	if (!isdigit((unsigned char)**text) && **text != '.')
		return true;
	return duration_take(text, ns_ret);
}

/* One, or the ends of a range. */
static bool parse_numbers(const char *item, struct number_range *ret)
{
	AUTO_FREE char *first = mem_strdup(item);
	for (size_t end = strlen(first); end && first[end - 1] == ' ';)
		first[--end] = 0;
	char *dash = strchr(first, '-');
	if (dash)
		*dash = 0;
	return text_parse_number(first, &ret->first) &&
	       text_parse_number(dash ? dash + 1 : first, &ret->last) && ret->first <= ret->last;
}

static struct error *parse_choice(enum tag tag, const char *item, struct number_range *ret)
{
	*ret = (struct number_range){0, UINT64_MAX};
	for (size_t i = 0; i < COUNT_OF(tags[tag].choices); i++)
		if (tags[tag].choices[i] && strcasecmp(item, tags[tag].choices[i]) == 0)
			ret->first = ret->last = i;
	if (ret->first == ret->last || strcasecmp(item, "all") == 0)
		return NULL;
	return error_create("%s:%s: choose from %s", tags[tag].name, item,
			    tag == TAG_STATE ? "running, runnable, blocked" : "no, yes");
}

static struct error *parse_range(enum tag tag, const char *item, struct number_range *ret)
{
	if (tags[tag].kind == VALUE_CHOICES)
		return parse_choice(tag, item, ret);
	if (tags[tag].kind == VALUE_TIMES) {
		const char *c = item;
		if (!parse_seconds(&c, 0, &ret->first) || *c++ != '-' ||
		    !parse_seconds(&c, UINT64_MAX, &ret->last) || *c || ret->last <= ret->first)
			return error_create("time:%s: give FROM-TO in seconds from the start, as "
					    "in time:1.5-4 or time:10-%s",
					    item,
					    strchr(item, ':')
						    ? "; since: and until: take the time of day"
						    : "");
		/* The end is left out, so that adjoining ranges count each sample once. */
		ret->last--;
	} else if (strcasecmp(item, "all") == 0) {
		*ret = (struct number_range){0, UINT64_MAX};
	} else if (!parse_numbers(item, ret)) {
		return error_create("%s:%s: give numbers or rising ranges, as in 0-3,8, or \"all\"",
				    tags[tag].name, item);
	}
	return NULL;
}

static struct error *add_when(struct selection *selection, enum tag tag, const char *value,
			      struct arena *arena)
{
	if (!selection->clock)
		selection->clock = arena_zeroed(arena, sizeof(*selection->clock));
	struct when *when = tag == TAG_SINCE ? &selection->clock->since : &selection->clock->until;
	if (when->kind)
		return error_create("invalid profile specification: %s: is given twice",
				    tags[tag].name);
	return when_parse(tags[tag].name, value, when);
}

static struct error *add_tagged(struct selection *selection, enum tag tag, const char *value,
				struct arena *arena)
{
	struct string_list *texts = &selection->texts[tag];
	AUTO(string_list_deinit) struct string_list items = {0};
	if (tags[tag].kind != VALUE_WHOLE)
		list_split(value, arena, &items);
	else if (*value)
		array_push(&items, value);
	if (!items.count)
		return error_create("invalid profile specification: %s: has no value",
				    tags[tag].name);
	if (tag == TAG_SINCE || tag == TAG_UNTIL)
		return add_when(selection, tag, value, arena);
	/* The commas may be a function's own, as in "operator<(A, B)". */
	if (tags[tag].kind == VALUE_FUNCTIONS && items.count > 1)
		array_push(&items, value);
	array_for_each(item, &items) {
		if (tags[tag].kind == VALUE_IMAGES)
			add_image(texts, *item, arena);
		else
			array_push(texts, *item);
		if (tags[tag].kind < VALUE_NUMBERS)
			continue;
		struct number_range range;
		TRY(parse_range(tag, *item, &range));
		array_push(&selection->numbers[tag], range);
	}
	return NULL;
}

static struct error *unknown_tag(const char *word, size_t length)
{
	AUTO(buffer_deinit) struct buffer known = {0};
	for (size_t i = 0; i < COUNT_OF(tags); i++) {
		buffer_put_u8(&known, ' ');
		buffer_put_text(&known, tags[i].name);
		buffer_put_u8(&known, ':');
	}
	return error_create("unknown tag \"%.*s:\" in %s; the tags are%.*s", (int)length, word,
			    word, (int)known.count, (const char *)known.items);
}

/* A file that cannot be a program is meant as a recording, and the reader will say if it is none.
 */
static bool names_an_archive(const char *word)
{
	if (has_archive_suffix(word) || text_ends_with(word, ARCHIVE_SUFFIX ".old") ||
	    strcmp(word, "-") == 0 || spool_is_needed(word))
		return true;
	/* A program often has the name of a directory beside it. */
	if (file_is_directory(word))
		return strchr(word, '/') || word[0] == '.' || directory_has_recordings(word);
	struct stat status;
	AUTO_CLOSE int fd = -1;
	error_destroy(file_open_regular(word, &status, &fd));
	char start[SELFMAG] = "";
	file_read_at(fd, 0, start, sizeof(start));
	return fd >= 0 && memcmp(start, ELFMAG, SELFMAG) != 0 &&
	       (!(status.st_mode & S_IXUSR) || file_is_archive(word));
}

static struct error *add_word(struct selection *selection, const char *word, struct arena *arena)
{
	size_t length = 0;
	while (isalpha((unsigned char)word[length]) || word[length] == '-' || word[length] == '_')
		length++;
	if (length && word[length] == ':') {
		for (enum tag tag = 0; tag < TAG_NONE; tag++)
			if (strlen(tags[tag].name) == length &&
			    strncasecmp(word, tags[tag].name, length) == 0)
				return add_tagged(selection, tag, word + length + 1, arena);
		if (access(word, F_OK) != 0)
			return unknown_tag(word, length);
	}
	if (when_is_time_of_day(word) && access(word, F_OK) != 0)
		return error_create("%s: a time needs since: or until: before it, and with a date, "
				    "quotes around both or a T between them",
				    word);
	if (names_an_archive(word))
		array_push(&selection->texts[TAG_ARCHIVE], word);
	else
		add_image(&selection->texts[TAG_NONE], word, arena);
	return NULL;
}

static struct error *malformed(void)
{
	return error_create(
		"invalid profile specification: a comparison is COMMON { OLD } { NEW }, with "
		"spaces around each brace");
}

static struct error *check_not_repeated(char *const *group_start, char *const *word)
{
	for (char *const *earlier = group_start; earlier < word; earlier++)
		if (strchr(*word, ':') && strcmp(*earlier, *word) == 0)
			return error_create("invalid profile specification: %s is given twice",
					    *word);
	return NULL;
}

struct error *specification_parse(struct specification *specification, char *const *words)
{
	struct selection *sides[] = {&specification->old, &specification->current};
	size_t closed = 0;
	bool is_open = false;
	for (char *const *word = words, *const *group_start = words; *word; word++) {
		bool is_empty_group = strcmp(*word, "{}") == 0;
		bool opens = is_empty_group || strcmp(*word, "{") == 0;
		bool closes = is_empty_group || strcmp(*word, "}") == 0;
		if (opens || closes) {
			if (opens == is_open || closed == COUNT_OF(sides))
				return malformed();
			is_open = !closes;
			closed += closes;
			group_start = word + 1;
			continue;
		}
		/* A brace that is stuck to the end of a word leaves its group open. */
		if ((closed && !is_open) || **word == '{')
			return malformed();
		TRY(check_not_repeated(group_start, word));
		for (size_t side = 0; side < COUNT_OF(sides); side++)
			if (!is_open || side == closed)
				TRY(add_word(sides[side], *word, &specification->arena));
	}
	specification->is_differential = closed == COUNT_OF(sides);
	return is_open || closed == 1 ? malformed() : NULL;
}

void specification_deinit(struct specification *specification)
{
	for (size_t tag = 0; tag < TAG_KINDS; tag++) {
		array_deinit(&specification->old.texts[tag]);
		array_deinit(&specification->old.numbers[tag]);
		array_deinit(&specification->current.texts[tag]);
		array_deinit(&specification->current.numbers[tag]);
	}
	arena_deinit(&specification->arena);
}

static bool pattern_matches(const char *pattern, const char *text)
{
	if (strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0)
		return true;
	/* Users copy names as they are printed. */
	AUTO_FREE char *printed = strstr(pattern, "\\x") ? text_printable(text) : NULL;
	return printed && strcmp(pattern, printed) == 0;
}

bool patterns_match(const struct string_list *patterns, const char *text)
{
	array_for_each(pattern, patterns)
		if (pattern_matches(*pattern, text))
			return true;
	return false;
}

bool patterns_match_path(const struct string_list *patterns, const char *path)
{
	return patterns_match(patterns, path) || patterns_match(patterns, path_base_name(path));
}

bool names_match_process(const struct string_list *names, const char *process_name)
{
	/* The kernel keeps only so much of the name. */
	enum {
		LONGEST = 15
	};
	array_for_each(name, names)
		if (strlen(process_name) == LONGEST ? text_starts_with(*name, process_name)
						    : strcmp(*name, process_name) == 0)
			return true;
	return false;
}

bool selection_allows_text(const struct selection *selection, enum tag tag, const char *text)
{
	return !selection->texts[tag].count || patterns_match(&selection->texts[tag], text);
}

bool selection_allows_number(const struct selection *selection, enum tag tag, uint64_t number)
{
	array_for_each(range, &selection->numbers[tag])
		if (range->first <= number && number <= range->last)
			return true;
	return !selection->numbers[tag].count;
}

static const char *generic_event_name(const char *name)
{
	static const char *const cycles[] = {"CPU_CLK_UNHALTED", "CPU_CYCLES",
					     "GLOBAL_POWER_EVENTS", "cpu-cycles"};
	for (size_t i = 0; i < COUNT_OF(cycles); i++)
		if (strcasecmp(name, cycles[i]) == 0)
			return "cycles";
	return name;
}

bool selection_allows_event(const struct selection *selection, const char *name)
{
	array_for_each(wanted, &selection->texts[TAG_EVENT])
		if (strcasecmp(generic_event_name(*wanted), generic_event_name(name)) == 0)
			return true;
	return !selection->texts[TAG_EVENT].count;
}
