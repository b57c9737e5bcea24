#include "record/image_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <sys/param.h>

#include "format/base/file.h"
#include "format/base/text.h"
#include "record/host.h"
#include "record/mapped_file.h"

#define DELETED_SUFFIX " (deleted)"

enum {
	MAX_IDLE_IMAGES = 64,
	MAX_VDSO_SIZE = 1 << 20
};

struct shared_image {
	struct image image; /* first, so that the two convert */
	struct image_store *store;
	char *key; /* NULL once it has left the tree */
	size_t holders;
	bool was_idle; /* at the last sweep, and ever since */
	TAILQ_ENTRY(shared_image) idle_link;
};

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct shared_image *)left)->key,
		      ((const struct shared_image *)right)->key);
}

static void leave_tree(struct shared_image *shared)
{
	if (shared->key)
		tdelete(shared, &shared->store->tree, compare_keys);
	free(shared->key);
	shared->key = NULL;
}

static void destroy_oldest_idle(struct image_store *store)
{
	struct shared_image *shared = TAILQ_FIRST(&store->idle);
	TAILQ_REMOVE(&store->idle, shared, idle_link);
	store->idle_count--;
	leave_tree(shared);
	image_deinit(&shared->image);
	free(shared);
}

void image_store_init(struct image_store *store)
{
	*store = (struct image_store){0};
	TAILQ_INIT(&store->idle);
}

void image_store_deinit(struct image_store *store)
{
	while (store->idle_count)
		destroy_oldest_idle(store);
}

void image_store_sweep(struct image_store *store)
{
	size_t recent = 0;
	struct shared_image *shared;
	TAILQ_FOREACH(shared, &store->idle, idle_link) {
		recent += !shared->was_idle;
		shared->was_idle = true;
	}
	while (store->idle_count > recent)
		destroy_oldest_idle(store);
}

void image_hold(struct image *image)
{
	struct shared_image *shared = (struct shared_image *)image;
	if (shared->holders++ == 0) {
		TAILQ_REMOVE(&shared->store->idle, shared, idle_link);
		shared->store->idle_count--;
		shared->was_idle = false;
	}
}

void image_release(struct image *image)
{
	struct shared_image *shared = (struct shared_image *)image;
	struct image_store *store = shared->store;
	if (--shared->holders)
		return;
	TAILQ_INSERT_TAIL(&store->idle, shared, idle_link);
	if (++store->idle_count > MAX_IDLE_IMAGES)
		destroy_oldest_idle(store);
}

static struct shared_image *find(struct image_store *store, const char *key)
{
	const struct shared_image wanted = {.key = (char *)key};
	struct shared_image **found = tfind(&wanted, &store->tree, compare_keys);
	return found ? *found : NULL;
}

static struct image *held(struct shared_image *shared)
{
	image_hold(&shared->image);
	return &shared->image;
}

static struct image *add(struct image_store *store, const char *key, enum opa_image_kind kind,
			 const char *path)
{
	struct shared_image *outdated = find(store, key);
	if (outdated)
		leave_tree(outdated);
	struct shared_image *shared = mem_zeroed(1, sizeof(*shared));
	image_init(&shared->image, kind, path);
	shared->store = store;
	shared->key = mem_strdup(key);
	shared->holders = 1;
	mem_check(tsearch(shared, &store->tree, compare_keys));
	return &shared->image;
}

/* The caller frees it. NULL if the process has ended or run another program since. */
static void *read_32_bit_vdso(const struct perf_record *record, size_t *size_ret)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", record->pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf32_Ehdr header;
	if (fd < 0 || !file_read_at(fd, record->mapping.start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS32)
		return NULL;
	uint64_t size = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	if (size > MIN(record->mapping.size, MAX_VDSO_SIZE))
		return NULL;
	*size_ret = (size_t)size;
	void *bytes = mem_zeroed(*size_ret, 1);
	if (file_read_at(fd, record->mapping.start, bytes, *size_ret))
		return bytes;
	free(bytes);
	return NULL;
}

