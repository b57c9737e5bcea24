/* The C half of c.go. */
void calledBack(void);
void c_leaf(void);
void c_middle(void);

/* Like much optimized code, it has other uses for the frame pointer. */
__attribute__((noinline)) void c_leaf(void)
{
#if defined(__x86_64__) && !defined(KEEP_FRAME_POINTER)
	__asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#endif
	for (volatile int i = 0; i < 200000; i++)
		continue;
}

void c_middle(void)
{
	calledBack();
	__asm__("");
}
