/* The ways of reading a JVM with fewer system calls, tried on our own memory. */
#include <sys/mman.h>

#include "record/os/proc_files.h"
#include "record/runtime/hotspot/blobs.h"
#include "tests/unit/support.h"

enum {
	BLOBS = REMOTE_MAX_GATHERED + 2,
	NAME = 0x1234,
};

static struct remote own_memory(void)
{
	uint32_t pid = (uint32_t)getpid();
	return (struct remote){.fd = proc_open_memory(pid), .pid = pid};
}

static void a_burst_gives_what_single_reads_give(void **state)
{
	(void)state;
	size_t page = (size_t)getpagesize(), size = (size_t)2 * REMOTE_BURST_PAGES * page;
	uint8_t *area =
		mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t seed = 1;
	for (size_t i = 0; i < size; i++)
		area[i] = (uint8_t)random_next(&seed);
	munmap(area + size, page);
	struct remote remote = own_memory();
	struct remote_burst burst;
	remote_begin_burst(&remote, &burst);
	for (int i = 0; i < 2000; i++) {
		uint8_t got[600];
		size_t at = random_below(&seed, size),
		       wanted = 1 + random_below(&seed, sizeof(got));
		size_t there = wanted < size - at ? wanted : size - at;
		assert_int_equal(remote_read_some(&remote, (uintptr_t)area + at, got, wanted),
				 there);
		assert_memory_equal(got, area + at, there);
	}
	assert_false(remote_read(&remote, (uintptr_t)area + size + 8, &seed, sizeof(seed)));
	assert_false(remote.is_gone);

	/* Nothing outlasts it. */
	remote_number(&remote, (uintptr_t)area, 1);
	area[0]++;
	remote_end_burst(&remote);
	assert_int_equal(remote_number(&remote, (uintptr_t)area, 1), area[0]);
	remote_begin_burst(&remote, &burst);
	assert_int_equal(remote_number(&remote, (uintptr_t)area, 1), area[0]);
	close(remote.fd);
	munmap(area, size);
}

/* Blocks of the code cache, each with a blob that was last checked before the sample. */
struct code_cache {
	struct jvm jvm;
	struct block {
		uint64_t is_used, name, zero;
	} blocks[BLOBS];
	struct blob blobs[BLOBS];
};

static int set_up(void **state)
{
	struct code_cache *cache = *state = mem_zeroed(1, sizeof(*cache));
	struct jvm *jvm = &cache->jvm;
	jvm->memory = own_memory();
	jvm->layout.at[SIZEOF_BLOCK] = jvm->layout.at[BLOB_SIZE] = sizeof(uint64_t);
	jvm->layout.at[SIZEOF_NMETHOD] = 2 * sizeof(uint64_t);
	jvm->sample_ns = jvm->looked_ns = UINT64_C(2) * JVM_RECENT_NS;
	for (size_t i = 0; i < BLOBS; i++) {
		cache->blocks[i] = (struct block){true, NAME, 0};
		cache->blobs[i] = (struct blob){.addr = (uintptr_t)&cache->blocks[i].name,
						.identity = NAME,
						.kind = BLOB_STUB};
	}
	return 0;
}

static int tear_down(void **state)
{
	struct code_cache *cache = *state;
	close(cache->jvm.memory.fd);
	free(cache);
	return 0;
}

static size_t count_current(struct code_cache *cache)
{
	size_t count = 0;
	for (size_t i = 0; i < BLOBS; i++)
		count += blob_is_current(&cache->jvm, &cache->blobs[i]);
	return count;
}

static void blobs_that_are_still_there_are_confirmed(void **state)
{
	struct code_cache *cache = *state;
	blobs_begin_assuming(&cache->jvm);
	assert_int_equal(count_current(cache), BLOBS);
	assert_int_equal(cache->blobs[0].checked_ns, 0);
	assert_true(blobs_confirm_assumed(&cache->jvm));
	for (size_t i = 0; i < BLOBS; i++)
		assert_int_equal(cache->blobs[i].checked_ns, cache->jvm.looked_ns);
}

static void one_that_was_freed_or_replaced_is_not(void **state)
{
	struct code_cache *cache = *state;
	for (size_t gone = 1; gone <= 2; gone++) {
		if (gone == 1)
			cache->blocks[3].is_used = false;
		else
			cache->blocks[5].name++;
		cache->jvm.sample_ns = ++cache->jvm.looked_ns;
		blobs_begin_assuming(&cache->jvm);
		count_current(cache);
		assert_false(blobs_confirm_assumed(&cache->jvm));
		assert_int_equal(count_current(cache), BLOBS - gone);
	}
}

static void after_a_refusal_each_is_read_by_itself(void **state)
{
	struct code_cache *cache = *state;
	cache->jvm.memory.pid = INT32_MAX;
	cache->blocks[3].name++;
	blobs_begin_assuming(&cache->jvm);
	count_current(cache);
	assert_false(blobs_confirm_assumed(&cache->jvm));
	blobs_begin_assuming(&cache->jvm);
	assert_int_equal(count_current(cache), BLOBS - 1);
	assert_true(blobs_confirm_assumed(&cache->jvm));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_gives_what_single_reads_give),
		cmocka_unit_test_setup_teardown(blobs_that_are_still_there_are_confirmed, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(one_that_was_freed_or_replaced_is_not, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(after_a_refusal_each_is_read_by_itself, set_up,
						tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
