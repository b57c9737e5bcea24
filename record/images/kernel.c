#include "record/images/kernel.h"

#include <stdio.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/base/text.h"
#include "format/elf/function.h"
#include "record/os/bpf_sizes.h"
#include "record/os/host.h"
#include "record/os/kernel_lists.h"

enum {
	CORE_PART = 0,
	SMALLEST_PAGE = 4096,
	/* BPF code gets its memory in pieces of this size. */
	SMALLEST_PROGRAM = 64,
};

void kernel_init(struct kernel *kernel, const char *kallsyms_path, struct identity build_id)
{
	*kernel = (struct kernel){.kallsyms_path = kallsyms_path,
				  .build_id = build_id,
				  .modules.directories = KERNEL_MODULE_DIRECTORIES};
	image_init(&kernel->nameless, OPA_IMAGE_KERNEL, "/no-vmlinux");
}

void kernel_use_lookup(struct kernel *kernel)
{
	kernel_lookup_init(&kernel->lookup);
	/* Whoever has masked the list means the names to be hidden. */
	if (kernel->lookup.names &&
	    kernel_symbol_address(kernel->kallsyms_path, "_stext") != kernel->lookup.start)
		kernel_lookup_deinit(&kernel->lookup);
	image_init(&kernel->looked_up, OPA_IMAGE_KERNEL, KERNEL_IMAGE_PATH);
	kernel->looked_up.stored.identity = kernel->build_id;
}

void kernel_prepare(struct kernel *kernel)
{
	if (!kernel->lookup.names)
		kernel_load(kernel);
}

void kernel_init_unplaced(struct kernel *kernel)
{
	*kernel = (struct kernel){.goes_by_regions = true};
	image_init(&kernel->nameless, OPA_IMAGE_UNKNOWN, "[unknown]");
}

struct kernel_region *kernel_add_region(struct kernel *kernel, enum opa_image_kind kind,
					const char *name, uint64_t start, uint64_t end)
{
	struct kernel_region *region = mem_zeroed(1, sizeof(*region));
	*region = (struct kernel_region){.start = start, .end = end, .base = start};
	image_init(&region->image, kind, name);
	if (kind == OPA_IMAGE_KERNEL) {
		kernel->core_region = region;
	} else {
		size_t index = array_count_up_to(&kernel->module_regions, start);
		array_insert(&kernel->module_regions, index,
			     (struct kernel_region_place){start, region});
	}
	return region;
}

static void destroy_region(struct kernel_region *region)
{
	if (region)
		image_deinit(&region->image);
	free(region);
}

static void forget_symbols(struct kernel *kernel)
{
	kernel->is_loaded = kernel->is_unsorted = false;
	array_for_each(part, &kernel->parts)
		image_deinit(&(*part)->image);
	array_deinit(&kernel->parts);
	array_deinit(&kernel->symbols);
	map_deinit(&kernel->frame_by_addr);
	map_deinit(&kernel->addr_by_trace_line);
	kernel->forgettings++;
	arena_deinit(&kernel->arena);
}

void kernel_deinit(struct kernel *kernel)
{
	forget_symbols(kernel);
	image_deinit(&kernel->nameless);
	image_deinit(&kernel->looked_up);
	kernel_lookup_deinit(&kernel->lookup);
	destroy_region(kernel->core_region);
	array_for_each(place, &kernel->module_regions)
		destroy_region(place->region);
	array_deinit(&kernel->module_regions);
	kernel_code_deinit(&kernel->generated);
	kernel_modules_deinit(&kernel->modules);
}

static struct kernel_part *add_part(struct kernel *kernel, enum opa_image_kind kind,
				    const char *name)
{
	struct kernel_part *part = arena_zeroed(&kernel->arena, sizeof(*part));
	image_init(&part->image, kind, name);
	array_push(&kernel->parts, part);
	return part;
}

