/*
 * The bulk of a page's data, as columns of varints that page/data.js reads. A part is a run of
 * columns, each after its size in bytes, deflated as a whole.
 */
#ifndef OPKIT_OPVIEW_COLUMNS_H
#define OPKIT_OPVIEW_COLUMNS_H

#include "format/base/buffer.h"
#include "tools/opview/model.h"
#include "tools/opview/stacks.h"

/* The nodes that have samples, depth first. `order` gets their numbers in the stacks. */
void columns_pack_tree(const struct stacks *stacks, const struct model *model,
		       struct id_list *order, struct buffer *ret);
/* The samples of those nodes, and the counters. */
void columns_pack_samples(const struct stacks *stacks, const struct model *model,
			  const struct id_list *order, struct detail detail, struct buffer *ret);

/* All three replace the contents of `ret`. */
void bytes_deflate(const struct buffer *bytes, struct buffer *ret);

#endif
