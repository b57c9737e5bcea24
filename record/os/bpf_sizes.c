#include "record/os/bpf_sizes.h"

#include <linux/bpf.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_FUNCTIONS = 257 /* a program and its subprograms */
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static void add_program(uint32_t id, struct map *size_by_addr)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	AUTO_CLOSE int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
	uint64_t addrs[MAX_FUNCTIONS] = {0};
	uint32_t sizes[MAX_FUNCTIONS] = {0};
	struct bpf_prog_info info = {.nr_jited_ksyms = MAX_FUNCTIONS,
				     .nr_jited_func_lens = MAX_FUNCTIONS,
				     .jited_ksyms = (uintptr_t)addrs,
				     .jited_func_lens = (uintptr_t)sizes};
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (fd < 0 || bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) != 0)
		return;
	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS); i++)
		if (sizes[i])
			map_put_number(size_by_addr, addrs[i], sizes[i]);
}

void bpf_sizes_list(struct map *size_by_addr)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	for (; bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id)
		add_program(attr.next_id, size_by_addr);
}
