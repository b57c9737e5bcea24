#include "record/ring.h"

#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "format/base/memory.h"
#include "record/events/event.h"

/* A mapping with the longest path, after the record of a loss. */
enum {
	LARGEST_CHANGE = PATH_MAX + 256
};

bool ring_open(struct ring *ring, int target, unsigned long flags)
{
	ring->fd = event_open(&ring->attr, target, ring->cpu, flags);
	return ring->fd >= 0;
}

bool ring_add_thread(struct ring *ring, pid_t tid)
{
	int fd = event_open(&ring->attr, tid, ring->cpu, 0);
	if (fd >= 0)
		array_push(&ring->thread_fds, fd);
	return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

void ring_drop_threads(struct ring *ring)
{
	array_for_each(fd, &ring->thread_fds)
		close(*fd);
	array_deinit(&ring->thread_fds);
}

static void control(const struct ring *ring, unsigned request, int argument)
{
	array_for_each(fd, &ring->thread_fds)
		ioctl(*fd, request, argument);
	if (!ring->thread_fds.count)
		ioctl(ring->fd, request, argument);
}

void ring_start(const struct ring *ring)
{
	control(ring, PERF_EVENT_IOC_ENABLE, 0);
}

void ring_stop(const struct ring *ring)
{
	control(ring, PERF_EVENT_IOC_DISABLE, 0);
}

void ring_attach_program(const struct ring *ring, int program_fd)
{
	control(ring, PERF_EVENT_IOC_SET_BPF, program_fd);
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

static uint64_t lost_by(int fd)
{
	struct {
		uint64_t count, lost;
	} totals;
	return read(fd, &totals, sizeof(totals)) == sizeof(totals) ? totals.lost : 0;
}

/* `total` counts from the start, as either the kernel's records or its counters have it. */
static void add_loss(struct ring *ring, uint64_t total, struct sorter *sorter)
{
	if (total <= ring->passed_on_lost)
		return;
	struct perf_record record = {
		.kind = RECORDED_LOSS,
		.event = ring->event,
		.time_ns = ring->latest_ns,
		.loss = {ring->attr.sample_period ? OPA_LOST_SAMPLES : OPA_LOST_RECORDS,
			 total - ring->passed_on_lost},
	};
	ring->passed_on_lost = total;
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

/* The kernel reports a loss only with the next record that fits, and there may be none. */
static void add_unreported_loss(struct ring *ring, struct sorter *sorter)
{
	if (!(ring->attr.read_format & PERF_READ_LOST))
		return;
	uint64_t lost = lost_by(ring->fd);
	array_for_each(fd, &ring->thread_fds)
		lost += lost_by(*fd);
	add_loss(ring, lost, sorter);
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
	ring->latest_ns = record.time_ns;
	trim_stack(ring, &record);
	if (header->type == PERF_RECORD_LOST)
		add_loss(ring, ring->reported_lost += record.loss.count, sorter);
	else
		sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

void ring_drain(struct ring *ring, struct sorter *sorter)
{
	const char *data = (const char *)ring->control + getpagesize();
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	bool was_full = head - ring->control->data_tail + LARGEST_CHANGE > ring->size;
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
	/* Until this is known, samples are judged by mappings that may be out of date. */
	if (was_full && !ring->attr.sample_period)
		add_unreported_loss(ring, sorter);
}

void ring_finish(struct ring *ring, struct sorter *sorter)
{
	ring_drain(ring, sorter);
	add_unreported_loss(ring, sorter);
}
