#include "record/capture/ring.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/memory.h"
#include "format/base/sorter.h"
#include "format/elf/cpu.h"
#include "record/bpf/sampling.h"
#include "record/events/event.h"
#include "record/os/host.h"
#include "record/stream/perf_record.h"

/* Each with the record of a loss before it: a mapping with the longest path, and a sample. */
enum {
	LARGEST_SIDEBAND_RECORD = PATH_MAX + 256,
	LARGEST_SAMPLE = UINT16_MAX + 256,
};

/* About how long a ring holds out at the usual rate. */
#define USUAL_SLACK_NS UINT64_C(100000000)

bool ring_open(struct ring *ring, size_t size)
{
	const struct perf_event_attr holder = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.watermark = 1,
		.wakeup_watermark = ring->kind == SOURCE_SIDEBAND ? 1 : (uint32_t)size / 4,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	ring->size = size;
	ring->own_pid = (uint32_t)getpid();
	ring->fd = event_open(&holder, 0, ring->cpu, 0);
	return ring->fd >= 0;
}

bool ring_map(struct ring *ring)
{
	void *memory = mmap(NULL, (size_t)getpagesize() + ring->size, PROT_READ | PROT_WRITE,
			    MAP_SHARED, ring->fd, 0);
	ring->control = memory == MAP_FAILED ? NULL : memory;
	return ring->control;
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	stack_pieces_deinit(&ring->pieces);
	fd_close_at(&ring->fd);
}

/* One event stops before the other starts, so that no time is sampled twice. */
void ring_set_fast(struct ring *ring, bool is_fast)
{
	if (!ring->fast.factor)
		return;
	ring->fast.is_on = is_fast;
	event_set_enable(is_fast ? ring->events : ring->fast.events, false);
	event_set_enable(is_fast ? ring->fast.events : ring->events, true);
}

