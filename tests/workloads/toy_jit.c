/*
 * A JIT compiler that makes one loop, at a fixed address. Its arguments are what to do, in turn.
 * With -DWITH_AGENT it also tells libopagent.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifdef WITH_AGENT
#include <opagent.h>
#endif

#define AREA ((uint8_t *)0x10000000)

enum {
	PAGE = 4096,
	SLOT_SIZE = 64,
	LOOP_AT = 4,
};

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static struct {
	char **words;
	FILE *dump, *map;
	int is_buffered, has_no_times;
	uint64_t line_shift;
	char buffer[1 << 20];
} jit;

static const char *word(void)
{
	return *jit.words ? *jit.words++ : "";
}

static long number(void)
{
	return strtol(word(), NULL, 0);
}

static uint8_t *slot(void)
{
	return AREA + number() * SLOT_SIZE;
}

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, jit.dump);
}

static void begin_record(uint32_t type, size_t size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	put(type, 4);
	put(16 + size, 4);
	put(jit.has_no_times ? 0 : (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, 8);
}

static void open_dump(void)
{
	char path[32];
	snprintf(path, sizeof(path), "jit-%d.dump", (int)getpid());
	jit.dump = fopen(path, "w+");
	if (!jit.dump ||
	    mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(jit.dump), 0) == MAP_FAILED)
		abort();
	setvbuf(jit.dump, jit.buffer, _IOFBF, sizeof(jit.buffer));
	const uint32_t header[] = {0x4a695444,         1, 40, 62, 0, (uint32_t)getpid(), 0, 0,
				   (uint32_t)number(), 0};
	fwrite(header, sizeof(header), 1, jit.dump);
}

static void open_map(void)
{
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", (int)getpid());
	jit.map = fopen(path, "w");
}

static void dump_load(const char *name, uintptr_t addr, size_t size)
{
	static const char file[] = "toy.src";
	begin_record(2, 16 + 2 * (16 + sizeof(file)));
	put(addr, 8);
	put(2, 8);
	for (uint64_t line = 1; line <= 2; line++) {
		put(addr + jit.line_shift + (line - 1) * LOOP_AT, 8);
		put(line, 8);
		fwrite(file, sizeof(file), 1, jit.dump);
	}
	begin_record(0, 40 + strlen(name) + 1 + size);
	const uint64_t fields[] = {(uint64_t)getpid(), addr, addr, size, 0};
	fwrite(fields, sizeof(fields), 1, jit.dump);
	fwrite(name, strlen(name) + 1, 1, jit.dump);
	fwrite(code, size, 1, jit.dump);
}

static void announce(const char *name, uint8_t *place, size_t size)
{
	if (jit.dump)
		dump_load(name, (uintptr_t)place, size);
	if (jit.map)
		fprintf(jit.map, "%lx %zx %s\n", (unsigned long)place, size, name);
#ifdef WITH_AGENT
	static op_agent_t agent;
	agent = agent ? agent : op_open_agent();
	const struct debug_line_info lines[] = {{(unsigned long)place, 1, "toy.src"},
						{(unsigned long)place + LOOP_AT, 2, "toy.src"}};
	if (op_write_native_code(agent, name, (uintptr_t)place, place, (unsigned)size) != 0 ||
	    op_write_debug_line_info(agent, place, 2, lines) != 0)
		abort();
#endif
}

/* NAME SLOT */
static void load(void)
{
	const char *name = word();
	uint8_t *place = memcpy(slot(), code, sizeof(code));
	announce(name, place, strcmp(name, "empty") == 0 ? 0 : sizeof(code));
}

/* FROM TO */
static void move(void)
{
	uint64_t from = (uintptr_t)slot(), to = (uintptr_t)memcpy(slot(), code, sizeof(code));
	const uint64_t fields[] = {(uint64_t)getpid(), to, from, to, sizeof(code), 0};
	begin_record(1, sizeof(fields));
	fwrite(fields, sizeof(fields), 1, jit.dump);
}

/* SLOT MILLISECONDS */
KEPT static void run(void)
{
	void (*loop)(uint64_t rounds);
	const uint8_t *place = slot();
	memcpy(&loop, &place, sizeof(loop));
	for (int64_t end = thread_time_us() + 1000 * number(); thread_time_us() < end;)
		loop(200000);
}

/* Adds a file's bytes to the dump, or else to the map. */
static void append(void)
{
	FILE *file = fopen(word(), "r");
	for (int byte; file && (byte = getc(file)) != EOF;)
		putc(byte, jit.dump ? jit.dump : jit.map);
	if (file)
		fclose(file);
}

static void grow(void)
{
	mprotect(AREA + PAGE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void buffer(void)
{
	jit.is_buffered = 1;
}

static void drop_times(void)
{
	jit.has_no_times = 1;
}

/* BYTES */
static void shift_lines(void)
{
	jit.line_shift = (uint64_t)number();
}

/* COUNT: the child takes that many of the next words, and the parent the rest. */
static void fork_child(void)
{
	long count = number();
	if (fork() == 0) {
		jit.words[count] = NULL;
		jit.dump = jit.map = NULL;
	} else {
		jit.words += count;
	}
}

static void wait_for_input(void)
{
	dprintf(STDOUT_FILENO, "%d\n", (int)getpid());
	getchar();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*act)(void);
	} steps[] = {{"dump", open_dump},
		     {"map", open_map},
		     {"load", load},
		     {"move", move},
		     {"run", run},
		     {"append", append},
		     {"grow", grow},
		     {"buffer", buffer},
		     {"timeless", drop_times},
		     {"shift", shift_lines},
		     {"pause", wait_for_input},
		     {"fork", fork_child}};
	if (argc < 2 ||
	    mmap(AREA, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
		    AREA ||
	    mprotect(AREA, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return 1;
	for (jit.words = argv + 1; *jit.words;) {
		const char *name = word();
		size_t i = 0;
		while (strcmp(steps[i].name, name) != 0)
			if (++i == sizeof(steps) / sizeof(steps[0]))
				abort();
		steps[i].act();
		if (!jit.is_buffered)
			fflush(NULL);
	}
	wait(NULL);
	return 0;
}
