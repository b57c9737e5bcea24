#include "record/opimport/oprofile/losses.h"

#include <fts.h>

#include "format/archive/session.h"
#include "format/base/buffer.h"
#include "format/base/file.h"
#include "format/base/text.h"

enum {
	MAX_COUNTER_SIZE = 64,
	MAX_LOG_SIZE = 64 << 20,
};

static uint64_t leading_number(char *text)
{
	uint64_t number;
	text[strspn(text, "0123456789")] = 0;
	return text_parse_number(text, &number) && number <= UINT32_MAX ? number : 0;
}

static uint64_t read_counter(const char *path)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	return file_try_read(path, MAX_COUNTER_SIZE, &text) ? leading_number((char *)text.items)
							    : 0;
}

/*
 * A counter is a file with a number in it, and those of losses have "lost" in their names; "bt_"
 * marks lost backtraces, whose samples were kept. A throttled event has only an empty file.
 */
static void read_counters(char *directory, uint64_t losses[OPA_LOSS_COUNT])
{
	char *const roots[] = {directory, NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		const char *name = entry->fts_name;
		if (entry->fts_info != FTS_F)
			continue;
		if (strcmp(entry->fts_parent->fts_name, "throttled") == 0)
			losses[OPA_THROTTLES]++;
		else if (strcmp(name, "event_lost_overflow") == 0)
			losses[OPA_LOST_RECORDS] += read_counter(entry->fts_path);
		else if (strstr(name, "lost") && !strstr(name, "bt_"))
			losses[OPA_LOST_SAMPLES] += read_counter(entry->fts_path);
	}
	fts_close(walk);
}

/* operf adds "Nr. WHAT: NUMBER" lines to it after each run. */
static uint64_t lost_in_last_run(const char *log_path)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	char *rest = file_try_read(log_path, MAX_LOG_SIZE, &text) ? (char *)text.items : NULL;
	uint64_t lost = 0;
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *value = strstr(line, ": ");
		if (text_starts_with(line, "Profiling started"))
			lost = 0;
		else if (value && text_starts_with(line, "Nr. ") &&
			 (strstr(line, " lost ") || strstr(line, " samples dropped ")))
			lost += leading_number(value + 2);
	}
	return lost;
}

void oprofile_losses_read(const char *session_directory, uint64_t losses[OPA_LOSS_COUNT])
{
	AUTO_FREE char *counters = mem_printf("%s/stats", session_directory);
	AUTO_FREE char *log_path = mem_printf("%s/../operf.log", session_directory);
	if (file_is_directory(counters))
		read_counters(counters, losses);
	else if (strcmp(path_base_name(session_directory), SESSION_CURRENT) == 0)
		losses[OPA_LOST_SAMPLES] += lost_in_last_run(log_path);
}
