#include "record/capture/ring.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "format/archive/types.h"
#include "format/base/memory.h"
#include "format/base/sorter.h"
#include "format/elf/cpu.h"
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

bool ring_open(struct ring *ring, int target, unsigned long flags)
{
	ring->fd = event_open(&ring->attr, target, ring->cpu, flags);
	return ring->fd >= 0;
}

static bool add_writer(const struct ring *ring, const struct perf_event_attr *attr, pid_t tid,
		       struct fd_list *fds)
{
	int fd = event_open(attr, tid, ring->cpu, 0);
	if (fd >= 0)
		array_push(fds, fd);
	return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

bool ring_add_fast_event(struct ring *ring, pid_t tid)
{
	return !ring->fast.factor || add_writer(ring, &ring->fast.attr, tid, &ring->fast.fds);
}

bool ring_add_thread(struct ring *ring, pid_t tid)
{
	return add_writer(ring, &ring->attr, tid, &ring->thread_fds) &&
	       ring_add_fast_event(ring, tid);
}

static void close_all(struct fd_list *fds)
{
	array_for_each(fd, fds)
		close(*fd);
	array_deinit(fds);
}

void ring_drop_threads(struct ring *ring)
{
	close_all(&ring->thread_fds);
	close_all(&ring->fast.fds);
}

/* False, with errno set, if any refused. */
static bool control_all(const struct fd_list *fds, unsigned request, int argument)
{
	bool is_done = true;
	array_for_each(fd, fds)
		is_done &= ioctl(*fd, request, argument) == 0;
	return is_done;
}

static bool control(const struct ring *ring, unsigned request, int argument)
{
	return ring->thread_fds.count ? control_all(&ring->thread_fds, request, argument)
				      : ioctl(ring->fd, request, argument) == 0;
}

bool ring_start(const struct ring *ring)
{
	return control(ring, PERF_EVENT_IOC_ENABLE, 0);
}

static void stop(void *state)
{
	const struct ring *ring = state;
	control(ring, PERF_EVENT_IOC_DISABLE, 0);
	control_all(&ring->fast.fds, PERF_EVENT_IOC_DISABLE, 0);
}

/* One event stops before the other starts, so that no time is sampled twice. */
void ring_set_fast(struct ring *ring, bool is_fast)
{
	if (!ring->fast.factor)
		return;
	ring->fast.is_on = is_fast;
	if (is_fast)
		control(ring, PERF_EVENT_IOC_DISABLE, 0);
	control_all(&ring->fast.fds, is_fast ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	if (!is_fast)
		ring_start(ring);
}

bool ring_attach_program(const struct ring *ring, int program_fd)
{
	return control(ring, PERF_EVENT_IOC_SET_BPF, program_fd);
}

bool ring_map(struct ring *ring, size_t size)
{
	void *memory = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    ring->fd, 0);
	if (memory == MAP_FAILED)
		return false;
	ring->control = memory;
	ring->size = size;
	return true;
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	ring_drop_threads(ring);
	fd_close_at(&ring->fd);
}

static void add_counts(int fd, struct ring_counts *sum)
{
	/* In the order of read_format. Before Linux 6.0, the last is not there. */
	struct ring_counts counts = {0};
	if (read(fd, &counts, sizeof(counts)) <= 0)
		return;
	sum->count += counts.count;
	sum->running_ns += counts.running_ns;
	sum->lost += counts.lost;
}

struct ring_counts ring_read_counts(const struct ring *ring)
{
	struct ring_counts sum = {0};
	add_counts(ring->fd, &sum);
	array_for_each(fd, &ring->thread_fds)
		add_counts(*fd, &sum);
	array_for_each(fd, &ring->fast.fds)
		add_counts(*fd, &sum);
	return sum;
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
	if (ring->fast.is_on) {
		count = howmany(count, ring->fast.factor);
		if (until_ns < ring->latest_ns + USUAL_SLACK_NS) {
			ring->fast.overflow += count;
			return;
		}
	}
	struct perf_record record = {
		.kind = RECORDED_LOSS,
		.event = ring->event,
		.time_ns = ring->latest_ns,
		.loss = {ring->kind == SOURCE_SAMPLES ? OPA_LOST_SAMPLES : OPA_LOST_RECORDS, count,
			 until_ns},
	};
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

/* The kernel reports a loss only with the next record that fits, and there may be none. */
static void add_unreported_loss(struct ring *ring, struct sorter *sorter)
{
	if (ring->attr.read_format & PERF_READ_LOST)
		add_loss(ring, ring_read_counts(ring).lost, host_time_ns(CLOCK_MONOTONIC), sorter);
}

/* False for a sample of the fast event that another stands for. */
static bool thin_out(struct fast_event *fast, struct perf_record *record)
{
	if (!fast->factor || record->kind != RECORDED_SAMPLE ||
	    record->sample.weight != fast->attr.sample_period)
		return true;
	/* A fixed place would fall into step with tasks that all take the same time. */
	unsigned place = fast->seen++ % fast->factor;
	if (!place)
		fast->kept_place = (unsigned)rand_r(&fast->seed) % fast->factor;
	record->sample.weight *= fast->factor;
	record->sample.is_fast = true;
	return place == fast->kept_place;
}

static void trim_stack(const struct ring *ring, struct perf_record *record)
{
	struct perf_sample *sample = &record->sample;
	if (!ring->tops || record->kind != RECORDED_SAMPLE || !sample->register_count)
		return;
	struct registers registers;
	const struct cpu *cpu = ring->sampled_cpu->load_registers(sample, &registers);
	sample->stack_size = stack_tops_trim(
		ring->tops, record->tid, registers.values[cpu->stack_pointer], sample->stack_size);
}

static void add_record(struct ring *ring, const struct perf_event_header *header,
		       struct sorter *sorter)
{
	struct perf_record record;
	if (!perf_record_decode(&ring->attr, header, &record))
		return;
	record.event = ring->event;
	if (header->type == PERF_RECORD_LOST) {
		add_loss(ring, ring->reported_lost += record.loss.count, record.time_ns, sorter);
	} else if (thin_out(&ring->fast, &record)) {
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
	bool was_full = head - ring->control->data_tail + largest > ring->size;
	for (uint64_t tail = ring->control->data_tail; tail < head;) {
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
	/* Until it is known, mappings may be out of date and the loss has no place in time. */
	if (was_full)
		add_unreported_loss(ring, sorter);
}

static void finish(void *ring, struct sorter *sorter)
{
	read_records(ring, sorter);
	add_unreported_loss(ring, sorter);
}

struct source ring_source(struct ring *ring)
{
	static const struct source_ops ops = {.read = read_records, .stop = stop, .finish = finish};
	return (struct source){ring->kind, &ops, ring, ring->fd, (unsigned)ring->cpu};
}
