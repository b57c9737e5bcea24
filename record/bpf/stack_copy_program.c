#include "record/bpf/stack_copy_program.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/base/array.h"
#include "record/unwind/stack_tops.h"

/* A stack that spans fewer pieces fits the kernel's copy. */
enum {
	LEAST_PIECES = DEEP_FIRST_PIECE + 3
};

/* Calls take their arguments from R1 on, and keep R6 to R9. */
enum {
	RESULT = BPF_REG_0,
	R1 = BPF_REG_1,
	R2 = BPF_REG_2,
	R3 = BPF_REG_3,
	COUNT = BPF_REG_6,
	ADDRESS = BPF_REG_7,
	STACK_POINTER = BPF_REG_8,
	PIECE = BPF_REG_9,
	FRAME = BPF_REG_10,
};

enum {
	PROBED_SLOT = -8,
	TIME_SLOT = -16
};

struct program {
	ARRAY(struct bpf_insn) code;
	ARRAY(size_t) jumps_to_end;
};

static void emit(struct program *p, int code, unsigned to, unsigned from, int offset, int32_t value)
{
	array_push(&p->code, ((struct bpf_insn){(uint8_t)code, to & 0xf, from & 0xf,
						(int16_t)offset, value}));
}

static void with_value(struct program *p, int operation, unsigned to, int32_t value)
{
	emit(p, BPF_ALU64 | operation | BPF_K, to, 0, 0, value);
}

