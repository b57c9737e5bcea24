/* The agent's options, and which methods they select. */
#ifndef OPKIT_MTRACE_OPTIONS_H
#define OPKIT_MTRACE_OPTIONS_H

#include "agent/bytes.h"
#include "agent/mtrace/name.h"

struct options {
	bool wants_help;
	size_t max_classes;
	/* Items, each ended by a NUL, with dots for slashes. */
	struct bytes included, excluded;
};

extern const char options_help[];

/* NULL, or what is wrong with the option that `culprit_ret` then points to in `text`. */
const char *options_init(struct options *options, const char *text, struct name *culprit_ret);
void options_deinit(struct options *options);

bool options_select_method(const struct options *options, const struct method_name *name);
/* False only if no method of the class can be selected. */
bool options_may_select_class(const struct options *options, struct name holder);

#endif
