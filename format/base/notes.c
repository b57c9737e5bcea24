#include "format/base/notes.h"

void notes_add(struct notes *notes, const char *format, ...)
{
	if (!notes)
		return;
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *line = mem_vprintf(format, arguments);
	va_end(arguments);
	intern_string(&notes->lines, line);
	notes->added++;
}

void notes_add_warning(struct notes *notes, struct error *error, const char *consequence)
{
	notes_add(notes, "warning: %s; %s", error->message, consequence);
	error_destroy(error);
}

const char *notes_take(struct notes *notes)
{
	if (notes->taken == notes->lines.keys.count)
		return NULL;
	return notes->lines.keys.items[notes->taken++].bytes;
}

void notes_deinit(struct notes *notes)
{
	interner_deinit(&notes->lines);
	notes->taken = 0;
}
