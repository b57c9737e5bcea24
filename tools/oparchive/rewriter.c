#include "tools/oparchive/rewriter.h"

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "format/archive/writer.h"
#include "format/base/map.h"
#include "tools/oparchive/stored_frames.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/loader.h"
#include "tools/query/load/replay.h"
#include "tools/query/model/imported_arcs.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/output/sharing.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/spec/selection.h"
#include "tools/query/spec/spans.h"

struct rewriter {
	struct packer *packer;
	const struct output *output;
	struct error *error;
	struct stored_frames stored;

	/* A recording is begun only once something of it is selected. */
	const struct opa_recording_summary *input;
	bool is_begun, has_dropped_calls;
	struct interner early_remarks;
	struct opa_recording recording;
	uint64_t duration_ns;

	ARRAY(struct opa_frame *) stack;
};

static void rewriter_deinit(struct rewriter *rewriter)
{
	stored_frames_deinit(&rewriter->stored);
	interner_deinit(&rewriter->early_remarks);
	array_deinit(&rewriter->stack);
}

static struct error *begin_recording(struct rewriter *rewriter)
{
	struct packer *packer = rewriter->packer;
	if (packer->writer)
		TRY(opa_writer_finish(packer->writer, rewriter->duration_ns, true));
	opa_writer_destroy(packer->writer);
	packer->writer = NULL;
	rewriter->recording =
		sharing_recording(packer->options->query, &rewriter->input->recording);
	TRY(opa_writer_create(rewriter->output->fd, rewriter->output->path, &rewriter->recording,
			      &packer->writer));
	rewriter->is_begun = true;
	if (!packer->profile->is_complete) {
		opa_writer_mark_salvaged(packer->writer);
		opa_writer_add_remark(packer->writer, "an archive was damaged or cut short, and "
						      "oparchive has kept what was sound");
	}
	array_for_each(remark, &rewriter->early_remarks.keys)
		opa_writer_add_remark(packer->writer, remark->bytes);
	return NULL;
}

/* NULL once writing has failed. */
static struct opa_writer *writer_of(struct rewriter *rewriter)
{
	if (!rewriter->is_begun && !rewriter->error)
		rewriter->error = begin_recording(rewriter);
	return rewriter->error ? NULL : rewriter->packer->writer;
}

/* A part with no selected sample still counts among the seconds of its series. */
static void finish_recording(struct rewriter *rewriter)
{
	const struct opa_recording_summary *input = rewriter->input;
	const struct profile *profile = rewriter->packer->profile;
	const struct selection *selection =
		&rewriter->packer->options->query->specification.current;
	AUTO(span_list_deinit) struct span_list covered = {0};
	AUTO(span_list_deinit) struct span_list gaps = {0};
	spans_add_covered(&covered, input, selection);
	bool is_needed =
		covered.count && map_get(&profile->sampled_series, input->recording.series).number;
	struct opa_writer *writer = rewriter->is_begun || is_needed ? writer_of(rewriter) : NULL;
	if (!writer)
		return;
	spans_add_gaps(&gaps, input, selection);
	spans_join(&gaps);
	array_for_each(gap, &gaps)
		opa_writer_add_gap(writer, *gap);
	opa_writer_set_stop(writer, (enum opa_stop)input->stop, false);
	opa_writer_end_segment(writer);
	rewriter->duration_ns = input->duration_ns;
}

static void leave_recording(struct rewriter *rewriter)
{
	if (rewriter->input)
		finish_recording(rewriter);
	rewriter->is_begun = rewriter->has_dropped_calls = false;
	rewriter->input = NULL;
	interner_deinit(&rewriter->early_remarks);
}

static void take_recording(void *context, const struct opa_recording_summary *recording)
{
	struct rewriter *rewriter = context;
	leave_recording(rewriter);
	rewriter->input = recording;
}

static void add_remark(struct rewriter *rewriter, const char *text)
{
	if (rewriter->is_begun)
		opa_writer_add_remark(rewriter->packer->writer, text);
	else
		intern_string(&rewriter->early_remarks, text);
}

static void take_remark(void *context, const char *text)
{
	struct rewriter *rewriter = context;
	add_remark(rewriter, rewriter->packer->redactor
				     ? "something could not be done; the details have been redacted"
				     : text);
}

static void take_loss(void *context, const struct opa_loss_report *loss)
{
	struct opa_writer *writer = writer_of(context);
	if (writer)
		opa_writer_add_loss(writer, (enum opa_loss)loss->kind, (uint32_t)loss->event,
				    loss->time_ns, loss->count);
}

