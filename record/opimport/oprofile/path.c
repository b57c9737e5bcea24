#include "record/opimport/oprofile/path.h"

#include "format/base/text.h"

/* Ends `text` at the mark, and returns what follows that, or NULL. */
static char *cut_at(char *text, const char *mark)
{
	char *found = strstr(text, mark);
	if (!found)
		return NULL;
	*found = 0;
	return found + strlen(mark);
}

/* Takes the last field off. Only an event's name may hold a dot. */
static bool cut_number(char *text, bool is_id, uint64_t *ret)
{
	char *dot = strrchr(text, '.');
	if (!dot)
		return false;
	*dot = 0;
	*ret = OPROFILE_NOT_SEPARATED;
	if (is_id && strcmp(dot + 1, "all") == 0)
		return true;
	return text_parse_number(dot + 1, ret) && (!is_id || *ret <= UINT32_MAX);
}

static bool parse_anonymous(char *text, struct interner *strings, struct oprofile_place *ret)
{
	char *region = strrchr(text, '/');
	if (!region || region[-1] != '}' || !cut_number(region, false, &ret->end) ||
	    !cut_number(region, false, &ret->start) || !text_parse_number(region + 1, &ret->tgid))
		return false;
	region[-1] = 0;
	/* Older versions write {anon}, with no name. */
	const char *name = strchr(text, ':');
	ret->space = OPROFILE_ANON;
	ret->name = intern_string(strings, name ? name + 1 : "anon");
	return ret->start <= ret->end;
}

static bool parse_place(char *text, struct interner *strings, struct oprofile_place *ret)
{
	ret->text = intern_string(strings, text);
	if (text_starts_with(text, "{anon"))
		return parse_anonymous(text, strings, ret);
	ret->space = text_starts_with(text, "{kern}/") ? OPROFILE_KERN : OPROFILE_ROOT;
	if (ret->space == OPROFILE_ROOT && !text_starts_with(text, "{root}/"))
		return false;
	ret->name = intern_string(strings, strchr(text, '/'));
	return true;
}

bool oprofile_path_parse(const char *text, struct interner *strings, struct oprofile_path *ret)
{
	*ret = (struct oprofile_path){0};
	AUTO_FREE char *application = mem_strdup(text);
	char *event = strrchr(application, '/');
	if (!event)
		return false;
	*event++ = 0;
	char *image = cut_at(application, "/{dep}/");
	if (!image || !cut_number(event, true, &ret->cpu) || !cut_number(event, true, &ret->tid) ||
	    !cut_number(event, true, &ret->tgid) || !cut_number(event, false, &ret->unit_mask) ||
	    !cut_number(event, false, &ret->period) || !*event || ret->period > UINT32_MAX)
		return false;
	ret->event = intern_string(strings, event);
	char *callee = cut_at(image, "/{cg}/");
	return parse_place(application, strings, &ret->application) &&
	       parse_place(image, strings, &ret->image) &&
	       (!callee || parse_place(callee, strings, &ret->callee));
}
