/*
 * Usage: timed SHAPE MILLISECONDS [PERIOD_US]
 * Waits for a line, spends about that much CPU time in first() and second(), and prints in
 * microseconds: the time in each, and the user and total time that the kernel charged.
 */
#include <linux/bpf.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	SHORT_US = 300,
	MANY_THREADS = 64,
	PAGES = 256,
	PAGE = 4096,
};

/* Shared with the children. With the shape "faults", the first two count page faults. */
static struct {
	_Atomic int64_t first, second, unwaited_user, unwaited_total;
} * spent;

static int64_t budget_us, period_us;

#define TIMED(name)                                               \
	static KEPT void name(int64_t end_us)                     \
	{                                                         \
		int64_t start_us = thread_time_us(), now_us;      \
		while ((now_us = thread_time_us()) < end_us)      \
			SPIN_ROUNDS(MIN_ROUNDS(end_us - now_us)); \
		spent->name += now_us - start_us;                 \
	}
/* Long stretches keep the time in user space, and short ones hit the end. */
#define MIN_ROUNDS(left_us) ((left_us) < 200 ? 100 * (left_us) : 20000)

TIMED(first)
TIMED(second)

static int64_t to_us(struct timeval time)
{
	return (int64_t)time.tv_sec * 1000000 + time.tv_usec;
}

static void add_usage(int who, int sign, _Atomic int64_t *user_us, _Atomic int64_t *total_us)
{
	struct rusage usage;
	getrusage(who, &usage);
	*user_us += sign * to_us(usage.ru_utime);
	*total_us += sign * (to_us(usage.ru_utime) + to_us(usage.ru_stime));
}

static void *run_first(void *length_us)
{
	first(thread_time_us() + *(int64_t *)length_us);
	return NULL;
}

static void steady(void)
{
	first(thread_time_us() + budget_us * 3 / 10);
	second(thread_time_us() + budget_us * 7 / 10);
}

static void periodic(void)
{
	int64_t start_us = thread_time_us();
	for (int64_t at_us = start_us; at_us < start_us + budget_us; at_us += period_us) {
		first(at_us + period_us * 3 / 10);
		second(at_us + period_us);
	}
}

static void bursty(void)
{
	for (int64_t i = 0; spent->first + spent->second < budget_us; i++) {
		first(thread_time_us() + 100 + i * 7919 % 5000);
		usleep(500);
		second(thread_time_us() + 100 + i * 104729 % 3000);
	}
}

/* Wake-ups cost more than the work, and ticks book much of them as user time. */
static void sleepy(void)
{
	while (spent->first < budget_us) {
		first(thread_time_us() + 20);
		usleep(100);
	}
}

static void many_threads(void)
{
	pthread_t threads[MANY_THREADS];
	int64_t length_us = budget_us * 7 / 10 / MANY_THREADS;
	for (int i = 0; i < MANY_THREADS; i++)
		pthread_create(&threads[i], NULL, run_first, &length_us);
	second(thread_time_us() + budget_us * 3 / 10);
	for (int i = 0; i < MANY_THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* With equal lengths, the samples of a short run could all fall at a few places in the loop. */
static int64_t next_short_us(void)
{
	static unsigned seed;
	return SHORT_US / 2 + rand_r(&seed) % SHORT_US;
}

static void short_threads(void)
{
	while (spent->first + spent->second < budget_us) {
		int64_t length_us = next_short_us();
		pthread_t thread;
		pthread_create(&thread, NULL, run_first, &length_us);
		pthread_join(thread, NULL);
		second(thread_time_us() + length_us);
	}
}

static void run_children(int is_waited_for)
{
	while (spent->first + spent->second < budget_us) {
		int64_t length_us = next_short_us();
		if (!fork()) {
			prctl(PR_SET_NAME, "child");
			first(thread_time_us() + length_us);
			if (!is_waited_for)
				add_usage(RUSAGE_SELF, 1, &spent->unwaited_user,
					  &spent->unwaited_total);
			_exit(0);
		}
		wait(NULL);
		second(thread_time_us() + length_us);
	}
}

static void short_processes(void)
{
	run_children(1);
}

/* The kernel then adds the children's time to nobody's. */
static void unwaited(void)
{
	signal(SIGCHLD, SIG_IGN);
	run_children(0);
}

static KEPT void touch_first(char *page)
{
	*page = 1;
	spent->first++;
}

static KEPT void touch_second(char *page)
{
	*page = 2;
	spent->second++;
}

/* Short children give many light samples, and then one process few and heavy ones. */
static void faults(void)
{
	for (int i = 0; i < 100; i++) {
		if (!fork())
			_exit(0);
		wait(NULL);
		usleep(1000);
	}
	char *pages = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned seed = (unsigned)getpid();
	while (spent->first + spent->second < budget_us / 2) {
		for (size_t i = 0; i < PAGES; i++)
			(rand_r(&seed) % 10 < 3 ? touch_first : touch_second)(pages + i * PAGE);
		madvise(pages, (size_t)PAGES * PAGE, MADV_DONTNEED);
	}
}

/* The kernel runs no BPF program of a sampler inside another use of BPF, and drops the sample. */
static void bpf_work(void)
{
	static char value[16384];
	static uint32_t key;
	static union bpf_attr create, update;
	create.map_type = BPF_MAP_TYPE_ARRAY;
	create.key_size = sizeof(key);
	create.value_size = sizeof(value);
	create.max_entries = 1;
	update.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	update.key = (uintptr_t)&key;
	update.value = (uintptr_t)value;
	for (int64_t end_us = thread_time_us() + budget_us / 2; thread_time_us() < end_us;)
		for (int i = 0; i < 1000; i++)
			syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update));
	second(thread_time_us() + budget_us / 2);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {{"steady", steady},
		      {"periodic", periodic},
		      {"bursty", bursty},
		      {"sleepy", sleepy},
		      {"many-threads", many_threads},
		      {"short-threads", short_threads},
		      {"short-processes", short_processes},
		      {"unwaited", unwaited},
		      {"faults", faults},
		      {"bpf", bpf_work}};
	if (argc < 3)
		return 2;
	budget_us = 1000 * strtoll(argv[2], NULL, 10);
	period_us = argc > 3 ? strtoll(argv[3], NULL, 10) : 1000;
	spent = mmap(NULL, sizeof(*spent), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	puts("ready");
	fflush(stdout);
	getchar();
	_Atomic int64_t user_us = 0, total_us = 0;
	add_usage(RUSAGE_SELF, -1, &user_us, &total_us);
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		if (strcmp(argv[1], shapes[i].name) == 0)
			shapes[i].run();
	add_usage(RUSAGE_SELF, 1, &user_us, &total_us);
	add_usage(RUSAGE_CHILDREN, 1, &user_us, &total_us);
	printf("%jd %jd %jd %jd\n", (intmax_t)spent->first, (intmax_t)spent->second,
	       (intmax_t)(user_us + spent->unwaited_user),
	       (intmax_t)(total_us + spent->unwaited_total));
	return 0;
}
