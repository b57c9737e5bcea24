/*
 * An open ELF file. It is read, not mapped: a file that is truncated under a mapping kills the
 * reader, and binaries get overwritten during long recordings.
 */
#ifndef OPKIT_ELF_FILE_H
#define OPKIT_ELF_FILE_H

#include <gelf.h>
#include <sys/stat.h>

#include "format/base/error.h"
#include "format/base/identity.h"

struct elf_file {
	char *path;
	int fd; /* -1 for an image in memory */
	char *memory;
	bool is_unnamed; /* `path` is only for messages */
	uint64_t size;
	struct stat status;
	Elf *elf;
	GElf_Ehdr header;
	struct identity identity;
	bool is_vouched_for; /* its opener sets this: only the user says that it is the right file
			      */
	struct code_layout layout;
	struct code_range ranges[CODE_RANGES_MAX];
};

/* The caller releases *ret with elf_file_destroy(). The bytes are copied. */
struct error *elf_file_open(const char *path, struct elf_file **ret);
struct error *elf_file_from_memory(const char *name, const void *bytes, size_t size,
				   struct elf_file **ret);
/* For a file that has no path, and gets no identity. The descriptor is duplicated. */
struct error *elf_file_from_unnamed(const char *name, int fd, struct elf_file **ret);
void elf_file_destroy(struct elf_file *file);

/* False once the file has been written to. Ask after reading, before trusting what was read. */
bool elf_file_is_unchanged(struct elf_file *file);
/* The same, as an error. */
struct error *elf_file_check_unchanged(const struct elf_file *file);

/* The CRC-32 of the whole file, as .gnu_debuglink holds it. */
bool elf_file_has_crc32(const struct elf_file *file, uint32_t expected);

/* The section after `section`, or the first if that is NULL; NULL at the end. */
Elf_Scn *elf_next_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header_ret, const char **name_ret);
/* Only a section that has contents in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header_ret);
/* The section is listed, but its contents were left out, as in a debug file. */
bool elf_section_is_hollow(const struct elf_file *file, const char *name);
bool elf_file_has_dwarf(const struct elf_file *file);

/* The link-time address of a symbol that the file exports, be it code or data. */
bool elf_file_exported_address(const struct elf_file *file, const char *name, uint64_t *ret);

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
/* Empty unless it ends before that offset. The caller frees it. */
char *elf_file_read_string(const struct elf_file *file, uint64_t offset, uint64_t end);
bool elf_file_read_code(const struct elf_file *file, uint64_t elf_addr, void *bytes, size_t size);
/* From any segment, as it is before relocation. */
bool elf_file_read_data(const struct elf_file *file, uint64_t elf_addr, void *bytes, size_t size);

typedef bool elf_symbol_test(void *context, const char *name, const GElf_Sym *symbol);
/* Tries the defined symbols of a section such as .dynsym, until one is wanted. */
bool elf_file_find_symbol(const struct elf_file *file, const char *table,
			  elf_symbol_test *is_wanted, void *context);

/* The kernel can start a process at the entry point of all but the first. */
enum elf_role {
	ELF_LIBRARY,
	ELF_RUNNABLE_LIBRARY, /* like libc, which prints its version */
	ELF_LOADER,
	ELF_DYNAMIC_PROGRAM,
	ELF_STATIC_PROGRAM,
};

enum elf_role elf_file_role(const struct elf_file *file);

#endif
