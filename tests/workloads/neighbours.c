/* hot lies between two large functions that never run, or with -DFAR in a section of its own. */
#include "spin.h"

__attribute__((used)) static void cold_before(void)
{
	__asm__ volatile(".skip 8192, 0x90");
}

#ifdef FAR
__attribute__((section(".far")))
#endif
KEPT static void
hot(void)
{
	SPIN_MS(30);
}

__attribute__((used)) static void cold_after(void)
{
	__asm__ volatile(".skip 8192, 0x90");
}

int main(void)
{
	hot();
	return 0;
}
