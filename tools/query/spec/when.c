#include "tools/query/spec/when.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/param.h>
#include <time.h>

#include "format/base/quantity.h"

#define SECOND_NS UINT64_C(1000000000)
#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

static bool take_digits(const char **text, int fewest, int most, int *ret)
{
	int count = 0;
	for (*ret = 0; count < most && isdigit((unsigned char)**text); count++)
		*ret = 10 * *ret + *(*text)++ - '0';
	return count >= fewest;
}

static bool take_any(const char **text, const char *characters)
{
	bool is_there = **text && strchr(characters, **text);
	*text += is_there;
	return is_there;
}

static bool take_word(const char **text, const char *word)
{
	const char *start = *text + strspn(*text, " ");
	bool is_there = strncasecmp(start, word, strlen(word)) == 0;
	*text = is_there ? start + strlen(word) : *text;
	return is_there;
}

static bool take_date(const char **text, struct tm *ret)
{
	int year, month, day;
	if (!take_digits(text, 4, 4, &year))
		return false;
	bool is_divided = take_any(text, "-/.");
	if (!take_digits(text, is_divided ? 1 : 2, 2, &month) ||
	    (is_divided && !take_any(text, "-/.")) ||
	    !take_digits(text, is_divided ? 1 : 2, 2, &day))
		return false;
	*ret = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
	return timegm(ret) >= 0 && year < 2500 && ret->tm_mon == month - 1 && ret->tm_mday == day;
}

static bool take_zone(const char **text, struct when *when)
{
	when->has_zone = take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT");
	int sign = take_word(text, "+") ? 1 : take_word(text, "-") ? -1 : 0, hours, minutes;
	if (!sign)
		return true;
	if (!take_digits(text, 1, 2, &hours) ||
	    !take_digits(text, take_any(text, ":") ? 2 : 0, 2, &minutes))
		return false;
	when->has_zone = true;
	when->zone_seconds = sign * (hours * 3600 + minutes * 60);
	return hours < 24 && minutes < 60;
}

/* Without a date before it, only a colon or "pm" shows that a number is a time. */
static bool take_time(const char **text, bool follows_date, struct when *when)
{
	int hours, minutes = 0, seconds = 0;
	if (!take_digits(text, 1, 2, &hours))
		return false;
	bool is_divided = take_any(text, ":");
	when->grain_ns = HOUR_NS;
	if (is_divided || isdigit((unsigned char)**text)) {
		when->grain_ns = MINUTE_NS;
		if (!take_digits(text, 2, 2, &minutes))
			return false;
	}
	if (is_divided ? take_any(text, ":") : isdigit((unsigned char)**text)) {
		when->grain_ns = SECOND_NS;
		if (!take_digits(text, 2, 2, &seconds))
			return false;
	}
	uint64_t fraction_ns = 0;
	if (when->grain_ns == SECOND_NS && take_any(text, ".,"))
		for (uint64_t place = SECOND_NS / 10; isdigit((unsigned char)**text); place /= 10)
			fraction_ns += place * (uint64_t)(*(*text)++ - '0');
	bool is_pm = take_word(text, "pm"), is_of_twelve = is_pm || take_word(text, "am");
	if (is_of_twelve && hours > 12)
		return false;
	hours = is_of_twelve ? hours % 12 + 12 * is_pm : hours;
	when->ns = (uint64_t)(hours * 3600 + minutes * 60 + seconds) * SECOND_NS + fraction_ns;
	return (follows_date || is_divided || is_of_twelve) && when->ns <= DAY_NS && minutes < 60 &&
	       seconds <= 60 && take_zone(text, when);
}

static uint64_t on_day(const struct when *when, struct tm day)
{
	int seconds = (int)(when->ns / SECOND_NS);
	day.tm_hour = seconds / 3600;
	day.tm_min = seconds / 60 % 60;
	day.tm_sec = seconds % 60;
	day.tm_isdst = -1;
	int64_t unix_s = when->has_zone ? (int64_t)timegm(&day) - when->zone_seconds : mktime(&day);
	return unix_s < 0 ? 0 : (uint64_t)unix_s * SECOND_NS + when->ns % SECOND_NS;
}

/* That time of day, so many days after the one of `unix_ns`. */
static uint64_t occurrence(const struct when *when, uint64_t unix_ns, int days)
{
	time_t unix_s = (time_t)(unix_ns / SECOND_NS) + when->zone_seconds;
	struct tm day = {0};
	(when->has_zone ? gmtime_r : localtime_r)(&unix_s, &day);
	day.tm_mday += days;
	return on_day(when, day);
}

static bool parse_date_and_time(const char *text, uint64_t now_ns, struct when *ret)
{
	*ret = (struct when){.kind = WHEN_INSTANT};
	struct tm day = {0};
	bool is_yesterday = take_word(&text, "yesterday");
	bool is_named = is_yesterday || take_word(&text, "today");
	if (!is_named && !take_date(&text, &day))
		return false;
	bool has_time = take_any(&text, "Tt _");
	text += strspn(text, " ");
	if (has_time && isdigit((unsigned char)*text) ? !take_time(&text, true, ret)
						      : !take_zone(&text, ret))
		return false;
	ret->ns = is_named ? occurrence(ret, now_ns, -is_yesterday) : on_day(ret, day);
	return !*text;
}

static bool parse_time_of_day(const char *text, struct when *ret)
{
	*ret = (struct when){.kind = WHEN_TIME_OF_DAY};
	return take_time(&text, false, ret) && !*text;
}

