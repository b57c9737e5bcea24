/* Writes the rows of a listing that lie near its samples. */
#ifndef OPKIT_OPVIEW_EXCERPT_H
#define OPKIT_OPVIEW_EXCERPT_H

#include "tools/opview/listings.h"
#include "tools/opview/model.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/json.h"
#include "tools/query/source/sources.h"

/* A frame of a location that selected samples pass through. */
struct use {
	struct location *location;
	size_t frame;
	double heat;
};

/* What listing one function takes. */
struct function_excerpt {
	struct listings *listings;
	struct sources *sources;
	struct function *function;
	const struct use *uses;
	size_t use_count;
	struct json json;   /* its blocks */
	const char *excuse; /* why there are none, if more is known than that */
};

/* For a sorted list of marked rows, and rising numbers. `*next` starts at 0. */
bool row_is_near_mark(const struct id_list *marks, size_t *next, uint32_t row, uint32_t reach);

void excerpt_begin_block(struct function_excerpt *excerpt, const char *title, const char *remark);
/* `where` is a line number or an address, and `origin` an instruction's source line. */
void excerpt_add_row(struct function_excerpt *excerpt, uint32_t place, const char *where,
		     struct text_line text, const char *origin);
/* Stands for rows that are left out. */
void excerpt_add_gap(struct function_excerpt *excerpt);
void excerpt_end_block(struct function_excerpt *excerpt);

void excerpt_source(struct function_excerpt *excerpt);
void excerpt_assembly(struct function_excerpt *excerpt);

#endif
