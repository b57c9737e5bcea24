/* What a view is made from: the functions, threads and single samples of one profile, or of two. */
#ifndef OPKIT_OPVIEW_MODEL_H
#define OPKIT_OPVIEW_MODEL_H

#include "format/archive/types.h"
#include "format/base/text.h"
#include "tools/query/analysis/matching.h"
#include "tools/query/analysis/view.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/runtimes.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/spec/options.h"

/* What a frame's colour says. page/data.js has the same list. */
enum kind {
	KIND_NATIVE,
	KIND_KERNEL,
	KIND_JIT,
	KIND_INTERPRETED,
	KIND_INLINED,
	KIND_UNKNOWN,
	KIND_GAP, /* stands for frames that are missing */
	KIND_PROCESS,
	KIND_COUNT
};

/* The first functions of every model. */
enum {
	FUNCTION_ALL,
	FUNCTION_TRUNCATED,
	FUNCTION_PRUNED
};

/* All strings in the model are fit to print. */
struct function {
	const char *name;
	const char *label; /* shorter, for where there is little room */
	const char *image;
	enum kind kind;
	struct symbol *symbol; /* the new side's, if it has one */
};

/* A location's shares of its event, from 0 to 1. */
struct heat {
	bool is_used;
	double self;
	double beneath; /* of its busiest stack */
};

struct side {
	struct loaded_profile loaded;
	struct view view;
	struct heat *heat_of_location;
	uint32_t *function_of_symbol;
	struct image *application; /* NULL unless all samples have the same */
	struct runtime_list runtimes;
	struct id_list recording_of_runtime;
};

struct model_event {
	struct event *of_side[SIDES];
	struct cost totals[SIDES];
};

struct recording {
	int side;
	struct opa_recording stored; /* less its events */
	const char *events;          /* in words */
	uint64_t duration_ns;
	uint64_t offset_ns; /* where it starts on the page's time axis */
	size_t first_sample;
};

/* One event of one thread, in one state. */
struct track {
	int side;
	uint32_t event;
	uint32_t process; /* the function that its stacks start with */
	uint64_t pid, tid;
	const char *host, *process_name, *thread_name;
	uint64_t state;
	bool is_idle;
};

struct sample {
	uint64_t time_ns; /* on the page's time axis */
	uint64_t weight;
	uint32_t track;
	uint32_t node; /* of its side's profile */
};

struct loss {
	uint64_t time_ns, count; /* the time counts from its recording's start */
	uint32_t recording;
};

/* Set the first three members, and zero the rest. With one profile, there is only a new side. */
struct model {
	struct query *query;
	enum attribution attribution;
	const char *title; /* the user's, or NULL; after loading, the one to show */
	int first_side;
	struct side sides[SIDES];
	ARRAY(struct model_event) events; /* that have samples on every side */
	ARRAY(struct function) functions;
	ARRAY(struct recording) recordings;
	ARRAY(struct track) tracks;
	ARRAY(struct sample) samples; /* by track, then by time */
	ARRAY(struct loss) losses;
	uint64_t first_ns, last_ns; /* of the samples */
	uint64_t least_tick_ns;     /* at which elapsed time has been cut; 0 if there is none */
	struct arena arena;
};

static inline bool model_is_differential(const struct model *model)
{
	return model->first_side == OLD;
}

static inline bool model_is_elapsed(const struct model *model, const struct sample *sample)
{
	uint32_t event = model->tracks.items[sample->track].event;
	return model->events.items[event].of_side[NEW]->stored.is_elapsed;
}

/* A copy that is fit to print, and lives as long as the model. */
static inline const char *model_text(struct model *model, const char *text)
{
	return arena_printable(&model->arena, text);
}

#endif
