/* libiberty's reader of D names cannot be stopped, and their back references can double a name. */
#ifndef OPKIT_ELF_DEMANGLE_D_H
#define OPKIT_ELF_DEMANGLE_D_H

/* The caller frees it. NULL if it is no D name, or expands beyond reason. */
char *demangle_d(const char *name);

#endif
