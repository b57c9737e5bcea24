#include "tools/opview/recursion.h"

void folder_fold(struct folder *folder)
{
	struct step *steps = folder->steps.items;
	size_t kept = 0, last_new = 0;
	folder->stacks++;
	for (size_t i = 0; i < folder->steps.count; i++) {
		uint32_t key = steps[i].key;
		uint64_t call = map_pair(kept ? steps[kept - 1].key : UINT32_MAX, key);
		uint32_t *position = array_slot(&folder->position_of_key, key);
		if (map_get(&folder->stack_by_call, call).number != folder->stacks) {
			map_put_number(&folder->stack_by_call, call, folder->stacks);
			last_new = kept;
		} else if (*position >= last_new && *position < kept &&
			   steps[*position].key == key) {
			kept = *position;
		}
		*position = (uint32_t)kept;
		steps[kept++] = steps[i];
	}
	folder->steps.count = kept;
}

void folder_deinit(struct folder *folder)
{
	array_deinit(&folder->steps);
	map_deinit(&folder->stack_by_call);
	array_deinit(&folder->position_of_key);
}
