/* What symbols are called in a report, and which of them the user's patterns mean. */
#ifndef OPKIT_SYMBOLIZE_NAMES_H
#define OPKIT_SYMBOLIZE_NAMES_H

#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

/* Demangled as the user asked, and fit to print. It names any functions folded into it. */
const char *symbol_name(struct symbolizer *symbolizer, const struct symbol *symbol);
/* Likewise, but a Java method is only package.Class.method. */
const char *symbol_plain_name(struct symbolizer *symbolizer, const struct symbol *symbol);
/* Whether another function of its image is printed alike. */
bool symbol_has_namesake(struct symbolizer *symbolizer, const struct symbol *symbol);
/* What tells it from those: its source file, or failing that its address. */
const char *symbol_qualifier(struct symbolizer *symbolizer, const struct symbol *symbol);
/* By raw name, printed name with or without parameters, or another name at its address. */
bool symbol_matches(struct symbolizer *symbolizer, const struct symbol *symbol,
		    const struct string_list *patterns);

/* Drops std:: and default template arguments, in place. */
void name_simplify(char *name);

#endif
