/*
 * The model that every tool prints from: the selected samples, added up by context and stack.
 * Its size follows the distinct stacks, not the samples. The profile owns all that it points to.
 * Once it is loaded, only --redact changes it.
 */
#ifndef OPKIT_MODEL_PROFILE_H
#define OPKIT_MODEL_PROFILE_H

#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/elf/source_map.h"
#include "tools/query/model/runtimes.h"

#define TRUNCATED_NAME "[truncated]"

/* Shares come from weights, which stay right when the period varies. */
struct cost {
	uint64_t samples;
	uint64_t weight;
	/* The variance of the weight: the sum of the squared weights, but see durations.h. */
	double squares;
	bool is_elapsed;
};

enum {
	ELAPSED_NS_PER_COUNT = 1000000
};

static inline struct cost cost_of_sample(uint64_t weight, bool is_elapsed)
{
	return (struct cost){1, weight, is_elapsed ? 0 : (double)weight * (double)weight,
			     is_elapsed};
}

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->samples += cost.samples;
	sum->weight += cost.weight;
	sum->squares += cost.squares;
	sum->is_elapsed |= cost.is_elapsed;
}

/* What reports show as samples. One wait can be of any length, so there they are milliseconds. */
static inline uint64_t cost_count(struct cost cost)
{
	uint64_t count = (cost.weight + ELAPSED_NS_PER_COUNT / 2) / ELAPSED_NS_PER_COUNT;
	return cost.is_elapsed ? count : cost.samples;
}

struct image {
	uint32_t number;
	struct opa_image stored;
	const char *name, *long_name; /* fit to print */
	bool is_selected;             /* samples in its own code may count */
	struct map location_by_offset, symbol_by_start, compilation_by_start;
	struct symbol *unknown_code;
	struct symbol *truncated; /* as an application: the mark on its cut stacks */
};

/* One of the pieces of code that a JIT has made for a function. */
struct compilation {
	uint64_t start, size; /* as offsets in the image */
	uint64_t run_addr;
	uint64_t kind;    /* an opa_code_kind */
	const void *code; /* NULL unless it was stored, and asked for */
	struct symbol *symbol;
	struct compilation *older;
};

enum language {
	LANGUAGE_NATIVE, /* or generated code of no known kind */
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_PYTHON,
	LANGUAGE_LISTED,  /* a function of one of those that is known only from a perf map */
	LANGUAGE_DIVIDER, /* see OPA_DIVIDER_NAME */
};

struct symbol {
	uint32_t number;
	enum language language;
	struct image *image;
	const char *raw_name; /* empty if it has none */
	const char *folded;   /* as stored, or NULL; see symbol_folded_names() */
	uint64_t start, size; /* as offsets in the image; the size is 0 if it has no extent */
	bool is_inlined;      /* it was met only as copies inside other functions */
	bool has_position;    /* `declared` needs no binary */
	struct source_position declared;  /* see symbol_position() */
	const char *short_name;           /* NULL unless it depends on the other symbols */
	struct compilation *compilations; /* of JIT code, whose extent above is that of the first */
};

/* A function, and the line that it is at. */
struct frame {
	struct symbol *symbol;
	struct source_position at;
};

struct location {
	uint32_t number;
	struct image *image;
	uint64_t offset;
	struct symbol *symbol;
	struct compilation *compilation; /* NULL unless it is JIT code */
	/* Innermost inlined function first, `symbol` last. Without sources, only `symbol`. */
	struct frame *frames;
	size_t frame_count;
};

/* The first OPA_UNWIND_COUNT nodes are roots, with no location. A parent comes before its children.
 */
struct stack_node {
	struct location *location;
	uint32_t parent;
	uint8_t unwind_status;
	bool is_idle; /* see idle.h */
};

/* The blocked time of which a node is the leaf. */
struct node_waits {
	uint64_t total_ns, longest_ns;
};

enum {
	NOT_SEPARATED = -1,
	NO_CPU = INT32_MAX, /* the class of waits and of what is unsampled, if CPUs are separated */
};

/* One group of columns in a report. */
struct sample_class {
	struct event *event;
	int64_t tgid, tid, cpu, state;
};

struct context {
	uint64_t class_number;
	struct image *application; /* NULL if applications are merged */
	const char *process_name;  /* NULL unless it was asked for */
};

struct cell {
	uint32_t context;
	uint32_t node; /* its location is the leaf */
	struct cost cost;
};

struct cell_list {
	ARRAY_FIELDS(struct cell);
};

