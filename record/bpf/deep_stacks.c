#include "record/bpf/deep_stacks.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "format/base/memory.h"
#include "format/base/sorter.h"

enum {
	RING_SIZE = 2 << 20,
	/* Newer kernels read the clock before the program runs, and older ones after it. No thread
	 * rebuilds 50 KB of frames so fast. */
	SAME_INTERRUPT_NS = 25000,
	/* Where samples are lost, nothing comes to claim their pieces. */
	MAX_WAITING = 128,
};

/* The data is mapped twice over, so that no piece wraps. */
static size_t produced_size(void)
{
	return (size_t)getpagesize() + (size_t)2 * RING_SIZE;
}

static void *map_shared(int fd, size_t size, int protection, off_t offset)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
	return memory == MAP_FAILED ? NULL : memory;
}

/* Linux 5.10 counts these as locked memory even for root, and adds the rings of samples. */
static void create_in_kernel(struct deep_stacks *deep, size_t stack_pointer_at)
{
	struct rlimit limit;
	bool is_lifted = prlimit(0, RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY},
				 &limit) == 0;
	*deep = (struct deep_stacks){.ring_fd = deep_ring_create(RING_SIZE),
				     .tops_fd = deep_tops_create()};
	if (deep->ring_fd > 0 && deep->tops_fd > 0)
		deep->program_fd =
			stack_copy_program_load(deep->ring_fd, deep->tops_fd, stack_pointer_at);
	if (is_lifted)
		setrlimit(RLIMIT_MEMLOCK, &limit);
}

bool deep_stacks_init(struct deep_stacks *deep, size_t stack_pointer_at)
{
	create_in_kernel(deep, stack_pointer_at);
	if (deep->program_fd > 0) {
		int page = getpagesize();
		deep->consumed = map_shared(deep->ring_fd, (size_t)page, PROT_READ | PROT_WRITE, 0);
		deep->produced = map_shared(deep->ring_fd, produced_size(), PROT_READ, page);
		deep->tops =
			map_shared(deep->tops_fd, sizeof(*deep->tops), PROT_READ | PROT_WRITE, 0);
	}
	if (!deep->consumed || !deep->produced || !deep->tops)
		deep_stacks_deinit(deep);
	return deep->produced;
}

static void drop(struct deep_stacks *deep, struct stack_rest *rest)
{
	buffer_deinit(&rest->bytes);
	array_remove(&deep->waiting, rest);
}

void deep_stacks_deinit(struct deep_stacks *deep)
{
	while (deep->waiting.count)
		drop(deep, deep->waiting.items);
	array_deinit(&deep->waiting);
	if (deep->consumed)
		munmap(deep->consumed, (size_t)getpagesize());
	if (deep->produced)
		munmap((void *)deep->produced, produced_size());
	if (deep->tops)
		munmap(deep->tops, sizeof(*deep->tops));
	if (deep->tops_fd > 0)
		close(deep->tops_fd);
	if (deep->program_fd > 0)
		close(deep->program_fd);
	if (deep->ring_fd > 0)
		close(deep->ring_fd);
	*deep = (struct deep_stacks){0};
}

static struct stack_rest *rest_for(struct deep_stacks *deep, const struct deep_piece *piece)
{
	for (size_t i = deep->waiting.count; i-- > 0;) {
		struct stack_rest *rest = &deep->waiting.items[i];
		if (rest->cpu == piece->cpu && rest->began_ns == piece->began_ns &&
		    rest->offset + rest->bytes.count == piece->offset)
			return rest;
	}
	if (deep->waiting.count == MAX_WAITING)
		drop(deep, deep->waiting.items);
	struct stack_rest first = {
		.began_ns = piece->began_ns, .cpu = piece->cpu, .offset = piece->offset};
	array_push(&deep->waiting, first);
	return array_last(&deep->waiting);
}

void deep_stacks_add(struct deep_stacks *deep, const struct deep_piece *piece)
{
	struct stack_rest *rest = rest_for(deep, piece);
	rest->ended_ns = piece->copied_ns;
	buffer_put_bytes(&rest->bytes, piece->bytes, sizeof(piece->bytes));
}

static void read_pieces(void *deep_stacks, struct sorter *sorter)
{
	(void)sorter;
	struct deep_stacks *deep = deep_stacks;
	const char *data = (const char *)deep->produced + getpagesize();
	uint64_t end = __atomic_load_n(deep->produced, __ATOMIC_ACQUIRE);
	for (uint64_t at = *deep->consumed; at < end;) {
		const uint32_t *header = (const uint32_t *)(data + at % RING_SIZE);
		uint32_t state = __atomic_load_n(header, __ATOMIC_ACQUIRE);
		/* Another CPU is in the midst of one copy, and finished ones may lie behind it. */
		if (state & BPF_RINGBUF_BUSY_BIT)
			continue;
		if (!(state & BPF_RINGBUF_DISCARD_BIT))
			deep_stacks_add(deep, (const struct deep_piece *)(header + 2));
		at += BPF_RINGBUF_HDR_SZ + sizeof(struct deep_piece);
		__atomic_store_n(deep->consumed, at, __ATOMIC_RELEASE);
	}
}

static bool continues(const struct stack_rest *rest, const struct perf_record *record)
{
	const struct perf_sample *sample = &record->sample;
	return rest->cpu == (uint32_t)record->cpu &&
	       rest->ended_ns + SAME_INTERRUPT_NS > record->time_ns &&
	       record->time_ns + SAME_INTERRUPT_NS > rest->began_ns &&
	       rest->offset + DEEP_PIECE_SIZE <= sample->stack_size &&
	       sample->stack_size < rest->offset + rest->bytes.count &&
	       memcmp(sample->stack + rest->offset, rest->bytes.items,
		      sample->stack_size - rest->offset) == 0;
}

static struct perf_record *joined(struct perf_record *record, const struct stack_rest *rest)
{
	AUTO(buffer_deinit) struct buffer stack = {0};
	buffer_put_bytes(&stack, record->sample.stack, rest->offset);
	buffer_put_bytes(&stack, rest->bytes.items, rest->bytes.count);
	record->sample.stack = stack.items;
	record->sample.stack_size = stack.count;
	struct perf_record *longer = perf_record_copy(record);
	free(record);
	return longer;
}

struct perf_record *deep_stacks_lengthen(struct deep_stacks *deep, struct perf_record *record)
{
	if (record->kind != RECORDED_SAMPLE)
		return record;
	while (deep->waiting.count &&
	       deep->waiting.items->ended_ns + SAME_INTERRUPT_NS <= record->time_ns)
		drop(deep, deep->waiting.items);
	array_for_each(rest, &deep->waiting) {
		if (continues(rest, record)) {
			record = joined(record, rest);
			drop(deep, rest);
			break;
		}
	}
	return record;
}

static struct perf_record *complete(void *deep, struct perf_record *record)
{
	return deep_stacks_lengthen(deep, record);
}

struct source deep_stacks_source(struct deep_stacks *deep)
{
	static const struct source_ops ops = {
		.read = read_pieces, .finish = read_pieces, .complete = complete};
	return (struct source){
		.kind = SOURCE_SUPPLEMENT, .ops = &ops, .state = deep, .fd = deep->ring_fd};
}
