/* Two threads and a forked child, each of which spins for as many milliseconds as the argument. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long ms;

KEPT static void *in_thread(void *result)
{
	SPIN_MS(ms);
	return result;
}

KEPT static void in_child(void)
{
	SPIN_MS(ms);
}

int main(int argc, char **argv)
{
	ms = argc > 1 ? strtol(argv[1], NULL, 10) : 100;
	if (fork() == 0) {
		in_child();
		return 0;
	}
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		if (pthread_create(&threads[i], NULL, in_thread, NULL) != 0)
			return 1;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return wait(NULL) < 0;
}
