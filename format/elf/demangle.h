#ifndef OPKIT_ELF_DEMANGLE_H
#define OPKIT_ELF_DEMANGLE_H

/* A C++ or Rust name as its source has it; any other name unchanged. The caller frees it. */
char *demangle(const char *name);

#endif
