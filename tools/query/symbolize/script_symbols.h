/* A JavaScript function is one symbol for all of its tiers. Its raw name is
 * script_name_canonical(). */
#ifndef OPKIT_SYMBOLIZE_SCRIPT_SYMBOLS_H
#define OPKIT_SYMBOLIZE_SCRIPT_SYMBOLS_H

#include "format/jit/script_name.h"
#include "tools/query/model/profile.h"

/* False unless the symbol is such a function. */
bool script_symbol_parse(const struct symbol *symbol, struct script_name *ret);

/* Gives each its printed name, with only as much of its position as tells it from the others. */
void script_symbols_name(struct profile *profile);

/* By the function's name alone, by any name that it might be printed with, or by V8's. */
bool script_symbol_matches(const struct symbol *symbol, const struct string_list *patterns);

#endif
