#include "tools/opgprof/gmon.h"

#include <sys/param.h>

enum {
	TAG_HISTOGRAM,
	TAG_ARC
};
enum {
	UNIT_NAME_SIZE = 15
};

/* Code that lies further apart gets another histogram, so that the file stays small. */
enum {
	MAX_EMPTY_BINS = 1 << 16
};

static void put_number(const struct gmon *gmon, FILE *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		putc((uint8_t)(value >> 8 * (gmon->is_big_endian ? size - 1 - i : i)), out);
}

/* Returns whether some bin held more than 16 bits could take. */
static bool write_histogram(const struct gmon *gmon, FILE *out, struct gmon_bin *bins, size_t count)
{
	static const char units[][UNIT_NAME_SIZE] = {"samples", "seconds"};
	uint64_t first = bins[0].index, end = bins[count - 1].index + 1;
	putc(TAG_HISTOGRAM, out);
	put_number(gmon, out, first * GMON_BIN_SIZE, gmon->address_size);
	put_number(gmon, out, end * GMON_BIN_SIZE, gmon->address_size);
	put_number(gmon, out, end - first, 4);
	put_number(gmon, out, MAX(gmon->counts_per_second, 1), 4);
	fwrite(units[gmon->counts_per_second > 0], 1, UNIT_NAME_SIZE, out);
	putc(gmon->counts_per_second ? 's' : '1', out);
	bool has_more = false;
	for (uint64_t index = first; index < end; index++) {
		uint64_t part = 0;
		if (bins->index == index) {
			part = MIN(bins->count, UINT16_MAX);
			bins->count -= part;
			has_more |= bins++->count > 0;
		}
		put_number(gmon, out, part, 2);
	}
	return has_more;
}

void gmon_write(struct gmon *gmon, FILE *out)
{
	static const char reserved[12];
	fputs("gmon", out);
	put_number(gmon, out, 1, 4);
	fwrite(reserved, 1, sizeof(reserved), out);

	array_sort(&gmon->bins, compare_leading_u64);
	struct gmon_bin *bins = gmon->bins.items;
	for (size_t first = 0, end; first < gmon->bins.count; first = end) {
		end = first + 1;
		while (end < gmon->bins.count &&
		       bins[end].index - bins[end - 1].index <= MAX_EMPTY_BINS)
			end++;
		/* gprof adds up histograms of the same range, and arcs between the same addresses.
		 */
		while (write_histogram(gmon, out, bins + first, end - first))
			continue;
	}
	array_for_each(arc, &gmon->arcs) {
		for (uint64_t part; (part = MIN(arc->count, UINT32_MAX)); arc->count -= part) {
			putc(TAG_ARC, out);
			put_number(gmon, out, arc->caller_addr, gmon->address_size);
			put_number(gmon, out, arc->callee_addr, gmon->address_size);
			put_number(gmon, out, part, 4);
		}
	}
}

void gmon_deinit(struct gmon *gmon)
{
	array_deinit(&gmon->bins);
	array_deinit(&gmon->arcs);
}
