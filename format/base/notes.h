/* Remarks that a library collects for a tool to print. Each distinct one is kept once, in order. */
#ifndef OPKIT_BASE_NOTES_H
#define OPKIT_BASE_NOTES_H

#include "format/base/error.h"
#include "format/base/map.h"

/* It starts zeroed. */
struct notes {
	struct interner lines;
	size_t added; /* repeats included */
	size_t taken;
};

/* `notes` may be NULL in both. The second destroys the error. */
PRINTF_LIKE(2, 3) void notes_add(struct notes *notes, const char *format, ...);
void notes_add_warning(struct notes *notes, struct error *error, const char *consequence);

/* The oldest line not yet taken, or NULL. */
const char *notes_take(struct notes *notes);
void notes_deinit(struct notes *notes);

#endif
