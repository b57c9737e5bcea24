#include "tools/query/output/terminal.h"

#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "format/base/memory.h"

#define ELLIPSIS "..."

struct terminal_size terminal_size_of(FILE *stream)
{
	struct winsize size = {0};
	if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
		return (struct terminal_size){0};
	/* A serial line does not know. */
	return (struct terminal_size){size.ws_col ? size.ws_col : 80,
				      size.ws_row ? size.ws_row : 24};
}

/* How many of its bytes fit. Names are UTF-8, whatever the user's locale is. */
static size_t fitting_bytes(const char *text, size_t columns, size_t *used_ret)
{
	static locale_t utf8;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0);
	locale_t before = uselocale(utf8);
	size_t bytes = 0;
	for (*used_ret = 0; text[bytes];) {
		wchar_t character;
		size_t length = mbrtowc(&character, text + bytes, 4, &(mbstate_t){0});
		int width = length <= 4 ? wcwidth(character) : 1;
		if (*used_ret + (size_t)(width < 0 ? 2 : width) > columns)
			break;
		*used_ret += (size_t)(width < 0 ? 2 : width);
		bytes += length <= 4 ? length : 1;
	}
	uselocale(before);
	return bytes;
}

size_t text_columns(const char *text)
{
	size_t columns;
	fitting_bytes(text, (size_t)-1, &columns);
	return columns;
}

static bool fits(const char *text, size_t columns)
{
	size_t used;
	return !text[fitting_bytes(text, columns, &used)];
}

char *text_clip(const char *text, size_t columns)
{
	if (fits(text, columns))
		return mem_strdup(text);
	size_t used, mark = columns < strlen(ELLIPSIS) ? columns : strlen(ELLIPSIS);
	return mem_printf("%.*s%.*s", (int)fitting_bytes(text, columns - mark, &used), text,
			  (int)mark, ELLIPSIS);
}

char *name_clip(const char *name, size_t columns)
{
	if (fits(name, columns) || columns <= strlen(ELLIPSIS))
		return text_clip(name, columns);
	/* What follows a bracket or a space is no longer the name itself. */
	const char *end = name + strcspn(name, " ([<");
	for (const char *at = name; at < end; at++)
		if (strchr(":./", *at) && at[1] != ':' && end - at > 6 &&
		    fits(at + 1, columns - strlen(ELLIPSIS)))
			return mem_printf(ELLIPSIS "%s", at + 1);
	return text_clip(name, columns);
}

void terminal_put_line(FILE *out, const char *text, size_t columns)
{
	AUTO_FREE char *clipped = columns ? text_clip(text, columns) : NULL;
	fprintf(out, "%s\n", clipped ? clipped : text);
}
