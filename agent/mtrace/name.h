/* Names as class files hold them: borrowed, in modified UTF-8, and with no NUL at the end. */
#ifndef OPKIT_MTRACE_NAME_H
#define OPKIT_MTRACE_NAME_H

#include "agent/bytes.h"
#include "agent/mtrace/class_cursor.h"

struct name {
	const char *chars;
	size_t length;
};

/* As in "java/lang/String", "length" and "()I". */
struct method_name {
	struct name holder, method, descriptor;
};

static inline struct name name_from(const char *text)
{
	return (struct name){text, strlen(text)};
}

/* Orders as strcmp() does. */
int name_compare(struct name a, struct name b);
int method_name_compare(const struct method_name *a, const struct method_name *b);

static inline bool name_is(struct name name, const char *text)
{
	return name_compare(name, name_from(text)) == 0;
}

/* Controls and surrogates become \uXXXX, as in Java, and bytes that encode nothing \xXX. */
void name_put_printable(struct bytes *out, struct name name);

#endif
