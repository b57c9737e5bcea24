/* Fallible functions return NULL or an error, which the caller passes on or destroys. */
#ifndef OPKIT_BASE_ERROR_H
#define OPKIT_BASE_ERROR_H

#include "format/base/memory.h"

struct error {
	int system_errno; /* 0 unless a system call failed */
	char *message;    /* names the object, the cause and, if known, the cure */
};

#define ERROR_CONSTRUCTOR __attribute__((returns_nonnull, warn_unused_result))

ERROR_CONSTRUCTOR PRINTF_LIKE(1, 2) struct error *error_create(const char *format, ...);
/* Adds ": " and the text of errno to the message. */
ERROR_CONSTRUCTOR PRINTF_LIKE(1, 2) struct error *error_from_errno(const char *format, ...);
void error_destroy(struct error *error);

#define TRY(call)                                 \
	do {                                      \
		struct error *try_error = (call); \
		if (try_error)                    \
			return try_error;         \
	} while (0)

#endif
