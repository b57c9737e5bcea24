/* Usage: with_capabilities MASK COMMAND... Runs it as an ordinary user who has those, as systemd
 * can. */
#include <linux/capability.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	USER = 1000
};

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	uint64_t mask = strtoull(argv[1], NULL, 0);
	uint32_t low = (uint32_t)mask, high = (uint32_t)(mask >> 32);
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
	if (prctl(PR_SET_KEEPCAPS, 1) || setgid(USER) || setuid(USER) ||
	    syscall(SYS_capset, &header, sets))
		return 125;
	for (int number = 0; number < 64; number++)
		if (mask >> number & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0))
			return 125;
	execvp(argv[2], argv + 2);
	return 127;
}
