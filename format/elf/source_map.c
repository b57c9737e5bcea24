#include "format/elf/source_map.h"

#include <dwarf.h>
#include <string.h>
#include <sys/param.h>

#include "format/base/cursor.h"
#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/dwarf_file.h"
#include "format/elf/go_lines.h"
#include "format/elf/go_table.h"
#include "format/elf/line_header.h"
#include "format/elf/scopes.h"

struct unit {
	Dwarf_Die die; /* with split DWARF, the skeleton, which has the line table */
	bool is_read;
	struct scopes scopes;
};

struct source_map {
	const struct elf_file *file;
	struct notes *notes;
	bool has_warned;
	struct dwarf_file dwarf;
	struct go_table go_table;
	ARRAY(struct unit) units;
	/* Our own, since clang writes no .debug_aranges. */
	struct range_index unit_ranges;
	struct map path_by_name; /* keyed by the address of libdw's string */
	struct interner paths;

	struct id_list unsurveyed; /* units that are read, but not yet in the facts */
	struct map facts_by_path;
	ARRAY(struct source_facts *) facts;
};

static void warn_once(struct source_map *map, struct error *error)
{
	notes_add_warning(map->has_warned ? NULL : map->notes, error,
			  "some lines or inlined functions will be missing");
	map->has_warned = true;
}

static void warn_of_damage(struct source_map *map)
{
	warn_once(map, error_create("the debug information in %s is damaged", map->file->path));
}

static void warn_of_missing_split_unit(struct source_map *map)
{
	AUTO_FREE char *package = mem_printf("%s.dwp", map->file->path);
	if (access(package, F_OK) == 0)
		warn_once(map, error_create("%s is of another build, or libdw is older than 0.191 "
					    "and cannot read it",
					    package));
	else
		warn_once(map, error_create("the .dwo files of %s are missing or of another build",
					    map->file->path));
}

struct source_map *source_map_create(const struct elf_file *file, const struct elf_search *search)
{
	struct go_table go_table;
	go_table_init(&go_table, file);
	if ((!elf_file_has_dwarf(file) && !go_table.function_count) || file->memory)
		return NULL;
	struct source_map *map = mem_zeroed(1, sizeof(*map));
	map->file = file;
	map->notes = search->notes;
	map->go_table = go_table;
	if (!elf_file_has_dwarf(file))
		return map;
	struct error *error = dwarf_file_open(&map->dwarf, file, search);
	if (error)
		warn_once(map, error);
	if (!map->dwarf.dwarf) {
		source_map_destroy(map);
		return NULL;
	}
	int status;
	uint8_t type;
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL; (status = dwarf_get_units(map->dwarf.dwarf, unit, &unit, NULL,
							      &type, &die, NULL)) == 0;) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;
		array_push(&map->units, (struct unit){.die = die});
		range_index_add(&map->unit_ranges, &die, (uint32_t)map->units.count);
	}
	if (status < 0 || !map->units.count)
		warn_of_damage(map);
	range_index_finish(&map->unit_ranges);
	return map;
}

void source_map_destroy(struct source_map *map)
{
	if (!map)
		return;
	array_for_each(unit, &map->units)
		scopes_deinit(&unit->scopes);
	array_deinit(&map->units);
	array_deinit(&map->unit_ranges);
	array_for_each(facts, &map->facts) {
		array_deinit(&(*facts)->declarations);
		array_deinit(&(*facts)->code_lines);
		free(*facts);
	}
	array_deinit(&map->facts);
	array_deinit(&map->unsurveyed);
	map_deinit(&map->facts_by_path);
	map_deinit(&map->path_by_name);
	interner_deinit(&map->paths);
	dwarf_file_deinit(&map->dwarf);
	free(map);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0
		       ? (uint32_t)number
		       : 0;
}

static void read_unit(struct source_map *map, struct unit *unit)
{
	unit->is_read = true;
	array_push(&map->unsurveyed, (uint32_t)(unit - map->units.items));
	uint8_t type;
	Dwarf_Die full = unit->die;
	Dwarf_Die split = {0};
	if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
	    type == DW_UT_skeleton) {
		if (split.addr)
			full = split;
		else
			warn_of_missing_split_unit(map);
	}
	Dwarf_Lines *lines;
	size_t line_count;
	if (!scopes_read(&unit->scopes, &full) ||
	    dwarf_getsrclines(&unit->die, &lines, &line_count) != 0)
		warn_of_damage(map);
}

