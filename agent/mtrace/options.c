#include "agent/mtrace/options.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/mtrace/class_cursor.h"
#include "format/base/cursor.h"

enum {
	DEFAULT_MAX_CLASSES = 10
};

const char options_help[] =
	"Usage: java [-Xbootclasspath/a:mtrace.jar] -agentlib:mtrace[=OPTION,...] ...\n"
	"Counts the calls and returns of Java methods, and prints them when the JVM exits.\n"
	"\n"
	"  help          print this and exit\n"
	"  max=N         list the N most called classes (10)\n"
	"  include=ITEM  count only these methods\n"
	"  exclude=ITEM  do not count these methods, even if they are included\n"
	"\n"
	"An ITEM is a package, a class or a method, with what is nested in it: java.util,\n"
	"Foobar, Foobar.method. Or it is a class or a method with * for any text: sun.*,\n"
	"*.<init>. For several items, repeat the option or put ; between them.\n";

/* Takes the text up to the separator, or all of it, off the front of `rest`. */
static struct name take_until(struct name *rest, char separator)
{
	const char *end = memchr(rest->chars, separator, rest->length);
	struct name taken = {rest->chars, end ? (size_t)(end - rest->chars) : rest->length};
	size_t used = taken.length + (end != NULL);
	*rest = (struct name){rest->chars + used, rest->length - used};
	return taken;
}

static char dotted(char c)
{
	return (char)(c == '/' ? '.' : c);
}

static const char *add_items(struct bytes *items, struct name list)
{
	do {
		struct name item = take_until(&list, ';');
		if (!item.length)
			return "it needs a package, a class or a method";
		for (size_t i = 0; i < item.length; i++)
			bytes_put_u8(items, (uint8_t)dotted(item.chars[i]));
		bytes_put_u8(items, 0);
	} while (list.length);
	return items->is_out_of_memory ? OUT_OF_MEMORY : NULL;
}

/* A comma or a NUL follows the text. */
static const char *parse_count(struct name text, size_t *ret)
{
	if (!text.length || strspn(text.chars, "0123456789") != text.length)
		return "it needs a whole number of classes";
	errno = 0;
	*ret = strtoul(text.chars, NULL, 10);
	return errno ? "the number is too large" : NULL;
}

static const char *parse_option(struct options *options, struct name option)
{
	struct name key = take_until(&option, '=');
	if (name_is(key, "max"))
		return parse_count(option, &options->max_classes);
	if (name_is(key, "include"))
		return add_items(&options->included, option);
	if (name_is(key, "exclude"))
		return add_items(&options->excluded, option);
	if (!name_is(key, "help"))
		return "the options are help, max=N, include=ITEM and exclude=ITEM";
	options->wants_help = true;
	return option.length ? "it takes no value" : NULL;
}

const char *options_init(struct options *options, const char *text, struct name *culprit_ret)
{
	*options = (struct options){.max_classes = DEFAULT_MAX_CLASSES};
	for (struct name rest = name_from(text); rest.length;) {
		*culprit_ret = take_until(&rest, ',');
		const char *problem =
			culprit_ret->length ? parse_option(options, *culprit_ret) : NULL;
		if (problem)
			return problem;
	}
	return NULL;
}

void options_deinit(struct options *options)
{
	bytes_deinit(&options->included);
	bytes_deinit(&options->excluded);
}

/* Items are compared with "package.Class.method". This is NUL past its end. */
static char char_at(const struct method_name *name, size_t index)
{
	if (index < name->holder.length)
		return dotted(name->holder.chars[index]);
	if (index == name->holder.length)
		return '.';
	index -= name->holder.length + 1;
	return (char)(index < name->method.length ? name->method.chars[index] : '\0');
}

static size_t shared_prefix_length(const char *item, const struct method_name *name)
{
	size_t length = 0;
	while (item[length] && item[length] == char_at(name, length))
		length++;
	return length;
}

static bool matches_pattern(const char *pattern, const struct method_name *name, size_t length)
{
	const char *after_star = NULL;
	size_t star_end = 0;
	for (size_t i = 0; i < length;) {
		if (*pattern == '*') {
			after_star = ++pattern;
			star_end = i;
		} else if (*pattern && *pattern == char_at(name, i)) {
			pattern++;
			i++;
		} else if (after_star) {
			pattern = after_star;
			i = ++star_end;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

static bool covers(const char *item, const struct method_name *name)
{
	if (strchr(item, '*'))
		return matches_pattern(item, name, name->holder.length) ||
		       matches_pattern(item, name, name->holder.length + 1 + name->method.length);
	size_t length = shared_prefix_length(item, name);
	if (item[length])
		return false;
	char next = char_at(name, length);
	return !next || next == '.' || next == '$' || char_at(name, length - 1) == '.';
}

/* `name` has an empty method. */
static bool may_cover_a_method(const char *item, const struct method_name *name)
{
	size_t length = shared_prefix_length(item, name);
	bool may_end_in_method = length > name->holder.length && !strchr(item + length, '.');
	return item[length] == '*' || may_end_in_method || covers(item, name);
}

static bool any_item(const struct bytes *items,
		     bool (*test)(const char *item, const struct method_name *name),
		     const struct method_name *name)
{
	for (struct cursor c = cursor_over(items->data, items->size); c.left;)
		if (test(cursor_string(&c), name))
			return true;
	return false;
}

bool options_select_method(const struct options *options, const struct method_name *name)
{
	return (!options->included.size || any_item(&options->included, covers, name)) &&
	       !any_item(&options->excluded, covers, name);
}

bool options_may_select_class(const struct options *options, struct name holder)
{
	struct method_name name = {.holder = holder};
	return (!options->included.size ||
		any_item(&options->included, may_cover_a_method, &name)) &&
	       !any_item(&options->excluded, covers, &name);
}
