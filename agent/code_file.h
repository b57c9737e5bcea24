/*
 * A private file that only grows, in a process that may close its descriptor, fork or limit
 * the size of files. Functions that return an int return 0 or an errno value.
 */
#ifndef OPKIT_AGENT_CODE_FILE_H
#define OPKIT_AGENT_CODE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "agent/named_file.h"

enum code_file_place {
	CODE_FILE_IN_TMP,
	CODE_FILE_IN_MEMORY,
};

/* A zeroed one has no file. */
struct code_file {
	int fd;
	char path[NAMED_FILE_PATH_SIZE]; /* nearly always empty */
	dev_t device;
	ino_t inode;
	size_t size;
	/* Outlives the descriptor: keeps the bytes readable, and the inode's number from reuse. */
	uint8_t *view;
	size_t view_size;
	void *announcement;
	bool is_torn, is_inherited;
};

int code_file_init(struct code_file *file, enum code_file_place place);
void code_file_deinit(struct code_file *file);

/* For the end of the process, when other threads may still be writing. */
void code_file_delete_name(const struct code_file *file);

int code_file_announce(struct code_file *file);
bool code_file_is_writable(const struct code_file *file);

/* One system call. If it fails the file is torn, and no longer writable. */
int code_file_append(struct code_file *file, const void *bytes, size_t size);

/* Makes `view` cover all that was appended. It may move. */
int code_file_extend_view(struct code_file *file);

#endif
