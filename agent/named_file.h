/*
 * A process that is not dumpable hides its descriptors even from its own user, so a recorder can
 * reach its files only by name. Such a file is locked for as long as its process lives.
 */
#ifndef OPKIT_AGENT_NAMED_FILE_H
#define OPKIT_AGENT_NAMED_FILE_H

#include <stdbool.h>

enum {
	NAMED_FILE_PATH_SIZE = 32
};

bool named_file_is_needed(void);

/* Makes one in /tmp, after deleting this user's that were left behind. -1, with errno, on failure.
 */
int named_file_create(char path[NAMED_FILE_PATH_SIZE]);

#endif
