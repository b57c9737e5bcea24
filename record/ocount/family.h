/* Running processes, with their threads and descendants. */
#ifndef OPKIT_OCOUNT_FAMILY_H
#define OPKIT_OCOUNT_FAMILY_H

#include <stdbool.h>

#include "format/base/array.h"

/* Sorts them and drops repeats. */
void ids_make_set(struct id_list *ids);
bool id_set_has(const struct id_list *set, uint32_t id);

/* Replaces the set with all threads of the processes and their descendants, other than ours. */
void family_list_threads(const struct id_list *pids, struct id_list *set_ret);

/* One that has ended but has not been waited for is not alive. */
bool thread_is_alive(uint32_t tid);
bool process_is_alive(uint32_t pid);

#endif
