/*
 * Waits in known ways, and times itself. The modes:
 *   mix ROUNDS POOL   prints the milliseconds of four functions and of all, beside POOL idle
 * threads deadlock          says "ready" once two threads have each other's lock crowd THREADS they
 * work and nap; prints their milliseconds on a CPU, in its queue, and alive pingpong TRIPS    two
 * threads and two pipes; prints the microseconds that a trip took
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static volatile long interruptions;
static double on_cpu_ms, queued_ms, alive_ms;
static int there[2], back[2];

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

KEPT static void one_long_wait(void)
{
	interruptions += poll(NULL, 0, 40) != 0; /* line: long */
}

KEPT static void some_waits(void)
{
	for (int i = 0; i < 10; i++)
		interruptions += usleep(1500) != 0;
}

KEPT static void many_short_waits(void)
{
	for (int i = 0; i < 250; i++)
		interruptions += usleep(50) != 0;
}

KEPT static void compute(double ms)
{
	for (double end_ms = now_ms() + ms; now_ms() < end_ms;)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

KEPT static void *await_work(void *unused)
{
	pthread_mutex_lock(&locks[0]);
	while (interruptions >= 0)
		pthread_cond_wait(&work, &locks[0]);
	return unused;
}

static void start(void *(*function)(void *), void *argument, pthread_t *ret)
{
	if (pthread_create(ret, NULL, function, argument) != 0)
		abort();
}

static void mix(long rounds, long pool)
{
	pthread_t thread;
	for (long i = 0; i < pool; i++)
		start(await_work, NULL, &thread);
	puts("ready");
	fflush(stdout);
	getchar();
	double sums[4] = {0}, first_ms = now_ms(), last_ms = first_ms;
	for (long step = 0; step < 4 * rounds; step++) {
		if (step % 4 == 0)
			one_long_wait();
		else if (step % 4 == 1)
			many_short_waits();
		else if (step % 4 == 2)
			some_waits();
		else
			compute(15);
		double end_ms = now_ms();
		sums[step % 4] += end_ms - last_ms;
		last_ms = end_ms;
	}
	printf("%f %f %f %f %f %ld\n", sums[0], sums[1], sums[2], sums[3], last_ms - first_ms,
	       interruptions);
}

KEPT static void *take_both(void *first)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&locks[first == &locks[0]]);
	return first;
}

static void deadlock(void)
{
	pthread_t threads[2];
	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++)
		start(take_both, &locks[i], &threads[i]);
	pthread_barrier_wait(&barrier);
	puts("ready");
	fflush(stdout);
	pthread_join(threads[0], NULL);
}

KEPT static void *work_and_nap(void *unused)
{
	double start_ms = now_ms();
	while (now_ms() < start_ms + 1500) {
		compute(8);
		usleep(3000);
	}
	char text[128] = "", *rest;
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	if (!file || !fgets(text, sizeof(text), file))
		abort();
	fclose(file);
	pthread_mutex_lock(&locks[0]);
	on_cpu_ms += strtod(text, &rest) / 1e6;
	queued_ms += strtod(rest, NULL) / 1e6;
	alive_ms += now_ms() - start_ms;
	pthread_mutex_unlock(&locks[0]);
	return unused;
}

static void crowd(long count)
{
	pthread_t threads[64];
	for (long i = 0; i < count; i++)
		start(work_and_nap, NULL, &threads[i]);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%f %f %f\n", on_cpu_ms, queued_ms, alive_ms);
}

KEPT static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

static void pingpong(long trips)
{
	pthread_t thread;
	if (pipe(there) != 0 || pipe(back) != 0)
		abort();
	start(echo, NULL, &thread);
	double start_ms = now_ms();
	char byte = 0;
	for (long i = 0; i < trips; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			abort();
	printf("%f\n", (now_ms() - start_ms) * 1e3 / (double)trips);
}

int main(int argc, char **argv)
{
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (argc == 4 && strcmp(argv[1], "mix") == 0)
		mix(number, strtol(argv[3], NULL, 10));
	else if (argc == 2 && strcmp(argv[1], "deadlock") == 0)
		deadlock();
	else if (argc == 3 && strcmp(argv[1], "crowd") == 0 && number <= 64)
		crowd(number);
	else if (argc == 3 && strcmp(argv[1], "pingpong") == 0)
		pingpong(number);
	else
		return 2;
	return 0;
}
