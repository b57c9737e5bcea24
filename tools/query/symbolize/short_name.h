/* Names for where there is little room. */
#ifndef OPKIT_SYMBOLIZE_SHORT_NAME_H
#define OPKIT_SYMBOLIZE_SHORT_NAME_H

#include "tools/query/model/profile.h"
#include "tools/query/symbolize/symbolizer.h"

/*
 * A demangled name less its return type, template arguments and parameters; or the whole name, if
 * its brackets do not match. The caller frees it.
 */
char *cxx_short_name(const char *name);

/* Likewise for any symbol, and fit to print. */
const char *symbol_short_name(struct symbolizer *symbolizer, const struct symbol *symbol);

#endif
