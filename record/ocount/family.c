#include "record/ocount/family.h"

#include "format/base/memory.h"
#include "record/os/proc_files.h"

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void ids_make_set(struct id_list *ids)
{
	array_sort(ids, compare_ids);
	size_t kept = 0;
	array_for_each(id, ids)
		if (!kept || *id != ids->items[kept - 1])
			ids->items[kept++] = *id;
	ids->count = kept;
}

bool id_set_has(const struct id_list *set, uint32_t id)
{
	return set->count && bsearch(&id, set->items, set->count, sizeof(id), compare_ids);
}

bool thread_is_alive(uint32_t tid)
{
	struct proc_stat stat;
	return proc_read_stat(tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

/* Its first thread may end before the others. */
bool process_is_alive(uint32_t pid)
{
	if (thread_is_alive(pid))
		return true;
	AUTO(id_list_deinit) struct id_list tids = {0};
	proc_list_threads(pid, &tids);
	return tids.count > 1;
}

void family_list_threads(const struct id_list *pids, struct id_list *set_ret)
{
	AUTO(id_list_deinit) struct id_list family = {0};
	array_for_each(pid, pids)
		array_push(&family, *pid);
	proc_add_descendants(&family);
	set_ret->count = 0;
	array_for_each(pid, &family)
		proc_list_threads(*pid, set_ret);
	ids_make_set(set_ret);
}
