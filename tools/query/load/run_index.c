#include "tools/query/load/run_index.h"

#include <sys/param.h>

#include "format/base/buffer.h"
#include "format/base/text.h"

enum {
	NS_PER_MS = 1000 * 1000,
	/* Each part's start was read from the wall clock, a moment apart from the steady one. */
	JOIN_TOLERANCE_NS = NS_PER_MS,
};

/* A recording from before format 1.3, which may be part of a series without saying so. */
struct old_part {
	uint64_t start_unix_ns;
	uint32_t family; /* its host, command and events */
	uint32_t copy;
};

struct survey {
	struct run_index *index;
	struct interner families;
	ARRAY(struct old_part) old_parts;
};

void run_add_part(struct run *run, const struct opa_recording_summary *summary,
		  const struct selection *selection)
{
	const struct opa_recording *recording = &summary->recording;
	run->is_series |= recording->series || summary->stop == OPA_STOP_ROTATION;
	run->has_command_ended |= summary->stop == OPA_STOP_COMMAND_ENDED;
	run->has_clocked_part |=
		recording->target == OPA_TARGET_RUNNING || summary->stop == OPA_STOP_CLOCK;
	array_push(&run->lasted,
		   (struct opa_span){recording->series_offset_ns,
				     recording->series_offset_ns + summary->duration_ns});
	spans_add_covered(&run->covered, summary, selection);
}

bool run_is_clocked(const struct run *run)
{
	if (run->has_clocked_part || !run->is_series)
		return run->has_clocked_part;
	/* Some parts of a command's series are a stretch of time too. */
	uint64_t end_ns = 0;
	array_for_each(span, &run->lasted) {
		if (span->start_ns > end_ns + JOIN_TOLERANCE_NS)
			return true;
		end_ns = span->end_ns;
	}
	return !run->has_command_ended;
}

void run_index_deinit(struct run_index *index)
{
	array_for_each(run, &index->runs) {
		array_deinit(&run->events);
		array_deinit(&run->lasted);
		array_deinit(&run->covered);
	}
	array_deinit(&index->copies);
	array_deinit(&index->recordings);
	array_deinit(&index->runs);
	interner_deinit(&index->places);
	interner_deinit(&index->recording_ids);
	interner_deinit(&index->run_ids);
}

/* operf's start is exact to the nanosecond and survives in bundles, so it can serve as an id. */
static bool is_from_old_operf(const struct opa_recording *recording)
{
	return !recording->id && text_starts_with(recording->recorder, "opkit ") &&
	       recording->start_unix_ns % NS_PER_MS;
}

static uint32_t family_of(struct survey *survey, const struct opa_recording *recording)
{
	AUTO(buffer_deinit) struct buffer key = {0};
	buffer_put_string(&key, recording->host);
	buffer_put_string(&key, recording->command);
	for (size_t i = 0; i < recording->event_count; i++) {
		buffer_put_string(&key, recording->events[i].name);
		buffer_put_varint(&key, recording->events[i].period);
	}
	return intern(&survey->families, key.items, key.count);
}

/* With no command to run, the recorders stored their own command line. */
static void complete_old(struct copy *copy, const struct opa_recording_summary *summary)
{
	const char *command = summary->recording.command;
	copy->id = summary->recording.start_unix_ns;
	if (text_starts_with(command, "operf -") || text_starts_with(command, "opcontrol"))
		copy->target = OPA_TARGET_RUNNING;
	/* Only --rotate ends a recording on the very millisecond. */
	if (summary->ended)
		copy->stop = summary->duration_ns % NS_PER_MS ? OPA_STOP_COMMAND_ENDED
							      : OPA_STOP_ROTATION;
}

