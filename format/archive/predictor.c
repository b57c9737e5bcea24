#include "format/archive/predictor.h"

#include "format/archive/columns.h"

static uint64_t ticks_between_samples(const struct opa_recording *recording, uint32_t event)
{
	uint64_t frequency_hz = recording->events[event].frequency_hz;
	return frequency_hz ? 1000000000 / frequency_hz / recording->tick_ns : 0;
}

void predictor_encode(struct predictor *predictor, const struct opa_recording *recording,
		      uint32_t task, const struct opa_sample *sample, struct buffer *columns)
{
	buffer_put_varint(&columns[COLUMN_EVENT], sample->event);

	uint32_t cpu = cpu_encode(sample->cpu);
	uint32_t *previous_cpu = array_slot(&predictor->cpu_of_task, task);
	buffer_put_difference(&columns[COLUMN_CPU], (uint64_t)cpu - *previous_cpu);
	*previous_cpu = cpu;

	uint64_t tick = sample->time_ns / recording->tick_ns;
	uint64_t *previous_tick = array_slot(&predictor->tick_of_cpu, (size_t)cpu);
	buffer_put_difference(&columns[COLUMN_TIME],
			      tick - *previous_tick -
				      ticks_between_samples(recording, sample->event));
	*previous_tick = tick;

	uint64_t *previous_weight = &predictor->weight_of_event[sample->event];
	buffer_put_difference(&columns[COLUMN_WEIGHT], sample->weight - *previous_weight);
	*previous_weight = sample->weight;
}

bool predictor_decode(struct predictor *predictor, const struct opa_recording *recording,
		      uint32_t task, struct cursor *columns, struct opa_sample *ret)
{
	uint64_t event = cursor_varint(&columns[COLUMN_EVENT]);
	uint32_t *previous_cpu = array_slot(&predictor->cpu_of_task, task);
	uint64_t cpu = *previous_cpu + cursor_difference(&columns[COLUMN_CPU]);
	if (event >= recording->event_count || cpu > OPA_MAX_CPUS)
		return false;
	*previous_cpu = (uint32_t)cpu;
	ret->event = (uint32_t)event;
	ret->cpu = (int32_t)cpu - 1;

	uint64_t *tick = array_slot(&predictor->tick_of_cpu, (size_t)cpu);
	*tick += ticks_between_samples(recording, ret->event) +
		 cursor_difference(&columns[COLUMN_TIME]);
	ret->time_ns = *tick * recording->tick_ns;

	predictor->weight_of_event[event] += cursor_difference(&columns[COLUMN_WEIGHT]);
	ret->weight = predictor->weight_of_event[event];
	return true;
}

void predictor_deinit(struct predictor *predictor)
{
	array_deinit(&predictor->cpu_of_task);
	array_deinit(&predictor->tick_of_cpu);
	*predictor = (struct predictor){0};
}
