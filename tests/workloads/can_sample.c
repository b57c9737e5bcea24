/* Asks the kernel itself whether it lets us sample, so that no fault of operf's can skip a test. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int wants_cycles = argc > 1 && strcmp(argv[1], "cycles") == 0;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = wants_cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
		.config = wants_cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.exclude_kernel = argc == 1 || wants_cycles,
	};
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0)
		return 0;
	perror("perf_event_open");
	return 1;
}
