#include "record/os/host.h"

#include <elf.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "format/base/cursor.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "record/os/time_namespace.h"

enum {
	SMALL_FILE = 1 << 20
};

static struct clock_offsets own_offsets;

static void find_own_offsets(void)
{
	time_namespace_offsets(TIME_NAMESPACE_SELF, &own_offsets);
}

int64_t host_clock_offset_ns(clockid_t clock)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_own_offsets);
	if (clock == CLOCK_MONOTONIC)
		return own_offsets.monotonic_ns;
	return clock == CLOCK_BOOTTIME ? own_offsets.boottime_ns : 0;
}

uint64_t host_time_ns(clockid_t clock)
{
	uint64_t offset_ns = (uint64_t)host_clock_offset_ns(clock);
	struct timespec now;
	clock_gettime(clock, &now);
	return timespec_to_ns(now) - offset_ns;
}

bool host_kernel_setting(const char *name, int64_t *ret)
{
	AUTO_FREE char *path = mem_printf("/proc/sys/kernel/%s", name);
	AUTO(buffer_deinit) struct buffer text = {0};
	bool was_read = file_try_read(path, SMALL_FILE, &text);
	*ret = was_read ? strtoll((const char *)text.items, NULL, 10) : 0;
	return was_read;
}

char *task_list_parse(const char *text, struct id_list *ret)
{
	AUTO_FREE char *copy = mem_strdup(text);
	/* pidof and pgrep separate with spaces and line feeds. */
	for (char *rest = copy, *word; (word = strsep(&rest, ", \t\r\n"));) {
		uint64_t id;
		if (!*word)
			continue;
		if (!text_parse_number(word, &id) || !id || id > INT32_MAX)
			return mem_strdup(word);
		array_push(ret, (uint32_t)id);
	}
	return NULL;
}

bool cpu_list_parse(const char *text, struct id_list *ret)
{
	for (char *end;; text = end + 1) {
		unsigned long first = strtoul(text, &end, 10);
		if (end == text)
			return false;
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
		if (last < first || last >= OPA_MAX_CPUS)
			return false;
		for (unsigned long cpu = first; cpu <= last; cpu++)
			array_push(ret, (uint32_t)cpu);
		if (*end != ',')
			return !*end || *end == '\n';
	}
}

struct error *host_online_cpus(struct id_list *ret)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	AUTO(buffer_deinit) struct buffer text = {0};
	TRY(file_read_whole(path, SMALL_FILE, &text));
	return cpu_list_parse((const char *)text.items, ret)
		       ? NULL
		       : error_create("%s holds no list of CPUs", path);
}

uint64_t host_cpu_incarnation(uint32_t cpu)
{
	/* The kernel makes this directory anew. */
	AUTO_FREE char *path = mem_printf("/sys/devices/system/cpu/cpu%u/topology", cpu);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Only the first CPU's entry is read: on a large machine the whole file takes long. */
static void describe_cpu(struct arena *arena, struct opa_recording *recording)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	if (!file)
		return;
	for (char line[4096]; fgets(line, sizeof(line), file) && line[0] != '\n';) {
		line[strcspn(line, "\n")] = 0;
		const char *value = strstr(line, ": ");
		if (value && text_starts_with(line, "model name"))
			recording->cpu_model = arena_strdup(arena, value + 2);
		if (value && text_starts_with(line, "cpu MHz"))
			recording->cpu_khz = (uint64_t)(strtod(value + 2, NULL) * 1000);
	}
	fclose(file);
}

void host_describe(struct arena *arena, struct opa_recording *recording)
{
	struct utsname names;
	uname(&names);
	recording->host = arena_strdup(arena, names.nodename);
	recording->kernel_release = arena_strdup(arena, names.release);
	recording->machine = recording->cpu_model = arena_strdup(arena, names.machine);
	describe_cpu(arena, recording);
}

void host_read_vdso(struct buffer *ret)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it comes as a number */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (header && header->e_ident[EI_CLASS] == ELFCLASS64)
		buffer_put_bytes(ret, header,
				 header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

static struct identity build_id_in(const char *notes_path)
{
	AUTO(buffer_deinit) struct buffer notes = {0};
	file_try_read(notes_path, SMALL_FILE, &notes);
	struct cursor c = cursor_over(notes.items, notes.count);
	for (const Elf32_Nhdr *note; (note = cursor_bytes(&c, sizeof(*note)));) {
		const char *owner = cursor_bytes(&c, (note->n_namesz + 3ULL) & ~3ULL);
		const void *value = cursor_bytes(&c, (note->n_descsz + 3ULL) & ~3ULL);
		if (!c.overrun && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    memcmp(owner, "GNU", 4) == 0)
			return identity_from(IDENTITY_BUILD_ID, value, note->n_descsz);
	}
	return (struct identity){0};
}

struct identity host_kernel_build_id(void)
{
	return build_id_in("/sys/kernel/notes");
}

struct identity host_module_build_id(const char *name)
{
	AUTO_FREE char *path = mem_printf("/sys/module/%s/notes/.note.gnu.build-id", name);
	return build_id_in(path);
}

uint64_t host_allow_most_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return UINT64_MAX;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_max;
}

char *host_find_program(const char *program)
{
	const char *path = getenv("PATH");
	if (strchr(program, '/') || !path)
		return realpath(program, NULL);
	AUTO_FREE char *directories = mem_strdup(path);
	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		AUTO_FREE char *candidate =
			mem_printf("%s/%s", *directory ? directory : ".", program);
		if (access(candidate, X_OK) == 0 && !file_is_directory(candidate))
			return realpath(candidate, NULL);
	}
	return NULL;
}
