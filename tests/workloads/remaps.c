/*
 * Moves code with mremap, of which the kernel reports nothing. The arguments are what to do, in
 * turn. At the end it prints the milliseconds of CPU time in the library and in the moved code.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum {
	PAGE = 4096,
	ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC,
};

/* With -DNAME=name and -DSTRING='"name"', this file is the library. */
#ifdef NAME
void NAME(long rounds);
void NAME(long rounds)
{
	SPIN_ROUNDS(rounds);
}
extern __typeof__(NAME) count_down __attribute__((weak, alias(STRING)));
#else

/* The linker marks the start of a section that is named like this. */
extern char __start_own_page[]; /* NOLINT(bugprone-reserved-identifier,cert-*) */

KEPT __attribute__((section("own_page"), aligned(PAGE))) static void own(long rounds)
{
	SPIN_ROUNDS(rounds);
}

static union {
	char *addr;
	void (*run)(long rounds);
} entry;
static void *library;
static char *source;

static size_t entry_offset(void)
{
	return (uintptr_t)entry.addr % PAGE;
}

static char *checked(void *addr)
{
	if (addr == MAP_FAILED)
		abort();
	return addr;
}

static char *map_anonymous(void)
{
	return checked(mmap(NULL, PAGE, ANY_ACCESS, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void move_source(void)
{
	checked(mremap(source, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		       entry.addr - entry_offset()));
}

static int64_t run_us(long ms)
{
	int64_t start = thread_time_us();
	while (thread_time_us() - start < 1000 * ms)
		entry.run(300000);
	return thread_time_us() - start;
}

static void prepare(const char *word, const char *argument)
{
	/* dec %rdi; jnz back; ret */
	static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
	if (strcmp(word, "open") == 0) {
		library = dlopen(argument, RTLD_NOW);
		entry.addr = dlsym(library, "count_down");
	} else if (strcmp(word, "close") == 0) {
		dlclose(library);
	} else if (strcmp(word, "own") == 0) {
		entry.run = own;
	} else if (strcmp(word, "copy") == 0) {
		source = memcpy(map_anonymous(), __start_own_page, PAGE);
	} else if (strcmp(word, "generate") == 0) {
		source = map_anonymous();
		memcpy(source + entry_offset(), count_down, sizeof(count_down));
	} else if (strcmp(word, "map") == 0) {
		source = checked(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				      open(argument, O_RDONLY), PAGE));
	} else if (strcmp(word, "elsewhere") == 0) {
		entry.addr = (char *)0x200000000 + entry_offset();
	} else if (strcmp(word, "move") == 0) {
		move_source();
	}
}

int main(int argc, char **argv)
{
	int64_t in_library = 0, in_moved = 0;
	for (int i = 1; i < argc; i++) {
		prepare(argv[i], argv[i + 1]);
		if (strcmp(argv[i], "run") == 0)
			*(source ? &in_moved : &in_library) +=
				run_us(strtol(argv[i + 1], NULL, 10));
		if (strcmp(argv[i], "pause") == 0 && dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0)
			getchar();
	}
	printf("%jd %jd\n", (intmax_t)in_library / 1000, (intmax_t)in_moved / 1000);
	return 0;
}

/* Nothing else may share own's page. */
__asm__(".pushsection own_page, \"ax\"; .subsection 1; .balign 4096; .popsection");
#endif