static struct copy *add_copy(struct run_index *index, const struct input *input,
			     const struct opa_recording_summary *summary)
{
	const struct opa_recording *recording = &summary->recording;
	const uint64_t place[] = {input->number, summary->first_offset};
	uint32_t number = intern(&index->places, place, sizeof(place));
	if (number < index->copies.count)
		return &index->copies.items[number];
	struct copy copy = {.input = input->number,
			    .checksum = summary->checksum,
			    .duration_ns = summary->duration_ns,
			    .id = recording->id ? recording->id : summary->checksum | 1,
			    .series = recording->series,
			    .series_offset_ns = recording->series_offset_ns,
			    .target = recording->target,
			    .stop = summary->stop};
	if (is_from_old_operf(recording))
		complete_old(&copy, summary);
	array_push(&index->copies, copy);
	return array_last(&index->copies);
}

static void survey_input(struct survey *survey, struct input *input)
{
	struct opa_reader *reader = NULL;
	error_destroy(opa_reader_create(input->path, &reader));
	if (!reader)
		return;
	struct segment_places places = {0};
	opa_reader_skim(reader, &places);
	array_for_each(place, &places) {
		const struct opa_recording *of =
			&opa_reader_summary(reader)->recordings.items[place->recording]->recording;
		array_push(&input->segments,
			   (struct input_segment){*place, of->start_unix_ns, of->series_offset_ns,
						  of->default_split});
	}
	array_deinit(&places);
	input->size = opa_reader_summary(reader)->file_size;
	array_for_each(item, &opa_reader_summary(reader)->recordings) {
		const struct opa_recording *recording = &(*item)->recording;
		const struct copy *copy = add_copy(survey->index, input, *item);
		if (is_from_old_operf(recording)) {
			const struct old_part part = {
				recording->start_unix_ns, family_of(survey, recording),
				(uint32_t)(copy - survey->index->copies.items)};
			array_push(&survey->old_parts, part);
		}
	}
	opa_reader_destroy(reader);
}

static int by_family_and_start(const void *left, const void *right)
{
	const struct old_part *a = left, *b = right;
	return a->family != b->family ? COMPARE(a->family, b->family)
				      : COMPARE(a->start_unix_ns, b->start_unix_ns);
}

/* Right after it, or some whole parts later. Gives the time between their starts, else 0. */
static uint64_t distance_in_series(const struct copy *earlier, uint64_t between_ns)
{
	uint64_t length_ns = earlier->duration_ns;
	if (!length_ns)
		return 0;
	uint64_t parts =
		earlier->stop == OPA_STOP_ROTATION ? (between_ns + length_ns / 2) / length_ns : 1;
	uint64_t expected_ns = parts * length_ns;
	return MAX(expected_ns, between_ns) - MIN(expected_ns, between_ns) < JOIN_TOLERANCE_NS
		       ? expected_ns
		       : 0;
}

static void join_old_parts(struct survey *survey)
{
	struct copy *copies = survey->index->copies.items;
	array_sort(&survey->old_parts, by_family_and_start);
	for (size_t i = 1; i < survey->old_parts.count; i++) {
		const struct old_part *part = &survey->old_parts.items[i], *before = part - 1;
		struct copy *copy = &copies[part->copy], *earlier = &copies[before->copy];
		uint64_t distance_ns =
			distance_in_series(earlier, part->start_unix_ns - before->start_unix_ns);
		if (part->family != before->family || (!distance_ns && copy->id != earlier->id))
			continue;
		if (distance_ns) {
			earlier->series = earlier->series ? earlier->series : earlier->id;
			earlier->stop = OPA_STOP_ROTATION;
		}
		copy->series = earlier->series;
		copy->series_offset_ns = earlier->series_offset_ns + distance_ns;
	}
}

/* All copies of a recording belong to the series that any of them is known to be in. */
static void share_series(struct run_index *index)
{
	AUTO(map_deinit) struct map placed_by_id = {0};
	array_for_each(copy, &index->copies)
		if (copy->series && !map_get(&placed_by_id, copy->id).pointer)
			map_put_pointer(&placed_by_id, copy->id, copy);
	array_for_each(copy, &index->copies) {
		const struct copy *placed = map_get(&placed_by_id, copy->id).pointer;
		if (!placed)
			continue;
		copy->series = placed->series;
		copy->series_offset_ns = placed->series_offset_ns;
	}
}

