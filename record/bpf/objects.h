/* The compiled programs of kernel/, which compile-program embeds. */
#ifndef OPKIT_BPF_OBJECTS_H
#define OPKIT_BPF_OBJECTS_H

#include <stddef.h>

struct bpf_bytes {
	const void *bytes;
	size_t size;
};

extern const struct bpf_bytes sampling_object;

#endif
