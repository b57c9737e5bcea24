/* Things that go on in a server. Each prints its pid, and starts when a line or the end of input
 * comes. */
#include <linux/bpf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static struct {
	pthread_barrier_t go;
	long ms;
	_Atomic int is_over;
} server;

static void wait_for_start(void)
{
	dprintf(STDOUT_FILENO, "%d\n", (int)getpid());
	getchar();
}

KEPT static void steady_work(void)
{
	SPIN_MS(server.ms);
}

static void *steady(void *unused)
{
	prctl(PR_SET_NAME, "steady");
	pthread_barrier_wait(&server.go);
	steady_work();
	return unused;
}

static void *fleeting(void *unused)
{
	usleep(1000);
	return unused;
}

static void *churn(void *unused)
{
	for (pthread_t thread;
	     !server.is_over && pthread_create(&thread, NULL, fleeting, NULL) == 0;)
		pthread_join(thread, NULL);
	return unused;
}

/* COUNT MS: half of the threads exist before the start, while another keeps making short ones. */
static void threads(long count)
{
	pthread_t churner, *all = calloc((size_t)count, sizeof(*all));
	pthread_barrier_init(&server.go, NULL, (unsigned)count + 1);
	pthread_create(&churner, NULL, churn, NULL);
	for (long i = 0; i < count; i++) {
		if (i == count / 2)
			wait_for_start();
		pthread_create(&all[i], NULL, steady, NULL);
	}
	pthread_barrier_wait(&server.go);
	for (long i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	server.is_over = 1;
	pthread_join(churner, NULL);
	free(all);
}

/* COUNT MS PROGRAM: short processes, of which every other one runs the program. */
static void storm(long count, char *program, char *ms)
{
	wait_for_start();
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			if (i % 2)
				execv(program, (char *[]){program, (char[]){"quick"}, (char[]){"0"},
							  ms, NULL});
			steady_work();
			_exit(0);
		}
		wait(NULL);
	}
}

KEPT static void touch_pages(long count)
{
	char *pages =
		mmap(NULL, (size_t)count * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, (size_t)count * 4096, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		pages[i * 4096] = 1;
}

static int load_program(const char *name)
{
	static struct bpf_insn code[2000];
	for (size_t i = 0; i < 2000; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 77};
	code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 3};
	code[1999] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	union bpf_attr load;
	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = 2000;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

static void run_program(int fd)
{
	static const char packet[64];
	union bpf_attr run;
	for (int64_t end = thread_time_us() + 1000 * server.ms; thread_time_us() < end;) {
		memset(&run, 0, sizeof(run));
		run.test.prog_fd = (uint32_t)fd;
		run.test.data_in = (uintptr_t)packet;
		run.test.data_size_in = sizeof(packet);
		run.test.repeat = 1000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) != 0)
			exit(1);
	}
	close(fd);
}

/* One BPF program is loaded before the start, and one after the first has gone. */
static void bpf_programs(void)
{
	int early = load_program("early");
	if (early < 0)
		exit(1);
	wait_for_start();
	run_program(early);
	run_program(load_program("late"));
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	long count = strtol(argv[2], NULL, 10);
	server.ms = strtol(argv[3], NULL, 10);
	if (strcmp(argv[1], "threads") == 0) {
		threads(count);
	} else if (strcmp(argv[1], "storm") == 0) {
		storm(count, argv[4], argv[3]);
	} else if (strcmp(argv[1], "bpf") == 0) {
		bpf_programs();
	} else {
		if (strcmp(argv[1], "quick") != 0)
			wait_for_start();
		touch_pages(count);
		steady_work();
	}
	STAY();
	return 0;
}
