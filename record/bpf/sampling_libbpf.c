#include "record/bpf/sampling.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "format/base/memory.h"
#include "record/bpf/kernel/java.h"
#include "record/bpf/kernel/python.h"
#include "record/bpf/kernel/shared.h"
#include "record/bpf/objects.h"
#include "record/unwind/go_stacks.h"
#include "record/unwind/stack_tops.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU

enum {
	USUAL_THREAD_SIZE = 16 << 10
};

static struct bpf_map *map_of(const struct bpf_sampling *sampling, const char *name)
{
	return bpf_object__find_map_by_name(sampling->object, name);
}

static size_t size_of(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *share(const struct bpf_sampling *sampling, const char *name)
{
	const struct bpf_map *map = map_of(sampling, name);
	void *memory =
		mmap(NULL, size_of(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static void stop_sharing(const struct bpf_sampling *sampling, const char *name, void *memory)
{
	if (memory)
		munmap(memory, size_of(map_of(sampling, name)));
}

static bool configure(struct bpf_sampling *sampling, struct bpf_sampling_request request)
{
	struct stat namespace;
	int cpu_count = libbpf_num_possible_cpus();
	if (cpu_count < 1 || stat("/proc/self/ns/pid", &namespace) != 0)
		return false;
	const struct program_settings settings = {
		.pid_namespace =
			namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t) namespace.st_ino,
		.event_count = request.event_count,
		.thread_size = (uint32_t)MAX(USUAL_THREAD_SIZE, getpagesize()),
		.copies_stacks = request.copies_stacks,
	};
	uint32_t outputs = bpf_sampling_output(sampling, cpu_count, 0);
	return !bpf_map__set_initial_value(map_of(sampling, ".rodata"), &settings,
					   sizeof(settings)) &&
	       !bpf_map__set_max_entries(map_of(sampling, "outputs"), outputs) &&
	       !bpf_map__set_max_entries(map_of(sampling, "losses"), outputs);
}

static bool load(struct bpf_sampling *sampling, struct bpf_sampling_request request)
{
	struct bpf_program *on_sample =
		bpf_object__find_program_by_name(sampling->object, "take_sample");
	struct bpf_program *on_new_task =
		bpf_object__find_program_by_name(sampling->object, "note_new_task");
	bpf_program__set_autoload(on_new_task, request.follows_members);
	if (!configure(sampling, request) || bpf_object__load(sampling->object) != 0)
		return false;
	sampling->program_fd = bpf_program__fd(on_sample);
	sampling->state = share(sampling, "state");
	sampling->tops = share(sampling, "tops");
	sampling->losses = share(sampling, "losses");
	if (request.follows_members)
		sampling->new_tasks = bpf_program__attach(on_new_task);
	return sampling->state && sampling->tops && sampling->losses &&
	       (sampling->new_tasks || !request.follows_members);
}

struct bpf_sampling *bpf_sampling_create(struct bpf_sampling_request request)
{
	struct bpf_sampling *sampling = mem_zeroed(1, sizeof(*sampling));
	sampling->event_count = request.event_count;
	sampling->object = bpf_bytes_open(sampling_object);
	bool is_loaded = sampling->object && load(sampling, request);
	/* The kernel's types, which libbpf has read and freed, are megabytes. */
	malloc_trim(0);
	if (is_loaded)
		return sampling;
	bpf_sampling_destroy(sampling);
	return NULL;
}

void bpf_sampling_destroy(struct bpf_sampling *sampling)
{
	if (!sampling)
		return;
	bpf_link__destroy(sampling->new_tasks);
	stop_sharing(sampling, "state", sampling->state);
	stop_sharing(sampling, "tops", sampling->tops);
	stop_sharing(sampling, "losses", sampling->losses);
	bpf_object__close(sampling->object);
	free(sampling);
}

static void set_entry(const struct bpf_sampling *sampling, const char *map, uint32_t pid,
		      const void *value)
{
	int fd = bpf_map__fd(map_of(sampling, map));
	if (value)
		bpf_map_update_elem(fd, &pid, value, BPF_ANY);
	else
		bpf_map_delete_elem(fd, &pid);
}

void bpf_sampling_set_python(const struct bpf_sampling *sampling, uint32_t pid,
			     const struct python_process *process)
{
	set_entry(sampling, "pythons", pid, process);
	__atomic_store_n(&sampling->state->has_pythons, true, __ATOMIC_RELAXED);
}

void bpf_sampling_set_jvm(const struct bpf_sampling *sampling, uint32_t pid,
			  const struct java_process *process)
{
	set_entry(sampling, "jvms", pid, process);
	__atomic_store_n(&sampling->state->has_jvms, true, __ATOMIC_RELAXED);
}

void bpf_sampling_set_go(const struct bpf_sampling *sampling, uint32_t pid,
			 const struct go_process *process)
{
	set_entry(sampling, "gos", pid, process);
	__atomic_store_n(&sampling->state->has_gos, true, __ATOMIC_RELAXED);
}

bool bpf_sampling_set_output(const struct bpf_sampling *sampling, uint32_t output, int fd)
{
	return bpf_map_update_elem(bpf_map__fd(map_of(sampling, "outputs")), &output, &fd,
				   BPF_ANY) == 0;
}
