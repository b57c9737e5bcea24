/*
 * Usage: floor STACK_KB
 * A thread spins for a second with that much stack, and prints the median interruption in
 * microseconds. Readable memory follows its stack, as it does in most threaded programs.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	SHORTEST_GAP_NS = 1000,
	MAX_GAPS = 100000,
	STACK_SIZE = 1 << 20,
};

static int64_t gaps[MAX_GAPS];

static int64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
	return (a > b) - (a < b);
}

static void *spin(void *kilobytes)
{
	size_t size = 1 + 1024 * strtoul(kilobytes, NULL, 10), count = 0;
	void *ballast = memset(alloca(size), 1, size);
	__asm__ volatile("" : : "r"(ballast) : "memory");
	for (int64_t last = now_ns(), end = last + 1000000000; last < end && count < MAX_GAPS;) {
		int64_t now = now_ns();
		if (now - last > SHORTEST_GAP_NS)
			gaps[count++] = now - last;
		last = now;
	}
	qsort(gaps, count, sizeof(gaps[0]), compare);
	int64_t median = gaps[count / 2];
	printf("%.1f\n", (double)median / 1000);
	return NULL;
}

int main(int argc, char **argv)
{
	static _Alignas(4096) char memory[2 * STACK_SIZE];
	memset(memory, 1, sizeof(memory));
	pthread_attr_t attributes;
	pthread_t thread;
	return argc != 2 || pthread_attr_init(&attributes) ||
	       pthread_attr_setstack(&attributes, memory, STACK_SIZE) ||
	       pthread_create(&thread, &attributes, spin, argv[1]) || pthread_join(thread, NULL);
}
