/* Compiled in several ways into small seeds: PLT stubs, inlining, and a rule with expressions. */
int outside(void *room);
int realigned(unsigned size);
static int chosen(void) __attribute__((ifunc("choose")));

static inline __attribute__((always_inline)) int inlined(void *room)
{
	return outside(room) + outside(0) + chosen();
}

int realigned(unsigned size)
{
	_Alignas(64) char fixed[64];
	return inlined(__builtin_alloca(size)) * outside(fixed);
}

static int leaf(void)
{
	return 1;
}

__attribute__((used)) static int (*choose(void))(void)
{
	return leaf;
}
