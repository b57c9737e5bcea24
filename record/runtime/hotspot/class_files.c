#include "record/runtime/hotspot/class_files.h"

#include <dirent.h>
#include <limits.h>

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "record/os/host.h"

#define MAP_START "SMAP\n"
/* Where Spring Boot and web archives keep an application's own classes. */
#define NESTED "-INF/classes/"

enum {
	MOST_JARS = 512,
	MOST_MEMBERS = 1 << 19,
	LARGEST_CLASS = 4 << 20,
	LISTING_INTERVAL_NS = 500 * 1000 * 1000,
};

void class_files_deinit(struct class_files *files)
{
	array_for_each(fd, &files->jars)
		close(*fd);
	array_deinit(&files->jars);
	array_deinit(&files->members);
	map_deinit(&files->jar_by_inode);
	map_deinit(&files->number_by_name);
	free(files->class_path);
}

static uint64_t hash_of(struct cursor name)
{
	uint64_t hash = 0;
	while (name.left)
		hash = map_hash(hash + cursor_u8(&name));
	return hash;
}

static void add_jar(struct class_files *files, const char *link)
{
	struct stat status;
	int fd = -1;
	error_destroy(file_open_regular(link, &status, &fd));
	AUTO(zip_listing_deinit) struct zip_listing listing = {0};
	if (fd < 0 || map_get(&files->jar_by_inode, status.st_ino).number ||
	    !zip_listing_open(&listing, fd)) {
		fd_close_at(&fd);
		return;
	}
	map_put_number(&files->jar_by_inode, status.st_ino, 1);
	array_push(&files->jars, fd);
	struct jar_member found = {.fd = fd};
	for (struct cursor name; files->members.count < MOST_MEMBERS &&
				 zip_listing_next(&listing, &name, &found.member);) {
		const uint8_t *nested = memmem(name.next, name.left, NESTED, strlen(NESTED));
		uint64_t key = hash_of(cursor_from(
			name, nested ? (size_t)(nested - name.next) + strlen(NESTED) : 0));
		if (map_get(&files->number_by_name, key).number)
			continue;
		array_push(&files->members, found);
		map_put_number(&files->number_by_name, key, files->members.count);
	}
}

/* A class loader keeps its jars open. */
static void add_open_jars(struct class_files *files)
{
	uint64_t now_ns = host_time_ns(CLOCK_MONOTONIC);
	AUTO_FREE char *path = mem_printf("/proc/%u/fd", files->pid);
	DIR *directory = now_ns >= files->next_listing_ns ? opendir(path) : NULL;
	if (!directory)
		return;
	files->next_listing_ns = now_ns + LISTING_INTERVAL_NS;
	for (const struct dirent *entry;
	     files->jars.count < MOST_JARS && (entry = readdir(directory));) {
		char target[PATH_MAX] = "";
		AUTO_FREE char *link = mem_printf("%s/%s", path, entry->d_name);
		if (readlink(link, target, sizeof(target) - 1) > 0 &&
		    (text_ends_with(target, ".jar") || text_ends_with(target, ".war")))
			add_jar(files, link);
	}
	closedir(directory);
}

static bool read_from_directory(const struct class_files *files, const char *file,
				struct buffer *ret)
{
	AUTO_FREE char *class_path = mem_strdup(files->class_path ? files->class_path : "");
	for (char *rest = class_path; rest && !strstr(file, "..");) {
		const char *directory = strsep(&rest, ":");
		AUTO_FREE char *path =
			mem_printf("/proc/%u/%s/%s/%s", files->pid,
				   *directory == '/' ? "root" : "cwd", directory, file);
		struct error *error = file_read_whole(path, LARGEST_CLASS, ret);
		error_destroy(error);
		if (!error)
			return true;
	}
	return false;
}

static bool read_class(struct class_files *files, const char *name, struct buffer *ret)
{
	AUTO_FREE char *file = mem_printf("%s.class", name);
	uint64_t key = hash_of(cursor_over(file, strlen(file)));
	if (read_from_directory(files, file, ret))
		return true;
	if (!map_get(&files->number_by_name, key).number)
		add_open_jars(files);
	uint64_t number = map_get(&files->number_by_name, key).number;
	const struct jar_member *found = number ? &files->members.items[number - 1] : NULL;
	return found && found->member.size <= LARGEST_CLASS &&
	       zip_unpack(found->fd, &found->member, ret);
}

/* It is an attribute of the class, so it comes near the end, after its length. */
char *class_files_source_map(struct class_files *files, const char *name)
{
	AUTO(buffer_deinit) struct buffer class = {0};
	if (!read_class(files, name, &class))
		return NULL;
	for (size_t at = class.count; at-- > sizeof(uint32_t);) {
		if (class.count - at < strlen(MAP_START) ||
		    memcmp(class.items + at, MAP_START, strlen(MAP_START)) != 0)
			continue;
		struct cursor before =
			cursor_over(class.items + at - sizeof(uint32_t), sizeof(uint32_t));
		size_t size = __builtin_bswap32(cursor_u32(&before));
		if (size <= class.count - at)
			return mem_check(strndup((const char *)class.items + at, size));
	}
	return NULL;
}
