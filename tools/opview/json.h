/* Builds JSON in a buffer. Each value is followed by a comma, which closing takes back. */
#ifndef OPKIT_OPVIEW_JSON_H
#define OPKIT_OPVIEW_JSON_H

#include <stdbool.h>

#include "format/base/buffer.h"

/* `key` is NULL in an array. */
void json_open(struct buffer *json, const char *key, char bracket);
void json_close(struct buffer *json, char bracket);
void json_number(struct buffer *json, const char *key, uint64_t number);
void json_real(struct buffer *json, const char *key, double number);
void json_truth(struct buffer *json, const char *key, bool truth);
/* Any bytes, which are made fit to print. */
void json_text(struct buffer *json, const char *key, const char *text);
/* Puts the values of another buffer between `brackets`, which are "[]" or "{}". */
void json_enclose(struct buffer *json, const char *key, const char *brackets,
		  const struct buffer *values);

#endif