static void add_loss_record(const struct ring *ring, enum opa_loss kind, uint64_t count,
			    uint64_t until_ns, struct sorter *sorter)
{
	struct perf_record record = {
		.kind = RECORDED_LOSS,
		.event = ring->event,
		.time_ns = ring->latest_ns,
		.loss = {kind, count, until_ns},
	};
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

/*
 * `total` counts from the start, as either the kernel's records or its counters have it. The loss
 * began with the last record that fitted.
 */
static void add_loss(struct ring *ring, uint64_t total, uint64_t until_ns, struct sorter *sorter)
{
	if (total <= ring->passed_on_lost)
		return;
	uint64_t count = total - ring->passed_on_lost;
	ring->passed_on_lost = total;
	if (ring->fast.factor && ring->fast.is_on) {
		count = howmany(count, ring->fast.factor);
		if (until_ns < ring->latest_ns + USUAL_SLACK_NS) {
			ring->fast.overflow += count;
			return;
		}
	}
	bool has_samples = ring->kind == SOURCE_SAMPLES;
	enum opa_loss other = ring->kind == SOURCE_SWITCHES ? OPA_LOST_SWITCHES : OPA_LOST_RECORDS;
	add_loss_record(ring, has_samples ? OPA_LOST_SAMPLES : other, count, until_ns, sorter);
	/* Where the two share a ring, any of them may have been a mapping. */
	if (has_samples && ring->events->attr.mmap)
		add_loss_record(ring, OPA_LOST_RECORDS, 0, 0, sorter);
}

/* The kernel reports a loss only with the next record that fits, and there may be none. */
static void add_unreported_loss(struct ring *ring, struct sorter *sorter)
{
	uint64_t total = 0;
	if (ring->bpf_losses)
		total = __atomic_load_n(ring->bpf_losses, __ATOMIC_RELAXED);
	else if (ring->events && ring->events->attr.read_format & PERF_READ_LOST)
		total = event_set_read(ring->events).lost +
			(ring->fast.factor ? event_set_read(ring->fast.events).lost : 0);
	if (total > ring->passed_on_lost)
		add_loss(ring, total, host_time_ns(CLOCK_MONOTONIC), sorter);
}

/*
 * A counter starts at a period of 1, and the kernel throttles it until that has grown. This costs
 * less than a tick and says nothing against the frequency. Nor does a throttled fast event.
 */
static void add_throttle(struct ring *ring, uint64_t time_ns, struct sorter *sorter)
{
	bool is_hurried = time_ns < ring->latest_ns + ring->interval_ns / 4;
	ring->latest_ns = time_ns;
	if (ring->fast.is_on)
		ring->fast.overflow++;
	else if (!is_hurried)
		add_loss_record(ring, OPA_THROTTLES, 1, 0, sorter);
}

/* False for a sample of the fast event that another stands for. */
static bool thin_out(struct ring *ring, struct perf_record *record)
{
	struct fast_event *fast = &ring->fast;
	struct perf_sample *sample = &record->sample;
	if (record->kind != RECORDED_SAMPLE)
		return true;
	bool is_fast =
		fast->factor && (ring->period ? sample->weight < ring->period
					      : sample->weight == fast->events->attr.sample_period);
	/* Some kernels add the periods that a late clock missed, but that time may be anyone's. */
	if (ring->period)
		sample->weight = ring->period;
	if (!is_fast)
		return true;
	/* A fixed place would fall into step with tasks that all take the same time. */
	unsigned place = fast->seen++ % fast->factor;
	if (!place)
		fast->kept_place = (unsigned)rand_r(&fast->seed) % fast->factor;
	sample->weight *= ring->period ? 1 : fast->factor;
	sample->is_fast = true;
	return place == fast->kept_place;
}

static void trim_stack(const struct ring *ring, struct perf_record *record)
{
	struct perf_sample *sample = &record->sample;
	if (!ring->tops || record->kind != RECORDED_SAMPLE || !sample->register_count)
		return;
	struct registers registers;
	const struct cpu *cpu = ring->sampled_cpu->load_registers(sample, &registers);
	uint64_t stack_pointer = registers.values[cpu->stack_pointer];
	/* The program finds the user's registers by itself, and a task may have none just then. */
	if (ring->bpf_losses && ring->pieces.header.stack_pointer != stack_pointer)
		sample->stack_size = 0;
	sample->stack_size =
		stack_tops_trim(ring->tops, record->tid, stack_pointer, sample->stack_size);
}

static bool is_of_outsider(const struct ring *ring, const struct perf_record *record)
{
	/* Its parent may reap a task between the program's look at it and the kernel's. */
	if (record->kind == RECORDED_SAMPLE)
		return record->sample.is_by_cpu &&
		       (record->pid == UINT32_MAX || record->tid == UINT32_MAX);
	/* Neither an idle CPU nor the reader of waits is a thread whose time is of interest. */
	if (record->kind == RECORDED_SWITCH &&
	    (!record->pid || record->pid == ring->own_pid || record->pid == UINT32_MAX ||
	     record->tid == UINT32_MAX))
		return true;
	/* A fork is announced just before the child becomes a member. */
	return ring->members && record->kind != RECORDED_LOSS &&
	       !members_hold(ring->members,
			     record->kind == RECORDED_FORK ? record->parent.pid : record->pid);
}

static void add_record(struct ring *ring, const struct perf_event_header *header,
		       struct sorter *sorter)
{
	struct perf_record record;
	if (!perf_record_decode(&ring->events->attr, header, &record))
		return;
	/* The kernel's own count of losses is one of pieces. */
	if (ring->bpf_losses &&
	    (record.kind != RECORDED_SAMPLE || !stack_pieces_join(&ring->pieces, &record.sample)))
		return;
	record.event = ring->event;
	if (ring->pieces.header.flags & PIECE_IS_THROTTLED)
		add_throttle(ring, record.time_ns, sorter);
	if (header->type == PERF_RECORD_THROTTLE) {
		add_throttle(ring, record.time_ns, sorter);
	} else if (header->type == PERF_RECORD_LOST) {
		add_loss(ring, ring->reported_lost += record.loss.count, record.time_ns, sorter);
	} else if (!is_of_outsider(ring, &record) && thin_out(ring, &record)) {
		trim_stack(ring, &record);
		sorter_add(sorter, record.time_ns, perf_record_copy(&record));
	}
	ring->latest_ns = record.time_ns;
}

static void read_records(void *state, struct sorter *sorter)
{
	struct ring *ring = state;
	const char *data = (const char *)ring->control + getpagesize();
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	size_t largest = ring->kind == SOURCE_SAMPLES ? MIN(LARGEST_SAMPLE, ring->size / 2)
						      : LARGEST_SIDEBAND_RECORD;
	uint64_t start = ring->control->data_tail;
	bool was_full = ring->may_have_filled || head - start + largest > ring->size;
	for (uint64_t tail = start; tail < head;) {
		size_t at = (size_t)tail & (ring->size - 1);
		const struct perf_event_header *header = (const void *)(data + at);
		size_t size = header->size;
		if (size <= ring->size - at) {
			add_record(ring, header, sorter);
		} else {
			AUTO_FREE char *joined = mem_check(malloc(size));
			memcpy(joined, header, ring->size - at);
			memcpy(joined + (ring->size - at), data, size - (ring->size - at));
			add_record(ring, (const void *)joined, sorter);
		}
		tail += size;
		__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
	}
	/* If we were held up in that loop, the room that it has made since hides the overflow. */
	ring->may_have_filled =
		__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - start + largest >
		ring->size;
	/* Until it is known, mappings may be out of date and the loss has no place in time. */
	if (was_full || ring->bpf_losses)
		add_unreported_loss(ring, sorter);
}

static void finish(void *ring, struct sorter *sorter)
{
	read_records(ring, sorter);
	add_unreported_loss(ring, sorter);
}

struct source ring_source(struct ring *ring)
{
	static const struct source_ops ops = {.read = read_records, .finish = finish};
	return (struct source){ring->kind, &ops, ring, ring->fd, (unsigned)ring->cpu};
}
