#include "record/runtime/go/go_runtime.h"

#include "format/base/cursor.h"
#include "format/elf/binary.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/go_table.h"
#include "record/bpf/sampling.h"
#include "record/images/image.h"
#include "record/stream/perf_record.h"
#include "record/unwind/go_stacks.h"

enum {
	START_SIZE = 96
};

static bool detect(const struct perf_mapping *mapping, const struct image *image)
{
	(void)mapping;
	GElf_Shdr header;
	return image->binary && image->binary->cpu == &cpu_x86_64 &&
	       elf_file_section(image->binary->file, ".go.buildinfo", &header);
}

/* What follows the first such bytes in the code, which is then past them. 0 if there are none. */
static uint32_t take_operand(struct cursor *code, const char *bytes)
{
	const uint8_t *found = memmem(code->next, code->left, bytes, strlen(bytes));
	if (!found)
		return 0;
	cursor_bytes(code, (size_t)(found - code->next) + strlen(bytes));
	return cursor_u32(code);
}

/* systemstack loads g from the thread's storage, and compares it with m's gsignal and curg. */
static bool describe(struct binary *binary, struct go_process *ret)
{
	uint8_t start[START_SIZE];
	uint64_t elf_addr;
	if (!go_table_find_named(binary_go_table(binary), "runtime.systemstack", &elf_addr) ||
	    !elf_file_read_code(binary->file, elf_addr, start, sizeof(start)))
		return false;
	struct cursor code = cursor_over(start, sizeof(start));
	/* mov %fs:OFFSET, %rax; or, where it is position-independent, mov $OFFSET, %rcx. */
	uint32_t offset = take_operand(&code, "\x64\x48\x8b\x04\x25");
	ret->g_in_tls = (int32_t)(offset ? offset : take_operand(&code, "\x48\xc7\xc1"));
	/* cmp %rdx, %rax, which is g0; then cmp OFFSET(%rbx), %rax. */
	const uint8_t *rest = memmem(code.next, code.left, "\x48\x39\xd0", 3);
	code = cursor_from(code, rest ? (size_t)(rest - code.next) : code.left);
	ret->curg_offset = take_operand(&code, "\x48\x3b\x83");
	return ret->g_in_tls < 0 && ret->curg_offset;
}

static void note_mapping(struct runtime *runtime, const struct perf_record *record,
			 const struct image *image, bool is_new)
{
	(void)is_new;
	struct go_process process;
	if (!runtime->context || runtime->process->has_go_stacks ||
	    !detect(&record->mapping, image) || !describe(image->binary, &process))
		return;
	runtime->process->has_go_stacks = true;
	bpf_sampling_set_go(runtime->context, runtime->process->files.pid, &process);
}

static void deinit(struct runtime *runtime)
{
	if (runtime->process->has_go_stacks)
		bpf_sampling_set_go(runtime->context, runtime->process->files.pid, NULL);
}

const struct runtime_type go_runtime_type = {
	.detect = detect,
	.size = sizeof(struct runtime),
	.deinit = deinit,
	.note_mapping = note_mapping,
};
