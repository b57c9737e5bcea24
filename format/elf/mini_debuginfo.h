/* The symbols that Fedora and RHEL keep inside stripped files, as a compressed ELF file. */
#ifndef OPKIT_ELF_MINI_DEBUGINFO_H
#define OPKIT_ELF_MINI_DEBUGINFO_H

#include "format/elf/elf_file.h"

/* *ret is NULL if the file has none; otherwise the caller releases it with elf_file_destroy(). */
struct error *mini_debuginfo_open(const struct elf_file *file, struct elf_file **ret);

#endif
