#include "record/images/image_store.h"

#include <inttypes.h>
#include <search.h>

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/elf_file.h"
#include "format/elf/fingerprint.h"
#include "record/os/host.h"

enum {
	MAX_IDLE_IMAGES = 64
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
	store->closed_count++;
	image_deinit(&shared->image);
	free(shared);
}

void image_store_init(struct image_store *store, const struct image_access *access)
{
	*store = (struct image_store){.access = access};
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

static struct image *acquire_vdso(struct image_store *store, const struct perf_record *record)
{
	/* A 32-bit process has another vdso than a 64-bit one. */
	bool is_wide = perf_mapping_is_wide(&record->mapping);
	const char *key = is_wide ? "vdso" : "vdso32";
	struct shared_image *shared = find(store, key);
	if (shared && (is_wide || shared->image.binary))
		return held(shared);
	AUTO(buffer_deinit) struct buffer contents = {0};
	store->access->read_vdso(store->access->context, record, &contents);
	/* One process may have ended too soon; the next gets an image of its own. */
	if (shared && !contents.count)
		return held(shared);
	struct image *image = add(store, key, OPA_IMAGE_VDSO, record->mapping.path);
	struct elf_file *file = NULL;
	if (contents.count)
		error_destroy(elf_file_from_memory(image->stored.path, contents.items,
						   contents.count, &file));
	if (file) {
		image->stored.contents = arena_copy(&image->arena, contents.items, contents.count);
		image->stored.contents_size = contents.count;
		image_attach_file(image, file, &store->search);
	} else {
		image->stored.identity = record->mapping.build_id;
		image->stored.problem = "no copy of that kernel's vdso was at hand";
	}
	return image;
}

/* The kernel's other code in user space is no ELF image, and the same in every process. */
static bool is_kernel_page(const char *path)
{
	return strcmp(path, "[vectors]") == 0 || strcmp(path, "[sigpage]") == 0 ||
	       strcmp(path, "[vsyscall]") == 0;
}

static struct image *acquire_kernel_page(struct image_store *store, const char *name)
{
	struct shared_image *shared = find(store, name);
	return shared ? held(shared) : add(store, name, OPA_IMAGE_VDSO, name);
}

/* Without a path, it is named after its range. */
static struct image *acquire_anonymous(struct image_store *store, const struct perf_record *record,
				       const char *path)
{
	const struct perf_mapping *mapping = &record->mapping;
	AUTO_FREE char *name =
		mem_printf("anon (tgid:%u range:0x%" PRIx64 "-0x%" PRIx64 ")", record->pid,
			   mapping->start, mapping->start + mapping->size - 1);
	AUTO_FREE char *key = mem_printf("%s%s", name, path ? path : "");
	struct shared_image *shared = find(store, key);
	if (shared)
		return held(shared);
	struct image *image = add(store, key, OPA_IMAGE_ANONYMOUS, path ? path : name);
	struct code_range range = {0, mapping->size, mapping->start};
	image->stored.layout =
		(struct code_layout){arena_copy(&image->arena, &range, sizeof(range)), 1};
	image->is_generated = true;
	return image;
}

/* A build-id that was chosen by hand outlives a rebuild. */
static bool is_other_build(struct image_store *store, const struct perf_record *record,
			   const char *path, struct image *known)
{
	struct stat now;
	if (!known->stored.fingerprint || stat(path, &now) != 0 ||
	    timespec_to_ns(now.st_ctim) == known->fingerprint_ctime_ns)
		return false;
	known->fingerprint_ctime_ns = timespec_to_ns(now.st_ctim);
	struct elf_file *file = NULL;
	error_destroy(store->access->open_mapped(store->access->context, record, path, &file));
	bool differs = file && fingerprints_differ(fingerprint_of(file), known->stored.fingerprint);
	elf_file_destroy(file);
	return differs;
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
	if (known && !known->is_overwritten && elf_file_is_unchanged(known->file) &&
	    !is_other_build(store, record, path, &shared->image))
		return held(shared);

	struct elf_file *file;
	struct error *error =
		store->access->open_mapped(store->access->context, record, path, &file);
	/* Runtimes that never let code be writable and executable at once map it twice. */
	bool is_in_memory =
		text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/shm/");
	/* .NET maps precompiled code from its assemblies, and lists it with what it compiles
	 * itself. */
	bool is_assembly = text_ends_with(path, ".dll");
	if (error && (is_in_memory || is_assembly) && mapping->build_id.kind == IDENTITY_NONE) {
		error_destroy(error);
		return acquire_anonymous(store, record, is_assembly ? path : NULL);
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
	if (is_kernel_page(record->mapping.path))
		return acquire_kernel_page(store, record->mapping.path);
	if (is_anonymous(record->mapping.path))
		return acquire_anonymous(store, record, NULL);
	return acquire_file(store, record);
}
