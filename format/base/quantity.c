#include "format/base/quantity.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LARGEST 1e19

static const struct unit time_units[] = {{"s sec secs second seconds", 1e9},
					 {"ms", 1e6},
					 {"m min mins minute minutes", 60e9},
					 {"h hr hrs hour hours", 3600e9},
					 {"d day days", 86400e9},
					 {"w week weeks", 7 * 86400e9},
					 {0}};

static bool is_among(const char *word, size_t length, const char *names)
{
	for (; *names; names += strspn(names, " ")) {
		size_t own = strcspn(names, " ");
		if (own == length && strncasecmp(word, names, length) == 0)
			return true;
		names += own;
	}
	return false;
}

static bool take(const char **text, const struct unit *unit, double *ret)
{
	char *end;
	double number = strtod(*text, &end);
	if (end == *text || !(isdigit((unsigned char)**text) || **text == '.'))
		return false;
	const char *word = end + strspn(end, " ");
	size_t length = 0;
	while (isalpha((unsigned char)word[length]))
		length++;
	while (length && unit->names && !is_among(word, length, unit->names))
		unit++;
	*ret = number * unit->factor;
	*text = word + length;
	return unit->names && *ret < LARGEST;
}

bool quantity_parse(const char *text, const struct unit *units, double *ret)
{
	return take(&text, units, ret) && !*text;
}

bool duration_take(const char **text, uint64_t *ns_ret)
{
	double sum = 0;
	for (bool is_first = true, has_more = true; has_more; is_first = false) {
		double part;
		if (!take(text, time_units, &part))
			return false;
		/* In "1h30", the 30 would not be meant as seconds. */
		bool has_unit = isalpha((unsigned char)(*text)[-1]);
		if (!has_unit && !is_first)
			return false;
		sum += part;
		const char *next = *text + strspn(*text, " ");
		has_more = has_unit && isdigit((unsigned char)*next);
		*text = has_more ? next : *text;
	}
	*ns_ret = sum < LARGEST ? (uint64_t)(sum + 0.5) : 0;
	return sum < LARGEST;
}

bool duration_parse(const char *text, uint64_t *ns_ret)
{
	return duration_take(&text, ns_ret) && !*text;
}