static const char *resolve_path(struct source_map *map, struct unit *unit, const char *name)
{
	/* Distributions make the build directory relative, and libdw has then put it in already. */
	const char *directory = string_of(&unit->die, DW_AT_comp_dir);
	bool is_whole = name[0] == '/' || !directory ||
			(directory[0] != '/' && text_starts_with(name, directory));
	AUTO_FREE char *path = is_whole ? mem_strdup(name) : mem_printf("%s/%s", directory, name);
	for (char *dot; (dot = strstr(path, "/./"));)
		memmove(dot, dot + 2, strlen(dot + 2) + 1);
	return intern_string(&map->paths, path);
}

static const char *full_path(struct source_map *map, struct unit *unit, const char *name)
{
	if (!name)
		return NULL;
	const char *known = map_get(&map->path_by_name, (uintptr_t)name).pointer;
	if (!known) {
		known = resolve_path(map, unit, name);
		map_put_pointer(&map->path_by_name, (uintptr_t)name, (void *)known);
	}
	return known;
}

/* dwarf_decl_file() takes file 0 for none, but from DWARF 5 on it is the unit's own source. */
static const char *file_of(struct source_map *map, struct unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die owner;
	Dwarf_Half version;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &owner, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5))
		return NULL;
	if (dwarf_getsrcfiles(&owner, &files, NULL) != 0)
		return NULL;
	return full_path(map, unit, dwarf_filesrc(files, (size_t)index, NULL, NULL));
}

static const char *function_name(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_linkage_name);
	if (!name)
		name = string_of(die, DW_AT_MIPS_linkage_name);
	return name ? name : string_of(die, DW_AT_name);
}

static struct source_position line_at(struct source_map *map, struct unit *unit, uint64_t elf_addr)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, elf_addr);
	int line;
	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_position){0};
	return (struct source_position){full_path(map, unit, dwarf_linesrc(row, NULL, NULL)),
					(uint32_t)line};
}

const struct elf_file *source_map_shared_file(const struct source_map *map)
{
	return map->dwarf.shared_elf_file;
}

static struct source_facts *facts_of(struct source_map *map, const char *path);

static void find_in_go_table(struct source_map *map, uint64_t elf_addr,
			     struct source_frame_list *ret)
{
	go_lines_find(&map->go_table, map->file, elf_addr, ret);
	array_for_each(frame, ret) {
		const char **files[] = {&frame->at.file, &frame->declared.file};
		for (size_t i = 0; i < COUNT_OF(files); i++)
			*files[i] = *files[i] ? intern_string(&map->paths, *files[i]) : NULL;
		const char *name = frame->function ? strrchr(frame->function, '.') : NULL;
		if (!name || !frame->declared.file ||
		    map_get(&map->path_by_name, (uintptr_t)name).pointer)
			continue;
		map_put_pointer(&map->path_by_name, (uintptr_t)name, (void *)frame->declared.file);
		array_push(&facts_of(map, frame->declared.file)->declarations,
			   (struct declaration){.name = name + 1});
	}
}

void source_map_find(struct source_map *map, uint64_t elf_addr, struct source_frame_list *ret)
{
	ret->count = 0;
	uint32_t unit_number = range_index_innermost(&map->unit_ranges, elf_addr);
	if (!unit_number) {
		find_in_go_table(map, elf_addr, ret);
		return;
	}
	struct unit *unit = &map->units.items[unit_number - 1];
	if (!unit->is_read)
		read_unit(map, unit);
	struct source_position at = line_at(map, unit, elf_addr);
	uint32_t number = range_index_innermost(&unit->scopes.ranges, elf_addr);
	if (!number)
		array_push(ret, (struct source_frame){.at = at});
	while (number) {
		struct scope *scope = &unit->scopes.all.items[number - 1];
		Dwarf_Die *die = &scope->die;
		struct source_position declared = {file_of(map, unit, die, DW_AT_decl_file),
						   number_of(die, DW_AT_decl_line)};
		array_push(ret, (struct source_frame){function_name(die), declared, at});
		at = (struct source_position){file_of(map, unit, die, DW_AT_call_file),
					      number_of(die, DW_AT_call_line)};
		number = scope->inlined_into;
	}
}

static void list_files(const struct source_map *map, struct unit *unit, struct line_file_list *ret)
{
	const struct line_sections sections = dwarf_file_line_sections(&map->dwarf);
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	ret->count = 0;
	if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) == 0)
		line_header_read(&sections, offset, ret);
}

static const char *path_of(struct source_map *map, struct unit *unit, const struct line_file *file)
{
	AUTO_FREE char *joined = file->directory && *file->name != '/'
					 ? mem_printf("%s/%s", file->directory, file->name)
					 : mem_strdup(file->name);
	return resolve_path(map, unit, joined);
}

