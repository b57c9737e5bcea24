#include "tools/query/disasm/objdump.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "format/base/file.h"
#include "format/base/text.h"

#define FORMAT_MARK "     file format "

enum {
	PIPE_SIZE = 1 << 20,
	READ_INTERVAL_MS = 2,
};

static const struct machine {
	uint16_t elf_machine;
	const char *native_on, *target, *architecture;
} machines[] = {
	{EM_X86_64, "x86_64", "x86_64-linux-gnu", "i386:x86-64"},
	{EM_386, "x86_64", "i686-linux-gnu", "i386"},
	{EM_AARCH64, "aarch64", "aarch64-linux-gnu", "aarch64"},
	{EM_ARM, "aarch64", "arm-linux-gnueabihf", "arm"},
	{EM_PPC64, "ppc64le", "powerpc64le-linux-gnu", "powerpc:common64"},
	{EM_RISCV, "riscv64", "riscv64-linux-gnu", "riscv:rv64"},
	{EM_S390, "s390x", "s390x-linux-gnu", "s390:64-bit"},
};

static const struct machine *find_machine(uint64_t elf_machine)
{
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (machines[i].elf_machine == elf_machine)
			return &machines[i];
	return NULL;
}

/* NULL where the plain objdump will do. */
static const char *cross_target(uint64_t elf_machine)
{
	const struct machine *machine = find_machine(elf_machine);
	struct utsname host;
	uname(&host);
	return machine && strcmp(machine->native_on, host.machine) != 0 ? machine->target : NULL;
}

/* objdump would fetch debug files from the network, and translate the lines that we look for. */
static void make_environment(struct string_list *ret)
{
	array_push(ret, "LC_ALL=C");
	for (char **entry = environ; *entry; entry++)
		if (!text_starts_with(*entry, "DEBUGINFOD_URLS=") &&
		    !text_starts_with(*entry, "LC_ALL="))
			array_push(ret, *entry);
	array_push(ret, NULL);
}

/* Being woken for each of its small writes would cost both sides as much as the work itself. */
static struct error *read_output(int fd, const char *name, struct buffer *output)
{
	for (output->count = 0;;) {
		poll(&(struct pollfd){.fd = fd}, 1, READ_INTERVAL_MS);
		array_reserve(output, PIPE_SIZE + 1);
		ssize_t got = read(fd, output->items + output->count, PIPE_SIZE);
		if (got < 0)
			return error_from_errno("cannot read from %s", name);
		output->count += (size_t)got;
		output->items[output->count] = 0;
		if (!got)
			return NULL;
	}
}

/* Takes all that it prints, complaints too. `input` becomes its standard input, unless negative. */
static struct error *run(const struct string_list *argv, int input, struct buffer *output,
			 bool *succeeded_ret)
{
	AUTO(string_list_deinit) struct string_list environment = {0};
	make_environment(&environment);
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_from_errno("cannot run %s", argv->items[0]);
	AUTO_CLOSE int from_child = ends[0];
	fcntl(from_child, F_SETPIPE_SZ, PIPE_SIZE);
	AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	if (input >= 0)
		posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	pid_t pid;
	int failure = posix_spawnp(&pid, argv->items[0], &actions, NULL, (char *const *)argv->items,
				   (char *const *)environment.items);
	close(ends[1]);
	errno = failure;
	if (failure)
		return error_from_errno("cannot run %s", argv->items[0]);
	struct error *error = read_output(from_child, argv->items[0], output);
	int status = 0;
	waitpid(pid, &status, 0);
	*succeeded_ret = status == 0;
	return error;
}

static void add_line(struct disassembly *disassembly, char *text, const char **heading)
{
	char *end;
	uint64_t elf_addr = strtoull(text, &end, 16);
	bool has_address = end != text && isxdigit((unsigned char)end[-1]);
	bool is_label = has_address && *text != ' ' && text_starts_with(end, " <") &&
			text_ends_with(end, ">:");
	const char *format = strstr(text, FORMAT_MARK);
	/* Zeros before a function are no part of it. */
	if (is_label && disassembly->lines.count &&
	    strcmp(array_last(&disassembly->lines)->text, "\t...") == 0)
		disassembly->lines.count--;
	if (format && !disassembly->file_format)
		disassembly->file_format = format;
	else if (text_starts_with(text, "Disassembly of section "))
		*heading = text;
	else if (*text && !is_label && *heading)
		array_push(&disassembly->lines,
			   (struct assembly_line){elf_addr,
						  has_address && text_starts_with(end, ":\t"), text,
						  *heading});
}

static void parse(struct disassembly *disassembly)
{
	const char *heading = NULL;
	for (char *rest = (char *)disassembly->output.items; rest;)
		add_line(disassembly, strsep(&rest, "\n"), &heading);
	uint64_t next_addr = UINT64_MAX;
	for (size_t i = disassembly->lines.count; i-- > 0;) {
		struct assembly_line *line = &disassembly->lines.items[i];
		if (line->is_instruction)
			next_addr = line->elf_addr;
		line->elf_addr = next_addr;
	}
}

