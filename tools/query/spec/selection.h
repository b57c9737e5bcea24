/* A profile specification: which archives to read, and which of their samples to count. */
#ifndef OPKIT_SPEC_SELECTION_H
#define OPKIT_SPEC_SELECTION_H

#include <stdbool.h>

#include "format/base/array.h"
#include "format/base/error.h"
#include "tools/query/spec/when.h"

enum tag {
	TAG_ARCHIVE,
	TAG_SESSION,
	TAG_SESSION_EXCLUDE,
	TAG_IMAGE,
	TAG_LIB_IMAGE,
	TAG_IMAGE_EXCLUDE,
	TAG_LIB_IMAGE_EXCLUDE,
	TAG_EVENT,
	TAG_COUNT,
	TAG_UNIT_MASK,
	TAG_CPU,
	TAG_TGID,
	TAG_TID,
	TAG_COMM,
	TAG_THREAD,
	TAG_HOST,
	TAG_TIME,
	TAG_SINCE,
	TAG_UNTIL,
	TAG_FOCUS,
	TAG_IGNORE,
	TAG_STATE,
	TAG_IDLE,
	TAG_NONE, /* a bare word: an application or an image */
	TAG_KINDS,
};

/* Both ends are included. */
struct number_range {
	uint64_t first, last;
};

/* Different tags must all match; of one tag's items, any. A tag with no items matches everything.
 */
struct selection {
	struct string_list texts[TAG_KINDS];
	ARRAY(struct number_range) numbers[TAG_KINDS]; /* times are in nanoseconds */
	struct clock_range *clock; /* NULL without since: and until:; loading resolves it */
};

static inline bool selection_has_time(const struct selection *selection)
{
	return selection->clock || selection->numbers[TAG_TIME].count;
}

struct specification {
	bool is_differential;
	struct selection old; /* only if differential */
	struct selection current;
	struct arena arena;
};

/* `words` ends with NULL. Deinitialise the zeroed specification whatever the result. */
struct error *specification_parse(struct specification *specification, char *const *words);
void specification_deinit(struct specification *specification);

/* The section of --help that lists the tags. */
extern const char specification_help[];

const char *tag_name(enum tag tag);

/* Adds the items of a comma-separated list. `\,` and a comma inside brackets do not separate. */
void list_split(const char *text, struct arena *arena, struct string_list *ret);

/* Whether any of the patterns is the text, or a glob that matches it. */
bool patterns_match(const struct string_list *patterns, const char *text);
/* Likewise, but a pattern with no slash may also match the base name. */
bool patterns_match_path(const struct string_list *patterns, const char *path);

/* Whether a process was started under one of these names, as through a link. */
bool names_match_process(const struct string_list *names, const char *process_name);

bool selection_allows_text(const struct selection *selection, enum tag tag, const char *text);
bool selection_allows_number(const struct selection *selection, enum tag tag, uint64_t number);
bool selection_allows_event(const struct selection *selection, const char *name);

#endif
