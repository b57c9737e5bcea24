#include "tools/opview/samples.h"

#include <inttypes.h>
#include <sys/param.h>

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "tools/opview/waits.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/output/sharing.h"

enum {
	NS_PER_MS = 1000000
};

struct gatherer {
	struct model *model;
	int side;
	bool has_application;
	ARRAY(const struct opa_recording_summary *) summaries; /* of the archive being read */
	struct interner track_keys, runtime_keys;
	struct buffer key;
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	array_deinit(&gatherer->summaries);
	interner_deinit(&gatherer->track_keys);
	interner_deinit(&gatherer->runtime_keys);
	array_deinit(&gatherer->key);
}

static const char *describe_events(struct model *model, const struct opa_recording *recording)
{
	AUTO(buffer_deinit) struct buffer words = {0};
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct opa_event *event = &recording->events[i];
		AUTO_FREE char *rate =
			event->frequency_hz ? mem_printf(" at %" PRIu64 " Hz", event->frequency_hz)
					    : mem_printf(" every %" PRIu64 " %s", event->period,
							 event->weight_unit);
		AUTO_FREE char *text = mem_printf("%s%s%s%s", i ? "; " : "", event->name,
						  event->frequency_hz || event->period ? rate : "",
						  event->counts_kernel == event->counts_user ? ""
						  : event->counts_user ? ", user space only"
								       : ", kernel only");
		buffer_put_text(&words, text);
	}
	buffer_put_u8(&words, 0);
	return model_text(model, (const char *)words.items);
}

static void on_recording(void *context, const struct opa_recording_summary *summary)
{
	struct gatherer *gatherer = context;
	struct model *model = gatherer->model;
	struct recording recording = {.side = gatherer->side,
				      .stored = summary->recording,
				      .events = describe_events(model, &summary->recording),
				      .first_sample = model->samples.count};
	struct opa_recording *stored = &recording.stored;
	const char **texts[] = {&stored->recorder, &stored->host,    &stored->kernel_release,
				&stored->machine,  &stored->command, &stored->vmlinux,
				&stored->cpu_model};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = model_text(model, *texts[i]);
	stored->events = NULL;
	array_push(&model->recordings, recording);
	array_push(&gatherer->summaries, summary);
}

static void on_archive_end(void *context)
{
	struct gatherer *gatherer = context;
	size_t number = gatherer->model->recordings.count - gatherer->summaries.count;
	array_for_each(summary, &gatherer->summaries) {
		struct recording *recording = &gatherer->model->recordings.items[number++];
		recording->duration_ns = MAX(recording->duration_ns, (*summary)->duration_ns);
	}
	gatherer->summaries.count = 0;
}

static void on_reading(void *context, const struct opa_reading *reading)
{
	struct gatherer *gatherer = context;
	if (!reading->counter_count)
		return;
	struct side *side = &gatherer->model->sides[gatherer->side];
	const uint64_t key[] = {gatherer->model->recordings.count - 1, reading->runtime};
	uint32_t number = intern(&gatherer->runtime_keys, key, sizeof(key));
	*array_slot(&side->recording_of_runtime, number) = (uint32_t)key[0];
	runtime_add_reading(array_slot(&side->runtimes, number), &gatherer->model->arena, reading);
}

static void on_loss(void *context, const struct opa_loss_report *loss)
{
	struct model *model = ((struct gatherer *)context)->model;
	if (loss->kind == OPA_LOST_SAMPLES)
		array_push(&model->losses, (struct loss){loss->time_ns, loss->count,
							 (uint32_t)model->recordings.count - 1});
}

static uint32_t find_track(struct gatherer *gatherer, const struct opa_task *task, uint32_t event,
			   bool is_idle)
{
	struct model *model = gatherer->model;
	const char *host = array_last(&model->recordings)->stored.host;
	const uint64_t numbers[] = {event, task->pid, task->tid, task->state, is_idle};
	gatherer->key.count = 0;
	buffer_put_bytes(&gatherer->key, numbers, sizeof(numbers));
	buffer_put_string(&gatherer->key, host);
	buffer_put_string(&gatherer->key, task->process_name);
	buffer_put_string(&gatherer->key, task->thread_name);
	size_t known = gatherer->track_keys.keys.count, before = model->tracks.count - known;
	uint32_t number = intern(&gatherer->track_keys, gatherer->key.items, gatherer->key.count);
	if (number == known)
		array_push(&model->tracks,
			   (struct track){gatherer->side, event, 0, task->pid, task->tid, host,
					  model_text(model, task->process_name),
					  model_text(model, task->thread_name), task->state,
					  is_idle});
	return (uint32_t)before + number;
}

