#include "record/hotspot/debug_flag.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "record/proc_files.h"

#define WANTED "DebugNonSafepoints"

enum {
	MAX_FLAGS = 8192,
	/* As in jvmFlag.hpp, from JDK 17 to 25. */
	TYPE_BOOL = 0,
	ORIGIN_MASK = 15,
	ORIGIN_DEFAULT = 0,
};

struct libjvm_place libjvm_place_of(const struct elf_file *file, uint64_t code_start,
				    uint64_t load_bias)
{
	struct libjvm_place place = {code_start, UINT64_MAX, 0};
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
			continue;
		place.data_start = MIN(place.data_start, load_bias + segment.p_vaddr);
		place.data_end = MAX(place.data_end, load_bias + segment.p_vaddr + segment.p_memsz);
	}
	return place;
}

/* The address of its JVMFlag, or 0. */
static uint64_t find_flag(struct remote *memory, const struct hotspot_layout *layout)
{
	uint64_t flags = layout_fetch(layout, memory, 0, FLAGS);
	for (uint64_t i = MIN(layout_fetch(layout, memory, 0, FLAG_COUNT), MAX_FLAGS); i-- > 0;) {
		uint64_t flag = flags + i * layout->at[SIZEOF_FLAG];
		char name[sizeof(WANTED) + 1];
		if (remote_string(memory, layout_fetch(layout, memory, flag, FLAG_NAME), name,
				  sizeof(name)) &&
		    strcmp(name, WANTED) == 0)
			return flag;
	}
	return 0;
}

/* By the time that its memory was opened, the pid may have meant another process or program. */
static bool still_maps(uint32_t pid, const struct libjvm_place *libjvm)
{
	AUTO(buffer_deinit) struct buffer maps = {0};
	if (!proc_read(pid, "maps", &maps))
		return false;
	struct proc_mapping found;
	for (char *rest = (char *)maps.items; proc_next_mapping(&rest, &found);)
		if (libjvm->code_start - found.mapping.start < found.mapping.size)
			return strstr(found.mapping.path, "/libjvm.so");
	return false;
}

struct error *debug_flag_turn_on(uint32_t pid, const struct hotspot_layout *layout,
				 const struct libjvm_place *libjvm)
{
	/* The checks go through the descriptor that writes, so both mean one address space. */
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", pid);
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT || errno == ESRCH ? NULL
							 : error_from_errno("cannot open %s", path);
	struct remote memory = {.fd = fd, .pid = pid};
	struct remote_burst burst;
	remote_begin_burst(&memory, &burst);
	uint64_t flag = find_flag(&memory, layout);
	remote_end_burst(&memory);

	struct hotspot_object entry = {0};
	bool is_known = flag && layout->has[FLAG_VALUE] && layout->has[FLAG_TYPE] &&
			layout->has[FLAG_ORIGIN] &&
			remote_read(&memory, flag, entry.bytes, (size_t)layout->at[SIZEOF_FLAG]) &&
			layout_get(layout, &entry, FLAG_TYPE) == TYPE_BOOL;
	uint64_t addr = layout_get(layout, &entry, FLAG_VALUE);
	uint8_t value;
	if (!is_known || addr < libjvm->data_start || addr >= libjvm->data_end ||
	    !remote_read(&memory, addr, &value, 1) || value > 1)
		return memory.is_gone ? NULL
				      : error_create("its table of flags is not as expected");
	if (value || (layout_get(layout, &entry, FLAG_ORIGIN) & ORIGIN_MASK) != ORIGIN_DEFAULT ||
	    !still_maps(pid, libjvm))
		return NULL;
	return pwrite(fd, "\1", 1, (off_t)addr) < 0 ? error_from_errno("cannot write %s", path)
						    : NULL;
}
