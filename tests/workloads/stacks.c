/* Stacks that are hard to walk. The argument names one; "plt" also takes milliseconds. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "spin.h"

enum {
	MS = 200
};

static volatile sig_atomic_t handled;

KEPT static void hot(void)
{
	SPIN_MS(MS);
}

KEPT static void handler(int number)
{
	hot();
	handled = number;
}

KEPT static void interrupted(void)
{
	while (!handled)
		continue;
}

KEPT static void wait_for_signal(int flags)
{
	static char other_stack[65536];
	sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
	interrupted();
	STAY();
}

KEPT static void read_clock(void)
{
	struct timespec now;
	for (int64_t end = thread_time_us() + 1000 * MS; thread_time_us() < end;)
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT static void call_library(long ms)
{
	static char text[] = "x";
	/* Few samples fall on a stub's one instruction. */
	for (int64_t end = thread_time_us() + 1000 * ms; thread_time_us() < end;) {
		for (int i = 0; i < 100000; i++) {
			const char *volatile unknown = text;
			__asm__ volatile("" : : "r"(strlen(unknown)));
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): the recursion is what is tested */
KEPT static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		hot();
	STAY();
}

KEPT static void huge_frame(void)
{
	char room[4 << 20];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	hot();
	STAY();
}

KEPT static void large_frame(void)
{
	char room[32 << 10];
	memset(room, 1, sizeof(room));
	__asm__ volatile("" : : "r"(room) : "memory");
	hot();
	STAY();
}

/* NOLINTNEXTLINE(misc-no-recursion): 100 frames of 1 KB */
KEPT static void descend(int depth, void (*leaf)(void))
{
	char room[1 << 10];
	memset(room, 1, sizeof(room));
	if (depth > 1)
		descend(depth - 1, leaf);
	else
		leaf();
	__asm__ volatile("" : : "r"(room) : "memory");
}

KEPT static void left_leaf(void)
{
	SPIN_ROUNDS(100000);
}

KEPT static void right_leaf(void)
{
	SPIN_ROUNDS(100000);
}

KEPT static void left_root(void)
{
	descend(100, left_leaf);
	STAY();
}

KEPT static void right_root(void)
{
	descend(100, right_leaf);
	STAY();
}

/* The two change too often for the ends of a stack to agree, unless they are of one moment. */
KEPT static void take_turns(void)
{
	for (int64_t end = thread_time_us() + 2000 * MS; thread_time_us() < end;) {
		left_root();
		right_root();
	}
}

KEPT static void *grow_deeper(void *unused)
{
	hot();
	large_frame();
	take_turns();
	return unused;
}

/* Memory that can be read goes on above its stack, as it does for a JVM's threads. */
static void run_thread(void)
{
	enum {
		STACK_SIZE = 1 << 20,
		ABOVE = 96 << 10
	};
	char *room = mmap(NULL, STACK_SIZE + 2 * ABOVE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(room, 1, STACK_SIZE + ABOVE);
	pthread_attr_t attr;
	pthread_t thread;
	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, room, STACK_SIZE);
	if (pthread_create(&thread, &attr, grow_deeper, NULL) == 0)
		pthread_join(thread, NULL);
}

KEPT static void realigned(int size)
{
	_Alignas(64) char fixed[64];
	char *varying = __builtin_alloca((size_t)size);
	__asm__ volatile("" : : "r"(fixed), "r"(varying) : "memory");
	hot();
	STAY();
}

KEPT static _Noreturn void never_returns(void)
{
	hot();
	exit(0);
}

KEPT static void ends_in_a_call(void)
{
	never_returns();
}

__attribute__((used)) static void comes_next(void)
{
	abort();
}

KEPT static void make_system_calls(void)
{
	for (int64_t end = thread_time_us() + 1000 * MS; thread_time_us() < end;)
		for (int i = 0; i < 1000; i++)
			getppid();
}

/* With no frame of its own and no tables, it cannot be walked out of. */
KEPT static void run_generated_code(void)
{
#ifdef __aarch64__
	/* mov x9, x29; mov x29, #0; 1: subs x0, x0, #1; b.ne 1b; mov x29, x9; ret */
	static const uint32_t code[] = {0xaa1d03e9, 0xd280001d, 0xf1000400,
					0x54ffffe1, 0xaa0903fd, 0xd65f03c0};
#else
	/* xor %eax,%eax; xchg %rax,%rbp; 1: dec %rdi; jnz 1b; xchg %rax,%rbp; ret */
	static const unsigned char code[] = {0x31, 0xc0, 0x48, 0x95, 0x48, 0xff,
					     0xcf, 0x75, 0xfb, 0x48, 0x95, 0xc3};
#endif
	union {
		void *memory;
		void (*run)(long rounds);
	} page = {mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		       -1, 0)};
	memcpy(page.memory, code, sizeof(code));
	__builtin___clear_cache(page.memory, (char *)page.memory + sizeof(code));
	for (int64_t end = thread_time_us() + 1000 * MS; thread_time_us() < end;)
		page.run(1000000);
}

int main(int argc, char **argv)
{
	const char *which = argc > 1 ? argv[1] : "";
	if (strcmp(which, "signal") == 0)
		wait_for_signal(0);
	if (strcmp(which, "altstack") == 0)
		wait_for_signal(SA_ONSTACK);
	if (strcmp(which, "vdso") == 0)
		read_clock();
	if (strcmp(which, "plt") == 0)
		call_library(argc > 2 ? strtol(argv[2], NULL, 10) : 4 * MS);
	if (strcmp(which, "recursion") == 0)
		recurse(300);
	if (strcmp(which, "large") == 0)
		large_frame();
	if (strcmp(which, "deep") == 0)
		take_turns();
	if (strcmp(which, "thread") == 0)
		run_thread();
	if (strcmp(which, "huge") == 0)
		huge_frame();
	if (strcmp(which, "realigned") == 0)
		realigned(argc * 100);
	if (strcmp(which, "noreturn") == 0)
		ends_in_a_call();
	if (strcmp(which, "syscall") == 0)
		make_system_calls();
	if (strcmp(which, "generated") == 0)
		run_generated_code();
	return 0;
}
