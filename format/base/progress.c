#include "format/base/progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	QUIET_MS = 700,
	REDRAW_MS = 200
};

/* There is only the one terminal. */
static struct {
	int64_t due_ms;
	bool is_shown;
} line;

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
	if (!line.due_ms)
		line.due_ms = isatty(STDERR_FILENO) ? now_ms + QUIET_MS : INT64_MAX;
	if (now_ms < line.due_ms)
		return;
	line.due_ms = now_ms + REDRAW_MS;
	line.is_shown = true;
	if (total)
		fprintf(stderr, "\r%s: %.0f%%\033[K", activity,
			100.0 * (double)done / (double)total);
	else
		fprintf(stderr, "\r%s: %" PRIu64 "\033[K", activity, done);
}

void progress_disable(void)
{
	line.due_ms = INT64_MAX;
}

void progress_clear(void)
{
	if (line.is_shown)
		fputs("\r\033[K", stderr);
	line.is_shown = false;
}
