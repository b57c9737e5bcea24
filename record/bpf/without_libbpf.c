/* For a build without libbpf or clang. */
#include <errno.h>
#include <stddef.h>

#include "record/bpf/kernel/java.h"
#include "record/bpf/kernel/python.h"
#include "record/bpf/names.h"
#include "record/bpf/sampling.h"
#include "record/unwind/go_stacks.h"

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

void bpf_sampling_set_python(const struct bpf_sampling *sampling, uint32_t pid,
			     const struct python_process *process)
{
	(void)sampling, (void)pid, (void)process;
}

void bpf_sampling_set_jvm(const struct bpf_sampling *sampling, uint32_t pid,
			  const struct java_process *process)
{
	(void)sampling, (void)pid, (void)process;
}

void bpf_sampling_set_go(const struct bpf_sampling *sampling, uint32_t pid,
			 const struct go_process *process)
{
	(void)sampling, (void)pid, (void)process;
}

struct bpf_names *bpf_names_create(void)
{
	return NULL;
}

void bpf_names_destroy(struct bpf_names *names)
{
	(void)names;
}

uint64_t bpf_names_address(struct bpf_names *names, const char *name)
{
	(void)names, (void)name;
	return 0;
}

const char *bpf_names_describe(struct bpf_names *names, uint64_t addr)
{
	(void)names, (void)addr;
	return "";
}
