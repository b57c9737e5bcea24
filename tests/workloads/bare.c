/* Needs no C library, so that it builds for 32-bit x86 anywhere. Two functions work 3 to 1. */
__attribute__((noinline)) static void three(void)
{
	for (unsigned i = 0; i < 600000000; i++)
		__asm__ volatile("");
}

__attribute__((noinline)) static void one(void)
{
	for (unsigned i = 0; i < 200000000; i++)
		__asm__ volatile("");
}

void begin(void);

void begin(void)
{
	three();
	one();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