bool source_map_has_file(struct source_map *map, bool (*test)(void *context, const char *path),
			 void *context)
{
	struct line_file_list files = {0};
	AUTO(map_deinit) struct map tested = {0};
	bool has_passed = false;
	array_for_each(unit, &map->units) {
		list_files(map, unit, &files);
		array_for_each(file, &files) {
			const char *path = path_of(map, unit, file);
			if (!has_passed && !map_get(&tested, (uintptr_t)path).number)
				has_passed = test(context, path);
			map_put_number(&tested, (uintptr_t)path, 1);
		}
	}
	for (struct cursor paths = map->go_table.files;
	     !has_passed && paths.left && paths.next < map->go_table.pc_values.next;)
		has_passed = test(context, cursor_string(&paths));
	array_deinit(&files);
	return has_passed;
}

static struct source_facts *facts_of(struct source_map *map, const char *path)
{
	struct source_facts *facts = map_get(&map->facts_by_path, (uintptr_t)path).pointer;
	if (!facts) {
		facts = mem_zeroed(1, sizeof(*facts));
		facts->path = path;
		array_push(&map->facts, facts);
		map_put_pointer(&map->facts_by_path, (uintptr_t)path, facts);
	}
	return facts;
}

static void survey_checksums(struct source_map *map, struct unit *unit)
{
	struct line_file_list files = {0};
	list_files(map, unit, &files);
	/* clang gives a file that #line names the checksum of the file that holds the directive. */
	AUTO(map_deinit) struct map path_by_md5 = {0};
	array_for_each(file, &files) {
		if (!file->md5)
			continue;
		struct source_facts *facts = facts_of(map, path_of(map, unit, file));
		struct cursor md5 = cursor_over(file->md5, MD5_SIZE);
		uint64_t key = cursor_u64(&md5);
		const char *first = map_get(&path_by_md5, key).pointer;
		if (first && strcmp(path_base_name(first), path_base_name(facts->path)) != 0)
			continue;
		map_put_pointer(&path_by_md5, key, (void *)facts->path);
		facts->has_several_md5s |=
			facts->md5 && memcmp(facts->md5, file->md5, MD5_SIZE) != 0;
		facts->md5 = file->md5;
	}
	array_deinit(&files);
}

static bool is_c_unit(struct unit *unit)
{
	int language = dwarf_srclang(&unit->die);
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static void survey_functions(struct source_map *map, struct unit *unit)
{
	AUTO(map_deinit) struct map seen = {0};
	bool is_c = is_c_unit(unit);
	bool is_assembly = dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler;
	array_for_each(scope, &unit->scopes.all) {
		Dwarf_Attribute attribute;
		Dwarf_Die die = scope->die;
		dwarf_formref_die(dwarf_attr(&scope->die, DW_AT_abstract_origin, &attribute), &die);
		if (map_get(&seen, (uintptr_t)die.addr).number)
			continue;
		map_put_number(&seen, (uintptr_t)die.addr, 1);
		const char *name = string_of(&die, DW_AT_name);
		const char *path = is_assembly ? full_path(map, unit, dwarf_diename(&unit->die))
					       : file_of(map, unit, &die, DW_AT_decl_file);
		if (!name || !path || dwarf_hasattr_integrate(&die, DW_AT_artificial))
			continue;
		struct source_facts *facts = facts_of(map, path);
		array_push(&facts->declarations,
			   (struct declaration){name, number_of(&die, DW_AT_decl_line), is_c});
	}
}

static void survey_lines(struct source_map *map, struct unit *unit)
{
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(&unit->die, &rows, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		const char *path = full_path(map, unit, dwarf_linesrc(row, NULL, NULL));
		int line, column;
		/* Code that the compiler has made up has no column, or is put at the first line. */
		if (!path || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0 ||
		    line <= 1 || !column)
			continue;
		struct source_facts *facts = facts_of(map, path);
		if (!facts->code_lines.count ||
		    array_last(&facts->code_lines)->line != (uint32_t)line)
			array_push(&facts->code_lines, (struct code_line){(uint32_t)line, 0});
		struct code_line *last = array_last(&facts->code_lines);
		last->column = MAX(last->column, (uint32_t)column);
	}
}

static void survey(struct source_map *map)
{
	array_for_each(number, &map->unsurveyed) {
		struct unit *unit = &map->units.items[*number];
		survey_checksums(map, unit);
		survey_functions(map, unit);
		survey_lines(map, unit);
	}
	map->unsurveyed.count = 0;
}

const struct source_facts *source_map_facts_at(struct source_map *map, size_t number)
{
	survey(map);
	return number < map->facts.count ? map->facts.items[number] : NULL;
}

const struct source_facts *source_map_facts(struct source_map *map, const char *path)
{
	survey(map);
	return map_get(&map->facts_by_path, (uintptr_t)intern_string(&map->paths, path)).pointer;
}
