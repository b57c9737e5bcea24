/* A temporary directory of small files, to stand in for the kernel's descriptions of PMUs. */
#ifndef OPKIT_TESTS_INVENTED_SYSFS_H
#define OPKIT_TESTS_INVENTED_SYSFS_H

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/base/memory.h"
#include "tests/unit/support.h"

/* Each file is a path and its one line. Returns the directory. */
static inline char *invented_sysfs_create(const char *const files[][2], size_t count)
{
	char *directory = mem_check(mkdtemp(mem_strdup("/tmp/opkit-sysfs-XXXXXX")));
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = mem_printf("%s/%s", directory, files[i][0]);
		for (char *slash = path + strlen(directory); (slash = strchr(slash + 1, '/'));) {
			*slash = 0;
			mkdir(path, 0700);
			*slash = '/';
		}
		FILE *file = mem_check(fopen(path, "w"));
		fprintf(file, "%s\n", files[i][1]);
		fclose(file);
	}
	return directory;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
			       struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static inline void invented_sysfs_destroy(char *directory)
{
	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(directory);
}

#endif
