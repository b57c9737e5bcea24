#include "tools/query/source/source_match.h"

#include <ctype.h>
#include <strings.h>
#include <sys/param.h>

#include "format/base/file_kind.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/line_header.h"

/* libiberty's. Distributions install no header for it. */
void *md5_buffer(const char *buffer, size_t size, void *digest);

enum {
	MAX_EXAMINED_LINE = 1000
};

static bool is_name_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static struct text_line skip(struct text_line line, size_t count)
{
	return (struct text_line){line.text + count, line.length - count};
}

static struct text_line skip_spaces(struct text_line line)
{
	while (line.length && isspace((unsigned char)*line.text))
		line = skip(line, 1);
	return line;
}

static bool starts_with_one_of(struct text_line line, const char *characters)
{
	return line.length && *line.text && strchr(characters, *line.text);
}

/* Takes the next name off the line, and the spaces after it. It is empty at the end. */
static struct text_line take_name(struct text_line *line)
{
	while (line->length && !is_name_byte(*line->text))
		*line = skip(*line, 1);
	struct text_line name = {line->text, 0};
	while (name.length < line->length && is_name_byte(name.text[name.length]))
		name.length++;
	*line = skip_spaces(skip(*line, name.length));
	return name;
}

/* "run" from "run<int>", "main.(*T).run", "LApp;run()V", "JS:*run /a.js" or "py::run:/a.py". */
static struct text_line bare_name(const char *name)
{
	const char *end = name;
	for (; *end && end - name < MAX_EXAMINED_LINE; end++)
		if (strchr(" <[", *end) || (*end == '(' && end > name && end[-1] != '.') ||
		    text_starts_with(end, ":/"))
			break;
	const char *start = end;
	while (start > name && is_name_byte(start[-1]))
		start--;
	bool is_operator = text_starts_with(name, "operator");
	return (struct text_line){start, is_operator ? 0 : (size_t)(end - start)};
}

/* The names that stand before a bracket, or in assembly, also those of labels. */
static void list_functions(const struct source *source, struct interner *ret)
{
	bool is_assembly =
		strcasecmp(strrchr(source->path, '.') ? strrchr(source->path, '.') : "", ".s") == 0;
	array_for_each(line, &source->lines) {
		struct text_line rest = skip_spaces(*line);
		if (starts_with_one_of(rest, "#"))
			continue;
		for (struct text_line name; (name = take_name(&rest)).length;)
			if (starts_with_one_of(rest, is_assembly ? "():" : "("))
				intern(ret, name.text, name.length);
	}
}

enum line_look {
	LINE_HAS_NAME,
	LINE_MAY_HIDE_NAME, /* in a macro or an attribute */
	LINE_HAS_BRACKET,
	LINE_IS_OTHER,
};

static bool is_upper_case(struct text_line name)
{
	for (size_t i = 0; i < name.length; i++)
		if (islower((unsigned char)name.text[i]))
			return false;
	return name.length > 2 && !isdigit((unsigned char)*name.text);
}

/* A directive from which neither code nor a function comes. */
static bool is_inert_directive(struct text_line line)
{
	static const char *const names[] = {"include", "if",   "ifdef", "ifndef",
					    "elif",    "else", "endif", "undef"};
	if (!starts_with_one_of(line, "#"))
		return false;
	struct text_line name = take_name(&line);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (name.length == strlen(names[i]) &&
		    memcmp(name.text, names[i], name.length) == 0)
			return true;
	return false;
}

static enum line_look look_at(struct text_line line, struct text_line wanted)
{
	if (line.length > MAX_EXAMINED_LINE)
		return LINE_MAY_HIDE_NAME;
	line = skip_spaces(line);
	if (is_inert_directive(line))
		return LINE_IS_OTHER;
	struct text_line rest = line;
	bool may_hide = starts_with_one_of(line, "#@");
	for (struct text_line name; (name = take_name(&rest)).length;) {
		/* Fortran ignores case. */
		if (name.length == wanted.length &&
		    strncasecmp(name.text, wanted.text, name.length) == 0 &&
		    !starts_with_one_of(rest, "="))
			return LINE_HAS_NAME;
		bool is_call = starts_with_one_of(rest, "(!"), is_first = name.text == line.text;
		may_hide |= (is_call && is_first) ||
			    (is_upper_case(name) && (is_call || (is_first && rest.length < 2)));
	}
	/* gcc declares a template's member where its qualifier starts, which may be lines above. */
	if (may_hide ||
	    (line.length > 1 && strchr(":,", line.text[line.length - 1]) &&
	     !memchr(line.text, '(', line.length) && memchr(line.text, '<', line.length)) ||
	    (line.length > 1 && memcmp(line.text + line.length - 2, "::", 2) == 0))
		return LINE_MAY_HIDE_NAME;
	return memchr(line.text, '(', line.length) ? LINE_HAS_BRACKET : LINE_IS_OTHER;
}

