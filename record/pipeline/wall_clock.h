/* Keeps a timeline for each thread, and holds its stacks until their time is known. */
#ifndef OPKIT_PIPELINE_WALL_CLOCK_H
#define OPKIT_PIPELINE_WALL_CLOCK_H

#include "format/archive/types.h"
#include "format/base/notes.h"
#include "record/pipeline/tasks.h"
#include "record/pipeline/timeline.h"
#include "record/stream/perf_record.h"
#include "record/unwind/stack_tops.h"
#include "record/unwind/unwind.h"

/* A sample whose stack has been walked. */
struct thread_sample {
	uint64_t time_ns, weight;
	uint32_t event;
	int32_t cpu;
	enum opa_state state;
	const struct frame_list *frames;
	enum opa_unwind_status unwind_status;
	bool in_kernel, is_kernel_only;
};

struct wall_clock_owner {
	void *context;
	struct tasks *tasks;
	const struct stack_tops *tops; /* may be NULL */
	struct notes *warnings;
	void (*write)(void *context, struct thread *thread, const struct thread_sample *sample);
	enum opa_unwind_status (*walk_wait)(void *context, struct thread *thread,
					    const struct perf_record *record,
					    struct frame_list *ret);
	/* It changes whenever frames of the process's stacks may have been freed. */
	uint64_t (*count_forgettings)(void *context, const struct process *process);
};

struct wall_clock;

/* Destroy it after the tasks, whose threads it then has ended. It takes NULL. */
struct wall_clock *wall_clock_create(const struct wall_clock_owner *owner,
				     struct timeline_rules rules);
void wall_clock_destroy(struct wall_clock *wall);

/* Call it first for each record. False for one that is of no thread that can be followed. */
bool wall_clock_admits(struct wall_clock *wall, const struct perf_record *record);

/* A thread that is not begun in one of these ways begins with its first record. */
void wall_clock_begin(struct wall_clock *wall, struct thread *thread, enum opa_state state,
		      uint64_t time_ns);
void wall_clock_begin_all(struct wall_clock *wall, uint64_t time_ns);

void wall_clock_note_sample(struct wall_clock *wall, struct thread *thread,
			    const struct thread_sample *sample);
void wall_clock_note_wait(struct wall_clock *wall, struct thread *thread,
			  const struct perf_record *record);
void wall_clock_note_switch(struct wall_clock *wall, struct thread *thread,
			    const struct perf_record *record);
void wall_clock_note_exit(struct wall_clock *wall, struct thread *thread, uint64_t time_ns);
void wall_clock_note_loss(struct wall_clock *wall, const struct perf_record *record);

/* Writes the waits that go on, up to a time whose records have all been noted. */
void wall_clock_write_until(struct wall_clock *wall, uint64_t time_ns, bool all);
void wall_clock_summarize(const struct wall_clock *wall, struct notes *notes);

#endif
