/* From an address to its source line and the functions inlined there. Units are read when hit. */
#ifndef OPKIT_ELF_SOURCE_MAP_H
#define OPKIT_ELF_SOURCE_MAP_H

#include "format/elf/elf_file.h"
#include "format/elf/search.h"

/* A line is 0 and a file is NULL where unknown. Equal files of one map have equal pointers. */
struct source_position {
	const char *file;
	uint32_t line;
};

struct source_frame {
	const char *function; /* mangled if the compiler says how; NULL if unknown */
	struct source_position declared;
	struct source_position at;
};

struct source_frame_list {
	ARRAY_FIELDS(struct source_frame);
};

struct source_map;

/* Both arguments are borrowed. NULL without usable DWARF or Go's table; trouble goes to the
 * search's notes. */
struct source_map *source_map_create(const struct elf_file *file, const struct elf_search *search);
void source_map_destroy(struct source_map *map);

/* The dwz file that it draws on, or NULL. */
const struct elf_file *source_map_shared_file(const struct source_map *map);

/*
 * Replaces the list's contents: the innermost inlined function first, the function that holds the
 * code last. It is empty for an address that no unit covers. Strings live as long as the map.
 */
void source_map_find(struct source_map *map, uint64_t elf_addr, struct source_frame_list *ret);

struct declaration {
	const char *name; /* as the source spells it */
	uint32_t line;    /* 0 if unknown */
	bool is_c;        /* or C++ */
};

/* What the debug information says of one file's text. */
/* Code was made from the line, up to that column. Both count from 1; column 0 is unknown. */
struct code_line {
	uint32_t line, column;
};

struct source_facts {
	const char *path;
	const uint8_t *md5;    /* NULL if there is none */
	bool has_several_md5s; /* the file changed between the compiling of two units */
	ARRAY(struct declaration) declarations;
	ARRAY(struct code_line) code_lines;
};

/*
 * From the units that source_map_find() has read so far: for the file that has this number,
 * counting from 0, or this path. NULL if there is none.
 */
const struct source_facts *source_map_facts_at(struct source_map *map, size_t number);
const struct source_facts *source_map_facts(struct source_map *map, const char *path);

/* Whether any file of any unit passes the test. */
bool source_map_has_file(struct source_map *map, bool (*test)(void *context, const char *path),
			 void *context);

#endif
