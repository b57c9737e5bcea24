/* Threads, forks, execs, plugins and signals. The first argument names the case. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	MS = 300
};

KEPT static void in_parent(void)
{
	SPIN_MS(MS);
}

KEPT static void in_child(long ms)
{
	SPIN_MS(ms);
}

KEPT static void *in_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	SPIN_MS(MS);
	return NULL;
}

static void *exec_from_thread(void *argv)
{
	execv(((char **)argv)[0], argv);
	return NULL;
}

static void run_thread(void *(*work)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, argument);
	pthread_join(thread, NULL);
}

static void fork_then_exec(char **argv)
{
	in_parent();
	if (fork() == 0) {
		in_child(MS);
		run_thread(exec_from_thread, argv);
	}
	wait(NULL);
}

static void start_many(char **argv)
{
	for (int i = 0; i < 200; i++) {
		if (fork() == 0)
			exec_from_thread(argv);
		if (i >= 3)
			wait(NULL);
	}
	while (wait(NULL) > 0)
		continue;
}

/* Each plugin is loaded on one CPU and run on another, so that its records are in two rings. */
static void move_to_next_cpu(const cpu_set_t *allowed)
{
	size_t cpu = (size_t)sched_getcpu();
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, allowed));
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void alternate_plugins(char **paths)
{
	cpu_set_t allowed;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int i = 0; i < 40; i++) {
		void *plugin = dlopen(paths[i % 2], RTLD_NOW);
		union {
			void *symbol;
			void (*run)(long ms);
		} entry = {dlsym(plugin, "plugin_run")};
		printf("%p\n", entry.symbol);
		move_to_next_cpu(&allowed);
		entry.run(i % 2 ? 10 : 30);
		dlclose(plugin);
	}
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int number)
{
	(void)number;
	signals_seen++;
}

/* Goes on for a while after the first signal, and exits with how many came. */
static int count_signals(void)
{
	struct sigaction action = {.sa_handler = count_signal};
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	puts("ready");
	fflush(stdout);
	while (!signals_seen)
		in_child(1);
	in_parent();
	return signals_seen;
}

/* Obeys lines of input: a number of milliseconds to spin for. */
static void spin_on_request(void)
{
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		in_child(strtol(line, NULL, 10));
		puts("done");
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	const char *which = argc > 1 ? argv[1] : "";
	if (strcmp(which, "threads") == 0) {
		for (int i = 2; i < argc; i++)
			run_thread(in_thread, argv[i]);
		in_parent();
	}
	if (strcmp(which, "fork") == 0)
		fork_then_exec(argv + 2);
	if (strcmp(which, "many") == 0)
		start_many(argv + 2);
	if (strcmp(which, "plugins") == 0)
		alternate_plugins(argv + 2);
	if (strcmp(which, "obey") == 0)
		spin_on_request();
	if (strcmp(which, "vanish") == 0) {
		unlink(argv[0]);
		in_parent();
	}
	if (strcmp(which, "crash") == 0) {
		in_parent();
		abort();
	}
	return strcmp(which, "signals") == 0 ? count_signals() : 0;
}
