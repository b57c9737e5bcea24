/* Looks like an interpreter of a version that opkit does not know, and computes for a moment. */
#include <time.h>

#ifdef PYTHON
const unsigned long Py_Version = 0x036300f0;
char PyCode_Type[8], PyEval_EvalFrameEx[8], runtime[8] __asm__("_PyRuntime");
#endif

#ifdef NODE
int major_version __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 1;
const char bulk[9 << 20] = {1};
#endif

static __attribute__((noinline)) void pretend(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		pretend();
	return 0;
}
