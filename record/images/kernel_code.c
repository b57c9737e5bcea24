#include "record/images/kernel_code.h"

#include <sys/param.h>

struct kernel_program {
	struct opa_function function;
	struct map frame_by_offset;
	struct arena arena;
};

static void remove_at(struct kernel_code *code, size_t index)
{
	struct kernel_program_place *place = &code->places.items[index];
	map_deinit(&place->program->frame_by_offset);
	arena_deinit(&place->program->arena);
	free(place->program);
	array_remove(&code->places, place);
}

void kernel_code_deinit(struct kernel_code *code)
{
	while (code->places.count)
		remove_at(code, code->places.count - 1);
	array_deinit(&code->places);
}

void kernel_code_add(struct kernel_code *code, uint64_t addr, uint64_t size, const char *name)
{
	if (!addr || addr + size <= addr)
		return;
	if (!code->image.sampled.path)
		jit_image_init(&code->image, "[bpf]", 0);
	size_t index = array_count_up_to(&code->places, addr - 1);
	while (index < code->places.count && code->places.items[index].addr < addr + size)
		remove_at(code, index);
	struct kernel_program *program = mem_zeroed(1, sizeof(*program));
	/* Its address would give away where the kernel keeps code. */
	program->function =
		jit_image_function(&code->image, arena_strdup(&program->arena, name), 0, size);
	array_insert(&code->places, index, (struct kernel_program_place){addr, size, program});
	struct kernel_program_place *place = &code->places.items[index];
	if (index)
		place[-1].size = MIN(place[-1].size, addr - place[-1].addr);
}

void kernel_code_remove(struct kernel_code *code, uint64_t addr)
{
	size_t begun = array_count_up_to(&code->places, addr);
	if (begun && code->places.items[begun - 1].addr == addr)
		remove_at(code, begun - 1);
}

struct opa_frame *kernel_code_frame(struct kernel_code *code, uint64_t addr)
{
	size_t begun = array_count_up_to(&code->places, addr);
	const struct kernel_program_place *place = begun ? &code->places.items[begun - 1] : NULL;
	if (!place || addr - place->addr >= place->size)
		return NULL;
	struct kernel_program *program = place->program;
	uint64_t offset = program->function.start + (addr - place->addr);
	struct opa_frame *frame = map_get(&program->frame_by_offset, offset).pointer;
	if (!frame) {
		frame = arena_zeroed(&program->arena, sizeof(*frame));
		*frame = (struct opa_frame){.function = &program->function, .offset = offset};
		map_put_pointer(&program->frame_by_offset, offset, frame);
	}
	return frame;
}
