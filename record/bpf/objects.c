#include "record/bpf/objects.h"

#include <bpf/libbpf.h>
#include <stdlib.h>

struct bpf_object *bpf_bytes_open(struct bpf_bytes bytes)
{
	/* A refusal is no fault: an ordinary user always gets one. */
	if (!getenv("OPKIT_BPF_LOG"))
		libbpf_set_print(NULL);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "opkit");
	return bpf_object__open_mem(bytes.bytes, bytes.size, &options);
}
