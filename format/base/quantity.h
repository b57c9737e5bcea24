/* Numbers with units, as people type them. */
#ifndef OPKIT_BASE_QUANTITY_H
#define OPKIT_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

struct unit {
	const char *names; /* with spaces between, in any case; NULL ends a table */
	double factor;
};

/* The whole text as a number, and perhaps a unit. With none, the first unit is meant. */
bool quantity_parse(const char *text, const struct unit *units, double *ret);

/* Seconds, or "10m", "2 hours", "1h30m". Takes it from the start of *text. */
bool duration_take(const char **text, uint64_t *ns_ret);
bool duration_parse(const char *text, uint64_t *ns_ret);

#endif
