/* A library whose one hot function is named by -DHOT. That function is local, and follows an idle
 * one. */
#include "spin.h"

#ifndef HOT
#define HOT plugin_hot
#endif

void plugin_idle(void);
void plugin_run(long ms);

void plugin_idle(void)
{
	STAY();
}

KEPT static void HOT(long ms)
{
	SPIN_MS(ms);
}

void plugin_run(long ms)
{
	HOT(ms);
	STAY();
}
