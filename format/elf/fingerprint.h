/* Tells apart builds that were given one build-id. strip and patchelf leave it as it is. */
#ifndef OPKIT_ELF_FINGERPRINT_H
#define OPKIT_ELF_FINGERPRINT_H

#include "format/elf/elf_file.h"

/* A hash of .text in the high half, and of .debug_line in the low one. A half is 0 if unknown. */
uint64_t fingerprint_of(const struct elf_file *file);

static inline bool fingerprints_differ(uint64_t a, uint64_t b)
{
	return (a >> 32 && b >> 32 && a >> 32 != b >> 32) ||
	       ((uint32_t)a && (uint32_t)b && (uint32_t)a != (uint32_t)b);
}

/* As far as the two show: a debug file has only the headers of the code. */
bool fingerprint_fits_debug_file(const struct elf_file *image, const struct elf_file *debug_file);

#endif