/* The list has each module's symbols together. */
static uint32_t module_part(struct kernel *kernel, const char *module, uint64_t addr,
			    const char *name)
{
	struct kernel_part *part = *array_last(&kernel->parts);
	if (strcmp(part->image.stored.path, module) != 0) {
		part = add_part(kernel, OPA_IMAGE_MODULE, module);
		part->start = addr;
		part->module = kernel_modules_find(&kernel->modules, module);
	}
	/* Nothing says where a module's last function ends, but its page is surely the module's. */
	part->start = MIN(part->start, addr);
	part->end = MAX(part->end, (addr | (SMALLEST_PAGE - 1)) + 1);
	/* A module may be replaced by another build of itself. Its symbols tell the two apart. */
	part->symbols_hash += crc32_z(addr % SMALLEST_PAGE, (const uint8_t *)name, strlen(name));
	uint64_t hash = htole64(part->symbols_hash);
	part->image.stored.identity = identity_from(IDENTITY_CONTENT_HASH, &hash, sizeof(hash));
	return (uint32_t)kernel->parts.count - 1;
}

/* A line is "ADDRESS TYPE NAME", and for a module a tab and "[MODULE]". */
static void add_line(struct kernel *kernel, char *line, struct function_list *generated)
{
	char *rest = strchr(line, ' ');
	/* Half of the lines are for the padding before functions. */
	if (!rest || strnlen(rest, 4) < 4 || strncmp(rest + 3, "__pfx_", strlen("__pfx_")) == 0)
		return;
	uint64_t addr = strtoull(line, NULL, 16);
	if (!addr)
		return;
	struct kernel_part *core = kernel->parts.items[CORE_PART];
	/* On arm64 it is listed as data. */
	if (strcmp(rest + 3, "_etext\n") == 0)
		core->end = addr;
	if (!strchr("tTwW", rest[1]))
		return;
	char *name = rest + 3;
	*strchrnul(name, '\n') = 0;
	char *module = strchr(name, '\t');
	if (module)
		*module++ = 0;
	if (module && (strcmp(module, "[bpf]") == 0 || text_starts_with(module, "[__builtin__"))) {
		/* ftrace and kprobes take whole pages. */
		uint64_t unit = module[1] == 'b' ? SMALLEST_PROGRAM : SMALLEST_PAGE;
		struct elf_function program = {addr, unit - addr % unit,
					       arena_strdup(&kernel->arena, name)};
		array_push(generated, program);
		return;
	}
	if (name[0] == '$' || text_starts_with(name, "__cfi_"))
		return;
	if (!module && strcmp(name, "_stext") == 0)
		core->start = addr;
	/* On arm64 a module's PLT follows this function, with no symbol to part the two. */
	if (module && strcmp(name, "cleanup_module") == 0)
		name[0] = 0;
	const struct kernel_symbol symbol = {
		.addr = addr,
		.name = arena_strdup(&kernel->arena, name),
		.part = module ? module_part(kernel, module, addr, name) : CORE_PART,
		.rank = 2 * (uint32_t)strspn(name, "_") + (rest[1] != 'T'),
	};
	struct kernel_symbol *last = kernel->symbols.count ? array_last(&kernel->symbols) : NULL;
	kernel->is_unsorted |= last && last->addr > addr;
	if (!last || last->addr != addr)
		array_push(&kernel->symbols, symbol);
	else if (symbol.rank <= last->rank)
		*last = symbol;
}

/* Code with no symbol, such as a seccomp filter or a new module, may follow a program. */
static void add_generated(struct kernel *kernel, const struct function_list *programs)
{
	AUTO(map_deinit) struct map sizes = {0};
	bpf_sizes_list(&sizes);
	array_for_each(program, programs) {
		uint64_t size = map_get(&sizes, program->elf_addr).number;
		kernel_code_add(&kernel->generated, program->elf_addr, size ? size : program->size,
				program->name);
	}
}

