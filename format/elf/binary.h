/* One build of a program or library: its functions and unwind rules, read when first asked for. */
#ifndef OPKIT_ELF_BINARY_H
#define OPKIT_ELF_BINARY_H

#include "format/base/buffer.h"
#include "format/base/identity.h"
#include "format/elf/cpu.h"
#include "format/elf/elf_file.h"
#include "format/elf/function.h"
#include "format/elf/go_table.h"
#include "format/elf/plt.h"
#include "format/elf/rule.h"
#include "format/elf/search.h"
#include "format/elf/symtab.h"

struct binary {
	struct elf_file *file;
	struct elf_file *debug_file; /* NULL if there is none, or until it has been looked for */
	const struct elf_search *search;
	char *path;
	enum elf_role role;
	const struct cpu *cpu; /* NULL if its code cannot be unwound */
	/* The file was written to before all had been read from it. Nothing more is answered. */
	bool is_overwritten;

	bool has_own_table, has_symbols, has_fde_ranges, has_searched;
	struct symtab symtab;
	size_t names_checked; /* how many had been read when the file was last seen unchanged */
	struct elf_file *mini_debuginfo;
	struct go_table go_table;
	struct plt plt;
	struct function_list fde_ranges;
	struct cfi_table *cfi;
	const char *soname; /* NULL until it and `needed` have been read */
	struct string_list needed;
	/* The code that was last read for want of a rule. */
	struct buffer window;
	uint64_t window_addr;
	bool has_sought_musl, is_musl;
};

/* Takes over `file`. `path` is where it was installed. `search` is borrowed. */
struct binary *binary_create(struct elf_file *file, const char *path,
			     const struct elf_search *search);
void binary_destroy(struct binary *binary);

/* The file that holds its DWARF, or failing that its full symbol table; NULL if it is not separate.
 */
const struct elf_file *binary_debug_file(struct binary *binary);

/* Whether it has more symbols than the exported ones, which are in every copy. It reads none. */
bool binary_has_symbol_table(struct binary *binary);

/* Whether it names the library as one that the loader must keep for it. */
bool binary_links_to(struct binary *binary, struct binary *library);

bool binary_has_ada(struct binary *binary);

/* It lives as long as the binary. */
struct symtab *binary_symbols(struct binary *binary);

const struct go_table *binary_go_table(struct binary *binary);

/* False for code in no known function. The name lives as long as the binary. */
bool binary_find_function(struct binary *binary, uint64_t elf_addr, struct elf_function *ret);

/* The longest stretch of code between two functions that have unwind rules. */
struct code_range binary_largest_bare_range(struct binary *binary);

/* For a caller, pass the address one byte before the return address. */
struct unwind_rule binary_find_rule(struct binary *binary, uint64_t elf_addr,
				    bool is_return_address);
/* How far the stack pointer is below the CFA there. 0 if the function's code does not prove it. */
uint32_t binary_frame_depth(struct binary *binary, uint64_t elf_addr);

#endif
