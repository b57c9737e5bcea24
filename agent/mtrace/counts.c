#include "agent/mtrace/counts.h"

#include <endian.h>
#include <errno.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/mtrace/class_cursor.h"
#include "agent/side_file.h"
#include "format/jit/protocol.h"

enum {
	/* Names in the JDK take about 75 bytes each. */
	NAMES_CAPACITY = 128 * CALLS_MAX_METHODS,
	FILE_SIZE = CALLS_NAMES_AT + NAMES_CAPACITY,
	/* The flags, the "L" and ";" around the class, and the NUL. */
	NAME_OVERHEAD = 4,
};

struct file_header {
	uint32_t magic;
	_Atomic uint32_t method_count;
};

struct counters {
	_Atomic uint64_t calls, returns;
};

struct counted_method {
	/* First, so that a name can be looked up as a method. It points into the file. */
	struct method_name name;
	uint32_t number;
	bool may_be_low;
	struct counted_method *older;
};

static struct file_header *header_of(const struct counts *counts)
{
	return (struct file_header *)counts->file;
}

bool counts_init(struct counts *counts, int *sharing_errno_ret)
{
	int fd = -1;
	void *file = side_file_map(FILE_SIZE, &fd);
	*sharing_errno_ret = file ? 0 : errno;
	if (!file)
		file = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (file == MAP_FAILED)
		return false;
	*counts = (struct counts){.file = file};
	header_of(counts)->magic = htole32(CALLS_MAGIC);
	if (fd >= 0 && !side_file_announce(SIDE_FILE_CALLS, fd, NULL)) {
		*sharing_errno_ret = errno;
		close(fd);
	}
	return true;
}

void *counts_base(const struct counts *counts)
{
	return counts->file + CALLS_COUNTS_AT;
}

static int compare_names(const void *a, const void *b)
{
	return method_name_compare(a, b);
}

static struct name copy_name(char **next, struct name name)
{
	struct name copy = {*next, name.length};
	*next = mempcpy(*next, name.chars, name.length);
	return copy;
}

static struct method_name write_name(char *next, const struct method_name *name, bool may_be_low)
{
	struct method_name copy;
	*next++ = may_be_low ? CALLS_FLAG_MAY_BE_LOW : 0;
	*next++ = 'L';
	copy.holder = copy_name(&next, name->holder);
	*next++ = ';';
	copy.method = copy_name(&next, name->method);
	copy.descriptor = copy_name(&next, name->descriptor);
	*next = '\0';
	return copy;
}

const char *counts_number(struct counts *counts, const struct method_name *name, bool may_be_low,
			  uint32_t *ret)
{
	struct counted_method *const *known = tfind(name, &counts->by_name, compare_names);
	if (known) {
		*ret = (*known)->number;
		return NULL;
	}
	size_t size =
		NAME_OVERHEAD + name->holder.length + name->method.length + name->descriptor.length;
	if (counts->method_count == CALLS_MAX_METHODS || size > NAMES_CAPACITY - counts->names_size)
		return "the table of counts is full";
	struct counted_method *method = malloc(sizeof(*method));
	if (!method)
		return OUT_OF_MEMORY;
	char *place = (char *)counts->file + CALLS_NAMES_AT + counts->names_size;
	*method = (struct counted_method){write_name(place, name, may_be_low), counts->method_count,
					  may_be_low, counts->newest};
	if (!tsearch(method, &counts->by_name, compare_names)) {
		free(method);
		return OUT_OF_MEMORY;
	}
	counts->newest = method;
	counts->names_size += size;
	*ret = counts->method_count++;
	atomic_store(&header_of(counts)->method_count, htole32(counts->method_count));
	return NULL;
}

void counts_read(const struct counts *counts, struct tally *tallies)
{
	struct counters *all = counts_base(counts);
	for (const struct counted_method *method = counts->newest; method; method = method->older) {
		/* Returns first, so that a thread that is still running cannot put them ahead. */
		uint64_t returns = le64toh(atomic_load(&all[method->number].returns));
		uint64_t calls = le64toh(atomic_load(&all[method->number].calls));
		tallies[method->number] =
			(struct tally){&method->name, calls, returns, method->may_be_low};
	}
}