void kernel_load(struct kernel *kernel)
{
	if (kernel->is_loaded || !kernel->kallsyms_path)
		return;
	kernel->is_loaded = true;
	add_part(kernel, OPA_IMAGE_KERNEL, KERNEL_IMAGE_PATH)->image.stored.identity =
		kernel->build_id;
	struct function_list generated = {0};
	FILE *file = fopen(kernel->kallsyms_path, "re");
	char block[BUFSIZ];
	if (file)
		setvbuf(file, block, _IOFBF, sizeof(block));
	for (char line[1024]; file && fgets_unlocked(line, sizeof(line), file);)
		add_line(kernel, line, &generated);
	if (file)
		fclose(file);
	array_sort(&generated, compare_leading_u64);
	if (kernel->hears_of_new_code && !kernel->has_listed_generated)
		add_generated(kernel, &generated);
	kernel->has_listed_generated = true;
	array_deinit(&generated);
	if (kernel->is_unsorted)
		array_sort_by_key(&kernel->symbols);
	if (kernel->goes_by_regions)
		return;
	if (!kernel->symbols.count)
		kernel->nameless.stored.problem =
			"/proc/kallsyms hid its addresses from the recorder; "
			"see kernel.kptr_restrict and CAP_SYSLOG";
	else
		kernel->nameless.stored.problem =
			"this is kernel code that /proc/kallsyms does not "
			"cover, a module that had just come or gone, or a BPF program, which only "
			"a "
			"system-wide recording names";
}

/* NULL outside the kernel proper and its modules. */
static struct opa_frame *resolve(struct kernel *kernel, uint64_t addr, bool is_return_address)
{
	size_t before = array_count_up_to(&kernel->symbols, addr);
	/* The chain does not mark interrupted frames, but no call returns to a function's start. */
	if (is_return_address && !(before && kernel->symbols.items[before - 1].addr == addr))
		addr--;
	const struct kernel_symbol *symbol = before ? &kernel->symbols.items[before - 1] : NULL;
	struct kernel_part *part = symbol ? kernel->parts.items[symbol->part] : NULL;
	if (!part || !part->start || symbol->addr < part->start || addr >= part->end)
		return NULL;
	uint64_t end = before < kernel->symbols.count ? MIN(symbol[1].addr, part->end) : part->end;
	struct elf_function function = {symbol->addr - part->start, end - symbol->addr,
					symbol->name};
	return &image_add_entry(&part->image, addr - part->start, &function)->frame;
}

/* NULL outside the kernel proper. */
static struct opa_frame *look_up(struct kernel *kernel, uint64_t addr, bool is_return_address)
{
	const struct elf_function *found = kernel_lookup_find(&kernel->lookup, addr);
	if (!found)
		return NULL;
	uint64_t start = kernel->lookup.start;
	struct elf_function function = {found->elf_addr - start, found->size, found->name};
	addr -= is_return_address && addr != found->elf_addr;
	return &image_add_entry(&kernel->looked_up, addr - start, &function)->frame;
}

static struct kernel_region *region_at(const struct kernel *kernel, uint64_t addr)
{
	size_t begun = array_count_up_to(&kernel->module_regions, addr);
	struct kernel_region *region =
		begun ? kernel->module_regions.items[begun - 1].region : NULL;
	if (!region || addr >= region->end)
		region = kernel->core_region;
	return region && region->start <= addr && addr < region->end ? region : NULL;
}

/* NULL outside all regions. */
static struct opa_frame *resolve_in_region(struct kernel *kernel, uint64_t addr,
					   bool is_return_address)
{
	struct kernel_region *region = region_at(kernel, addr);
	if (!region)
		return NULL;
	struct opa_frame *frame =
		region->is_listed ? resolve(kernel, addr, is_return_address) : NULL;
	const struct opa_image *found = frame ? frame->function->image : NULL;
	if (found &&
	    (region == kernel->core_region ? found->kind == OPA_IMAGE_KERNEL
					   : strcmp(found->path, region->image.stored.path) == 0))
		return frame;
	/* The distance to a stray address would give the base away. */
	uint64_t offset = MIN(addr - is_return_address - region->base, UINT32_MAX);
	return &image_entry(&region->image, region->base ? offset : 0)->frame;
}

