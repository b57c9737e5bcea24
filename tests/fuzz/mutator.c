/*
 * Usage: fuzz_NAME RUNS LAST SEED...
 * Stands in for libFuzzer in the tests: it tries each seed, and RUNS mutations that are always the
 * same. The file LAST holds the input being tried. It prints how many of each came to a result.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "format/base/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support.h"

enum {
	MAX_SEED_SIZE = 1 << 20,
	MAX_STRETCH = 32
};

static void mutate(struct buffer *input, uint64_t *random)
{
	static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xfe, 0xff};
	size_t at = (size_t)random_below(random, input->count), rest = input->count - at;
	size_t length = 1 + (size_t)random_below(random, MIN(rest, MAX_STRETCH));
	array_reserve(input, length);
	uint8_t *bytes = input->items + at;
	switch (random_below(random, 8)) {
	case 0:
		memmove(bytes, bytes + length, rest - length);
		input->count -= length;
		break;
	case 1:
		memmove(bytes + length, bytes, rest);
		input->count += length;
		break;
	case 2:
		memmove(bytes, input->items + random_below(random, input->count - length + 1),
			length);
		break;
	case 3:
	case 4:
		memset(bytes, edges[random_below(random, COUNT_OF(edges))],
		       MIN(rest, (size_t)1 << random_below(random, 4)));
		break;
	case 5:
		*bytes = (uint8_t)(*bytes + random_below(random, 9) - 4);
		break;
	default:
		*bytes = (uint8_t)random_next(random);
	}
}

static void try(const struct buffer *input, int last_fd)
{
	FUZZ_CHECK(pwrite(last_fd, input->items, input->count, 0) == (ssize_t)input->count &&
		   ftruncate(last_fd, (off_t)input->count) == 0);
	/* Of the exact size, so that a sanitizer sees a read past the end. */
	AUTO_FREE uint8_t *exact = mem_zeroed(input->count, 1);
	LLVMFuzzerTestOneInput(memcpy(exact, input->items, input->count), input->count);
}

int main(int argc, char **argv)
{
	FUZZ_CHECK(argc > 3);
	uint64_t runs = strtoul(argv[1], NULL, 10) / (unsigned)(argc - 3), sound_seeds = 0;
	AUTO_CLOSE int last_fd = open(argv[2], O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	AUTO(buffer_deinit) struct buffer seed = {0};
	AUTO(buffer_deinit) struct buffer input = {0};
	for (char **path = argv + 3; *path; path++) {
		FUZZ_CHECK(!file_read_whole(*path, MAX_SEED_SIZE, &seed) && seed.count);
		uint64_t before = fuzz_results(), random = 0;
		try(&seed, last_fd);
		sound_seeds += fuzz_results() - before;
		for (uint64_t run = 0; run < runs; run++) {
			input.count = 0;
			buffer_put_bytes(&input, seed.items, seed.count);
			for (uint64_t left = 1 + run % 4; left && input.count; left--)
				mutate(&input, &random);
			try(&input, last_fd);
		}
	}
	printf("%" PRIu64 " %" PRIu64 "\n", sound_seeds, fuzz_results() - sound_seeds);
	return 0;
}
