/* main -> outer -> middle -> leaf, so short that many samples fall on prologues and epilogues. */
#include "spin.h"

KEPT static void leaf(void)
{
	STAY();
}

KEPT static void middle(void)
{
	char room[32];
	__asm__ volatile("" : : "r"(room) : "memory");
	leaf();
	STAY();
}

KEPT static void outer(void)
{
	for (int i = 0; i < 5000000; i++)
		middle();
}

int main(void)
{
	outer();
	return 0;
}
