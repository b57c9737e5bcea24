#include "record/os/cpu_time.h"

#include <fcntl.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"

enum {
	MAX_STAT_SIZE = 64 << 10,
	STEAL_COLUMN = 8,
};

static struct cpu_time time_of_parts(int64_t user_ns, int64_t kernel_ns)
{
	return (struct cpu_time){{user_ns + kernel_ns, user_ns, kernel_ns}};
}

static struct cpu_time time_of_ticks(struct proc_ticks ticks)
{
	return time_of_parts((int64_t)ticks.user * CPU_TICK_NS,
			     (int64_t)ticks.kernel * CPU_TICK_NS);
}

bool cpu_time_total_of_process(uint32_t pid, struct process_time *ret)
{
	clockid_t clock;
	struct timespec time;
	if (!pid || pid > INT32_MAX || clock_getcpuclockid((pid_t)pid, &clock) != 0 ||
	    clock_gettime(clock, &time) != 0)
		return false;
	*ret = (struct process_time){.own.ns[CPU_TOTAL] = (int64_t)timespec_to_ns(time)};
	return true;
}

bool cpu_time_of_process(uint32_t pid, struct process_time *ret)
{
	if (!cpu_time_total_of_process(pid, ret))
		return false;
	struct proc_stat stat;
	/* With hidepid, /proc may refuse a process whose clock we can read. */
	if (!proc_read_process_stat(pid, &stat))
		return false;
	int64_t total_ns = ret->own.ns[CPU_TOTAL];
	*ret = (struct process_time){time_of_ticks(stat.own), time_of_ticks(stat.children)};
	ret->own.ns[CPU_TOTAL] = total_ns;
	return true;
}

bool cpu_time_of_cgroup(const char *path, struct cpu_time *ret)
{
	static const char *const keys[] = {[CPU_TOTAL] = "usage_usec ",
					   [CPU_USER] = "user_usec ",
					   [CPU_KERNEL] = "system_usec "};
	AUTO_FREE char *stat_path = mem_printf("%s/cpu.stat", path);
	AUTO(buffer_deinit) struct buffer text = {0};
	if (!file_try_read(stat_path, MAX_STAT_SIZE, &text))
		return false;
	for (int mode = 0; mode < CPU_MODES; mode++) {
		const char *line = strstr((const char *)text.items, keys[mode]);
		if (!line)
			return false;
		ret->ns[mode] = 1000 * strtoll(line + strlen(keys[mode]), NULL, 10);
	}
	return true;
}

int64_t cpu_time_stolen_ns(void)
{
	/* The first line is "cpu USER NICE ...", for the whole machine. */
	char text[256] = "";
	AUTO_CLOSE int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return 0;
	char *next = text + strcspn(text, " ");
	int64_t ticks = 0;
	for (int column = 0; column < STEAL_COLUMN; column++)
		ticks = strtoll(next, &next, 10);
	return ticks * CPU_TICK_NS;
}
