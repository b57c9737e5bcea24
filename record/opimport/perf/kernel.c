#include "record/opimport/perf/kernel.h"

#include "format/archive/types.h"
#include "format/base/identity.h"
#include "format/base/text.h"
#include "record/opimport/perf/header.h"
#include "record/os/host.h"
#include "record/os/kernel_lists.h"

#define CURE "; opimport --kallsyms takes a copy of /proc/kallsyms from that boot"

enum {
	MAX_MODULES = 4096
};

/* Archives count from _stext, which on x86 is where _text is since Linux 4.9. */
static bool is_at_stext(const struct opa_recording *recording, const char *reference)
{
	return strcmp(reference, "_stext") == 0 ||
	       (strcmp(reference, "_text") == 0 && strcmp(recording->machine, "x86_64") == 0 &&
		strtoul(recording->kernel_release, NULL, 10) > 4);
}

/* The mapping's name ends in a symbol, and its offset is that symbol's address. */
static struct error *place_core(struct kernel *kernel, struct kernel_region *region,
				const struct perf_machine *machine, const char *kallsyms_path,
				const struct perf_mapping *mapping)
{
	const char *reference = text_starts_with(mapping->path, PERF_KERNEL_NAME)
					? mapping->path + strlen(PERF_KERNEL_NAME)
					: "";
	struct opa_image *stored = &region->image.stored;
	struct identity running = host_kernel_build_id();
	bool is_running = stored->identity.kind == IDENTITY_NONE
				  ? machine->is_this_boot
				  : identity_matches(&stored->identity, &running);
	const char *list = kallsyms_path ? kallsyms_path : is_running ? KERNEL_IMAGE_PATH : NULL;
	uint64_t listed = list ? kernel_symbol_address(list, reference) : 0;
	region->base = mapping->file_offset;
	if (kallsyms_path && region->base && listed != region->base)
		return error_create("%s is not from the boot that was recorded: it does not have "
				    "%s where perf saw it",
				    kallsyms_path, reference);
	region->is_listed = kallsyms_path || (listed && listed == region->base);
	if (region->is_listed) {
		kernel->kallsyms_path = list;
		kernel->build_id = stored->identity.kind == IDENTITY_NONE && !kallsyms_path
					   ? running
					   : stored->identity;
		stored->problem = "this is kernel code outside the text that kallsyms lists";
	} else if (!region->base) {
		stored->problem = "the kernel hid its address from perf" CURE;
	} else if (is_running && !listed) {
		stored->problem = "/proc/kallsyms hid its addresses from opimport" CURE;
	} else {
		stored->problem =
			"it is not provably the kernel and boot that opimport ran on" CURE;
	}
	/* With an identity, reports would look such offsets up in a vmlinux. */
	if (!region->base || !is_at_stext(&machine->header->recording, reference))
		stored->identity = (struct identity){0};
	return NULL;
}

static bool is_loaded_here(const struct kernel_region *region)
{
	const struct opa_image *stored = &region->image.stored;
	AUTO_FREE char *name =
		mem_printf("%.*s", (int)strcspn(stored->path + 1, "]"), stored->path + 1);
	bool is_in_place = kernel_module_address(KERNEL_MODULES_PATH, name) == region->start;
	struct identity loaded = is_in_place ? host_module_build_id(name) : (struct identity){0};
	return identity_matches(&stored->identity, &loaded);
}

struct error *perf_kernel_place(struct kernel *kernel, const struct perf_machine *machine,
				const char *kallsyms_path, const struct perf_mapping *mapping)
{
	AUTO_FREE char *name = perf_kernel_part_name(mapping->path);
	bool is_core = strcmp(name, PERF_KERNEL_NAME) == 0;
	if (is_core ? kernel->core_region != NULL
		    : !mapping->start || kernel->module_regions.count == MAX_MODULES)
		return NULL;
	uint64_t end = mapping->start + mapping->size;
	struct kernel_region *region = kernel_add_region(
		kernel, is_core ? OPA_IMAGE_KERNEL : OPA_IMAGE_MODULE, name, mapping->start,
		end > mapping->start || !is_core ? end : UINT64_MAX);
	struct opa_image *stored = &region->image.stored;
	stored->identity = mapping->build_id.kind == IDENTITY_NONE
				   ? perf_header_build_id(machine->header, name)
				   : mapping->build_id;
	if (is_core)
		return place_core(kernel, region, machine, kallsyms_path, mapping);
	region->is_listed = kallsyms_path || (kernel->kallsyms_path && is_loaded_here(region));
	stored->problem =
		region->is_listed
			? "this is code of the module that kallsyms does not list"
			: "it is not provably a module that was loaded where opimport ran" CURE;
	return NULL;
}
