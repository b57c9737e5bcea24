#include "format/elf/binary.h"

#include <sys/param.h>

#include "format/base/identity.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/cfi.h"
#include "format/elf/fde_ranges.h"
#include "format/elf/fingerprint.h"
#include "format/elf/go_rules.h"
#include "format/elf/mini_debuginfo.h"
#include "format/elf/x86_entries.h"

/* The longest start-up code that we know of, glibc's in the dynamic loader, takes 61 bytes. */
enum {
	ENTRY_CODE_MAX_SIZE = 128,
	LARGEST_FOLLOWED_FUNCTION = 1 << 20,
	FAR_CODE_REACH = 256 << 10,
	FUNCTION_ALIGNMENT = 16,
};

struct binary *binary_create(struct elf_file *file, const char *path,
			     const struct elf_search *search)
{
	struct binary *binary = mem_zeroed(1, sizeof(*binary));
	binary->file = file;
	binary->path = mem_strdup(path);
	binary->search = search;
	binary->cpu = cpu_of_elf(&file->header);
	GElf_Shdr header;
	binary->has_own_table = elf_file_section(file, ".symtab", &header) ||
				elf_file_section(file, ".gnu_debugdata", &header);
	binary->role = elf_file_role(file);
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	cfi_table_destroy(binary->cfi);
	array_deinit(&binary->fde_ranges);
	array_deinit(&binary->needed);
	buffer_deinit(&binary->window);
	plt_deinit(&binary->plt);
	symtab_deinit(&binary->symtab);
	elf_file_destroy(binary->mini_debuginfo);
	elf_file_destroy(binary->debug_file);
	elf_file_destroy(binary->file);
	free(binary->path);
	free(binary);
}

/* Call after each read from the file. */
static bool is_still_sound(struct binary *binary)
{
	if (!binary->is_overwritten)
		binary->is_overwritten =
			!elf_file_is_unchanged(binary->file) ||
			(binary->debug_file && !elf_file_is_unchanged(binary->debug_file));
	return !binary->is_overwritten;
}

/* Most addresses lie in a function whose name has been read before. */
static bool are_names_sound(struct binary *binary)
{
	size_t names_read = binary->symtab.name_by_entry.count;
	if (!binary->symtab.reads_on_demand || names_read == binary->names_checked)
		return !binary->is_overwritten;
	binary->names_checked = names_read;
	return is_still_sound(binary);
}

const struct elf_file *binary_debug_file(struct binary *binary)
{
	if (binary->has_searched)
		return binary->debug_file;
	binary->has_searched = true;
	struct elf_file *found =
		elf_file_has_dwarf(binary->file)
			? NULL
			: elf_search_debug_file(binary->search, binary->file, binary->path);
	if (!found || fingerprint_fits_debug_file(binary->file, found)) {
		binary->debug_file = found;
		return found;
	}
	notes_add_warning(
		binary->search->notes,
		error_create("%s is the debug file of another build with the same build-id",
			     found->path),
		"it is not used");
	elf_file_destroy(found);
	return NULL;
}

static void add_mini_debuginfo(struct binary *binary)
{
	struct error *error = mini_debuginfo_open(binary->file, &binary->mini_debuginfo);
	if (error)
		notes_add_warning(binary->search->notes, error, "its names are not used");
	else if (binary->mini_debuginfo)
		symtab_add_file(&binary->symtab, binary->mini_debuginfo);
}

bool binary_has_symbol_table(struct binary *binary)
{
	return binary->has_own_table || binary_debug_file(binary);
}

static void read_links(struct binary *binary)
{
	if (binary->soname)
		return;
	binary->soname = path_base_name(binary->path);
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(binary->file, ".dynamic", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Dyn entry;
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME)
			continue;
		const char *name =
			elf_strptr(binary->file->elf, header.sh_link, (size_t)entry.d_un.d_val);
		if (name && entry.d_tag == DT_SONAME)
			binary->soname = path_base_name(name);
		else if (name)
			array_push(&binary->needed, path_base_name(name));
	}
}

bool binary_links_to(struct binary *binary, struct binary *library)
{
	read_links(binary);
	read_links(library);
	array_for_each(name, &binary->needed)
		if (strcmp(*name, library->soname) == 0)
			return true;
	return false;
}

