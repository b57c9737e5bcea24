/* The one writer of JSON. It builds text in memory, and puts in the commas. */
#ifndef OPKIT_OUTPUT_JSON_H
#define OPKIT_OUTPUT_JSON_H

#include <stdbool.h>
#include <stdio.h>

#include "format/base/buffer.h"

/* It starts zeroed. With no brackets open, it collects a fragment for json_insert(). */
struct json {
	struct buffer text;
	bool is_spaced; /* after each comma and colon */
	bool needs_comma, needs_newline;
};

static inline void json_deinit(struct json *json)
{
	buffer_deinit(&json->text);
}

/* `key` is NULL in an array. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* What comes next starts a line. */
void json_break(struct json *json);
/* Ends a top-level value with a newline, for a file with one on each line. */
void json_end_line(struct json *json);

void json_number(struct json *json, const char *key, uint64_t number);
void json_real(struct json *json, const char *key, double number);
void json_truth(struct json *json, const char *key, bool truth);
/* For a number that is formatted already, or null. */
void json_literal(struct json *json, const char *key, const char *literal);
/* The first takes any bytes, and the second text from text_printable(). */
void json_text(struct json *json, const char *key, const char *text);
void json_printable(struct json *json, const char *key, const char *printable);

/* Adds the members or values of a fragment, which may be empty. */
void json_insert(struct json *json, const void *fragment, size_t size);
/* Likewise, between `brackets`, which are "[]" or "{}". */
void json_enclose(struct json *json, const char *key, const char *brackets,
		  const struct json *fragment);

/* Writes out the text so far; more may follow. False, with errno set, on failure. */
bool json_flush(struct json *json, FILE *out);

#endif
