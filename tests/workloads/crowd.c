/*
 * Usage: crowd MODE NUMBER [COMMAND...]
 * Prints a line, and waits for one. Then:
 *   deep KB, sparse KB   the main thread and a new one work under frames of that size
 *   forked KB            likewise, but the thread forks first
 *   pool THREADS         each works for half a millisecond, and stays
 *   idle THREADS         with that many asleep from the start, it runs the command
 *   runnable THREADS     they all work for three seconds
 *   starts THREADS       prints the microseconds that it takes to start and join one
 */
#include <alloca.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	SMALL_STACK = 128 << 10,
	RUNNABLE_SECONDS = 3,
};

static long number;
static bool is_sparse;
static pthread_barrier_t go;

static int64_t now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

KEPT static void at_the_bottom(void)
{
	SPIN_MS(60);
}

KEPT static void *under_a_large_frame(void *unused)
{
	size_t size = (size_t)number << 10;
	char *room = alloca(size);
	memset(room, 1, is_sparse ? 1 : size);
	at_the_bottom();
	__asm__ volatile("" : : "r"(room) : "memory");
	return unused;
}

static void *fork_first(void *unused)
{
	if (fork() == 0) {
		under_a_large_frame(NULL);
		_exit(0);
	}
	wait(NULL);
	return unused;
}

KEPT static void *work_once(void *unused)
{
	for (int64_t end = thread_time_us() + 500; thread_time_us() < end;)
		SPIN_ROUNDS(10000);
	pthread_barrier_wait(&go);
	pause();
	return unused;
}

static void *sleep_on(void *unused)
{
	pause();
	return unused;
}

KEPT static void *keep_running(void *unused)
{
	static _Atomic int64_t end_us;
	pthread_barrier_wait(&go);
	atomic_compare_exchange_strong(&end_us, &(int64_t){0},
				       now_us() + RUNNABLE_SECONDS * INT64_C(1000000));
	while (now_us() < end_us)
		SPIN_ROUNDS(10000);
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static pthread_t start(void *(*work)(void *), size_t stack_size)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_size);
	if (pthread_create(&thread, &attributes, work, NULL) != 0)
		abort();
	return thread;
}

static void wait_for_start(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static int run_beside_sleepers(char **command)
{
	for (long i = 0; i < number; i++)
		start(sleep_on, SMALL_STACK);
	wait_for_start();
	int status = 0;
	if (*command && fork() == 0)
		_exit(execvp(*command, command));
	wait(&status);
	return status != 0;
}

static void run_all_at_once(void)
{
	pthread_barrier_init(&go, NULL, (unsigned)number + 1);
	for (long i = 0; i < number; i++)
		start(keep_running, SMALL_STACK);
	wait_for_start();
	keep_running(NULL);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	number = strtol(argv[2], NULL, 10);
	is_sparse = strcmp(argv[1], "sparse") == 0;
	if (strcmp(argv[1], "idle") == 0)
		return run_beside_sleepers(argv + 3);
	if (strcmp(argv[1], "runnable") == 0) {
		run_all_at_once();
		return 0;
	}
	wait_for_start();
	if (strcmp(argv[1], "starts") == 0) {
		int64_t start_us = now_us();
		for (long i = 0; i < number; i++)
			pthread_join(start(do_nothing, SMALL_STACK), NULL);
		printf("%.1f\n", (double)(now_us() - start_us) / (double)number);
		return 0;
	}
	if (strcmp(argv[1], "pool") == 0) {
		pthread_barrier_init(&go, NULL, (unsigned)number + 1);
		for (long i = 0; i < number; i++)
			start(work_once, SMALL_STACK);
		pthread_barrier_wait(&go);
		return 0;
	}
	pthread_join(start(strcmp(argv[1], "forked") ? under_a_large_frame : fork_first, 8 << 20),
		     NULL);
	under_a_large_frame(NULL);
	STAY();
	return 0;
}
