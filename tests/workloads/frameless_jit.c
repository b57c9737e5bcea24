/*
 * Runs generated code that has no frame pointer, from memory or from a
 * file that the argument names. A jitdump has its name, and in the first case its unwind rules.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* sub $SIZE, %rsp; again: dec %rdi; jnz again; add $SIZE, %rsp; ret */
static uint8_t bare[] = {0x48, 0x83, 0xec, 0,    0x48, 0xff, 0xcf,
			 0x75, 0xfb, 0x48, 0x83, 0xc4, 0,    0xc3};
/* push %rbp; mov %rsp, %rbp; the loop; pop %rbp; ret */
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static FILE *dump;

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t type, size_t size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	put(type | (16 + size) << 32, 8);
	put((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, 8);
}

static void put_unwinding(uint8_t frame_size)
{
	static const uint8_t common[] = {20, 0,    0,  0, 0,    0,    0, 0, 1,    'z', 'R', 0,
					 1,  0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1,   0,   0};
	const uint8_t rules[] = {0, 0x44, 0x0e, (uint8_t)(frame_size + 8), 0x49, 0x0e, 8, 0};
	begin_record(4, 24 + 48);
	put(48, 8);
	put(0, 8);
	put(0, 8);
	fwrite(common, sizeof(common), 1, dump);
	put(20 | (uint64_t)28 << 32, 8);
	put((uint64_t) - (16 + 32), 4);
	put(sizeof(bare), 4);
	fwrite(rules, sizeof(rules), 1, dump);
}

static void put_load(const char *name, const uint8_t *code, size_t size)
{
	begin_record(0, 40 + strlen(name) + 1 + size);
	const uint64_t fields[] = {0, (uintptr_t)code, (uintptr_t)code, size, 0};
	fwrite(fields, sizeof(fields), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, size, 1, dump);
	fflush(dump);
}

static __attribute__((noinline)) void enter(void *code)
{
	void (*loop)(long);
	memcpy(&loop, &code, sizeof(loop));
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
		loop(1000000);
}

int main(int argc, char **argv)
{
	char path[32];
	snprintf(path, sizeof(path), "jit-%d.dump", (int)getpid());
	dump = fopen(path, "w+");
	if (!dump ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return 1;
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62};
	fwrite(header, sizeof(header), 1, dump);
	int fd = argc > 1 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
	if (fd >= 0 && write(fd, framed, sizeof(framed)) < 0)
		return 1;
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
	/* The same address gets another frame. */
	for (uint8_t frame_size = 24; frame_size <= 56; frame_size += 32) {
		bare[3] = bare[12] = frame_size;
		if (fd < 0) {
			memcpy(code, bare, sizeof(bare));
			put_unwinding(frame_size);
		}
		put_load("generated", code, fd < 0 ? sizeof(bare) : sizeof(framed));
		enter(code);
	}
	return 0;
}