/* GNAT's binder puts this into each program, also where its library is linked in. */
static bool has_gnat_version(const struct elf_file *file)
{
	enum {
		SEARCHED_SIZE = 16 << 10
	};
	static const char mark[] = "GNAT Version: ";
	GElf_Shdr header;
	uint8_t start[SEARCHED_SIZE];
	size_t size = elf_file_section(file, ".rodata", &header)
			      ? (size_t)MIN(header.sh_size, sizeof(start))
			      : 0;
	return size && elf_file_read(file, header.sh_offset, start, size) &&
	       memmem(start, size, mark, strlen(mark));
}

bool binary_has_ada(struct binary *binary)
{
	read_links(binary);
	bool has_ada = text_starts_with(binary->soname, "libgnat-");
	array_for_each(name, &binary->needed)
		has_ada |= text_starts_with(*name, "libgnat-");
	return has_ada || (binary->role != ELF_LIBRARY && has_gnat_version(binary->file));
}

struct symtab *binary_symbols(struct binary *binary)
{
	if (binary->has_symbols)
		return &binary->symtab;
	binary->has_symbols = true;
	symtab_add_file(&binary->symtab, binary->file);
	if (!binary->symtab.has_local_symbols && binary_debug_file(binary))
		symtab_add_file(&binary->symtab, binary->debug_file);
	if (!binary->symtab.has_local_symbols)
		add_mini_debuginfo(binary);
	symtab_finish(&binary->symtab);
	go_table_init(&binary->go_table, binary->file);
	plt_init(&binary->plt, binary->file, binary->cpu);
	is_still_sound(binary);
	return &binary->symtab;
}

const struct go_table *binary_go_table(struct binary *binary)
{
	binary_symbols(binary);
	return &binary->go_table;
}

static const struct function_list *fde_ranges(struct binary *binary)
{
	if (!binary->has_fde_ranges) {
		binary->has_fde_ranges = true;
		binary->fde_ranges = fde_ranges_read(binary->file);
		is_still_sound(binary);
	}
	return &binary->fde_ranges;
}

static uint64_t distance_to_next_fde(struct binary *binary, uint64_t elf_addr)
{
	const struct function_list *ranges = fde_ranges(binary);
	size_t next = array_count_up_to(ranges, elf_addr);
	return next < ranges->count ? ranges->items[next].elf_addr - elf_addr : UINT64_MAX;
}

struct code_range binary_largest_bare_range(struct binary *binary)
{
	const struct function_list *ranges = fde_ranges(binary);
	struct code_range largest = {0};
	for (size_t i = 1; i < ranges->count; i++) {
		struct code_range gap = {.elf_addr = ranges->items[i - 1].elf_addr +
						     ranges->items[i - 1].size};
		gap.size = ranges->items[i].elf_addr - MIN(gap.elf_addr, ranges->items[i].elf_addr);
		if (gap.size > largest.size &&
		    code_layout_to_offset(binary->file->layout, gap.elf_addr, &gap.file_offset))
			largest = gap;
	}
	return largest;
}

/* A symbol without a size must not swallow the unnamed functions that follow it. */
static uint64_t proven_size(struct binary *binary, const struct elf_symbol *symbol)
{
	const struct elf_function *function = &symbol->function;
	if (!symbol->is_unsized)
		return function->size;
	const struct elf_function *fde = function_list_find(fde_ranges(binary), function->elf_addr);
	if (fde)
		return MIN(function->size, fde->elf_addr + fde->size - function->elf_addr);
	if (binary->symtab.has_local_symbols)
		return MIN(function->size, distance_to_next_fde(binary, function->elf_addr));
	return 1;
}

bool binary_find_function(struct binary *binary, uint64_t elf_addr, struct elf_function *ret)
{
	struct symtab *symtab = binary_symbols(binary);
	if (plt_find_function(&binary->plt, symtab, elf_addr, ret))
		return is_still_sound(binary);
	struct elf_symbol symbol;
	if (symtab_find(symtab, elf_addr, &symbol)) {
		*ret = symbol.function;
		ret->size = proven_size(binary, &symbol);
		if (elf_addr - ret->elf_addr < ret->size)
			return are_names_sound(binary);
	}
	if (go_table_find_function(&binary->go_table, elf_addr, ret))
		return !binary->is_overwritten;
	const struct elf_function *fde = function_list_find(fde_ranges(binary), elf_addr);
	if (fde)
		*ret = *fde;
	return fde && !binary->is_overwritten;
}

