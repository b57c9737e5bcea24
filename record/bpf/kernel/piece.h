/* A part of sampling.bpf.c: the buffer in which a sample is gathered, and how it is written. */
#ifndef OPKIT_BPF_KERNEL_PIECE_H
#define OPKIT_BPF_KERNEL_PIECE_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/bpf/kernel/shared.h"

struct piece {
	uint64_t next, end; /* addresses that are still to be copied */
	uint32_t output;
	bool has_failed;
	uint64_t failures; /* of all samples */
	struct piece_header header;
	uint8_t bytes[PIECE_PAGES * PIECE_PAGE];
};

#define MAP(name, kind, value_type, flags)              \
	struct {                                        \
		__uint(type, kind);                     \
		__uint(max_entries, 1);                 \
		__uint(map_flags, flags);               \
		__uint(key_size, sizeof(uint32_t));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

/* What the recorder has told of each process with some runtime, by pid. */
#define PROCESS_MAP(name, value_type)                   \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_HASH);        \
		__uint(max_entries, 4096);              \
		__uint(key_size, sizeof(uint32_t));     \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

MAP(pieces, BPF_MAP_TYPE_PERCPU_ARRAY, struct piece, 0);
/* The recorder gives these two an entry for each CPU and event. */
MAP(outputs, BPF_MAP_TYPE_PERF_EVENT_ARRAY, int, 0);
MAP(losses, BPF_MAP_TYPE_ARRAY, uint64_t, BPF_F_MMAPABLE);

static void *entry_of(void *map, uint32_t key)
{
	return bpf_map_lookup_elem(map, &key);
}

static bool read_user(void *to, uint32_t size, uint64_t addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is not of our address space */
	return bpf_probe_read_user(to, size, (const void *)addr) == 0;
}

static __always_inline uint64_t read_word(uint64_t addr)
{
	uint64_t word;
	return read_user(&word, sizeof(word), addr) ? word : 0;
}

struct bpf_perf_event_data {
	uint64_t opaque;
};

/* Returns whether another is to follow. */
static __always_inline bool write_piece(void *context, struct piece *piece)
{
	bool is_last = piece->next >= piece->end;
	piece->header.flags |= is_last ? PIECE_IS_LAST : 0;
	uint64_t size = (uint64_t)piece->header.runtime_size + piece->header.size;
	barrier_var(size);
	if (size > sizeof(piece->bytes) ||
	    bpf_perf_event_output(context, &outputs, piece->output, &piece->header,
				  sizeof(piece->header) + size) != 0) {
		uint64_t *lost = entry_of(&losses, piece->output);
		if (lost)
			++*lost;
		piece->has_failed = true;
		piece->failures++;
		return false;
	}
	piece->header.flags &= (uint16_t)~PIECE_IS_FIRST;
	piece->header.size = piece->header.runtime_size = 0;
	return !is_last;
}

#endif
