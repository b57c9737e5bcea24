/* A binary: its symbols, PLT, Go table and lines, and its unwind rules on an invented stack. */
#include "format/elf/source_map.h"
#include "record/images/image.h"
#include "record/unwind/unwind_step.h"
#include "tests/fuzz/fuzz.h"

enum {
	PROBES = 48,
	WALKS = 4,
	STACK_ADDR = 0x10000,
	STACK_WORDS = 256,
};

struct subject {
	struct image image;
	const struct cpu *cpu;
	uint64_t seed;
};

/* Any number stands for an address in the code, so that walks go on. */
static uint64_t offset_for(const struct subject *subject, uint64_t number)
{
	const struct code_layout layout = subject->image.stored.layout;
	const struct code_range *range = &layout.ranges[number % layout.count];
	return range->file_offset + (range->size ? number % range->size : 0);
}

static struct unwind_entry *find_entry(void *context, uint64_t addr, bool is_return_address)
{
	struct subject *subject = context;
	return addr % 16 == 15
		       ? NULL
		       : image_entry_with_rule(&subject->image, subject->cpu,
					       offset_for(subject, addr), is_return_address);
}

static void probe(struct subject *subject, struct walk *walk, struct source_map *sources, size_t i)
{
	walk->registers.pc = subject->seed + i * 0x9e3779b1U;
	uint64_t offset = offset_for(subject, walk->registers.pc), elf_addr;
	fuzz_touch_text(image_entry(&subject->image, offset)->frame.function->name);
	struct source_frame_list found = {0};
	if (sources && code_layout_to_addr(subject->image.stored.layout, offset, &elf_addr))
		source_map_find(sources, elf_addr, &found);
	array_for_each(frame, &found) {
		fuzz_touch_text(frame->function);
		fuzz_touch_text(frame->at.file);
	}
	array_deinit(&found);
	if (!subject->cpu)
		return;
	struct unwind_entry *entry =
		image_entry_with_rule(&subject->image, subject->cpu, offset, i % 2);
	image_find_depth(entry);
	struct registers registers = walk->registers;
	if (unwind_step(subject->cpu, &entry->rule, &walk->stack, &registers) == STEP_DONE)
		fuzz_count_result();
	struct frame_list frames = {0};
	if (i < WALKS)
		unwind(walk, &frames);
	FUZZ_CHECK(frames.count <= OPA_MAX_DEPTH);
	array_deinit(&frames);
}

static void probe_all(struct subject *subject, struct source_map *sources)
{
	uint64_t stack[STACK_WORDS];
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = STACK_ADDR + (i + 2 + (subject->seed >> i % 32) % 4) * sizeof(*stack);
	struct walk walk = {
		.cpu = subject->cpu,
		.registers.known = UINT32_MAX,
		.stack = {STACK_ADDR, (const uint8_t *)stack, sizeof(stack),
			  subject->cpu ? subject->cpu->word_size : 0},
		.chain = stack,
		.chain_length = STACK_WORDS,
		.find_entry = find_entry,
		.context = subject,
	};
	for (size_t i = 0; i < RULE_MAX_REGISTERS; i++)
		walk.registers.values[i] = STACK_ADDR + 64;
	for (size_t i = 0; i < PROBES; i++)
		probe(subject, &walk, sources, i);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	fuzz_file(data, size);
	struct elf_file *file = NULL;
	/* The vdso and .gnu_debugdata are read from memory. */
	error_destroy(size % 4 == 1 ? elf_file_from_memory("image", data, size, &file)
				    : elf_file_open(fuzz_file_path(), &file));
	if (!file)
		return 0;
	elf_file_exported_address(file, "realigned", &(uint64_t){0});
	const struct elf_search search = {0};
	struct subject subject = {.cpu = cpu_of_elf(&file->header), .seed = file->header.e_flags};
	image_init(&subject.image, OPA_IMAGE_FILE, "/nowhere/image");
	image_attach_file(&subject.image, file, &search);
	struct source_map *sources = file->memory ? NULL : source_map_create(file, &search);
	if (file->layout.count)
		probe_all(&subject, sources);
	source_map_destroy(sources);
	image_deinit(&subject.image);
	return 0;
}