static void with_register(struct program *p, int operation, unsigned to, unsigned from)
{
	emit(p, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

static void load(struct program *p, unsigned to, unsigned base, int offset)
{
	emit(p, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

/* An immediate of 64 bits takes two instructions. */
static void load_map(struct program *p, unsigned to, unsigned meaning, int fd)
{
	emit(p, BPF_LD | BPF_DW, to, meaning, 0, fd);
	emit(p, 0, 0, 0, 0, 0);
}

static void store(struct program *p, int width, unsigned base, int offset, unsigned from)
{
	emit(p, BPF_STX | BPF_MEM | width, base, from, offset, 0);
}

static void call(struct program *p, enum bpf_func_id helper)
{
	emit(p, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

/* Returns the jump's place, for land(). */
static size_t jump_if(struct program *p, unsigned tested, int relation, int32_t value)
{
	emit(p, BPF_JMP | relation | BPF_K, tested, 0, 0, value);
	return p->code.count - 1;
}

static void land(struct program *p, size_t jump, size_t target)
{
	p->code.items[jump].off = (int16_t)(target - jump - 1);
}

static void end_if(struct program *p, unsigned tested, int relation, int32_t value)
{
	size_t jump = jump_if(p, tested, relation, value);
	array_push(&p->jumps_to_end, jump);
}

static void begin_at_piece(struct program *p, int32_t number)
{
	with_value(p, BPF_MOV, COUNT, number);
	with_register(p, BPF_MOV, ADDRESS, STACK_POINTER);
	with_value(p, BPF_AND, ADDRESS, -DEEP_PIECE_SIZE);
	with_value(p, BPF_ADD, ADDRESS, number * DEEP_PIECE_SIZE);
}

static void advance(struct program *p)
{
	with_value(p, BPF_ADD, COUNT, 1);
	with_value(p, BPF_ADD, ADDRESS, DEEP_PIECE_SIZE);
}

static void read_user(struct program *p, unsigned base, int offset, int32_t size)
{
	with_register(p, BPF_MOV, R1, base);
	with_value(p, BPF_ADD, R1, offset);
	with_value(p, BPF_MOV, R2, size);
	with_register(p, BPF_MOV, R3, ADDRESS);
	call(p, BPF_FUNC_probe_read_user);
}

/* Its tid is not ours if we are in a pid namespace, and no top is then found. */
static void end_if_top_is_near(struct program *p, int tops_fd)
{
	call(p, BPF_FUNC_get_current_pid_tgid);
	with_register(p, BPF_MOV, R2, RESULT);
	with_value(p, BPF_AND, R2, STACK_TOP_SLOTS - 1);
	with_value(p, BPF_LSH, R2, 3);
	load_map(p, R1, BPF_PSEUDO_MAP_VALUE, tops_fd);
	with_register(p, BPF_ADD, R1, R2);
	load(p, R1, R1, 0);
	size_t unknown = jump_if(p, R1, BPF_JEQ, 0);
	with_value(p, BPF_LSH, RESULT, STACK_TOP_TID_SHIFT);
	with_register(p, BPF_XOR, R1, RESULT);
	with_register(p, BPF_SUB, R1, STACK_POINTER);
	end_if(p, R1, BPF_JLT, (LEAST_PIECES - 2) * DEEP_PIECE_SIZE);
	land(p, unknown, p->code.count);
}

/* Memory that goes on past the limit is a heap with small stacks in it, as Go's, or is too deep. */
static void end_unless_deep(struct program *p)
{
	begin_at_piece(p, 0);
	size_t again = p->code.count;
	advance(p);
	end_if(p, COUNT, BPF_JGT, DEEP_MAX_PIECES);
	read_user(p, FRAME, PROBED_SLOT, 1);
	land(p, jump_if(p, RESULT, BPF_JEQ, 0), again);
	end_if(p, COUNT, BPF_JLT, LEAST_PIECES);
}

static void reserve_piece(struct program *p, int ring_fd)
{
	load_map(p, R1, BPF_PSEUDO_MAP_FD, ring_fd);
	with_value(p, BPF_MOV, R2, sizeof(struct deep_piece));
	with_value(p, BPF_MOV, R3, 0);
	call(p, BPF_FUNC_ringbuf_reserve);
	end_if(p, RESULT, BPF_JEQ, 0);
	with_register(p, BPF_MOV, PIECE, RESULT);
}

static void describe_piece(struct program *p)
{
	load(p, R1, FRAME, TIME_SLOT);
	store(p, BPF_DW, PIECE, offsetof(struct deep_piece, began_ns), R1);
	call(p, BPF_FUNC_ktime_get_ns);
	store(p, BPF_DW, PIECE, offsetof(struct deep_piece, copied_ns), RESULT);
	call(p, BPF_FUNC_get_smp_processor_id);
	store(p, BPF_W, PIECE, offsetof(struct deep_piece, cpu), RESULT);
	with_register(p, BPF_MOV, R1, ADDRESS);
	with_register(p, BPF_SUB, R1, STACK_POINTER);
	store(p, BPF_W, PIECE, offsetof(struct deep_piece, offset), R1);
}

static void release_piece(struct program *p, enum bpf_func_id how, int32_t waking)
{
	with_register(p, BPF_MOV, R1, PIECE);
	with_value(p, BPF_MOV, R2, waking);
	call(p, how);
}

static void copy_pieces(struct program *p, int ring_fd)
{
	begin_at_piece(p, DEEP_FIRST_PIECE);
	size_t again = p->code.count;
	end_if(p, COUNT, BPF_JGT, DEEP_MAX_PIECES);
	reserve_piece(p, ring_fd);
	read_user(p, PIECE, offsetof(struct deep_piece, bytes), DEEP_PIECE_SIZE);
	size_t past_the_stack = jump_if(p, RESULT, BPF_JNE, 0);
	describe_piece(p);
	release_piece(p, BPF_FUNC_ringbuf_submit, BPF_RB_NO_WAKEUP);
	advance(p);
	land(p, jump_if(p, 0, BPF_JA, 0), again);
	land(p, past_the_stack, p->code.count);
	release_piece(p, BPF_FUNC_ringbuf_discard, BPF_RB_FORCE_WAKEUP);
}

int deep_ring_create(size_t size)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_RINGBUF;
	attr.max_entries = (uint32_t)size;
	return (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof(attr));
}

int deep_tops_create(void)
{
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.map_flags = BPF_F_MMAPABLE;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = sizeof(struct stack_tops);
	attr.max_entries = 1;
	return (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof(attr));
}

int stack_copy_program_load(int ring_fd, int tops_fd, size_t stack_pointer_at)
{
	struct program p = {0};
	/* In the kernel this is no user address, so the first read fails. */
	load(&p, STACK_POINTER, R1, (int)stack_pointer_at);
	end_if_top_is_near(&p, tops_fd);
	call(&p, BPF_FUNC_ktime_get_ns);
	store(&p, BPF_DW, FRAME, TIME_SLOT, RESULT);
	end_unless_deep(&p);
	copy_pieces(&p, ring_fd);
	array_for_each(jump, &p.jumps_to_end)
		land(&p, *jump, p.code.count);
	/* Zero would drop the sample. */
	with_value(&p, BPF_MOV, RESULT, 1);
	emit(&p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);

	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)p.code.items;
	attr.insn_cnt = (uint32_t)p.code.count;
	/* The kernel lends its reader of user memory only to a licence that it can combine with. */
	attr.license = (uintptr_t) "Dual MIT/GPL";
	memcpy(attr.prog_name, "opkit_stacks", sizeof("opkit_stacks"));
	int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	array_deinit(&p.code);
	array_deinit(&p.jumps_to_end);
	return fd;
}
