#include "record/events/open_error.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "record/os/host.h"

enum {
	OTHER_DESCRIPTORS = 64,
	SMALL_FILE = 4096,
};

static struct error *not_permitted(const char *verb, int errnum)
{
	int64_t paranoid;
	if (!host_kernel_setting("perf_event_paranoid", &paranoid) && errnum == ENOSYS)
		return error_create("cannot %s: this kernel has no perf_event_open; use one built "
				    "with CONFIG_PERF_EVENTS, outside any sandbox that hides it",
				    verb);
	/* The kernel's own check answers EACCES. Container runtimes' filters choose the other two.
	 */
	if (errnum != EACCES && prctl(PR_GET_SECCOMP) > 0)
		return error_create(
			"cannot %s: a seccomp filter blocks perf_event_open; allow that call "
			"(in Docker: --cap-add PERFMON), or %s from outside the sandbox",
			verb, verb);
	/* These levels are Debian's and Ubuntu's own, and they ask for the older capability. */
	if (paranoid > 2)
		return error_create("cannot %s: kernel.perf_event_paranoid is %" PRId64
				    ", which forbids sampling to ordinary users, even with "
				    "CAP_PERFMON; run as root or with CAP_SYS_ADMIN, or allow it "
				    "with: sudo sysctl kernel.perf_event_paranoid=2",
				    verb, paranoid);
	return error_create(
		"cannot %s: perf_event_open: %s, although kernel.perf_event_paranoid "
		"allows it; a security policy (seccomp, SELinux, AppArmor) must allow it too",
		verb, strerror(errnum));
}

static struct error *too_many_files(const char *verb, uint64_t needed)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	uint64_t most = file_try_read("/proc/sys/fs/nr_open", SMALL_FILE, &text)
				? strtoull((const char *)text.items, NULL, 10)
				: UINT64_MAX;
	if (needed > most)
		return error_create("cannot %s: too many open files; it takes %" PRIu64
				    ", and fs.nr_open allows %" PRIu64
				    "; as root, operf -p or --cgroup needs far fewer",
				    verb, needed, most);
	struct rlimit limit;
	bool is_above_hard_limit = getrlimit(RLIMIT_NOFILE, &limit) == 0 && needed > limit.rlim_max;
	return error_create(
		"cannot %s: too many open files; %sraise the limit with: ulimit -n %" PRIu64, verb,
		is_above_hard_limit && geteuid() ? "as root, or in limits.conf, " : "", needed);
}

struct error *open_error_explain(const char *verb, int errnum, size_t event_count)
{
	switch (errnum) {
	case EACCES:
	case EPERM:
	case ENOSYS:
		return not_permitted(verb, errnum);
	case EMFILE:
		return too_many_files(verb, event_count + OTHER_DESCRIPTORS);
	case EINVAL:
	case E2BIG:
	case EOPNOTSUPP:
	case ENOENT:
		return error_create(
			"cannot %s: perf_event_open: %s; this kernel lacks a feature that "
			"opkit needs, so use Linux 5.10 or later, not an emulation of it",
			verb, strerror(errnum));
	default:
		return error_create("cannot %s: perf_event_open: %s", verb, strerror(errnum));
	}
}

struct error *open_error_explain_by_cpu(int errnum, size_t event_count)
{
	int64_t paranoid;
	if (errnum == EACCES && host_kernel_setting("perf_event_paranoid", &paranoid) &&
	    paranoid > 0 && paranoid <= 2)
		return error_create("cannot record whole CPUs: that takes root, CAP_PERFMON, or "
				    "kernel.perf_event_paranoid at 0 or less, and it is %" PRId64
				    "; -p PID records your own processes",
				    paranoid);
	return open_error_explain("record", errnum, event_count);
}

struct error *open_error_explain_attach(int errnum, uint32_t pid, size_t event_count)
{
	if (errnum == EACCES || errnum == EPERM)
		return error_create("cannot record process %u: it is another user's, or has "
				    "changed its privileges; that takes root or CAP_PERFMON",
				    pid);
	return open_error_explain("record", errnum, event_count);
}

struct error *open_error_explain_mmap(int errnum, size_t least_bytes)
{
	if (errnum != EPERM)
		return error_create("cannot record: cannot map the sample buffers: %s",
				    strerror(errnum));
	return error_create(
		"cannot record: the locked memory for sample buffers is used up, perhaps by "
		"another profiler; raise the limit with: ulimit -l %zu",
		least_bytes / 1024);
}