/* The dynamic loader's entry point has no table entry to say that it is the outermost frame. */
static bool is_entry_code(struct binary *binary, uint64_t elf_addr)
{
	uint64_t entry = binary->file->header.e_entry;
	if (elf_addr - entry >= ENTRY_CODE_MAX_SIZE ||
	    elf_addr - entry >= distance_to_next_fde(binary, entry) ||
	    function_list_find(fde_ranges(binary), entry) || binary->role == ELF_LIBRARY)
		return false;
	struct elf_symbol symbol;
	return !symtab_find(binary_symbols(binary), elf_addr, &symbol) ||
	       symbol.function.elf_addr == entry || symbol.is_unsized;
}

static bool read_around(struct binary *binary, uint64_t elf_addr, uint64_t reach,
			struct bare_code *code)
{
	const struct elf_file *file = binary->file;
	const struct code_range *range = file->layout.ranges, *last = range + file->layout.count;
	while (range < last && elf_addr - range->elf_addr >= range->size)
		range++;
	if (range == last)
		return false;
	/* In whole blocks, so that neighbours share a window, and it starts on an instruction. */
	uint64_t block = (elf_addr - range->elf_addr) / reach * reach;
	uint64_t start = block - MIN(block, reach),
		 size = MIN(range->size, block + 2 * reach) - start;
	struct buffer *window = &binary->window;
	uint64_t skipped = range->elf_addr + start - binary->window_addr;
	if (skipped > window->count || window->count - skipped < size) {
		window->count = skipped = 0;
		array_reserve(window, (size_t)size);
		if (!elf_file_read(file, range->file_offset + start, window->items, (size_t)size))
			return false;
		window->count = (size_t)size;
		binary->window_addr = range->elf_addr + start;
	}
	code->around = window->items + skipped;
	code->around_size = (size_t)size;
	code->at = (size_t)(elf_addr - range->elf_addr - start);
	return true;
}

/* Its library, or a program that has it inside. glibc marks whatever it is linked into. */
static bool is_musl(struct binary *binary)
{
	GElf_Shdr header;
	uint64_t addr;
	if (!binary->has_sought_musl)
		binary->is_musl = elf_file_exported_address(binary->file, "_dlstart", &addr) ||
				  (binary->role != ELF_LIBRARY &&
				   !elf_file_section(binary->file, ".interp", &header) &&
				   !elf_file_section(binary->file, ".note.ABI-tag", &header));
	binary->has_sought_musl = true;
	return binary->is_musl;
}

static struct unwind_rule rule_without_table(struct binary *binary, uint64_t elf_addr,
					     bool is_return_address)
{
	struct unwind_rule rule = {.kind = RULE_NONE};
	struct elf_function function;
	struct bare_code code = {.is_return_address = is_return_address};
	code.in_function = binary_find_function(binary, elf_addr, &function);
	if (plt_find_rule(&binary->plt, elf_addr, &rule))
		return rule;
	if (is_entry_code(binary, elf_addr))
		return (struct unwind_rule){.kind = RULE_OUTERMOST};
	if (code.in_function) {
		code.distance = elf_addr - function.elf_addr;
		code.in_function = elf_file_read_code(binary->file, function.elf_addr, code.start,
						      sizeof(code.start));
	}
	code.is_in_musl = is_musl(binary);
	if (read_around(binary, elf_addr, BARE_CODE_REACH, &code))
		rule = binary->cpu->bare_code_rule(binary->cpu, &code);
	/* The way to a return may lead through a long kernel, or a tail call. */
	code.is_far_reaching = true;
	if ((rule.kind == RULE_NONE || rule.is_assumed) && binary->cpu == &cpu_x86_64 &&
	    read_around(binary, elf_addr, FAR_CODE_REACH, &code))
		rule = binary->cpu->bare_code_rule(binary->cpu, &code);
	return rule;
}

