/* What the unit tests share: seeded random numbers, scratch archives, and samples as text. */
#ifndef OPKIT_TESTS_SUPPORT_H
#define OPKIT_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/archive/reader.h"
#include "format/archive/writer.h"
#include "format/base/buffer.h"

void assert_no_error(struct error *error);

uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t limit);

/* A file in memory, with a path. */
struct scratch {
	int fd;
	char path[32];
};

struct scratch scratch_create(const void *bytes, size_t size);
void scratch_destroy(struct scratch *scratch);

/* A line for each sample, with all of its fields. It starts zeroed. */
struct transcript {
	struct string_list lines;
	uint64_t losses[OPA_LOSS_COUNT];
	uint64_t segments;
	bool was_refused, is_whole;
	struct arena arena;
};

void transcript_add(struct transcript *transcript, const struct opa_sample *sample,
		    enum opa_unwind_status unwind_status, struct opa_frame *const *stack,
		    size_t depth);
void transcript_read(struct transcript *transcript, const char *path);
void transcript_deinit(struct transcript *transcript);

extern const struct opa_recording two_event_recording;

/* Writes one whole recording of invented samples, with chunks and segments of random lengths. */
void write_random_recording(int fd, uint64_t seed, size_t samples, struct transcript *written);

#endif
