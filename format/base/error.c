#include "format/base/error.h"

#include <errno.h>
#include <string.h>

struct error *error_create(const char *format, ...)
{
	struct error *error = mem_zeroed(1, sizeof(*error));
	va_list arguments;
	va_start(arguments, format);
	error->message = mem_vprintf(format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_from_errno(const char *format, ...)
{
	int system_errno = errno;
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *what = mem_vprintf(format, arguments);
	va_end(arguments);
	struct error *error = error_create("%s: %s", what, strerror(system_errno));
	error->system_errno = system_errno;
	return error;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}