static uint32_t track_of(struct gatherer *gatherer, const struct replayed_sample *sample,
			 uint32_t event)
{
	const struct model *model = gatherer->model;
	/* By event and idleness: one more than the number of its track. */
	uint32_t *known = task_memo_get(sample->memo, 2 * model->events.count * sizeof(*known));
	bool is_idle = model->sides[gatherer->side].view.profile->nodes.items[sample->node].is_idle;
	known += 2 * event + is_idle;
	if (!*known)
		*known = find_track(gatherer, sample->stored->task, event, is_idle) + 1;
	return *known - 1;
}

static void on_sample(void *context, const struct replayed_sample *sample)
{
	struct gatherer *gatherer = context;
	struct model *model = gatherer->model;
	uint32_t event = 0;
	while (event < model->events.count &&
	       model->events.items[event].of_side[gatherer->side] != sample->event)
		event++;
	if (event == model->events.count)
		return;
	const struct opa_sample *stored = sample->stored;
	cost_add(&model->events.items[event].totals[gatherer->side],
		 cost_of_sample(stored->weight, sample->event->stored.is_elapsed));
	struct sample kept = {stored->time_ns, stored->weight, track_of(gatherer, sample, event),
			      sample->node};
	array_push(&model->samples, kept);
	struct recording *recording = array_last(&model->recordings);
	recording->duration_ns = MAX(recording->duration_ns, stored->time_ns);
	struct side *side = &model->sides[gatherer->side];
	bool is_alike = !gatherer->has_application || side->application == sample->application;
	side->application = is_alike ? sample->application : NULL;
	gatherer->has_application = true;
}

static int earliest_first(const void *left, const void *right)
{
	const struct recording *a = *(struct recording *const *)left;
	const struct recording *b = *(struct recording *const *)right;
	return COMPARE(a->stored.start_unix_ns, b->stored.start_unix_ns);
}

/* Recordings stand as the clock says, but the time in which none ran is left out. */
static void place_recordings(struct model *model, int side)
{
	ARRAY(struct recording *) order = {0};
	array_for_each(recording, &model->recordings)
		if (recording->side == side)
			array_push(&order, recording);
	array_sort(&order, earliest_first);
	uint64_t skipped_ns = 0, end_ns = 0;
	array_for_each(item, &order) {
		struct recording *recording = *item;
		uint64_t start_ns = recording->stored.start_unix_ns - skipped_ns;
		if (start_ns > end_ns) {
			skipped_ns += start_ns - end_ns;
			start_ns = end_ns;
		}
		recording->offset_ns = roundup(start_ns, NS_PER_MS);
		end_ns = MAX(end_ns, start_ns + recording->duration_ns);
	}
	array_deinit(&order);
}

static int by_track_and_time(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;
	return a->track != b->track ? COMPARE(a->track, b->track) : COMPARE(a->time_ns, b->time_ns);
}

static void place_samples(struct model *model)
{
	size_t end = model->samples.count;
	model->first_ns = UINT64_MAX;
	for (size_t i = model->recordings.count; i-- > 0;) {
		const struct recording *recording = &model->recordings.items[i];
		while (end > recording->first_sample) {
			struct sample *sample = &model->samples.items[--end];
			sample->time_ns += recording->offset_ns;
			model->first_ns = MIN(model->first_ns, sample->time_ns);
			model->last_ns = MAX(model->last_ns, sample->time_ns);
		}
	}
	waits_cut(model);
	array_sort(&model->samples, by_track_and_time);
}

struct error *samples_gather(struct model *model)
{
	for (int side = model->first_side; side < SIDES; side++) {
		AUTO(gatherer_deinit) struct gatherer gatherer = {.model = model, .side = side};
		const struct replay replay = {.on_sample = on_sample,
					      .listener = {.on_recording = on_recording,
							   .on_reading = on_reading,
							   .on_loss = on_loss,
							   .context = &gatherer},
					      .on_archive_end = on_archive_end};
		TRY(sharing_replay(model->sides[side].loaded.loader, &model->sides[side].view,
				   &replay));
		place_recordings(model, side);
	}
	place_samples(model);
	return NULL;
}