static void match_declarations(const struct source *source, const struct source_facts *facts,
			       struct source_match *match)
{
	AUTO(interner_deinit) struct interner functions = {0};
	uint32_t last_found = 0, last_moved = 0;
	bool has_listed = false, is_c_source = path_is_c_source(source->path);
	array_for_each(declaration, &facts->declarations) {
		struct text_line name = bare_name(declaration->name);
		uint32_t line = declaration->line, unused;
		if (!name.length)
			continue;
		enum line_look look = line && line <= source->lines.count
					      ? look_at(source->lines.items[line - 1], name)
					      : LINE_IS_OTHER;
		match->found += look == LINE_HAS_NAME;
		if (look == LINE_HAS_NAME)
			last_found = MAX(last_found, line);
		if (look == LINE_HAS_NAME || look == LINE_MAY_HIDE_NAME)
			continue;
		if (!has_listed)
			list_functions(source, &functions);
		has_listed = true;
		if (interner_find(&functions, name.text, name.length, &unused)) {
			++*(line ? &match->moved : &match->found);
			last_moved = MAX(last_moved, line);
		} else if (line && declaration->is_c) {
			match->absent += is_c_source;
			match->is_unrelated |= look == LINE_IS_OTHER;
		}
	}
	/* An edit moves all that follows it. */
	match->is_shifted =
		last_moved > last_found || (match->moved > 1 && match->moved > match->found / 4);
	match->is_unrelated &= !match->found && !match->moved;
}

/* A build that preprocesses first, as distcc does, has columns in the expanded line. */
static bool may_hold_macro(struct text_line line)
{
	static const char *const keywords[] = {"if", "for", "while", "switch", "return"};
	for (struct text_line name; (name = take_name(&line)).length;) {
		bool is_call = starts_with_one_of(line, "(!");
		for (size_t i = 0; i < COUNT_OF(keywords); i++)
			is_call &= name.length != strlen(keywords[i]) ||
				   memcmp(name.text, keywords[i], name.length) != 0;
		if (is_call || is_upper_case(name))
			return true;
	}
	return false;
}

static bool can_hold_code(struct text_line line, uint32_t column)
{
	/* The end of a construct may be given as the column after it. */
	if (column > line.length + 1 && !may_hold_macro(line))
		return false;
	line = skip_spaces(line);
	if (line.length < 2 || line.length > MAX_EXAMINED_LINE || line.text[0] != '/')
		return line.length;
	const char *end = memmem(line.text + 2, line.length - 2, "*/", 2);
	return line.text[1] != '/' &&
	       (line.text[1] != '*' ||
		(end && skip_spaces(skip(line, (size_t)(end + 2 - line.text))).length));
}

struct source_match source_match_text(const struct source *source, const struct source_facts *facts)
{
	struct source_match match = {0};
	if (!facts)
		return match;
	if (facts->md5 && !facts->has_several_md5s) {
		uint32_t digest[MD5_SIZE / sizeof(uint32_t)];
		md5_buffer((const char *)source->contents.items, source->contents.count, digest);
		match.has_checksum = true;
		match.is_identical = memcmp(digest, facts->md5, MD5_SIZE) == 0;
		/* clang 14 sums a file without its byte-order mark, later versions with it. */
		if (!match.is_identical &&
		    text_starts_with((const char *)source->contents.items, "\xef\xbb\xbf")) {
			md5_buffer((const char *)source->contents.items + 3,
				   source->contents.count - 3, digest);
			match.is_identical = memcmp(digest, facts->md5, MD5_SIZE) == 0;
		}
	}
	match_declarations(source, facts, &match);
	/* Not a generator's input, as #line directives are often a line or two out. */
	if (path_is_c_source(source->path) || text_ends_with(source->path, ".java") ||
	    text_ends_with(source->path, ".rs"))
		array_for_each(code, &facts->code_lines)
			match.has_impossible_line |=
				code->line > source->lines.count ||
				!can_hold_code(source->lines.items[code->line - 1], code->column);
	return match;
}

/* Macros can make any one sign mislead, so little is believed of a file that is untouched. */
bool source_match_differs(const struct source_match *match, bool is_untouched)
{
	if (match->has_checksum)
		return !match->is_identical;
	if (is_untouched)
		return match->moved > 1 && match->moved > match->found;
	return match->is_shifted || match->has_impossible_line ||
	       (match->is_unrelated && match->absent) || (match->absent > 1 && !match->found);
}
