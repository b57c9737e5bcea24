/*
 * Gives each stored stack the frames that --frames asks for. An archive has both kinds: a Python
 * frame stands inside the native frame of the loop that ran it, or behind a divider.
 */
#ifndef OPKIT_LOAD_RESHAPER_H
#define OPKIT_LOAD_RESHAPER_H

#include "tools/query/load/builder.h"
#include "tools/query/spec/options.h"

struct reshaped_node {
	uint32_t all, chosen; /* with the usual frames, and with those that are asked for */
	bool is_done;
};

/* Set the first two members, and zero the rest. */
struct reshaper {
	struct builder *builder;
	enum frame_choice choice;
	ARRAY(struct reshaped_node) nodes; /* by stored node */
	struct id_list path;
};

void reshaper_deinit(struct reshaper *reshaper);

/* Both are nodes of the profile. */
uint32_t reshaper_apply(struct reshaper *reshaper, uint32_t node);

#endif