static void number_copy(struct run_index *index, struct copy *copy)
{
	uint64_t run_id = copy->series ? copy->series : copy->id;
	copy->run = intern(&index->run_ids, &run_id, sizeof(run_id));
	copy->recording = intern(&index->recording_ids, &copy->id, sizeof(copy->id));
	(void)array_slot(&index->runs, copy->run);
	(void)array_slot(&index->recordings, copy->recording);
}

struct ranked_input {
	uint64_t first_of_run, offset_ns;
	struct input input;
};

static int by_rank(const void *left, const void *right)
{
	const struct ranked_input *a = left, *b = right;
	if (a->first_of_run != b->first_of_run)
		return COMPARE(a->first_of_run, b->first_of_run);
	return a->offset_ns != b->offset_ns ? COMPARE(a->offset_ns, b->offset_ns)
					    : COMPARE(a->input.number, b->input.number);
}

/* An archive goes by its first recording. A series stands where its first named part did. */
static void order_inputs(const struct run_index *index, struct input_list *inputs)
{
	ARRAY(struct ranked_input) ranked = {0};
	AUTO(map_deinit) struct map first_by_series = {0};
	array_for_each(input, inputs)
		array_push(&ranked, (struct ranked_input){input->number + 1, 0, *input});
	array_for_each(copy, &index->copies) {
		if (!copy->series || (copy != index->copies.items && copy[-1].input == copy->input))
			continue;
		if (!map_get(&first_by_series, copy->series).number)
			map_put_number(&first_by_series, copy->series, copy->input + 1);
		struct ranked_input *item = array_slot(&ranked, copy->input);
		item->first_of_run = map_get(&first_by_series, copy->series).number;
		item->offset_ns = copy->series_offset_ns;
	}
	array_sort(&ranked, by_rank);
	for (size_t i = 0; i < ranked.count; i++)
		inputs->items[i] = ranked.items[i].input;
	array_deinit(&ranked);
}

static void mark_repeats(struct run_index *index, const struct input_list *inputs)
{
	AUTO_FREE size_t *first_copy = mem_zeroed(inputs->count + 1, sizeof(*first_copy));
	for (size_t i = index->copies.count; i-- > 0;)
		first_copy[index->copies.items[i].input] = i;
	AUTO(interner_deinit) struct interner contents = {0};
	array_for_each(input, inputs) {
		for (size_t i = first_copy[input->number];
		     i < index->copies.count && index->copies.items[i].input == input->number;
		     i++) {
			struct copy *copy = &index->copies.items[i];
			struct indexed_recording *recording =
				&index->recordings.items[copy->recording];
			const uint64_t key[] = {copy->id, copy->checksum};
			size_t known = contents.keys.count;
			copy->is_identical = intern(&contents, key, sizeof(key)) < known;
			copy->is_repeat = recording->distinct_copies;
			recording->distinct_copies += !copy->is_identical;
		}
	}
}

void run_index_build(struct run_index *index, struct input_list *inputs)
{
	struct survey survey = {.index = index};
	array_for_each(input, inputs)
		survey_input(&survey, input);
	join_old_parts(&survey);
	interner_deinit(&survey.families);
	array_deinit(&survey.old_parts);
	share_series(index);
	array_for_each(copy, &index->copies)
		number_copy(index, copy);
	order_inputs(index, inputs);
	mark_repeats(index, inputs);
}

const struct copy *run_index_find(struct run_index *index, const struct input *input,
				  const struct opa_recording_summary *summary)
{
	size_t known = index->copies.count;
	struct copy *copy = add_copy(index, input, summary);
	if (index->copies.count > known) {
		copy->id = index->copies.count;
		copy->series = 0;
		number_copy(index, copy);
	}
	return copy;
}
