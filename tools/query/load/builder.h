/* Gives the things in archives their one place in a profile, however many segments repeat them. */
#ifndef OPKIT_LOAD_BUILDER_H
#define OPKIT_LOAD_BUILDER_H

#include "format/archive/types.h"
#include "format/base/children.h"
#include "format/base/map.h"
#include "tools/query/load/jit_builder.h"
#include "tools/query/model/profile.h"

/*
 * `base` is added to the stored offsets, and may wrap. Where processes are merged, their JIT code
 * shares one image, each from a base of its own; so do copies of a build whose code has been moved.
 */
struct placed_image {
	struct image *image;
	uint64_t base;
};

struct known_event {
	struct event *event; /* NULL while only recordings without samples have had it */
};

struct builder {
	struct profile *profile;
	unsigned merged; /* dimensions */
	struct interner event_keys, image_keys, class_keys, context_keys, process_names,
		merged_jit_keys;
	ARRAY(struct known_event) events;                  /* by event key */
	ARRAY(struct placed_image) placements;             /* by image key */
	struct children node_by_location, cell_by_context; /* under a node; cells count from 1 */
	struct jit_builder jit;
	bool is_finished; /* known locations stay as they have been named */
};

void builder_init(struct builder *builder, struct profile *profile, unsigned merged,
		  unsigned needs);
void builder_deinit(struct builder *builder);

/* `rank` tells apart the selected events of one name and mask in a recording, from 0. */
uint32_t builder_event_number(struct builder *builder, const struct opa_event *stored,
			      uint32_t rank);
struct event *builder_event(struct builder *builder, uint32_t number,
			    const struct opa_event *stored);
/* After the last sample. */
void builder_count_run(struct builder *builder, uint32_t event_number, uint64_t covered_ns);

struct placed_image builder_image(struct builder *builder, const struct opa_recording *recording,
				  const struct opa_image *stored);
struct location *builder_location(struct builder *builder, struct placed_image placed,
				  const struct opa_frame *frame);
uint32_t builder_node(struct builder *builder, uint32_t parent, uint32_t location);
/* The application and the name may be NULL. */
uint32_t builder_context(struct builder *builder, struct sample_class sample_class,
			 struct image *application, const char *process_name);
/* Returns the cell's number. */
uint32_t builder_count(struct builder *builder, uint32_t context, uint32_t node, struct cost cost);

#endif
