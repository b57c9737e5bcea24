#include "record/bpf/names.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include "format/base/memory.h"
#include "record/bpf/kernel/shared.h"
#include "record/bpf/objects.h"

struct bpf_names {
	struct bpf_object *object;
	struct kernel_name *question;
	int program_fd;
};

struct bpf_names *bpf_names_create(void)
{
	struct bpf_object *object = bpf_bytes_open(names_object);
	void *question =
		object && bpf_object__load(object) == 0
			? mmap(NULL, sizeof(struct kernel_name), PROT_READ | PROT_WRITE, MAP_SHARED,
			       bpf_object__find_map_fd_by_name(object, "question"), 0)
			: MAP_FAILED;
	if (question == MAP_FAILED) {
		bpf_object__close(object);
		return NULL;
	}
	struct bpf_names *names = mem_zeroed(1, sizeof(*names));
	*names = (struct bpf_names){object, question,
				    bpf_program__fd(bpf_object__next_program(object, NULL))};
	return names;
}

void bpf_names_destroy(struct bpf_names *names)
{
	if (!names)
		return;
	munmap(names->question, sizeof(*names->question));
	bpf_object__close(names->object);
	free(names);
}

static const struct kernel_name *ask(struct bpf_names *names, uint64_t addr, const char *name)
{
	*names->question = (struct kernel_name){.addr = addr};
	snprintf(names->question->text, sizeof(names->question->text), "%s", name);
	LIBBPF_OPTS(bpf_test_run_opts, options, .retval = 0);
	bpf_prog_test_run_opts(names->program_fd, &options);
	return names->question;
}

uint64_t bpf_names_address(struct bpf_names *names, const char *name)
{
	return ask(names, 0, name)->addr;
}

const char *bpf_names_describe(struct bpf_names *names, uint64_t addr)
{
	return ask(names, addr, "")->text;
}
