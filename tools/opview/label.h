#ifndef OPKIT_OPVIEW_LABEL_H
#define OPKIT_OPVIEW_LABEL_H

/*
 * A demangled name less its return type, template arguments and parameters; or the whole name, if
 * its brackets do not match. The caller frees it.
 */
char *label_of_cxx_name(const char *name);

#endif
