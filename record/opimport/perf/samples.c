#include "record/opimport/perf/samples.h"

#include <fnmatch.h>

#include "record/opimport/perf/events.h"

enum {
	X86_32_REGISTERS = 0x1ff,
	PERFS_X86_64_REGISTERS = 0xff0fff,
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

const struct sampled_cpu *perf_sampled_cpu(const struct perf_header *header,
					   const struct perf_event_attr *attr)
{
	const char *machine = header->recording.machine;
	uint64_t mask = attr->sample_regs_user;
	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER) ||
	    !(attr->sample_type & PERF_SAMPLE_REGS_USER))
		return NULL;
	if (machine[0] == 'i' && fnmatch("i?86", machine, 0) == 0)
		return X86_32_REGISTERS & ~mask ? NULL : &sampled_x86_64;
	/* A file that was cut has lost the machine's name. */
	if (!*machine && mask == PERFS_X86_64_REGISTERS)
		return &sampled_x86_64;
	const struct sampled_cpu *cpu = sampled_cpu_of(machine);
	return cpu && !(cpu->register_mask & ~mask) ? cpu : NULL;
}

static void pick_registers(uint64_t recorded, uint64_t wanted, uint64_t *room,
			   struct perf_sample *sample)
{
	size_t from = 0, count = 0;
	for (uint64_t left = recorded | wanted; left; left &= left - 1) {
		uint64_t bit = left & (0 - left);
		uint64_t value = recorded & bit ? sample->registers[from++] : 0;
		if (wanted & bit)
			room[count++] = value;
	}
	sample->registers = room;
	sample->register_count = count;
}

static bool lacks_user_chain(const struct perf_event_attr *attr, const struct perf_sample *sample)
{
	/* The kernel then sends it in a record of its own, which we do not read. */
	bool is_deferred = sample->chain_length > 1 &&
			   sample->chain[sample->chain_length - 2] == CONTEXT_USER_DEFERRED;
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
	       (attr->exclude_callchain_user || is_deferred);
}

void perf_sample_adapt(const struct perf_header *header, const struct perf_event_attr *attr,
		       unsigned mode, uint64_t registers[PERF_MAX_REGISTERS],
		       struct perf_record *record)
{
	struct perf_sample *sample = &record->sample;
	if (!(attr->sample_type & PERF_SAMPLE_TID))
		record->pid = record->tid = UINT32_MAX;
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD))
		sample->weight = perf_event_weight(attr);
	/* perf counts a thread's samples from every event that it has. */
	sample->source = 0;
	sample->in_kernel = mode == PERF_RECORD_MISC_KERNEL;

	const struct sampled_cpu *cpu = perf_sampled_cpu(header, attr);
	sample->omits_user_stack = !cpu && lacks_user_chain(attr, sample);
	if (cpu && sample->register_count)
		pick_registers(attr->sample_regs_user, cpu->register_mask, registers, sample);
	else
		sample->register_count = sample->stack_size = 0;

	/* No mapping of ours is a guest's, and a kernel address must not be stored as it is. */
	bool is_stray = mode != PERF_RECORD_MISC_USER ||
			(sample->ip > INT64_MAX && sample->ip < VSYSCALL_PAGE);
	if (is_stray && !sample->in_kernel) {
		sample->omits_user_stack = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
		sample->ip = sample->chain_length = sample->register_count = sample->stack_size = 0;
	}
}
