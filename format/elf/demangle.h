#ifndef OPKIT_ELF_DEMANGLE_H
#define OPKIT_ELF_DEMANGLE_H

/* A C++ or Rust name as its source has it; any other name unchanged. The caller frees it. */
char *demangle(const char *name);

/* For a name from a file that has Ada in it. Nothing in the name itself tells it from one in C. */
char *demangle_ada(const char *name);

#endif
