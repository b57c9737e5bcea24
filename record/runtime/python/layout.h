/* Recognises a build of CPython, and says where it keeps what. */
#ifndef OPKIT_PYTHON_LAYOUT_H
#define OPKIT_PYTHON_LAYOUT_H

#include "format/base/cursor.h"
#include "format/base/error.h"
#include "format/elf/elf_file.h"
#include "record/bpf/kernel/python.h"

/* Cheap, and true for some files that hold no interpreter. */
bool python_may_be_in(const char *path, const struct elf_file *file);
bool python_is_in(const struct elf_file *file);

/* The addresses are link-time ones. The error says what is unknown about it. */
struct error *python_describe(const struct elf_file *file, struct python_process *ret);
/* From the table with which `_PyRuntime` starts in 3.13 and later. */
bool python_layout_parse(struct cursor table, uint8_t minor, struct python_layout *ret);
/* NULL unless it is one of the earlier versions that we know. */
const struct python_layout *python_fixed_layout(uint8_t minor);

#endif
