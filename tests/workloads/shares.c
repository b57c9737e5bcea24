/* main -> outer -> middle -> sixty, thirty and ten, in those shares. The argument is milliseconds.
 */
#include <stdlib.h>

#include "spin.h"

KEPT static void sixty(long ms)
{
	SPIN_MS(ms * 6 / 10); /* line: sixty */
}

KEPT static void thirty(long ms)
{
	SPIN_MS(ms * 3 / 10); /* line: thirty */
}

KEPT static void ten(long ms)
{
	SPIN_MS(ms / 10); /* line: ten */
}

KEPT static void middle(long ms)
{
	sixty(ms);  /* line: call sixty */
	thirty(ms); /* line: call thirty */
	ten(ms);
	STAY();
}

KEPT static void outer(long ms)
{
	middle(ms); /* line: call middle */
	STAY();
}

int main(int argc, char **argv)
{
	outer(argc > 1 ? strtol(argv[1], NULL, 10) : 1000);
	return 0;
}
