#include "record/pipeline/wall_clock.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

#include "format/archive/losses.h"
#include "format/base/map.h"
#include "format/elf/function.h"
#include "record/images/image.h"

enum {
	TICK_NS = 1000
};

struct held_stack {
	struct thread_sample sample; /* without its time, weight and state */
	struct frame_list frames;
	uint64_t forgettings;       /* as they stood at its walk */
	struct perf_record *record; /* of a wait, which may have to be walked again */
};

struct timed_thread {
	struct timeline timeline;
	struct held_stack sample, wait;
};

struct wall_clock {
	struct wall_clock_owner owner;
	struct timeline_rules rules;
	struct stretch_list stretches;
	struct image unknown;
	struct frame_list unknown_stack;
	uint32_t own_pid;
	uint64_t now_ns, begun_ns;
	uint64_t total_ns[OPA_STATE_COUNT], unknown_ns;
	bool has_warned;
};

/* Times are stored to the tick, and weights then have fewer digits too. */
static uint64_t to_tick(uint64_t time_ns)
{
	return time_ns - time_ns % TICK_NS;
}

static uint64_t forgettings_of(const struct wall_clock *wall, const struct thread *thread)
{
	return wall->owner.count_forgettings(wall->owner.context, thread->process);
}

static void walk_wait(struct wall_clock *wall, struct thread *thread,
		      const struct perf_record *record)
{
	struct held_stack *held = &thread->timed->wait;
	bool in_kernel = record->sample.kernel_trace;
	held->sample = (struct thread_sample){
		.cpu = OPA_UNKNOWN_CPU,
		.frames = &held->frames,
		.unwind_status =
			wall->owner.walk_wait(wall->owner.context, thread, record, &held->frames),
		.in_kernel = in_kernel,
		.is_kernel_only = in_kernel && !record->sample.register_count};
	held->forgettings = forgettings_of(wall, thread);
}

/* NULL if it is not known, or no longer. */
static const struct thread_sample *stack_of(struct wall_clock *wall, struct thread *thread,
					    enum stretch_stack which)
{
	if (which == STACK_UNKNOWN || !thread->timed)
		return NULL;
	struct held_stack *held =
		which == STACK_OF_WAIT ? &thread->timed->wait : &thread->timed->sample;
	if (held->record && held->forgettings != forgettings_of(wall, thread))
		walk_wait(wall, thread, held->record);
	return held->forgettings == forgettings_of(wall, thread) ? &held->sample : NULL;
}

static void write_stretches(struct wall_clock *wall, struct thread *thread)
{
	const struct thread_sample unknown = {
		.cpu = OPA_UNKNOWN_CPU, .frames = &wall->unknown_stack, .is_kernel_only = true};
	array_for_each(stretch, &wall->stretches) {
		const struct thread_sample *known = stack_of(wall, thread, stretch->stack);
		struct thread_sample sample = known ? *known : unknown;
		sample.time_ns = stretch->start_ns;
		sample.weight = stretch->length_ns;
		sample.state = stretch->state;
		wall->total_ns[stretch->state] += stretch->length_ns;
		wall->unknown_ns += known ? 0 : stretch->length_ns;
		wall->owner.write(wall->owner.context, thread, &sample);
	}
	wall->stretches.count = 0;
}

static void end_thread(void *context, struct thread *thread)
{
	struct wall_clock *wall = context;
	struct timed_thread *timed = thread->timed;
	if (!timed)
		return;
	timeline_settle(&timed->timeline, wall->now_ns, true);
	write_stretches(wall, thread);
	array_deinit(&timed->sample.frames);
	array_deinit(&timed->wait.frames);
	free(timed->wait.record);
	free(timed);
	thread->timed = NULL;
}

