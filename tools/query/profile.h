/*
 * The model that every tool prints from: the selected samples, added up by context and stack.
 * Its size follows the distinct stacks, not the samples. The profile owns all that it points to.
 */
#ifndef OPKIT_QUERY_PROFILE_H
#define OPKIT_QUERY_PROFILE_H

#include "format/archive/attachments.h"
#include "format/archive/types.h"
#include "format/base/expansion.h"
#include "format/base/identity.h"
#include "format/base/map.h"
#include "format/elf/binary.h"
#include "format/elf/search.h"
#include "format/elf/source_map.h"
#include "tools/query/options.h"
#include "tools/query/runtimes.h"

/* Shares come from weights, which stay right when the period varies. */
struct cost {
	uint64_t samples;
	uint64_t weight;
	double squares; /* the sum of the squared weights, which is the variance of their sum */
};

static inline struct cost cost_of_sample(uint64_t weight)
{
	return (struct cost){1, weight, (double)weight * (double)weight};
}

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->samples += cost.samples;
	sum->weight += cost.weight;
	sum->squares += cost.squares;
}

struct image {
	uint32_t number;
	struct opa_image stored;
	const char *name, *long_name; /* fit to print */
	bool is_selected;             /* samples in its own code may count */
	struct map location_by_offset, symbol_by_start, compilation_by_start;
	struct symbol *unknown_code;
	struct symbol *truncated; /* as an application: the mark on its cut stacks */
	/* Filled in when first asked for; see naming.h. */
	bool has_looked_for_excerpts, has_looked_for_binary, has_looked_for_sources;
	bool is_refused; /* a file was there, but unfit, and a warning has said so */
	bool has_peeked, may_gain_names;
	struct bundled *excerpts;
	struct binary *binary;
	struct source_map *sources;
	uint64_t kernel_text_start; /* in the vmlinux */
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

struct symbol {
	uint32_t number;
	struct image *image;
	const char *raw_name; /* empty if it has none */
	const char *folded;   /* see symbol_folded_names() */
	uint64_t start, size; /* as offsets in the image; the size is 0 if it has no extent */
	bool is_inlined;      /* it was met only as copies inside other functions */
	bool has_position;
	struct source_position declared;  /* see symbol_position() */
	const char *name, *plain_name;    /* see symbol_name() */
	struct symbol *next_namesake;     /* a ring; see symbol_has_namesake() */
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
};

enum {
	NOT_SEPARATED = -1,
	NO_CPU = INT32_MAX, /* the class of what is unsampled, where CPUs are separated */
};

/* One group of columns in a report. */
struct sample_class {
	struct event *event;
	int64_t tgid, tid, cpu;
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

/* From a recorder that kept no stacks. It adds to no total, and may count a sample many times. */
struct arc {
	uint32_t context;
	struct location *caller, *callee;
	struct cost cost;
};

struct event {
	uint32_t number;
	struct opa_event stored; /* its strings are fit to print */
	const char *label; /* its name, with the unit mask if only that tells it from another */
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

struct profile {
	struct query *query;
	struct elf_search search, silent_search;
	struct attachments attachments;
	const char *vmlinux; /* the user's, else the first that a recording names, else NULL */
	const char *cpu_model, *machine; /* of the first recording */
	uint64_t cpu_khz, cpu_count;
	uint64_t recorded_samples; /* on the selected hosts, as the losses are */
	uint64_t losses[OPA_LOSS_COUNT];
	bool is_complete;
	bool has_clocked_run;    /* which the clock ended, or of which parts are missing */
	bool has_timeless_run;   /* with no duration */
	bool may_have_old_slice; /* a bundle from before format 1.3 does not say what time it holds
				  */
	struct map sampled_series;  /* the ids of those with selected samples */
	bool has_recorded_arcs;     /* asked for or not */
	struct expansion expansion; /* of all its archives; see bounds.h */

	struct string_list archives;
	const char *tree; /* the directory of an archive:DIR that holds images too, or NULL */
	struct interner hosts, commands; /* of all recordings, as stored */
	ARRAY(struct event *) events;
	ARRAY(struct image *) images;
	ARRAY(struct symbol *) symbols;
	ARRAY(struct location *) locations;
	ARRAY(struct stack_node) nodes;
	ARRAY(struct sample_class) classes;
	ARRAY(struct context) contexts;
	ARRAY(struct cell) cells;
	ARRAY(struct arc) arcs;
	struct runtime_list runtimes;
	struct image *nowhere; /* has the mark on cut stacks if applications are merged */
	struct loader *loader; /* kept for a replay */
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
};

/* For the modules that build the model. What is passed is copied. */
struct image *profile_add_image(struct profile *profile, const struct opa_image *stored);
void profile_set_layout(struct profile *profile, struct image *image, struct code_layout layout);
struct symbol *profile_add_symbol(struct profile *profile, struct image *image,
				  const char *raw_name);
struct symbol *profile_function(struct profile *profile, struct image *image, uint64_t start,
				uint64_t size, const char *raw_name);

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
