/* Text that comes from users and from profiles. */
#ifndef OPKIT_BASE_TEXT_H
#define OPKIT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "format/base/buffer.h"

#include "format/base/memory.h"

/* Valid UTF-8 with no control characters: every other byte becomes \xNN. The caller frees it. */
char *text_printable(const char *text);
/* Likewise, in an arena. */
char *arena_printable(struct arena *arena, const char *text);

/* As UTF-8. */
void text_put_character(struct buffer *out, uint32_t code_point);

/* It starts zeroed, and takes a text piece by piece. */
struct text_decoder {
	struct buffer text;
	uint32_t high_surrogate;
};

/* From Latin-1 or UTF-16, whose units have `width` bytes. */
void text_decode_units(struct text_decoder *decoder, const uint8_t *units, size_t count,
		       size_t width);
/* For a shell. A word that holds a quote must be quoted. */
void text_put_word(struct buffer *out, const char *word, bool is_quoted);
/* The words joined by spaces, quoted for a shell, with secrets masked. The caller frees it. */
char *text_join_command(const char *const *words, size_t count);

/* The whole of `text` as a decimal or 0x number. */
bool text_parse_number(const char *text, uint64_t *ret);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* What follows the last slash of a path; borrowed from it. */
const char *path_base_name(const char *path);

#endif
