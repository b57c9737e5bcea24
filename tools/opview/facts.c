#include "tools/opview/facts.h"

#include "format/archive/types.h"
#include "format/base/map.h"
#include "tools/query/analysis/cost_basis.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/output/sharing.h"
#include "tools/query/spec/selection.h"

static void put_events(struct json *json, const struct model *model)
{
	json_open(json, "events", '[');
	array_for_each(event, &model->events) {
		const struct opa_event *stored = &event->of_side[NEW]->stored;
		json_open(json, NULL, '{');
		json_text(json, "name", stored->name);
		json_text(json, "unit", stored->weight_unit);
		json_truth(json, "isElapsed", stored->is_elapsed);
		json_number(json, "mask", stored->unit_mask);
		json_number(json, "twin", event->of_side[NEW]->twin);
		json_real(json, "divisor", event_divisor(event->of_side[NEW], model->query->basis));
		json_real(json, "oldDivisor",
			  event_divisor(event->of_side[OLD], model->query->basis));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_recordings(struct json *json, const struct model *model)
{
	json_open(json, "recordings", '[');
	array_for_each(recording, &model->recordings) {
		const struct opa_recording *stored = &recording->stored;
		json_open(json, NULL, '{');
		json_truth(json, "isOld", recording->side == OLD);
		json_text(json, "command", stored->command);
		json_text(json, "host", stored->host);
		json_text(json, "kernel", stored->kernel_release);
		json_text(json, "machine", stored->machine);
		json_text(json, "cpu", stored->cpu_model);
		json_number(json, "cpus", stored->cpu_count);
		json_text(json, "recorder", stored->recorder);
		json_text(json, "events", recording->events);
		json_number(json, "startedMs", stored->start_unix_ns / 1000000);
		json_number(json, "offset", recording->offset_ns);
		json_number(json, "duration", recording->duration_ns);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static const char *process_label(const struct model *model, const struct track *track)
{
	const struct side *side = &model->sides[track->side];
	for (size_t i = 0; i < side->runtimes.count; i++) {
		const struct runtime *runtime = &side->runtimes.items[i];
		if (runtime->pid == track->pid &&
		    strcmp(runtime->process_name, track->process_name) == 0 &&
		    strcmp(model->recordings.items[side->recording_of_runtime.items[i]].stored.host,
			   track->host) == 0)
			return runtime_label(runtime);
	}
	return track->process_name;
}

static void put_tracks(struct json *json, const struct model *model)
{
	json_open(json, "tracks", '[');
	array_for_each(track, &model->tracks) {
		json_open(json, NULL, '{');
		json_truth(json, "isOld", track->side == OLD);
		json_number(json, "event", track->event);
		json_text(json, "host", track->host);
		json_text(json, "process", process_label(model, track));
		json_text(json, "thread", track->thread_name);
		json_number(json, "pid", track->pid);
		json_number(json, "tid", track->tid);
		if (track->state) {
			json_text(json, "state", opa_state_name(track->state));
			json_truth(json, "isIdle", track->is_idle);
		}
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_functions(struct json *json, const struct model *model)
{
	AUTO(interner_deinit) struct interner images = {0};
	json_open(json, "functions", '[');
	array_for_each(function, &model->functions) {
		json_open(json, NULL, '[');
		json_number(json, NULL, function->kind);
		json_number(json, NULL, intern(&images, function->image, strlen(function->image)));
		json_text(json, NULL, function->name);
		if (strcmp(function->label, function->name) != 0)
			json_text(json, NULL, function->label);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_open(json, "images", '[');
	array_for_each(image, &images.keys)
		json_text(json, NULL, image->bytes);
	json_close(json, ']');
}

static void put_runtime(struct json *json, const struct runtime *runtime,
			const struct recording *recording)
{
	json_open(json, NULL, '{');
	json_truth(json, "isOld", recording->side == OLD);
	json_text(json, "host", recording->stored.host);
	json_text(json, "process", runtime_label(runtime));
	json_number(json, "pid", runtime->pid);
	json_open(json, "counters", '[');
	array_for_each(series, &runtime->series) {
		json_open(json, NULL, '{');
		json_text(json, "name", series->counter.name);
		json_text(json, "unit", series->counter.unit);
		json_truth(json, "isLevel", series->counter.is_level);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_runtimes(struct json *json, const struct model *model)
{
	json_open(json, "runtimes", '[');
	for (const struct side *side = model->sides; side < model->sides + SIDES; side++)
		for (size_t i = 0; i < side->runtimes.count; i++)
			put_runtime(json, &side->runtimes.items[i],
				    &model->recordings.items[side->recording_of_runtime.items[i]]);
	json_close(json, ']');
}

static void put_losses(struct json *json, const struct model *model)
{
	json_open(json, "losses", '[');
	array_for_each(loss, &model->losses) {
		const struct recording *recording = &model->recordings.items[loss->recording];
		json_open(json, NULL, '[');
		json_number(json, NULL, recording->offset_ns + loss->time_ns);
		json_number(json, NULL, loss->count);
		json_truth(json, NULL, recording->side == OLD);
		json_close(json, ']');
	}
	json_close(json, ']');
}

void facts_write(struct json *json, const struct model *model, const struct listings *listings,
		 const char *command_line)
{
	json_open(json, NULL, '{');
	json_text(json, "title", model->title);
	json_text(json, "madeBy", command_line);
	json_text(json, "per", cost_basis_name(model->query->basis));
	json_truth(json, "isDifferential", model_is_differential(model));
	json_truth(json, "hasTimeSelection",
		   selection_has_time(&model->query->specification.current));
	json_truth(json, "hasClockSelection", model->query->specification.current.clock);
	json_number(json, "leastTick", model->least_tick_ns);
	json_open(json, "notes", '[');
	array_for_each(line, &model->query->notes.lines.keys)
		json_text(json, NULL, sharing_note(model->query, line->bytes));
	json_close(json, ']');
	put_events(json, model);
	put_recordings(json, model);
	put_tracks(json, model);
	put_functions(json, model);
	put_runtimes(json, model);
	put_losses(json, model);
	if (listings) {
		json_enclose(json, "source", "{}", &listings->source);
		json_enclose(json, "assembly", "{}", &listings->assembly);
	}
	json_close(json, '}');
}
