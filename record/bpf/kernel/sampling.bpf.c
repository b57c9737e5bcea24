/* Runs in each sample's interrupt, and writes the sample with only the used part of its stack. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/go_copy.h"
#include "record/bpf/kernel/java_copy.h"
#include "record/bpf/kernel/kernel_types.h"
#include "record/bpf/kernel/piece.h"
#include "record/bpf/kernel/python_walk.h"
#include "record/bpf/kernel/shared.h"
#include "record/unwind/stack_tops.h"

enum {
	CLONES_THREAD = 0x10000,
	FORKED_WITHOUT_EXEC = 0x40,
	MAX_NAMESPACE_DEPTH = 32,
	MAX_FORK_DEPTH = 3,
	/* A stack of no known kind is taken to end at unreadable memory, if that comes this soon.
	 */
	PROBED_PAGES = 64,
	GUESSED_STACK = 64 << 10,
	/* The outermost frames read a few words above the first stack pointer. */
	ENTRY_WORDS = 64,
	SMALLEST_GOROUTINE_STACK = 2048,
};

/* The kernel lends its reader of user memory only to a licence that it can combine with. */
char licence[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings = {0};

MAP(state, BPF_MAP_TYPE_ARRAY, struct program_state, BPF_F_MMAPABLE);
MAP(tops, BPF_MAP_TYPE_ARRAY, struct stack_tops, BPF_F_MMAPABLE);

static struct task_struct *current_task(void)
{
	return (void *)bpf_get_current_task(); /* NOLINT(performance-no-int-to-ptr): its type */
}

/* As the recorder knows the task. 0 if it cannot see it, or the task has given its number up. */
static __always_inline uint32_t number_of(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	if (!pid || !settings.pid_namespace)
		return pid ? (uint32_t)BPF_CORE_READ(task, pid) : 0;
	uint32_t deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)__builtin_preserve_access_index(&pid->numbers);
	for (uint32_t level = 0; level <= MAX_NAMESPACE_DEPTH && level <= deepest; level++) {
		const struct upid *number =
			(const void *)(numbers + level * bpf_core_type_size(struct upid));
		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return (uint32_t)BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* This and the others that are not static are verified once, and not at each call. */
uint32_t own_number(int of_process);
__noinline uint32_t own_number(int of_process)
{
	struct task_struct *task = current_task();
	return number_of(of_process ? BPF_CORE_READ(task, group_leader) : task);
}

uint32_t number_of_task(uint64_t task);
__noinline uint32_t number_of_task(uint64_t task)
{
	return number_of(
		(void *)task); /* NOLINT(performance-no-int-to-ptr): no pointer may be passed */
}

static bool is_member(const struct program_state *shared, uint32_t pid)
{
	return shared->members[pid % PID_LIMIT / 64] >> pid % 64 & 1;
}

int note_new_task(struct bpf_raw_tracepoint_args *context);
SEC("raw_tp/task_newtask")
int note_new_task(struct bpf_raw_tracepoint_args *context)
{
	struct program_state *shared = entry_of(&state, 0);
	if (!shared || context->args[1] & CLONES_THREAD)
		return 0;
	bool is_wanted = is_member(shared, own_number(true));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the tracepoint's first argument */
	uint32_t pid = number_of((void *)context->args[0]);
	uint64_t bit = (uint64_t)1 << pid % 64;
	/* Before Linux 5.12, adding is the only atomic operation. Nobody else changes this bit. */
	if (pid && is_wanted != is_member(shared, pid))
		__sync_fetch_and_add(&shared->members[pid % PID_LIMIT / 64],
				     is_wanted ? bit : -bit);
	return 0;
}

/* What the task saved when it entered the kernel. */
static struct pt_regs *user_registers(void)
{
	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the helper's declared type */
		return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct task_struct *task = current_task();
	return (void *)((char *)BPF_CORE_READ(task, stack) + settings.thread_size -
			bpf_core_type_size(struct pt_regs));
}

static bool is_within_reach(uint64_t top, uint64_t stack_pointer)
{
	return top - stack_pointer - 1 < DEEPEST_STACK;
}

static uint64_t walked_top(uint32_t tid)
{
	const volatile uint64_t *slots = entry_of(&tops, 0);
	return slots ? stack_top_mixed(slots[tid % STACK_TOP_SLOTS], tid) : 0;
}

/* A goroutine's descriptor starts with the bounds of its stack, whose size is a power of two. */
static uint64_t goroutine_top(struct pt_regs *registers, uint64_t stack_pointer)
{
	uint64_t bounds[2];
	if (!read_user(bounds, sizeof(bounds), BPF_CORE_READ(registers, GOROUTINE_REGISTER)))
		return 0;
	uint64_t size = bounds[1] - bounds[0];
	return stack_pointer - bounds[0] < size && size >= SMALLEST_GOROUTINE_STACK &&
			       !(size & (size - 1))
		       ? bounds[1]
		       : 0;
}

uint32_t readable_size(uint64_t stack_pointer);
__noinline uint32_t readable_size(uint64_t stack_pointer)
{
	uint8_t byte;
	for (uint32_t pages = 1; pages <= PROBED_PAGES; pages++) {
		uint64_t addr = (stack_pointer & -PIECE_PAGE) + pages * PIECE_PAGE;
		if (!read_user(&byte, sizeof(byte), addr))
			return (uint32_t)(addr - stack_pointer);
	}
	return GUESSED_STACK;
}

static uint64_t thread_pointer(struct task_struct *task)
{
#ifdef TARGET_X86_64
	/* A 32-bit program has it in a segment descriptor. */
	uint64_t base = BPF_CORE_READ(task, thread.fsbase), descriptor;
	if (base || bpf_core_read(&descriptor, sizeof(descriptor), &task->thread.tls_array))
		return base;
	return (descriptor >> 16 & 0xffffff) | descriptor >> 56 << 24;
#else
	return BPF_CORE_READ(task, thread.uw.tp_value);
#endif
}

static uint64_t find_top(struct pt_regs *registers, uint64_t stack_pointer, uint32_t tid)
{
	struct task_struct *task = current_task();
	uint64_t top = walked_top(tid);
	if (is_within_reach(top, stack_pointer))
		return top;
	top = BPF_CORE_READ(task, mm, start_stack) + ENTRY_WORDS;
	if (is_within_reach(top, stack_pointer))
		return top;
	/* C libraries keep a thread's own data right above its stack, except for the first. */
	uint64_t ids = bpf_get_current_pid_tgid();
	bool is_first =
		ids >> 32 == (uint32_t)ids && !(BPF_CORE_READ(task, flags) & FORKED_WITHOUT_EXEC);
	top = is_first ? 0 : thread_pointer(task);
	if (is_within_reach(top, stack_pointer))
		return top;
	top = goroutine_top(registers, stack_pointer);
	return is_within_reach(top, stack_pointer) ? top
						   : stack_pointer + readable_size(stack_pointer);
}

/* Adds the next page, or passes over it if it is not in memory. Returns whether the piece ends. */
int add_page(void);
__noinline int add_page(void)
{
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || piece->next >= piece->end)
		return true;
	bool is_first = !piece->header.size;
	uint64_t filled = (uint64_t)piece->header.runtime_size + piece->header.size;
	uint64_t size = PIECE_PAGE - piece->next % PIECE_PAGE;
	if (size > piece->end - piece->next)
		size = piece->end - piece->next;
	/* The verifier must see these very values checked. */
	barrier_var(filled);
	barrier_var(size);
	if (filled > (PIECE_PAGES - 1) * PIECE_PAGE || size > PIECE_PAGE)
		return true;
	if (is_first)
		piece->header.offset = (uint32_t)(piece->next - piece->header.stack_pointer);
	bool is_read = read_user(piece->bytes + filled, (uint32_t)size, piece->next);
	piece->next += size;
	if (is_read)
		piece->header.size += (uint16_t)size;
	return piece->next >= piece->end || (!is_read && !is_first);
}

int copy_some(struct bpf_perf_event_data *context);
__noinline int copy_some(struct bpf_perf_event_data *context)
{
	struct piece *piece = entry_of(&pieces, 0);
	return piece && !piece->has_failed && (!add_page() || write_piece(context, piece));
}

static void find_stack(struct piece *piece, struct pt_regs *registers, uint32_t tid)
{
	struct task_struct *task = current_task();
	piece->next = piece->end = 0;
	if (!settings.copies_stacks || !BPF_CORE_READ(task, mm))
		return;
	if ((int64_t)BPF_CORE_READ(registers, sp) < 0)
		registers = user_registers();
	piece->header.stack_pointer = piece->next = BPF_CORE_READ(registers, sp);
	piece->end = find_top(registers, piece->next, tid);
}

static bool is_wanted(uint32_t tag, uint32_t tid)
{
	const struct program_state *shared = entry_of(&state, 0);
	if (!shared)
		return false;
	if (tag & TAG_FOR_SHORT_TASKS)
		return shared->has_short_tasks && tid && is_member(shared, own_number(true));
	return !(tag & TAG_RESTS_FOR_SHORT_TASKS && shared->has_short_tasks);
}

/* Until the recorder has heard of a fork, the child's interpreter is where its ancestor's is. */
uint32_t python_ancestor(uint32_t pid);
__noinline uint32_t python_ancestor(uint32_t pid)
{
	struct task_struct *task = current_task();
	task = BPF_CORE_READ(task, group_leader);
	for (int step = 0; step < MAX_FORK_DEPTH && !entry_of(&pythons, pid) &&
			   BPF_CORE_READ(task, flags) & FORKED_WITHOUT_EXEC;
	     step++) {
		task = BPF_CORE_READ(task, real_parent, group_leader);
		pid = number_of_task((uint64_t)task);
	}
	return pid;
}

/* It returns 0, so that the kernel writes no sample of its own. */
int take_sample(struct bpf_perf_event_data *context);
SEC("perf_event")
int take_sample(struct bpf_perf_event_data *context)
{
	struct bpf_perf_event_data_kern sample;
	bpf_probe_read_kernel(&sample, sizeof(sample), context);
	struct perf_event *event = sample.event;
	uint32_t tag = BPF_CORE_READ(event, attr.wakeup_events), tid = own_number(false);
	struct piece *piece = entry_of(&pieces, 0);
	if (!piece || !is_wanted(tag, tid))
		return 0;
	bool is_throttled = BPF_CORE_READ(event, hw.interrupts) == UINT64_MAX;
	struct perf_sample_data *data = sample.data;
	piece->output =
		bpf_get_smp_processor_id() * settings.event_count + (tag & TAG_EVENT_NUMBER);
	piece->header = (struct piece_header){
		.weight = BPF_CORE_READ(data, period),
		.flags = PIECE_IS_FIRST | (is_throttled ? PIECE_IS_THROTTLED : 0) |
			 (tag & TAG_FOR_SHORT_TASKS ? PIECE_IS_BY_CPU : 0)};
	if (tag & TAG_NEEDS_SOURCE) {
		struct perf_event *parent = BPF_CORE_READ(event, parent);
		event = parent ? parent : event;
		piece->header.source = BPF_CORE_READ(event, id);
	}
	find_stack(piece, sample.regs, tid);
	piece->has_failed = false;
	const struct program_state *shared = entry_of(&state, 0);
	if (shared && shared->has_pythons && piece->next < piece->end) {
		uint32_t pid = own_number(true);
		/* What was described in a lost sample, or to another process, is not known. */
		python_put_chain(context, python_ancestor(pid), tid, thread_pointer(current_task()),
				 shared->python_salt + piece->failures + (pid << 10));
	}
#ifdef TARGET_X86_64
	if (shared && shared->has_gos && piece->next < piece->end)
		go_put_other_stack(context, own_number(true), thread_pointer(current_task()),
				   piece->next);
	struct pt_regs *registers = sample.regs;
	if (shared && shared->has_jvms && piece->next < piece->end)
		java_put_chunks(context, own_number(true), tid, BPF_CORE_READ(registers, r15),
				piece->next);
#endif
	/* A step for each page, and one more for each full piece. */
	for (int step = 0; step < DEEPEST_STACK / PIECE_PAGE * 5 / 4 && copy_some(context); step++)
		continue;
	return 0;
}
