#include "record/capture/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "format/base/buffer.h"
#include "format/base/file.h"
#include "record/os/host.h"
#include "record/os/proc_files.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

enum {
	MAX_LIST_SIZE = 64 << 20
};

void target_deinit(struct target *target)
{
	array_deinit(&target->pids);
	if (target->cgroup_path)
		close(target->cgroup_fd);
	free(target->cgroup_path);
}

static struct error *add_process(struct target *target, uint32_t pid)
{
	AUTO(buffer_deinit) struct buffer status = {0};
	uint32_t group = pid;
	if (proc_read(pid, "status", &status))
		proc_status_number(&status, "Tgid", &group);
	if (group != pid)
		return error_create(
			"-p %u: that is a thread of process %u; record the process, and "
			"report on tid:%u",
			pid, group, pid);
	array_for_each(known, &target->pids)
		if (*known == pid)
			return NULL;
	array_push(&target->pids, pid);
	return NULL;
}

struct error *target_add_processes(struct target *target, const char *list)
{
	target->kind = TARGET_PROCESSES;
	AUTO(id_list_deinit) struct id_list pids = {0};
	AUTO_FREE char *bad_word = task_list_parse(list, &pids);
	if (bad_word)
		return error_create("-p %s: give process ids, such as 1234 or 1234,1240", list);
	array_for_each(pid, &pids)
		TRY(add_process(target, *pid));
	return pids.count ? NULL : error_create("-p needs a process id, and this list is empty");
}

static int open_cgroup(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;
	if (fd < 0 || (fstatfs(fd, &system) == 0 && (system.f_type == CGROUP2_SUPER_MAGIC ||
						     system.f_type == CGROUP_SUPER_MAGIC)))
		return fd;
	close(fd);
	return -1;
}

struct error *target_set_cgroup(struct target *target, const char *path)
{
	/* Where both versions are mounted, the first one may have the perf_event controller. */
	static const char *const roots[] = {"", CGROUP_ROOT "/perf_event/", CGROUP_ROOT "/unified/",
					    CGROUP_ROOT "/"};
	if (target->cgroup_path)
		return error_create("--cgroup takes one cgroup: give a parent of those you want");
	target->kind = TARGET_CGROUP;
	for (size_t i = 0; *path && i < COUNT_OF(roots); i++) {
		char *candidate = mem_printf("%s%s", roots[i], path);
		target->cgroup_fd = open_cgroup(candidate);
		if (target->cgroup_fd >= 0) {
			target->cgroup_path = candidate;
			return NULL;
		}
		free(candidate);
	}
	return error_create("--cgroup=%s: no such cgroup can be opened, here or under " CGROUP_ROOT
			    "; /proc/PID/cgroup names that of a process",
			    path);
}

static void list_cgroup(const char *path, struct string_list *below, struct arena *arena,
			struct id_list *ret)
{
	AUTO_FREE char *list_path = mem_printf("%s/cgroup.procs", path);
	AUTO(buffer_deinit) struct buffer list = {0};
	char *next = file_try_read(list_path, MAX_LIST_SIZE, &list) ? (char *)list.items : NULL;
	while (next && *(next += strspn(next, "\n")) >= '0' && *next <= '9') {
		uint32_t pid = (uint32_t)strtoul(next, &next, 10);
		if (pid)
			array_push(ret, pid);
	}
	DIR *directory = opendir(path);
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			array_push(below,
				   arena_take(arena, mem_printf("%s/%s", path, entry->d_name)));
	if (directory)
		closedir(directory);
}

void target_list_running(const struct target *target, struct id_list *ret)
{
	if (target->kind == TARGET_SYSTEM)
		proc_list_processes(ret);
	if (target->kind == TARGET_PROCESSES) {
		array_for_each(pid, &target->pids)
			array_push(ret, *pid);
		proc_add_descendants(ret);
	}
	AUTO(arena_deinit) struct arena arena = {0};
	AUTO(string_list_deinit) struct string_list cgroups = {0};
	if (target->kind == TARGET_CGROUP)
		array_push(&cgroups, target->cgroup_path);
	for (size_t i = 0; i < cgroups.count; i++)
		list_cgroup(cgroups.items[i], &cgroups, &arena, ret);
}
