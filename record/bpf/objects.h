/* The compiled programs of kernel/, which compile-program embeds. */
#ifndef OPKIT_BPF_OBJECTS_H
#define OPKIT_BPF_OBJECTS_H

#include <stddef.h>

struct bpf_bytes {
	const void *bytes;
	size_t size;
};

extern const struct bpf_bytes names_object, sampling_object;

struct bpf_object;

/* NULL on failure. */
struct bpf_object *bpf_bytes_open(struct bpf_bytes bytes);

#endif
