/* A view's stacks as a tree of functions, with the truncated ones marked. */
#ifndef OPKIT_ANALYSIS_CALL_TREE_H
#define OPKIT_ANALYSIS_CALL_TREE_H

#include "tools/query/analysis/view.h"
#include "tools/query/model/profile.h"
#include "tools/query/model/tally.h"

/* Node 0 stands above everything. Its children are the groups; theirs are the outermost frames. */
struct call_node {
	struct symbol *symbol;         /* NULL for node 0 and the groups */
	const struct context *context; /* one that has the group's application and process name */
	uint32_t parent, first_child, next_sibling;
	bool is_recursive; /* only in a folded tree */
};

struct call_tree {
	ARRAY(struct call_node) nodes;
	struct tally self; /* a row for each node, and no keys */
	struct cost *totals;
};

/* There is a group for each application and process name that the profile keeps apart. */
void call_tree_init(struct call_tree *tree, const struct view *view);
/* A call of a function that is on the path already leads back to that node. Self costs stay. */
void call_tree_init_folded(struct call_tree *tree, const struct view *view);
void call_tree_deinit(struct call_tree *tree);

static inline const struct cost *call_tree_total(const struct call_tree *tree, uint32_t node)
{
	return &tree->totals[node * tree->self.width];
}

/* Depth first, with no recursion. Start from a zeroed walk; each node is entered, and later left.
 */
struct call_walk {
	uint32_t node;
	bool is_leaving;
};

bool call_tree_walk(const struct call_tree *tree, struct call_walk *walk);

/*
 * For each node, whether it has a function that no node above it has. The totals of those count a
 * sample once for each function, however deep the recursion. The caller frees it.
 */
bool *call_tree_find_outermost(const struct call_tree *tree);

#endif
