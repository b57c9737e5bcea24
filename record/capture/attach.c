#include "record/capture/attach.h"

#include <errno.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "record/bpf/sampling.h"
#include "record/events/open_error.h"
#include "record/os/proc_files.h"

/*
 * A new thread inherits its creator's events, so another look is needed only for those whose
 * creator we had not reached. A busy process shows new threads at every look.
 */
enum {
	MAX_LOOKS = 8
};

struct attachment {
	struct event_set_list sets;
	struct notes *notes;
	struct map seen_threads;
};

/* 0, or the kernel's errno. */
static int attach_thread(const struct event_set_list *sets, uint32_t tid)
{
	array_for_each(set, sets)
		if (!event_set_add(*set, (int)tid, 0))
			return errno;
	return 0;
}

static void list_new_threads(const struct attachment *attachment, uint32_t pid, struct id_list *ret)
{
	size_t kept = ret->count;
	proc_list_threads(pid, ret);
	for (size_t i = kept; i < ret->count; i++)
		if (!map_get(&attachment->seen_threads, ret->items[i]).number)
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
}

/* 0, ESRCH if no thread was left to attach to, or the kernel's refusal. */
static int attach_process(struct attachment *attachment, uint32_t pid)
{
	AUTO(id_list_deinit) struct id_list threads = {0};
	list_new_threads(attachment, pid, &threads);
	int outcome = ESRCH;
	array_for_each(tid, &threads)
		map_put_number(&attachment->seen_threads, *tid, true);
	array_for_each(tid, &threads) {
		int errnum = attach_thread(&attachment->sets, *tid);
		if (errnum && errnum != ESRCH)
			return errnum;
		outcome = errnum ? outcome : 0;
	}
	return outcome;
}

static size_t count_threads(const struct id_list *pids)
{
	AUTO(id_list_deinit) struct id_list threads = {0};
	array_for_each(pid, pids)
		proc_list_threads(*pid, &threads);
	return threads.count;
}

static struct error *look_once(struct attachment *attachment, const struct id_list *pids,
			       bool is_first)
{
	AUTO(id_list_deinit) struct id_list family = {0};
	array_for_each(pid, pids)
		array_push(&family, *pid);
	proc_add_descendants(&family);
	for (size_t i = 0; i < family.count; i++) {
		uint32_t pid = family.items[i];
		bool is_given = i < pids->count;
		int errnum = attach_process(attachment, pid);
		if (errnum == ESRCH && is_given && is_first)
			return error_create("cannot record: there is no process %u", pid);
		if (!is_given && (errnum == EACCES || errnum == EPERM)) {
			notes_add(attachment->notes,
				  "warning: descendant %u is another user's, or has changed its "
				  "privileges; its time is " OPA_UNSAMPLED_NAME,
				  pid);
		} else if (errnum && errnum != ESRCH) {
			array_for_each(set, &attachment->sets)
				event_set_close(*set);
			return open_error_explain_attach(
				errnum, pid, attachment->sets.count * (count_threads(&family) + 2));
		}
	}
	return NULL;
}

struct error *attach_processes(const struct event_set_list *sets, const struct id_list *pids,
			       struct notes *notes)
{
	struct attachment attachment = {.notes = notes};
	array_for_each(set, sets)
		if ((*set)->attr.inherit)
			array_push(&attachment.sets, *set);
	struct error *error = NULL;
	size_t seen_before = attachment.sets.count ? SIZE_MAX : 0;
	for (int look = 0;
	     !error && look < MAX_LOOKS && attachment.seen_threads.count != seen_before; look++) {
		seen_before = attachment.seen_threads.count;
		error = look_once(&attachment, pids, look == 0 && notes);
	}
	map_deinit(&attachment.seen_threads);
	array_deinit(&attachment.sets);
	return error;
}

size_t attach_count_threads(const struct target *target)
{
	if (target->kind != TARGET_PROCESSES)
		return target->kind == TARGET_COMMAND;
	AUTO(id_list_deinit) struct id_list family = {0};
	target_list_running(target, &family);
	return count_threads(&family);
}

void attach_members(struct program_state *state, const struct target *target)
{
	array_for_each(pid, &target->pids)
		members_add(state, *pid);
	bool has_grown = target->kind == TARGET_PROCESSES;
	for (int look = 0; has_grown && look < MAX_LOOKS; look++) {
		AUTO(id_list_deinit) struct id_list family = {0};
		target_list_running(target, &family);
		has_grown = false;
		array_for_each(pid, &family) {
			has_grown |= !members_hold(state, *pid);
			members_add(state, *pid);
		}
	}
}