/* For aarch64, clang before 15 leaves the body's rule in place through the epilogue. */
static bool may_be_silent_on_epilogue(const struct cpu *cpu, const struct unwind_rule *rule)
{
	return cpu->has_link_register && rule->kind == RULE_SIMPLE &&
	       rule->cfa_register == cpu->frame_pointer;
}

/* The code overrules the table where it returns through the link register as that is now. */
static struct unwind_rule rule_for_leaf(struct binary *binary, uint64_t elf_addr,
					struct unwind_rule from_table)
{
	struct bare_code code = {0};
	if (!read_around(binary, elf_addr, BARE_CODE_REACH, &code))
		return from_table;
	struct unwind_rule from_code = binary->cpu->bare_code_rule(binary->cpu, &code);
	return from_code.kind == RULE_SIMPLE && !from_code.saved_at[0] ? from_code : from_table;
}

/* glibc's table treats the end of a fiber as a function that has been called. */
static bool may_be_entry(const struct cpu *cpu, const struct unwind_rule *rule, uint64_t elf_addr)
{
	return cpu == &cpu_x86_64 && rule->kind == RULE_SIMPLE &&
	       rule->cfa_offset == cpu->word_size && rule->cfa_register == cpu->stack_pointer &&
	       elf_addr % FUNCTION_ALIGNMENT == 0;
}

static struct unwind_rule rule_for_entry(struct binary *binary, uint64_t elf_addr,
					 bool is_return_address, struct unwind_rule from_table)
{
	struct bare_code code = {.is_return_address = is_return_address};
	struct unwind_rule rule = read_around(binary, elf_addr, ENTRY_CODE_MAX_SIZE, &code)
					  ? x86_entry_rule(&code)
					  : from_table;
	return rule.kind == RULE_OUTERMOST ? rule : from_table;
}

static bool find_go_rule(struct binary *binary, uint64_t elf_addr, struct unwind_rule *ret)
{
	struct elf_function function;
	bool is_named = binary->go_table.is_go && binary_find_function(binary, elf_addr, &function);
	return go_find_rule(&binary->go_table, binary->cpu, is_named ? function.name : "", elf_addr,
			    ret);
}

struct unwind_rule binary_find_rule(struct binary *binary, uint64_t elf_addr,
				    bool is_return_address)
{
	const struct unwind_rule none = {.kind = RULE_NONE};
	if (binary->cpu && !binary->cfi) {
		binary_symbols(binary);
		binary->cfi =
			cfi_table_create(binary->file, binary_debug_file(binary), binary->cpu);
		is_still_sound(binary);
	}
	if (!binary->cpu || binary->is_overwritten)
		return none;
	struct unwind_rule rule;
	if (find_go_rule(binary, elf_addr, &rule))
		return rule;
	rule = cfi_table_find(binary->cfi, elf_addr);
	if (rule.kind == RULE_NONE)
		rule = rule_without_table(binary, elf_addr, is_return_address);
	else if (!is_return_address && may_be_silent_on_epilogue(binary->cpu, &rule))
		rule = rule_for_leaf(binary, elf_addr, rule);
	else if (may_be_entry(binary->cpu, &rule, elf_addr + is_return_address))
		rule = rule_for_entry(binary, elf_addr, is_return_address, rule);
	else
		return rule;
	return is_still_sound(binary) ? rule : none;
}

uint32_t binary_frame_depth(struct binary *binary, uint64_t elf_addr)
{
	struct elf_function function;
	if (!binary->cpu || !binary->cpu->frame_depth ||
	    !binary_find_function(binary, elf_addr, &function) ||
	    function.size > LARGEST_FOLLOWED_FUNCTION)
		return 0;
	/* A part that the compiler has split off is entered with the frame in place. */
	struct unwind_rule first = binary_find_rule(binary, function.elf_addr, false);
	if (first.kind != RULE_SIMPLE || first.cfa_register != binary->cpu->stack_pointer ||
	    first.cfa_offset != binary->cpu->word_size)
		return 0;
	size_t size = (size_t)function.size;
	AUTO_FREE uint8_t *code = mem_zeroed(size, 1);
	return elf_file_read_code(binary->file, function.elf_addr, code, size) &&
			       is_still_sound(binary)
		       ? binary->cpu->frame_depth(code, size,
						  (size_t)(elf_addr - function.elf_addr))
		       : 0;
}
