#include "tools/optop/task_rows.h"

#include <inttypes.h>

#include "format/archive/types.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "tools/optop/rows.h"
#include "tools/query/load/loader.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/profile.h"

struct lister {
	struct state *state;
	struct map row_by_id;
};

static uint64_t row_of(struct lister *lister, const struct opa_task *task)
{
	struct state *state = lister->state;
	bool is_thread = state_page(state)->kind == PAGE_THREADS;
	uint64_t id = is_thread ? task->tid : task->pid;
	if (!map_get(&lister->row_by_id, id).number) {
		map_put_number(&lister->row_by_id, id, state->rows.count);
		array_push(&state->rows, (struct row){.number = id + 1});
	}
	uint64_t row = map_get(&lister->row_by_id, id).number;
	/* The latest name is the one that it goes by. */
	AUTO_FREE char *text = is_thread ? mem_printf("%7" PRIu64 "  %s (%s)", id,
						      task->thread_name, task->process_name)
					 : mem_printf("%7" PRIu64 "  %s", id, task->process_name);
	state->rows.items[row].text = arena_printable(&state->row_arena, text);
	return row;
}

static void on_sample(void *context, const struct replayed_sample *sample)
{
	struct lister *lister = context;
	struct state *state = lister->state;
	if (sample->event != state->loaded->profile.classes.items[state_column(state)].event)
		return;
	uint64_t *row = task_memo_get(sample->memo, sizeof(*row));
	if (!*row)
		*row = row_of(lister, sample->stored->task);
	cost_add(&state->rows.items[*row].right,
		 cost_of_sample(sample->stored->weight, sample->event->stored.is_elapsed));
}

void task_rows_list(struct state *state)
{
	bool is_thread = state_page(state)->kind == PAGE_THREADS;
	rows_set_headings(state, "", "Total", is_thread ? "Thread" : "Process");
	array_push(&state->rows, (struct row){.right = state->view.totals[state_column(state)],
					      .text = "    all"});
	struct lister lister = {state, {0}};
	struct error *error = loader_replay(
		state->loaded->loader, &state->view,
		&(struct replay){.on_sample = on_sample, .listener.context = &lister});
	map_deinit(&lister.row_by_id);
	size_t kept = 1;
	for (size_t i = 1; i < state->rows.count; i++)
		if (rows_search_finds(state, state->rows.items[i].text))
			state->rows.items[kept++] = state->rows.items[i];
	state->rows.count = kept;
	rows_sort(state, 1);
	if (error)
		rows_add_text(state, error->message);
	error_destroy(error);
}
