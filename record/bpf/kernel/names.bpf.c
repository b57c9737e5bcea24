/* Asks the kernel for one symbol. Having it print them all costs as much as 5,000 samples. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/shared.h"

char licence[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, uint32_t);
	__type(value, struct kernel_name);
} question SEC(".maps");

/* Fills in whichever of the two is empty. Addresses are refused where /proc/kallsyms hides them. */
int look_up(void *context);
SEC("syscall")
int look_up(void *context)
{
	(void)context;
	static const char format[] = "%pS";
	struct kernel_name *name = bpf_map_lookup_elem(&question, &(uint32_t){0});
	if (!name)
		return 0;
	__u64 addr = name->addr;
	if (addr)
		bpf_snprintf(name->text, sizeof(name->text), format, &addr, sizeof(addr));
	else if (bpf_kallsyms_lookup_name(name->text, sizeof(name->text), 0, &addr) == 0)
		name->addr = addr;
	return 0;
}
