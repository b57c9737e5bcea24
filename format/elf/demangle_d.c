#include "format/elf/demangle_d.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "format/base/memory.h"

enum {
	LONGEST_NAME = 4096,
	/* Each starts with a Q. */
	HARMLESS_REFERENCES = 8,
	LONGEST_RESULT = 60 << 10, /* it fits a pipe */
	MOST_MICROSECONDS = 50 * 1000,
	MOST_FAILURES = 8,
};

static char *demangle_in_child(const char *name)
{
	static atomic_int failures;
	int ends[2];
	if (failures >= MOST_FAILURES || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
		return NULL;
	pid_t child = fork();
	if (!child) {
		setitimer(ITIMER_VIRTUAL,
			  &(struct itimerval){.it_value.tv_usec = MOST_MICROSECONDS}, NULL);
		char *text = dlang_demangle(name, DMGL_PARAMS | DMGL_ANSI);
		_exit(text &&
		      (strlen(text) > LONGEST_RESULT || write(ends[1], text, strlen(text)) < 0));
	}
	int status = 1;
	char *text = mem_zeroed(LONGEST_RESULT + 1, 1);
	if (child < 0 || waitpid(child, &status, 0) < 0 ||
	    read(ends[0], text, LONGEST_RESULT) <= 0) {
		free(text);
		text = NULL;
	}
	failures += status != 0;
	close(ends[0]);
	close(ends[1]);
	return text;
}

char *demangle_d(const char *name)
{
	if (name[0] != '_' || name[1] != 'D' || strlen(name) > LONGEST_NAME)
		return NULL;
	size_t references = 0;
	for (const char *c = name; *c; c++)
		references += *c == 'Q';
	return references <= HARMLESS_REFERENCES ? dlang_demangle(name, DMGL_PARAMS | DMGL_ANSI)
						 : demangle_in_child(name);
}
