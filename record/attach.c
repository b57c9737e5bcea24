#include "record/attach.h"

#include <errno.h>

#include "format/base/map.h"
#include "record/proc_files.h"
#include "record/refusal.h"

/*
 * A new thread inherits its creator's events, so another look is needed only for those whose
 * creator we had not reached. A busy process shows new threads at every look.
 */
enum {
	MAX_LOOKS = 8
};

/* A thread that has ended meanwhile is no failure. */
static struct error *attach_thread(struct ring_list *rings, uint32_t pid, uint32_t tid,
				   size_t thread_count, bool *is_attached_ret)
{
	array_for_each(ring, rings) {
		if (ring_add_thread(ring, (pid_t)tid))
			continue;
		if (errno == ESRCH)
			return NULL;
		int refusal = errno;
		size_t needed = rings->count * (thread_count + 1);
		array_for_each(opened, rings)
			ring_drop_threads(opened);
		return refusal_to_attach(refusal, pid, needed);
	}
	*is_attached_ret = true;
	return NULL;
}

static struct error *attach_process(struct ring_list *rings, uint32_t pid, struct map *seen)
{
	bool is_attached = false, found_new = true;
	for (int look = 0; look < MAX_LOOKS && found_new; look++) {
		AUTO(id_list_deinit) struct id_list threads = {0};
		size_t thread_count = seen->count;
		proc_list_threads(pid, &threads);
		found_new = false;
		array_for_each(tid, &threads)
			thread_count += !map_get(seen, *tid).number;
		array_for_each(tid, &threads) {
			if (map_get(seen, *tid).number)
				continue;
			found_new = true;
			map_put_number(seen, *tid, 1);
			TRY(attach_thread(rings, pid, *tid, thread_count, &is_attached));
		}
	}
	return is_attached ? NULL : error_create("cannot record: there is no process %u", pid);
}

struct error *attach_processes(struct ring_list *rings, const struct id_list *pids)
{
	AUTO(map_deinit) struct map seen = {0};
	array_for_each(pid, pids)
		TRY(attach_process(rings, *pid, &seen));
	return NULL;
}
