#include "agent/mtrace/remarks.h"

#include "format/base/memory.h"

enum {
	MAX_LINES_SIZE = 1 << 20
};

static void put_line(struct bytes *line, const struct method_name *name, const char *verdict,
		     const char *reason)
{
	bytes_put_string(line, name->method.length ? "mtrace: method " : "mtrace: class ");
	name_put_printable(line, name->holder);
	if (name->method.length) {
		bytes_put_u8(line, '.');
		name_put_printable(line, name->method);
		name_put_printable(line, name->descriptor);
	}
	bytes_put_u8(line, ' ');
	bytes_put_string(line, verdict);
	bytes_put_string(line, ": ");
	bytes_put_string(line, reason);
	bytes_put_u8(line, '\n');
}

void remarks_add(struct remarks *remarks, const struct method_name *name, const char *verdict,
		 const char *reason)
{
	struct bytes *lines = &remarks->lines;
	AUTO(bytes_deinit) struct bytes line = {0};
	put_line(&line, name, verdict, reason);
	size_t old_size = lines->size;
	if (!line.is_out_of_memory && old_size < MAX_LINES_SIZE) {
		if (old_size && memmem(lines->data, old_size, line.data, line.size))
			return;
		bytes_put(lines, line.data, line.size);
	}
	remarks->left_out += lines->size == old_size;
}

void remarks_print(const struct remarks *remarks, FILE *stream)
{
	if (remarks->lines.size)
		fwrite(remarks->lines.data, 1, remarks->lines.size, stream);
	if (remarks->left_out)
		fprintf(stream, "mtrace: there was no room for %zu more remarks\n",
			remarks->left_out);
}