static struct image *acquire_vdso(struct image_store *store, const struct perf_record *record)
{
	/* A 32-bit process has another vdso than ours. */
	bool is_ours = record->mapping.start > UINT32_MAX;
	const char *key = is_ours ? "vdso" : "vdso32";
	struct shared_image *shared = find(store, key);
	if (shared && (is_ours || shared->image.binary))
		return held(shared);
	size_t size = 0;
	AUTO_FREE void *copy = is_ours ? NULL : read_32_bit_vdso(record, &size);
	const void *contents = is_ours ? host_vdso(&size) : copy;
	/* One process may have ended too soon; the next gets an image of its own. */
	if (shared && !contents)
		return held(shared);
	struct image *image = add(store, key, OPA_IMAGE_VDSO, record->mapping.path);
	struct elf_file *file = NULL;
	if (contents)
		error_destroy(elf_file_from_memory(image->stored.path, contents, size, &file));
	if (file) {
		image->stored.contents = arena_copy(&image->arena, contents, size);
		image->stored.contents_size = size;
		image_attach_file(image, file, &store->search);
	}
	return image;
}

static struct image *acquire_anonymous(struct image_store *store, const struct perf_record *record)
{
	const struct perf_mapping *mapping = &record->mapping;
	AUTO_FREE char *name =
		mem_printf("anon (tgid:%u range:0x%" PRIx64 "-0x%" PRIx64 ")", record->pid,
			   mapping->start, mapping->start + mapping->size - 1);
	struct shared_image *shared = find(store, name);
	if (shared)
		return held(shared);
	struct image *image = add(store, name, OPA_IMAGE_ANONYMOUS, name);
	struct code_range range = {0, mapping->size, mapping->start};
	image->stored.layout =
		(struct code_layout){arena_copy(&image->arena, &range, sizeof(range)), 1};
	image->is_generated = true;
	return image;
}

static struct image *acquire_file(struct image_store *store, const struct perf_record *record)
{
	const struct perf_mapping *mapping = &record->mapping;
	AUTO_FREE char *path = mem_strdup(mapping->path);
	if (text_ends_with(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = 0;
	char build_id[IDENTITY_TEXT_SIZE];
	identity_to_hex(&mapping->build_id, build_id);
	/* The inode cannot pass to another file while we hold this one open. */
	AUTO_FREE char *key = mem_printf("%s:%" PRIx64 ":%" PRIx64 ":%s", build_id, mapping->device,
					 mapping->inode, path);
	struct shared_image *shared = find(store, key);
	struct binary *known = shared ? shared->image.binary : NULL;
	if (known && !known->is_overwritten && elf_file_is_unchanged(known->file))
		return held(shared);

	struct elf_file *file;
	struct error *error = mapped_file_open(record, path, &file);
	/* Runtimes that never let code be writable and executable at once map it twice. */
	if (error && text_starts_with(path, "/memfd:") && mapping->build_id.kind == IDENTITY_NONE) {
		error_destroy(error);
		return acquire_anonymous(store, record);
	}
	struct image *image =
		error && shared && !known ? held(shared) : add(store, key, OPA_IMAGE_FILE, path);
	if (!error) {
		image_attach_file(image, file, &store->search);
	} else if (!image->stored.problem) {
		image->stored.identity = mapping->build_id;
		image->stored.problem = arena_strdup(&image->arena, error->message);
	}
	error_destroy(error);
	return image;
}

static bool is_anonymous(const char *path)
{
	return path[0] != '/' || text_starts_with(path, "//anon") ||
	       text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/dev/zero") ||
	       text_starts_with(path, "/SYSV");
}

struct image *image_store_acquire(struct image_store *store, const struct perf_record *record)
{
	if (strcmp(record->mapping.path, "[vdso]") == 0)
		return acquire_vdso(store, record);
	if (is_anonymous(record->mapping.path))
		return acquire_anonymous(store, record);
	return acquire_file(store, record);
}
