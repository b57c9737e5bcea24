/* The extents of functions according to .eh_frame, which stripping leaves in place. */
#ifndef OPKIT_ELF_FDE_RANGES_H
#define OPKIT_ELF_FDE_RANGES_H

#include "format/elf/elf_file.h"
#include "format/elf/function.h"

/* The caller releases the list with array_deinit(). It is empty if there is no usable table. */
struct function_list fde_ranges_read(const struct elf_file *file);

#endif
