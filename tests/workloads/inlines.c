/* main -> container -> [wrapper] -> [core]: 75% in the inlined core, 25% in the container itself.
 */
#include "spin.h"

INLINED void core(void)
{
	SPIN_MS(300); /* line: core */
}

INLINED void wrapper(void)
{
	core(); /* line: inline core */
}

KEPT static void container(void)
{
	wrapper();    /* line: inline wrapper */
	SPIN_MS(100); /* line: container */
}

int main(void)
{
	container();
	return 0;
}
