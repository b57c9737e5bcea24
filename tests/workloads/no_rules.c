/* Works through the C library, in the way that the first argument names, for half a second. */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline, used)) static

static int numbers[20000], copy[20000];

static int has_time(void)
{
	return clock() < CLOCKS_PER_SEC / 2;
}

KEPT int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

KEPT void sort_and_copy(void)
{
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		numbers[i] = (int)(i * 7919 % 20011);
	for (volatile size_t size = sizeof(copy), i = 0; i < 300; i++)
		memcpy(copy, numbers, size);
	qsort(copy, sizeof(copy) / sizeof(*copy), sizeof(*copy), compare);
	__asm__("");
}

KEPT void *work(void *unused)
{
	while (has_time())
		sort_and_copy();
	return unused;
}

KEPT void handle(int number)
{
	(void)number;
	work(NULL);
	__asm__("");
}

#ifdef __GLIBC__
KEPT void in_fiber(void)
{
	work(NULL);
	__asm__("");
}

static void run_fiber(void)
{
	static char stack[1 << 18];
	ucontext_t fiber, back;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	fiber.uc_link = &back;
	makecontext(&fiber, in_fiber, 0);
	swapcontext(&back, &fiber);
}
#endif

KEPT void spawn(void)
{
	pid_t child;
	for (int i = 0; i < 4000; i++)
		if (posix_spawn(&child, "/nonexistent", NULL, NULL,
				(char *[]){(char[]){"none"}, NULL}, NULL) == 0)
			waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;
	if (strcmp(mode, "thread") == 0)
		return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
	if (strcmp(mode, "signal") == 0)
		return sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL) ||
		       raise(SIGUSR1);
	if (strcmp(mode, "spawn") == 0)
		spawn();
#ifdef __GLIBC__
	else if (strcmp(mode, "fiber") == 0)
		run_fiber();
#endif
	else
		work(NULL);
	return 0;
}
