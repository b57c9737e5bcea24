#include "agent/mtrace/report.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/mtrace/name.h"

struct class_tally {
	struct name name;
	uint64_t calls;
	const struct tally *methods;
	size_t method_count;
};

static int most_first(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

static int compare_methods(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;
	int order = name_compare(a->name->holder, b->name->holder);
	if (!order)
		order = most_first(a->calls, b->calls);
	return order ? order : method_name_compare(a->name, b->name);
}

static int compare_classes(const void *left, const void *right)
{
	const struct class_tally *a = left, *b = right;
	int order = most_first(a->calls, b->calls);
	return order ? order : name_compare(a->name, b->name);
}

/* Returns the number of classes. */
static size_t group_by_class(struct tally *methods, size_t method_count,
			     struct class_tally *classes)
{
	qsort(methods, method_count, sizeof(*methods), compare_methods);
	size_t count = 0;
	for (const struct tally *method = methods; method < methods + method_count; method++) {
		if (!count || name_compare(classes[count - 1].name, method->name->holder))
			classes[count++] =
				(struct class_tally){method->name->holder, .methods = method};
		classes[count - 1].calls += method->calls;
		classes[count - 1].method_count++;
	}
	qsort(classes, count, sizeof(*classes), compare_classes);
	return count;
}

static void put_count(struct bytes *out, uint64_t count, const char *unit)
{
	char digits[24];
	snprintf(digits, sizeof(digits), " %" PRIu64 " ", count);
	bytes_put_string(out, digits);
	bytes_put_string(out, unit);
}

static void put_method(struct bytes *out, const struct tally *method)
{
	bytes_put_string(out, "\tMethod ");
	name_put_printable(out, method->name->method);
	bytes_put_u8(out, ' ');
	name_put_printable(out, method->name->descriptor);
	put_count(out, method->calls, "calls");
	put_count(out, method->returns, "returns\n");
}

/* Some, such as Math.sqrt, never run their bytecode, and so have no row however often called. */
static void remark_on_intrinsic(struct remarks *remarks, const struct tally *method)
{
	if (method->calls)
		remarks_add(remarks, method->name, "may be undercounted",
			    "the JVM can run an intrinsic in its place");
	else
		remarks_add(remarks, &(struct method_name){.holder = method->name->holder},
			    "may lack rows", "the JVM can run intrinsics in place of some methods");
}

static void put_class(struct bytes *out, const struct class_tally *class, struct remarks *remarks)
{
	bytes_put_string(out, "Class ");
	name_put_printable(out, class->name);
	put_count(out, class->calls, "calls\n");
	for (size_t i = 0; i < class->method_count; i++) {
		const struct tally *method = &class->methods[i];
		if (method->calls)
			put_method(out, method);
		if (method->may_be_low)
			remark_on_intrinsic(remarks, method);
	}
}

bool report_put_table(struct bytes *out, const struct counts *counts, size_t max_classes,
		      struct remarks *remarks)
{
	struct tally *methods = calloc(counts->method_count + 1, sizeof(*methods));
	struct class_tally *classes = calloc(counts->method_count + 1, sizeof(*classes));
	bool has_memory = methods && classes;
	if (has_memory) {
		counts_read(counts, methods);
		size_t class_count = group_by_class(methods, counts->method_count, classes);
		bytes_put_string(out, "Begin Class Stats\n");
		for (size_t i = 0; i < class_count && i < max_classes; i++)
			put_class(out, &classes[i], remarks);
		bytes_put_string(out, "End Class Stats\n");
	}
	free(classes);
	free(methods);
	return has_memory && !out->is_out_of_memory;
}
