/* The members of the kernel's types that we read. libbpf finds their places when it loads us. */
#ifndef OPKIT_BPF_KERNEL_KERNEL_TYPES_H
#define OPKIT_BPF_KERNEL_KERNEL_TYPES_H

#include <stdint.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_stack;
};

#ifdef TARGET_X86_64
struct pt_regs {
	unsigned long r14, r15, sp;
};

struct desc_struct {
	uint16_t base0;
};

struct thread_struct {
	struct desc_struct tls_array[3];
	unsigned long fsbase;
};

#define GOROUTINE_REGISTER r14
#else
struct pt_regs {
	uint64_t regs[31], sp;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

#define GOROUTINE_REGISTER regs[28]
#endif

struct task_struct {
	void *stack;
	unsigned flags;
	struct mm_struct *mm;
	int pid, tgid;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct thread_struct thread;
};

struct perf_event_attr {
	uint32_t wakeup_events;
};

struct hw_perf_event {
	uint64_t interrupts;
};

struct perf_event {
	struct perf_event_attr attr;
	struct hw_perf_event hw;
	struct perf_event *parent;
	uint64_t id;
};

struct perf_sample_data {
	uint64_t period;
};

/* What a sample's context really points to. */
struct bpf_perf_event_data_kern {
	struct pt_regs *regs;
	struct perf_sample_data *data;
	struct perf_event *event;
};

#pragma clang attribute pop

#endif
