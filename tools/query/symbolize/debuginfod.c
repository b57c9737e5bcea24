#include "tools/query/symbolize/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "format/base/identity.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"

/* ISO C has no cast from dlsym()'s result to a function. */
union client_function {
	void *symbol;
	void *(*begin)(void);
	void (*end)(void *client);
	int (*find)(void *client, const uint8_t *build_id, int size, char **path_ret);
	int (*find_source)(void *client, const uint8_t *build_id, int size, const char *source,
			   char **path_ret);
};

static union client_function client_function(const char *name)
{
	return (union client_function){dlsym(dlopen(CLIENT_LIBRARY, RTLD_LAZY), name)};
}

static char *download(const struct elf_search *search, const struct identity *build_id,
		      enum download what, const char *source_path)
{
	void *client = mem_check(client_function("debuginfod_begin").begin());
	const char *name =
		what == DOWNLOAD_IMAGE ? "debuginfod_find_executable" : "debuginfod_find_debuginfo";
	char *path = NULL;
	int fd = what == DOWNLOAD_SOURCE ? client_function("debuginfod_find_source")
						   .find_source(client, build_id->bytes,
								build_id->size, source_path, &path)
					 : client_function(name).find(client, build_id->bytes,
								      build_id->size, &path);
	client_function("debuginfod_end").end(client);
	if (fd < 0 && fd != -ENOENT && fd != -EINVAL)
		notes_add(search->notes, "warning: a download from %s failed: %s",
			  getenv("DEBUGINFOD_URLS"), strerror(-fd));
	fd_close_at(&fd);
	return fd < 0 ? NULL : path;
}

struct error *debuginfod_enable(struct elf_search *search)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	if (!servers || !*servers)
		return error_create("--debuginfod: name the servers in the environment variable "
				    "DEBUGINFOD_URLS");
	if (!dlopen(CLIENT_LIBRARY, RTLD_LAZY))
		return error_create(
			"--debuginfod: %s; install libdebuginfod1 (elfutils-debuginfod-client)",
			dlerror());
	search->download = download;
	return NULL;
}