struct event {
	uint32_t number;
	struct opa_event stored; /* its strings are fit to print */
	const char *label;     /* its name, with the unit mask if only that tells it from another */
	const char *full_name; /* NAME#TWIN:0xMASK, less a twin that is 0 and a mask that is 0 or
				  merged */
	/* From 1, among the events of its name and mask in one recording; 0 if it is the only one.
	 */
	uint32_t twin;
	struct cost total;
	uint64_t
		unsampled_weight; /* of the selected processes, whether or not it is in the total */
	bool has_varying_weights;
	/* Over the samples that were taken at a frequency: weight, and weight times events a
	 * second. */
	double timed_weight, weighted_rate;
	uint64_t runs, covered_ns; /* in which it is selected, with or without samples */
};

struct imported_arcs;

struct profile {
	const char *vmlinux;             /* the first that a recording names, or NULL */
	const char *cpu_model, *machine; /* of the first recording */
	uint64_t cpu_khz, cpu_count;
	uint64_t recorded_samples; /* on the selected hosts, as the losses are */
	uint64_t losses[OPA_LOSS_COUNT];
	bool is_complete;
	bool has_divided_stacks;
	bool has_clocked_run;    /* which the clock ended, or of which parts are missing */
	bool has_timeless_run;   /* with no duration */
	bool may_have_old_slice; /* a bundle from before format 1.3 does not say what time it holds
				  */
	struct map sampled_series;  /* the ids of those with selected samples */
	struct expansion expansion; /* of all its archives; see report_budget.h */

	struct string_list archives; /* borrowed, as the tree is */
	struct opa_span recorded;    /* since 1970, from the first selected moment to the last */
	const char *tree; /* the directory of an archive:DIR that holds images too, or NULL */
	struct interner hosts, commands; /* of all recordings, as stored */
	ARRAY(struct event *) events;
	ARRAY(struct image *) images;
	ARRAY(struct symbol *) symbols;
	ARRAY(struct location *) locations;
	ARRAY(struct stack_node) nodes;
	ARRAY(struct node_waits) waits; /* by node; it may be shorter, and is empty for CPU time */
	ARRAY(struct sample_class) classes;
	ARRAY(struct context) contexts;
	struct cell_list cells;
	struct imported_arcs *imported_arcs; /* nearly always NULL */
	struct runtime_list runtimes;
	struct image *nowhere; /* has the mark on cut stacks if applications are merged */
	struct arena arena;
};

/* What a tool is going to ask of the profile. Each costs time. */
enum profile_needs {
	NEED_SYMBOLS = 1,
	NEED_STACKS = 2,
	NEED_SOURCES = 4, /* lines and inlined functions */
	NEED_PROCESS_NAMES = 8,
	/* With NEED_SOURCES: not for images that the selection lets in only as callers. */
	NEED_FEWER_SOURCES = 16,
	NEED_CODE = 32,
	NEED_JIT_SOURCES_ONLY = 64, /* with NEED_SOURCES */
	NEED_RUNTIMES = 128,        /* then it is no failure if no sample is selected */
	NEED_REPLAY = 256,          /* see replay.h */
	NEED_ARCS = 512,
	NEED_NO_ADDRESSES =
		1024, /* a leaf may stand anywhere in its function, unless NEED_SOURCES */
	NEED_NO_VARIANCES = 2048, /* no use is made of squared weights */
	NEED_GROWTH = 4096,       /* an archive that is still being recorded is as expected */
	NEED_FEWER_NOTES = 8192,  /* the tool itself tells of cut stacks and unsampled time */
};

void profile_deinit(struct profile *profile);

/* For the modules that build the model. What is passed is copied. */
struct image *profile_add_image(struct profile *profile, const struct opa_image *stored);
void profile_set_layout(struct profile *profile, struct image *image, struct code_layout layout);
struct symbol *profile_add_symbol(struct profile *profile, struct image *image,
				  const char *raw_name);
struct symbol *profile_function(struct profile *profile, struct image *image, uint64_t start,
				uint64_t size, const char *raw_name);

/* Gives truncated stacks their outermost frame. Call it once the cells are final. */
void profile_add_truncation_marks(struct profile *profile);

/* That frame's symbol. The application is NULL where those are merged. */
static inline struct symbol *profile_truncation_mark(const struct profile *profile,
						     const struct image *application)
{
	return (application ? application : profile->nowhere)->truncated;
}

/* Stands for a symbol within an application, which may be NULL. */
static inline uint64_t symbol_key(const struct image *application, const struct symbol *symbol)
{
	return map_pair(application ? application->number + 1 : 0, symbol->number);
}

static inline struct location *cell_leaf(const struct profile *profile, const struct cell *cell)
{
	return profile->nodes.items[cell->node].location;
}

static inline const struct context *cell_context(const struct profile *profile,
						 const struct cell *cell)
{
	return &profile->contexts.items[cell->context];
}

/* The link-time address, the address that JIT code ran at, or the offset itself where the archive
 * does not say. */
uint64_t image_address(const struct image *image, uint64_t offset);

#endif
