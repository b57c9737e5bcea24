/* When a selection matches nothing: says what the archives do hold. */
#ifndef OPKIT_LOAD_NO_MATCH_HINT_H
#define OPKIT_LOAD_NO_MATCH_HINT_H

#include "format/base/notes.h"
#include "tools/query/spec/selection.h"

/* Reads the archives again. Adds a note for each kind of thing selected on, and returns the error.
 */
struct error *no_match_hint(const struct selection *selection, const struct string_list *paths,
			    struct notes *notes);

#endif
