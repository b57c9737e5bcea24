/* The loaded program of kernel/names.bpf.c. */
#ifndef OPKIT_BPF_NAMES_H
#define OPKIT_BPF_NAMES_H

#include <stdint.h>

struct bpf_names;

/* NULL if opkit was built without BPF, or the kernel refuses it, as before Linux 5.16. */
struct bpf_names *bpf_names_create(void);
void bpf_names_destroy(struct bpf_names *names);

/* 0 if there is no such symbol, or addresses are hidden from us. */
uint64_t bpf_names_address(struct bpf_names *names, const char *name);
/* "NAME+0xOFFSET/0xSIZE" for an address in a symbol. It lasts until the next call. */
const char *bpf_names_describe(struct bpf_names *names, uint64_t addr);

#endif
