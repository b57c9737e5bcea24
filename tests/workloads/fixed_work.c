/* A fixed amount of work in shares of 50, 30 and 20. Arguments: the size, and percent more in
 * `parse`. */
#include <stdlib.h>

#include "spin.h"

KEPT static void parse(long rounds)
{
	SPIN_ROUNDS(rounds);
}

KEPT static void render(long rounds)
{
	SPIN_ROUNDS(rounds);
}

KEPT static void store(long rounds)
{
	SPIN_ROUNDS(rounds);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long extra = strtol(argv[2], NULL, 10);
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		parse(50000 * (100 + extra));
		render(3000000);
		store(2000000);
	}
	return 0;
}
