/* Opens the very file that a process has mapped, even if its path has since come to mean another.
 */
#ifndef OPKIT_IMAGES_MAPPED_FILE_H
#define OPKIT_IMAGES_MAPPED_FILE_H

#include "format/elf/elf_file.h"
#include "record/stream/perf_record.h"

/* `path` is the mapping's, less any " (deleted)". The error's message makes sense after that path.
 */
struct error *mapped_file_open(const struct perf_record *record, const char *path,
			       struct elf_file **ret);

/* A descriptor for `pinned_fd`, or -1. It keeps the file that is likeliest to be the mapped one. */
int mapped_file_pin(uint32_t pid, const struct perf_mapping *mapping);

/* Whether the memory that the record maps holds the file's bytes from that offset on. */
bool mapped_file_is_copied(const struct perf_record *record, const struct elf_file *file,
			   uint64_t file_offset);

#endif
