/* What tells one build of an image from another, and how its file offsets become addresses. */
#ifndef OPKIT_BASE_IDENTITY_H
#define OPKIT_BASE_IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These numbers are stored in archives. */
enum identity_kind {
	IDENTITY_NONE,
	IDENTITY_BUILD_ID,
	IDENTITY_CONTENT_HASH
};

enum {
	IDENTITY_MAX_SIZE = 64,
	IDENTITY_TEXT_SIZE = 2 * IDENTITY_MAX_SIZE + 1
};

/* Bytes past `size` are zero. */
struct identity {
	uint8_t kind;
	uint8_t size;
	uint8_t bytes[IDENTITY_MAX_SIZE];
};

/* Keeps the first IDENTITY_MAX_SIZE bytes. */
struct identity identity_from(enum identity_kind kind, const void *bytes, size_t size);
/* IDENTITY_NONE matches nothing. Zero padding, which some producers add, makes no difference. */
bool identity_matches(const struct identity *a, const struct identity *b);
void identity_to_hex(const struct identity *identity, char text[IDENTITY_TEXT_SIZE]);
/* ".build-id/xx/yyyy" and the suffix, which the caller frees. */
char *build_id_path(const struct identity *identity, const char *suffix);

/* An executable PT_LOAD segment. */
struct code_range {
	uint64_t file_offset;
	uint64_t size;
	uint64_t elf_addr;
};

enum {
	CODE_RANGES_MAX = 64
};

struct code_layout {
	const struct code_range *ranges;
	size_t count;
};

bool code_layout_to_addr(struct code_layout layout, uint64_t file_offset, uint64_t *elf_addr_ret);
bool code_layout_to_offset(struct code_layout layout, uint64_t elf_addr, uint64_t *file_offset_ret);
/* `end`, or the end of the range that holds `start` if that comes first. */
uint64_t code_layout_clip(struct code_layout layout, uint64_t start, uint64_t end);

#endif
