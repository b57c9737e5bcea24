/* Makes a class count its methods' calls and returns, through the class in OpkitCalls.java. */
#ifndef OPKIT_MTRACE_REWRITE_H
#define OPKIT_MTRACE_REWRITE_H

#include "agent/bytes.h"
#include "agent/mtrace/class_file.h"
#include "agent/mtrace/name.h"

#define COUNTER_CLASS "java/lang/OpkitCalls"

struct rewrite_client {
	bool (*wants)(void *context, const struct method_name *name);
	/* Gives the number that the method's probes pass. NULL, or why there is none. */
	const char *(*number)(void *context, const struct member *method, uint32_t *ret);
	void (*left_unchanged)(void *context, const struct method_name *name, const char *reason);
	void *context;
};

/*
 * NULL, or why the whole class has to stay as it is. `out` starts zeroed, and stays empty if no
 * method has changed.
 */
const char *rewrite_class(const struct class_file *file, const struct rewrite_client *client,
			  struct bytes *out);

#endif