/* Other code may have had a module's addresses before it came, or have them by now. */
static bool holds_at(const struct kernel *kernel, const struct opa_frame *frame, uint64_t time_ns)
{
	const struct opa_image *image = frame->function->image;
	return image->kind != OPA_IMAGE_MODULE || !kernel->modules.is_listed ||
	       kernel_module_was_loaded(((const struct kernel_part *)image)->module, time_ns);
}

static struct opa_frame *cached_frame(const struct kernel *kernel, uint64_t addr,
				      bool is_return_address)
{
	return map_get(&kernel->frame_by_addr, addr << 1 | is_return_address).pointer;
}

struct opa_frame *kernel_known_frame(const struct kernel *kernel, uint64_t addr,
				     bool is_return_address, uint64_t time_ns)
{
	struct opa_frame *frame = cached_frame(kernel, addr, is_return_address);
	return frame && holds_at(kernel, frame, time_ns) ? frame : NULL;
}

struct opa_frame *kernel_frame(struct kernel *kernel, uint64_t addr, bool is_return_address)
{
	struct opa_frame *frame = cached_frame(kernel, addr, is_return_address);
	if (frame && holds_at(kernel, frame, kernel->record_ns))
		return frame;
	if (!frame && (frame = look_up(kernel, addr, is_return_address))) {
		map_put_pointer(&kernel->frame_by_addr, addr << 1 | is_return_address, frame);
		return frame;
	}
	kernel_load(kernel);
	struct opa_frame *generated =
		kernel->record_ns < kernel->relisted_ns
			? NULL
			: kernel_code_frame(&kernel->generated, addr - is_return_address);
	/* Some versions of perf let the kernel's region run to the end of memory. */
	if (!frame && !kernel->goes_by_regions)
		frame = resolve(kernel, addr, is_return_address);
	else if (!frame && !generated)
		frame = resolve_in_region(kernel, addr, is_return_address);
	if (frame)
		map_put_pointer(&kernel->frame_by_addr, addr << 1 | is_return_address, frame);
	if (!frame || !holds_at(kernel, frame, kernel->record_ns))
		frame = generated;
	return frame ? frame : &image_entry(&kernel->nameless, 0)->frame;
}

struct opa_image *kernel_core_image(struct kernel *kernel)
{
	if (kernel->lookup.names)
		return &kernel->looked_up.stored;
	if (kernel->core_region && !(kernel->core_region->is_listed && kernel->symbols.count))
		return &kernel->core_region->image.stored;
	return kernel->symbols.count ? &kernel->parts.items[CORE_PART]->image.stored
				     : &kernel->nameless.stored;
}

void kernel_note_code(struct kernel *kernel, const struct perf_record *record)
{
	if (kernel->hears_of_new_code)
		kernel_load(kernel);
	if (record->kernel_code.is_gone)
		kernel_code_remove(&kernel->generated, record->kernel_code.addr);
	else
		kernel_code_add(&kernel->generated, record->kernel_code.addr,
				record->kernel_code.size, record->kernel_code.name);
}

void kernel_note_loss(struct kernel *kernel)
{
	kernel_code_deinit(&kernel->generated);
	kernel->has_missed_code = kernel->hears_of_new_code;
}

/* It is too slow to do at each loss, when the recorder is behind already. */
static void list_generated_again(struct kernel *kernel)
{
	forget_symbols(kernel);
	kernel->has_listed_generated = kernel->has_missed_code = false;
	kernel_load(kernel);
	kernel->relisted_ns = host_time_ns(CLOCK_MONOTONIC);
}

void kernel_check_modules(struct kernel *kernel, const char *modules_path)
{
	bool has_changed = kernel_modules_update(&kernel->modules, modules_path);
	if (kernel->has_missed_code)
		list_generated_again(kernel);
	else if (has_changed)
		forget_symbols(kernel);
}