struct wall_clock *wall_clock_create(const struct wall_clock_owner *owner,
				     struct timeline_rules rules)
{
	struct wall_clock *wall = mem_zeroed(1, sizeof(*wall));
	wall->owner = *owner;
	wall->rules = rules;
	wall->rules.period_ns = to_tick(rules.period_ns);
	wall->own_pid = (uint32_t)getpid();
	image_init(&wall->unknown, OPA_IMAGE_UNSAMPLED, OPA_UNKNOWN_STACK_NAME);
	const struct elf_function function = {.name = OPA_UNKNOWN_STACK_NAME, .size = 1};
	array_push(&wall->unknown_stack, &image_add_entry(&wall->unknown, 0, &function)->frame);
	owner->tasks->before_removal = end_thread;
	owner->tasks->context = wall;
	return wall;
}

void wall_clock_destroy(struct wall_clock *wall)
{
	if (!wall)
		return;
	array_deinit(&wall->stretches);
	array_deinit(&wall->unknown_stack);
	image_deinit(&wall->unknown);
	free(wall);
}

bool wall_clock_admits(struct wall_clock *wall, const struct perf_record *record)
{
	wall->now_ns = MAX(wall->now_ns, to_tick(record->time_ns));
	if (record->kind != RECORDED_SAMPLE && record->kind != RECORDED_WAIT &&
	    record->kind != RECORDED_SWITCH)
		return true;
	return record->pid && record->pid != wall->own_pid && record->pid != UINT32_MAX &&
	       record->tid != UINT32_MAX && record->time_ns >= wall->begun_ns;
}

void wall_clock_begin(struct wall_clock *wall, struct thread *thread, enum opa_state state,
		      uint64_t time_ns)
{
	uint32_t pid = thread->process->pid;
	if (thread->timed || thread->exit_ns || !pid || pid == wall->own_pid)
		return;
	thread->timed = mem_zeroed(1, sizeof(*thread->timed));
	timeline_init(&thread->timed->timeline, wall->rules, &wall->stretches, state,
		      to_tick(time_ns));
}

void wall_clock_begin_all(struct wall_clock *wall, uint64_t time_ns)
{
	wall->begun_ns = time_ns;
	struct process *process;
	struct thread *thread;
	LIST_FOREACH(process, &wall->owner.tasks->processes, link)
		LIST_FOREACH(thread, &process->threads, link)
			wall_clock_begin(wall, thread, OPA_STATE_NONE, time_ns);
}

/* NULL for a thread that has ended. */
static struct timeline *timeline_of(struct wall_clock *wall, struct thread *thread,
				    uint64_t time_ns)
{
	wall_clock_begin(wall, thread, OPA_STATE_NONE, time_ns);
	return thread->timed ? &thread->timed->timeline : NULL;
}

void wall_clock_note_sample(struct wall_clock *wall, struct thread *thread,
			    const struct thread_sample *sample)
{
	struct timeline *timeline = timeline_of(wall, thread, sample->time_ns);
	if (!timeline || !timeline_sample(timeline, to_tick(sample->time_ns)))
		return;
	struct held_stack *held = &thread->timed->sample;
	held->frames.count = 0;
	array_for_each(frame, sample->frames)
		array_push(&held->frames, *frame);
	held->sample = *sample;
	held->sample.frames = &held->frames;
	held->forgettings = forgettings_of(wall, thread);
	write_stretches(wall, thread);
}

void wall_clock_note_wait(struct wall_clock *wall, struct thread *thread,
			  const struct perf_record *record)
{
	struct perf_record used = *record;
	struct perf_sample *wait = &used.sample;
	struct timeline *timeline = timeline_of(wall, thread, wait->read_from_ns);
	if (!timeline ||
	    !timeline_read_wait(timeline, to_tick(wait->read_from_ns), to_tick(record->time_ns)))
		return;
	walk_wait(wall, thread, record);
	if (wall->owner.tops && wait->register_count)
		wait->stack_size = stack_tops_trim(wall->owner.tops, record->tid,
						   wait->registers[WAIT_SP], wait->stack_size);
	free(thread->timed->wait.record);
	thread->timed->wait.record = perf_record_copy(&used);
	write_stretches(wall, thread);
}

