/* Calls into libc. Given how far strlen's stub is from its caller, and a count, it faults there. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "spin.h"

enum {
	PAGE = 4096
};

KEPT static void clear(void)
{
	static char room[1 << 20];
	for (int64_t end = thread_time_us() + 60000; thread_time_us() < end;) {
		memset(room, 0, sizeof(room));
		__asm__ volatile("" : : "r"(room) : "memory");
	}
}

/* It starts a page, so that no stub shares one with it. */
KEPT __attribute__((aligned(PAGE))) static size_t call_library(const char *text)
{
	return strlen(text) + 1;
}

/* Without the C library, whose stubs would bring the page back. */
INLINED void drop_page(uintptr_t addr)
{
	long result;
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(SYS_madvise), "D"(addr / PAGE * PAGE), "S"(PAGE), "d"(MADV_DONTNEED)
			 : "rcx", "r11", "memory");
}

KEPT static void fault_on_stub(uintptr_t stub, long rounds)
{
	for (long i = 0; i < rounds; i++) {
		drop_page(stub);
		call_library("text");
		STAY();
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		clear();
	else
		fault_on_stub((uintptr_t)call_library + (uintptr_t)strtol(argv[1], NULL, 10),
			      strtol(argv[2], NULL, 10));
	return 0;
}

/* lld puts the stubs after the code. */
__asm__(".pushsection .text, 1; .balign 4096; .popsection");
