/*
 * Runs operf into a directory of its own. A keeper process ends it and removes the directory as
 * soon as optop is gone, even if that was killed.
 */
#ifndef OPKIT_OPTOP_LIVE_H
#define OPKIT_OPTOP_LIVE_H

#include <sys/types.h>

#include "format/base/array.h"
#include "format/base/buffer.h"
#include "format/base/error.h"

/* It starts zeroed. */
struct live {
	char *directory; /* NULL unless it has been started */
	pid_t keeper;
	int lifeline_fd;
	int output_fd;      /* operf's; -1 once that has ended */
	struct buffer said; /* the latest of it, with an uncounted NUL */
};

/* `arguments` say what to record. Returns once operf has started. Stop it whatever the result. */
struct error *live_start(struct live *live, const struct string_list *arguments);
void live_stop(struct live *live);

/* When `output_fd` is readable. */
void live_listen(struct live *live);

#endif
