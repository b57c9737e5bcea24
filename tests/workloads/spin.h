/* Work of a known size, for programs whose profile is known in advance. */
#ifndef OPKIT_TESTS_SPIN_H
#define OPKIT_TESTS_SPIN_H

#include <stdint.h>
#include <time.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define INLINED static inline __attribute__((always_inline))

/* After a call, it stops the compiler from turning the call into a jump. */
#define STAY() __asm__ volatile("")

#define SPIN_ROUNDS(rounds)                                                        \
	for (uint64_t round = 0, state = 1; round < (uint64_t)(rounds); round++) { \
		state = state * 6364136223846793005U + 1;                          \
		__asm__ volatile("" : "+r"(state));                                \
	}

INLINED int64_t thread_time_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* By CPU time, so that shares hold on a machine whose speed varies. */
#define SPIN_MS(ms)                                                                          \
	for (int64_t end = thread_time_us() + 1000 * (int64_t)(ms); thread_time_us() < end;) \
	SPIN_ROUNDS(100000)

#endif
