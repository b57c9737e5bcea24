/* The part of a profile that one report shows. A profile can have any number of views. */
#ifndef OPKIT_ANALYSIS_VIEW_H
#define OPKIT_ANALYSIS_VIEW_H

#include "tools/query/model/profile.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/symbolize/symbolizer.h"

struct view {
	const struct profile *profile;
	struct symbolizer *symbolizer;
	enum attribution attribution;
	struct cell_list cells; /* the profile's own, unless `owns_cells` */
	bool owns_cells;
	struct cost *totals; /* of the cells, for each class */
};

/* Of all of the symbolizer's profile. */
void view_init(struct view *view, struct symbolizer *symbolizer, enum attribution attribution);
/* Of the samples whose leaf -i and -e keep. There may be none. */
void view_init_filtered(struct view *view, struct symbolizer *symbolizer,
			enum attribution attribution);
void view_deinit(struct view *view);

/* Whether -i and -e keep the symbol. */
bool symbol_is_wanted(struct symbolizer *symbolizer, const struct symbol *symbol);

#endif