/* They are for whole processes and runs, so part of the samples would give wrong times a call. */
static bool keeps_call_counts(const struct query *query)
{
	return !query_splits_processes(query) && !selection_has_time(&query->specification.current);
}

static void drop_call_counts(struct rewriter *rewriter, struct opa_reading *reading)
{
	static const char remark[] = "oparchive has left out the call counts, as only part of "
				     "each process's samples was selected";
	reading->call_count = 0;
	if (rewriter->has_dropped_calls)
		return;
	rewriter->has_dropped_calls = true;
	add_remark(rewriter, remark);
	notes_add(rewriter->packer->symbolizer->notes, "note: %s", remark);
}

static void take_reading(void *context, const struct opa_reading *reading)
{
	struct rewriter *rewriter = context;
	struct opa_reading copy = *reading;
	if (copy.call_count && !keeps_call_counts(rewriter->packer->options->query)) {
		drop_call_counts(rewriter, &copy);
		if (!copy.counter_count)
			return;
	}
	struct opa_writer *writer = writer_of(rewriter);
	copy.process_name = redact_words(rewriter->packer->redactor, copy.process_name);
	if (writer)
		opa_writer_add_reading(writer, &copy);
}

static struct opa_task *task_of(struct rewriter *rewriter, const struct replayed_sample *replayed)
{
	const struct opa_task *task = replayed->stored->task;
	struct opa_task *copy = task_memo_get(replayed->memo, sizeof(*copy));
	struct redactor *redactor = rewriter->packer->redactor;
	if (!copy->application)
		*copy = (struct opa_task){
			.pid = task->pid,
			.tid = task->tid,
			.runtime = task->runtime,
			.state = task->state,
			.process_name = redact_words(redactor, task->process_name),
			.thread_name = redact_words(redactor, task->thread_name),
			.application = stored_image(&rewriter->stored, replayed->application)};
	return copy;
}

static void take_sample(void *context, const struct replayed_sample *replayed)
{
	struct rewriter *rewriter = context;
	struct opa_writer *writer = writer_of(rewriter);
	if (!writer)
		return;
	const struct stack_node *nodes = rewriter->packer->profile->nodes.items;
	rewriter->stack.count = 0;
	for (uint32_t node = replayed->node; node >= OPA_UNWIND_COUNT; node = nodes[node].parent) {
		struct opa_frame *frame = stored_frame(&rewriter->stored, nodes[node].location);
		array_push(&rewriter->stack, frame);
	}
	struct opa_sample sample = *replayed->stored;
	sample.task = task_of(rewriter, replayed);
	opa_writer_add_sample(writer, &sample, nodes[replayed->node].unwind_status,
			      rewriter->stack.items, rewriter->stack.count);
}

static void take_arc(void *context, const struct replayed_sample *replayed,
		     const struct imported_arc *imported)
{
	struct rewriter *rewriter = context;
	struct opa_writer *writer = writer_of(rewriter);
	if (!writer)
		return;
	struct opa_arc arc = {.sample = *replayed->stored, .count = imported->cost.samples};
	arc.sample.task = task_of(rewriter, replayed);
	arc.caller = stored_frame(&rewriter->stored, imported->caller);
	arc.callee = stored_frame(&rewriter->stored, imported->callee);
	opa_writer_add_arc(writer, &arc);
}

static void end_archive(void *context)
{
	leave_recording(context);
}

struct error *rewrite_samples(struct packer *packer, const struct output *output,
			      uint64_t *last_duration_ns_ret)
{
	AUTO(rewriter_deinit)
	struct rewriter rewriter = {.packer = packer, .output = output, .stored.packer = packer};
	const struct replay replay = {
		.on_sample = take_sample,
		.listener = {.on_recording = take_recording,
			     .on_reading = take_reading,
			     .on_loss = take_loss,
			     .on_remark = take_remark,
			     .context = &rewriter},
		.on_archive_end = end_archive,
		.on_arc = take_arc,
	};
	AUTO(view_deinit) struct view view;
	view_init(&view, packer->symbolizer, TO_INLINED);
	struct error *error = loader_replay(packer->loader, &view, &replay);
	*last_duration_ns_ret = rewriter.duration_ns;
	if (!rewriter.error)
		return error;
	error_destroy(error);
	return rewriter.error;
}