static struct error *missing_objdump(struct error *error, const char *target)
{
	if (error->system_errno != ENOENT)
		return error;
	error_destroy(error);
	if (target)
		error = error_create("this code needs %s-objdump: install the package binutils-%s",
				     target, target);
	else
		error = error_create("disassembling needs objdump: install the package binutils");
	return error;
}

struct job {
	const char *path;
	/* If either is given, it is the input, and `path` is only for messages. */
	const void *memory;
	int fd;
	uint64_t size, elf_machine;
	const char *options[5]; /* end with NULL */
};

static struct error *do_job(struct disassembly *disassembly, const struct job *job,
			    const struct string_list *arguments)
{
	disassembly->lines.count = 0;
	disassembly->file_format = NULL;
	arena_deinit(&disassembly->rewritten_lines);
	AUTO_CLOSE int image = job->memory ? memfd_create("image", MFD_CLOEXEC) : -1;
	if (job->memory && !file_write_all(image, job->memory, (size_t)job->size))
		return error_from_errno("cannot pass %s to objdump", job->path);
	int input = job->memory ? image : job->fd;
	const char *target = cross_target(job->elf_machine);
	AUTO_FREE char *program = target ? mem_printf("%s-objdump", target) : mem_strdup("objdump");
	/* objdump would take a name that starts with - or @ for something else. */
	AUTO_FREE char *path = mem_printf("%s%s", job->path[0] == '/' ? "" : "./", job->path);
	AUTO(string_list_deinit) struct string_list argv = {0};
	array_push(&argv, program);
	array_push(&argv, "--no-show-raw-insn");
	for (const char *const *option = job->options; *option; option++)
		array_push(&argv, *option);
	array_for_each(argument, arguments)
		array_push(&argv, *argument);
	array_push(&argv, input >= 0 ? "/proc/self/fd/0" : path);
	array_push(&argv, NULL);

	bool succeeded = false;
	struct error *error = run(&argv, input, &disassembly->output, &succeeded);
	if (error)
		return missing_objdump(error, target);
	const char *output = (const char *)disassembly->output.items;
	output += strspn(output, "\n");
	if (!succeeded)
		return error_create("%s failed on %s: %.*s", program, job->path,
				    (int)strcspn(output, "\n"), output);
	parse(disassembly);
	return NULL;
}

struct error *disassemble(struct disassembly *disassembly, const struct elf_file *file,
			  uint64_t start, uint64_t end, const struct string_list *arguments)
{
	AUTO_FREE char *from = mem_printf("--start-address=0x%" PRIx64, start);
	AUTO_FREE char *to = mem_printf("--stop-address=0x%" PRIx64, end);
	struct job job = {file->path, file->memory,           file->is_unnamed ? file->fd : -1,
			  file->size, file->header.e_machine, {"-d", from, to}};
	struct error *error = do_job(disassembly, &job, arguments);
	/* objdump finds debug files by the path, but only the open file is known to be the build.
	 */
	if (!file->memory && job.fd < 0 && !file_is_at(&file->status, file->path)) {
		error_destroy(error);
		job.fd = file->fd;
		error = do_job(disassembly, &job, arguments);
	}
	if (!error)
		error = elf_file_check_unchanged(file);
	if (error)
		disassembly->lines.count = 0;
	return error;
}

bool assembly_line_refers(const struct assembly_line *line, struct reference *ret)
{
	const char *space = line->is_instruction ? strstr(line->text, " <") : NULL;
	const char *last = space ? strrchr(space, '>') : NULL;
	if (!last)
		return false;
	const char *start = space;
	while (start > line->text && isxdigit((unsigned char)start[-1]))
		start--;
	*ret = (struct reference){strtoull(start, NULL, 16), start, space + 1, last + 1};
	return start != space;
}

struct error *disassemble_bare(struct disassembly *disassembly, const struct bare_bytes *code,
			       const struct string_list *arguments)
{
	const struct machine *machine = find_machine(code->elf_machine);
	if (!machine)
		return error_create("cannot disassemble %s: its kind of CPU is not known",
				    code->name);
	AUTO_FREE char *architecture = mem_printf("--architecture=%s", machine->architecture);
	AUTO_FREE char *address = mem_printf("--adjust-vma=0x%" PRIx64, code->run_addr);
	const struct job job = {
		code->name, code->bytes,       -1,
		code->size, code->elf_machine, {"-D", "--target=binary", architecture, address}};
	TRY(do_job(disassembly, &job, arguments));
	array_for_each(line, &disassembly->lines) {
		line->section_heading = "Disassembly of section .text:";
		if (line->elf_addr != UINT64_MAX)
			line->elf_addr += code->first_addr - code->run_addr;
	}
	return NULL;
}

void disassembly_deinit(struct disassembly *disassembly)
{
	array_deinit(&disassembly->output);
	array_deinit(&disassembly->lines);
	arena_deinit(&disassembly->rewritten_lines);
}
