/* The sizes of the loaded BPF programs, which /proc/kallsyms leaves out. */
#ifndef OPKIT_OS_BPF_SIZES_H
#define OPKIT_OS_BPF_SIZES_H

#include "format/base/map.h"

/* Adds each function's size under its address. It adds none without CAP_SYS_ADMIN. */
void bpf_sizes_list(struct map *size_by_addr);

#endif