static bool parse_age(const char *text, uint64_t now_ns, struct when *ret)
{
	uint64_t age_ns = 0;
	*ret = (struct when){.kind = WHEN_INSTANT};
	if (take_any(&text, "@"))
		return duration_parse(text, &ret->ns);
	take_any(&text, "-");
	if (!take_word(&text, "now") &&
	    (!duration_take(&text, &age_ns) || !isalpha((unsigned char)text[-1])))
		return false;
	take_word(&text, "ago");
	ret->ns = now_ns - MIN(age_ns, now_ns);
	return !*text;
}

bool when_is_time_of_day(const char *text)
{
	struct when when;
	return strchr(text, ':') && parse_time_of_day(text, &when);
}

struct error *when_parse(const char *tag, const char *text, struct when *ret)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t now_ns = (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
	tzset();
	AUTO_FREE char *trimmed = mem_strdup(text + strspn(text, " \t"));
	for (size_t end = strlen(trimmed); end && isspace((unsigned char)trimmed[end - 1]);)
		trimmed[--end] = 0;
	if (parse_date_and_time(trimmed, now_ns, ret) || parse_time_of_day(trimmed, ret) ||
	    parse_age(trimmed, now_ns, ret))
		return NULL;
	return error_create(
		"%s:%s: give a date that exists, year first, as in 2026-03-01T14:05 or "
		"2026-03-01T13:05Z; a time of day, as in 14:05; or an age with its unit, "
		"as in 10m",
		tag, text);
}

static uint64_t last_before(const struct when *when, uint64_t end_ns)
{
	int days = 0;
	while (days > -2 && occurrence(when, end_ns, days) >= end_ns)
		days--;
	return occurrence(when, end_ns, days);
}

static uint64_t first_from(const struct when *when, uint64_t start_ns)
{
	return occurrence(when, start_ns, occurrence(when, start_ns, 0) < start_ns);
}

/* On the last recorded day that has it, before the limit; else as near as can be to what is there.
 */
static uint64_t place_among(const struct when *when, const struct opa_span *recorded, size_t count,
			    uint64_t limit_ns)
{
	if (when->kind != WHEN_TIME_OF_DAY)
		return when->ns;
	uint64_t nearest_ns = 0, least_ns = UINT64_MAX;
	while (count--) {
		struct opa_span span = {recorded[count].start_ns,
					MIN(recorded[count].end_ns, limit_ns)};
		uint64_t before_ns = last_before(when, span.end_ns);
		uint64_t after_ns = first_from(when, span.end_ns);
		if (before_ns + when->grain_ns > span.start_ns)
			return before_ns;
		uint64_t to_after_ns = after_ns < limit_ns ? after_ns - span.end_ns : UINT64_MAX;
		uint64_t distance_ns = MIN(span.start_ns - before_ns, to_after_ns);
		if (distance_ns < least_ns)
			nearest_ns = distance_ns == to_after_ns ? after_ns : before_ns;
		least_ns = MIN(least_ns, distance_ns);
	}
	return nearest_ns;
}

struct error *clock_range_resolve(struct clock_range *range, const struct opa_span *recorded,
				  size_t count)
{
	struct opa_span *span = &range->resolved;
	const struct when *since = &range->since, *until = &range->until;
	bool is_pair = since->kind == WHEN_TIME_OF_DAY && until->kind == WHEN_TIME_OF_DAY;
	span->end_ns = until->kind && !is_pair ? place_among(until, recorded, count, UINT64_MAX)
					       : UINT64_MAX;
	span->start_ns = place_among(since, recorded, count, span->end_ns);
	if (is_pair) {
		/* It may run over midnight, but 14:10 to 14:05 is more likely a slip. */
		uint64_t same_day_ns = occurrence(until, span->start_ns, 0);
		span->end_ns = first_from(until, span->start_ns);
		if (same_day_ns < span->start_ns && span->start_ns - same_day_ns < HOUR_NS * 8)
			span->end_ns = same_day_ns;
	}
	if (span->end_ns <= span->start_ns)
		return error_create("until: must be later than since:, but these are %s",
				    clock_text_of(*span).text);
	uint64_t end_ns = MIN(span->end_ns, recorded[count - 1].end_ns);
	if (range->last_ns)
		span->start_ns = MAX(span->start_ns, end_ns - MIN(end_ns, range->last_ns));
	return NULL;
}

static void put_instant(char text[static 32], uint64_t unix_ns, bool is_fine, struct tm *parts_ret)
{
	time_t unix_s = (time_t)(unix_ns / SECOND_NS);
	localtime_r(&unix_s, parts_ret);
	size_t length = strftime(text, 27, "%Y-%m-%dT%H:%M:%S", parts_ret);
	text[length] = 0;
	if (is_fine && unix_ns % SECOND_NS >= 1000000)
		snprintf(text + length, 5, ".%03u", (unsigned)(unix_ns / 1000000 % 1000));
}

struct clock_text clock_text_of(struct opa_span span)
{
	struct clock_text result;
	char start[32] = "the start", end[32] = "the end", zone[16] = "";
	struct tm parts = {0};
	bool is_fine = span.end_ns - span.start_ns < MINUTE_NS;
	tzset();
	if (span.start_ns)
		put_instant(start, span.start_ns, is_fine, &parts);
	if (span.end_ns != UINT64_MAX)
		put_instant(end, span.end_ns, is_fine, &parts);
	strftime(zone, sizeof(zone), "%Z", &parts);
	snprintf(result.text, sizeof(result.text), "%s to %s (%s)", start, end, zone);
	return result;
}
