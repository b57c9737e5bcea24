/* For lli. Nearly all of its time goes to one line, which has other lines' code on both sides. */
static volatile unsigned long sink;

#define STIR (sink = sink * 3 + 1, sink = sink * 5 + 2, sink = sink * 7 + 3, sink = sink * 9 + 4)
#define SPIN(rounds) for (long i = 0; i < (rounds); i++, sink += 3)

int main(void)
{
	STIR;
	SPIN(100000000); /* line: loop */
	STIR;
	return 0;
}