static void warn_of_unreadable(struct wall_clock *wall, const struct thread *thread)
{
	/* So is a process for a moment as it ends. */
	if (wall->has_warned || (kill((pid_t)thread->process->pid, 0) != 0 && errno == ESRCH))
		return;
	wall->has_warned = true;
	notes_add(wall->owner.warnings,
		  "the waits of process %u have no stacks: reading them takes the right to ptrace "
		  "it (root, or see kernel.yama.ptrace_scope)",
		  thread->process->pid);
}

void wall_clock_note_switch(struct wall_clock *wall, struct thread *thread,
			    const struct perf_record *record)
{
	uint64_t time_ns = to_tick(record->time_ns);
	struct timeline *timeline = timeline_of(wall, thread, time_ns);
	if (!timeline)
		return;
	switch (record->context_switch.kind) {
	case SWITCHED_IN:
		timeline_switch_in(timeline, time_ns, record->context_switch.poll_interval_ns,
				   to_tick(record->context_switch.delay_ns));
		break;
	case SWITCHED_TO_WAIT:
		timeline_switch_out(timeline, time_ns, OPA_STATE_BLOCKED);
		break;
	case SWITCHED_BY_FORCE:
		timeline_switch_out(timeline, time_ns, OPA_STATE_RUNNABLE);
		break;
	case FOUND_AWAKE:
		timeline_find_awake(timeline, time_ns);
		break;
	case FOUND_UNREADABLE:
		if (timeline->state == OPA_STATE_BLOCKED || timeline->state == OPA_STATE_NONE)
			warn_of_unreadable(wall, thread);
		break;
	case FOUND_GONE:
		end_thread(wall, thread);
		return;
	}
	if (wall->stretches.count)
		write_stretches(wall, thread);
}

void wall_clock_note_exit(struct wall_clock *wall, struct thread *thread, uint64_t time_ns)
{
	if (thread->timed)
		timeline_switch_out(&thread->timed->timeline, to_tick(time_ns), OPA_STATE_BLOCKED);
	end_thread(wall, thread);
}

void wall_clock_note_loss(struct wall_clock *wall, const struct perf_record *record)
{
	struct process *process;
	struct thread *thread;
	LIST_FOREACH(process, &wall->owner.tasks->processes, link) {
		LIST_FOREACH(thread, &process->threads, link) {
			if (thread->timed)
				timeline_lose_switches(&thread->timed->timeline,
						       to_tick(record->time_ns),
						       to_tick(record->loss.until_ns));
			write_stretches(wall, thread);
		}
	}
}

void wall_clock_write_until(struct wall_clock *wall, uint64_t time_ns, bool all)
{
	struct process *process;
	struct thread *thread;
	LIST_FOREACH(process, &wall->owner.tasks->processes, link) {
		LIST_FOREACH(thread, &process->threads, link) {
			if (thread->timed)
				timeline_settle(&thread->timed->timeline, to_tick(time_ns), all);
			write_stretches(wall, thread);
		}
	}
	wall->now_ns = MAX(wall->now_ns, to_tick(time_ns));
}

void wall_clock_summarize(const struct wall_clock *wall, struct notes *notes)
{
	const uint64_t *ns = wall->total_ns;
	notes_add(notes,
		  "threads were running for %.2f s, runnable for %.2f s and blocked for %.2f s",
		  (double)ns[OPA_STATE_RUNNING] / 1e9, (double)ns[OPA_STATE_RUNNABLE] / 1e9,
		  (double)ns[OPA_STATE_BLOCKED] / 1e9);
	unknown_stack_note(notes,
			   ns[OPA_STATE_RUNNING] + ns[OPA_STATE_RUNNABLE] + ns[OPA_STATE_BLOCKED],
			   wall->unknown_ns);
}
