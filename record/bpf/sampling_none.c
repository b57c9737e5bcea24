/* For a build without libbpf or clang. */
#include "record/bpf/sampling.h"

#include <errno.h>

struct bpf_sampling *bpf_sampling_create(struct bpf_sampling_request request)
{
	(void)request;
	return NULL;
}

void bpf_sampling_destroy(struct bpf_sampling *sampling)
{
	(void)sampling;
}

bool bpf_sampling_set_output(const struct bpf_sampling *sampling, uint32_t output, int fd)
{
	(void)sampling, (void)output, (void)fd;
	errno = ENOSYS;
	return false;
}
