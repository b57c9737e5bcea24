#include "record/ring.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "format/base/memory.h"

bool ring_init(struct ring *ring, const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	*ring = (struct ring){.attr = attr};
	ring->fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return ring->fd >= 0;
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
	fd_close_at(&ring->fd);
}

static void add_record(struct ring *ring, const struct perf_event_header *header,
		       struct sorter *sorter)
{
	struct perf_record record;
	if (!perf_record_decode(ring->attr, header, &record))
		return;
	if (header->type == PERF_RECORD_LOST)
		ring->reported_lost += record.loss.count;
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}

void ring_drain(struct ring *ring, struct sorter *sorter)
{
	const char *data = (const char *)ring->control + getpagesize();
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t tail = ring->control->data_tail; tail < head;) {
		size_t at = tail & (ring->size - 1);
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
}

void ring_finish(struct ring *ring, struct sorter *sorter)
{
	ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
	ring_drain(ring, sorter);
	/* The kernel reports a loss only with the next record that fits, and there may be none. */
	struct {
		uint64_t count, lost;
	} totals;
	if (!(ring->attr->read_format & RING_FORMAT_LOST) ||
	    read(ring->fd, &totals, sizeof(totals)) != sizeof(totals) ||
	    totals.lost <= ring->reported_lost)
		return;
	struct perf_record record = {
		.kind = RECORDED_LOSS,
		.time_ns = sorter->latest_time,
		.loss = {ring->attr->sample_period ? OPA_LOST_SAMPLES : OPA_LOST_RECORDS,
			 totals.lost - ring->reported_lost},
	};
	sorter_add(sorter, record.time_ns, perf_record_copy(&record));
}
