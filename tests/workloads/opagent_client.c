/*
 * A client of libopagent that obeys a command a line, and answers with a status, errno and its pid.
 * It declares OProfile's interface itself, as a program built before opkit would have it.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

void *op_open_agent(void);
int op_close_agent(void *agent);
int op_write_native_code(void *agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);
int op_write_debug_line_info(void *agent, const void *code, size_t count,
			     const struct debug_line_info *entries);
int op_unload_native_code(void *agent, uint64_t vma);
int op_major_version(void);
int op_minor_version(void);

enum {
	THREADS = 4,
	LOADS_A_THREAD = 500,
};

static struct {
	void *agent;
	uint8_t copy[1 << 20]; /* byte N is N modulo 251 */
} state;

static const char *next_word(void)
{
	const char *word = strtok(NULL, " \n");
	return word ? word : "";
}

static unsigned long next_number(void)
{
	return strtoul(next_word(), NULL, 0);
}

/* An offset into the copy, or "null". */
static const void *next_code(void)
{
	const char *word = next_word();
	return strcmp(word, "null") == 0 ? NULL : state.copy + strtoul(word, NULL, 0);
}

static int open_agent(void)
{
	state.agent = op_open_agent();
	return state.agent ? 0 : -1;
}

static int close_agent(void)
{
	void *agent = state.agent;
	state.agent = NULL;
	return op_close_agent(agent);
}

/* NAME ADDRESS CODE SIZE */
static int load(void)
{
	const char *name = next_word();
	uint64_t address = next_number();
	const void *code = next_code();
	return op_write_native_code(state.agent, name, address, code, (unsigned int)next_number());
}

/* CODE, then for each entry ADDRESS LINE FILE, where the file may be "null" */
static int lines(void)
{
	const void *code = next_code();
	struct debug_line_info entries[16];
	size_t count = 0;
	for (; count < 16 && (entries[count].vma = next_number()); count++) {
		entries[count].lineno = (unsigned int)next_number();
		const char *file = next_word();
		entries[count].filename = strcmp(file, "null") == 0 ? NULL : file;
	}
	return op_write_debug_line_info(state.agent, code, count, entries);
}

static int unload(void)
{
	return op_unload_native_code(state.agent, next_number());
}

/* Each function has its address as its name and as its line. */
static void *compile_many(void *code)
{
	void *agent = op_open_agent();
	unsigned int thread = (unsigned int)((uint8_t *)code - state.copy);
	for (unsigned int i = 0; i < LOADS_A_THREAD; i++) {
		unsigned int address = 16 * (1 + thread * LOADS_A_THREAD + i);
		char name[16];
		snprintf(name, sizeof(name), "%u", address);
		struct debug_line_info entry = {address, address, "many.js"};
		if (op_write_native_code(agent, name, address, code, 16) != 0 ||
		    op_write_debug_line_info(agent, code, 1, &entry) != 0)
			abort();
	}
	op_close_agent(agent);
	return NULL;
}

static int run_threads(void)
{
	pthread_t threads[THREADS];
	for (size_t i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, compile_many, state.copy + i) != 0)
			abort();
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

/* The child takes over until it is told to exit, which the parent then answers. */
static int fork_and_wait(void)
{
	pid_t child = fork();
	if (child <= 0)
		return child;
	int status;
	return waitpid(child, &status, 0) == child && status == 0 ? 0 : -1;
}

static int exit_now(void)
{
	_exit(0);
}

/* FD PATH: closes a descriptor that is not ours, and opens a new file in its place. */
static int reuse_descriptor(void)
{
	int fd = (int)next_number();
	close(fd);
	return dup2(open(next_word(), O_RDWR | O_CREAT | O_EXCL, 0600), fd) == fd ? 0 : -1;
}

static int obey(const char *name)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} commands[] = {
		{"open", open_agent},    {"close", close_agent}, {"load", load},
		{"lines", lines},        {"unload", unload},     {"threads", run_threads},
		{"fork", fork_and_wait}, {"exit", exit_now},     {"reuse", reuse_descriptor},
	};
	for (size_t i = 0; name && i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strcmp(name, commands[i].name) == 0)
			return commands[i].run();
	abort();
}

int main(void)
{
	if (op_major_version() != 1 || op_minor_version() != 0)
		return 1;
	for (size_t i = 0; i < sizeof(state.copy); i++)
		state.copy[i] = (uint8_t)(i % 251);
	char line[1024];
	while (fgets(line, sizeof(line), stdin)) {
		errno = 0;
		int status = obey(strtok(line, " \n"));
		printf("%d %d %d\n", status, status ? errno : 0, (int)getpid());
		fflush(stdout);
	}
	return 0;
}
