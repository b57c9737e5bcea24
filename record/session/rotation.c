#include "record/session/rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <zlib.h>

#include "format/archive/reader.h"
#include "format/archive/types.h"
#include "format/base/file.h"
#include "format/base/text.h"

#define DEFAULT_NAME "operf"
#define SUFFIX ".opa"

char *rotation_path(const struct rotation *rotation, uint64_t start_unix_ns)
{
	time_t seconds = (time_t)(start_unix_ns / 1000000000);
	struct tm parts = {0};
	char stamp[64];
	gmtime_r(&seconds, &parts);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &parts);
	return mem_printf("%s-%s.%03uZ" SUFFIX, rotation->prefix, stamp,
			  (unsigned)(start_unix_ns / 1000000 % 1000));
}

/* Only we give an archive the very millisecond of its start as its name. Hosts may share a disk. */
static bool is_ours(const struct rotation *rotation, const char *path, struct stat *status_ret)
{
	struct opa_recording recording;
	AUTO(arena_deinit) struct arena arena = {0};
	if (lstat(path, status_ret) != 0 || !S_ISREG(status_ret->st_mode) ||
	    status_ret->st_uid != geteuid() ||
	    !opa_read_first_recording(path, &arena, &recording) ||
	    strcmp(recording.host, rotation->host) != 0)
		return false;
	AUTO_FREE char *expected = rotation_path(rotation, recording.start_unix_ns);
	return strcmp(path, expected) == 0;
}

void rotation_add(struct rotation *rotation, const char *path)
{
	struct stat status;
	bool is_known = rotation->finished.count &&
			strcmp(array_last(&rotation->finished)->path, path) == 0;
	if (is_known || !is_ours(rotation, path, &status))
		return;
	array_push(&rotation->finished,
		   (struct rotated_file){mem_strdup(path), (uint64_t)status.st_size});
	rotation->finished_size += (uint64_t)status.st_size;
}

static struct error *choose_prefix(const struct output_request *request, char **ret)
{
	if (!request->path) {
		AUTO_FREE char *samples = NULL;
		TRY(output_make_session(request->session_directory, &samples));
		*ret = mem_printf("%s/" DEFAULT_NAME, samples);
	} else if (file_is_directory(request->path) || text_ends_with(request->path, "/")) {
		*ret = mem_printf("%s%s" DEFAULT_NAME, request->path,
				  text_ends_with(request->path, "/") ? "" : "/");
	} else {
		*ret = mem_strdup(request->path);
		if (text_ends_with(*ret, SUFFIX))
			(*ret)[strlen(*ret) - strlen(SUFFIX)] = 0;
	}
	return NULL;
}

static void find_earlier(struct rotation *rotation)
{
	const char *name = path_base_name(rotation->prefix);
	AUTO_FREE char *directory =
		mem_printf("%.*s", (int)(name - rotation->prefix), rotation->prefix);
	struct dirent **entries = NULL;
	int count = scandir(*directory ? directory : ".", &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = mem_printf("%s%s", directory, entries[i]->d_name);
		if (text_starts_with(entries[i]->d_name, name))
			rotation_add(rotation, path);
		free(entries[i]);
	}
	free(entries);
}

struct error *rotation_init(struct rotation *rotation, const struct output_request *request,
			    const char *host)
{
	rotation->lock_fd = -1;
	rotation->host = host;
	TRY(choose_prefix(request, &rotation->prefix));
	const char *name = path_base_name(rotation->prefix);
	/* Each host has a series of its own. Its name may hold any byte. */
	AUTO_FREE char *lock =
		mem_printf("%.*s.%s.%08lx.lock", (int)(name - rotation->prefix), rotation->prefix,
			   name, crc32_z(0, (const Bytef *)host, strlen(host)));
	rotation->lock_fd =
		open(lock, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (rotation->lock_fd < 0)
		return error_from_errno("cannot create %s-TIME" SUFFIX, rotation->prefix);
	if (flock(rotation->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_create("another operf is recording to %s-TIME" SUFFIX
				    "; record elsewhere with -o NAME or -d DIR",
				    rotation->prefix);
	find_earlier(rotation);
	return NULL;
}

void rotation_deinit(struct rotation *rotation)
{
	if (rotation->prefix)
		fd_close_at(&rotation->lock_fd);
	array_for_each(file, &rotation->finished)
		free(file->path);
	array_deinit(&rotation->finished);
	free(rotation->prefix);
}

void rotation_prune(struct rotation *rotation, uint64_t room, struct notes *notes)
{
	size_t gone = 0;
	for (; gone < rotation->finished.count && rotation->finished_size > room; gone++) {
		struct rotated_file *file = &rotation->finished.items[gone];
		struct stat status;
		if (is_ours(rotation, file->path, &status) && unlink(file->path) != 0)
			notes_add_warning(notes, error_from_errno("cannot delete %s", file->path),
					  "the archives take more than --keep");
		rotation->finished_size -= file->size;
		free(file->path);
	}
	rotation->finished.count -= gone;
	if (gone)
		memmove(rotation->finished.items, rotation->finished.items + gone,
			rotation->finished.count * sizeof(*rotation->finished.items));
}
