#include "tools/opexport/pprof_tables.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "format/base/identity.h"
#include "format/base/text.h"
#include "format/elf/source_map.h"
#include "tools/opexport/protobuf.h"
#include "tools/query/analysis/frame_filter.h"
#include "tools/query/model/stack_frames.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	WRITE_SIZE = 64 << 10
};

enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,
};

enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};

enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};

enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE,
	FUNCTION_START_LINE
};

/* An executable segment at its link-time address, or all that is in none, from address 0. */
struct pprof_mapping {
	const struct image *image;
	uint64_t start, limit, file_offset;
	bool has_lines;
};

struct error *pprof_tables_init(struct pprof_tables *tables, const struct export_job *job)
{
	*tables = (struct pprof_tables){.job = job};
	int fd = fcntl(fileno(job->out), F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_from_errno("cannot write %s", job->out_name);
	tables->stream = mem_check(gzdopen(fd, "wb"));
	pprof_string(tables, "");
	return NULL;
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
	if (tables->stream)
		gzclose(tables->stream);
	array_deinit(&tables->pending);
	interner_deinit(&tables->strings);
	map_deinit(&tables->function_ids);
	map_deinit(&tables->location_ids);
	map_deinit(&tables->mapping_ids);
	array_deinit(&tables->mappings);
}

static void write_pending(struct pprof_tables *tables)
{
	struct buffer *pending = &tables->pending;
	if (!tables->write_errno && pending->count &&
	    !gzfwrite(pending->items, pending->count, 1, tables->stream))
		tables->write_errno = errno ? errno : EIO;
	pending->count = 0;
}

void pprof_put(struct pprof_tables *tables, enum pprof_field field, struct buffer *body)
{
	protobuf_put_body(&tables->pending, field, body);
	if (tables->pending.count >= WRITE_SIZE)
		write_pending(tables);
}

uint64_t pprof_string(struct pprof_tables *tables, const char *printable)
{
	size_t known = tables->strings.keys.count, length = strlen(printable);
	uint32_t index = intern(&tables->strings, printable, length);
	if (index == known)
		protobuf_put_bytes(&tables->pending, PPROF_STRING, printable, length);
	return index;
}

uint64_t pprof_stored_string(struct pprof_tables *tables, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	return pprof_string(tables, printable);
}

static uint64_t add_function(struct pprof_tables *tables, uint64_t key, const char *name,
			     const char *raw_name, struct source_position start)
{
	uint64_t id = tables->function_ids.count + 1;
	map_put_number(&tables->function_ids, key, id);
	AUTO(buffer_deinit) struct buffer body = {0};
	protobuf_put_number(&body, FUNCTION_ID, id);
	protobuf_put_number(&body, FUNCTION_NAME, pprof_string(tables, name));
	protobuf_put_number(&body, FUNCTION_SYSTEM_NAME, pprof_stored_string(tables, raw_name));
	protobuf_put_number(&body, FUNCTION_FILE, pprof_stored_string(tables, start.file));
	protobuf_put_number(&body, FUNCTION_START_LINE, start.line);
	pprof_put(tables, PPROF_FUNCTION, &body);
	return id;
}

/* A line has no file of its own in pprof, so a function gets an entry for each of its files. */
static uint64_t function_id(struct pprof_tables *tables, const struct frame *frame)
{
	struct symbol *symbol = frame->symbol;
	struct source_position declared = symbol_position(tables->job->symbolizer, symbol);
	const char *own_file = declared.file ? declared.file : "";
	const char *file = frame->at.file ? frame->at.file : own_file;
	uint64_t key = map_pair(symbol->number, (uint32_t)pprof_stored_string(tables, file));
	uint64_t id = map_get(&tables->function_ids, key).number;
	if (id)
		return id;
	return add_function(
		tables, key, export_frame_name(tables->job, symbol), symbol->raw_name,
		(struct source_position){file, strcmp(file, own_file) == 0 ? declared.line : 0});
}

static uint64_t mapping_id(struct pprof_tables *tables, const struct image *image, uint64_t addr)
{
	struct code_layout layout = image->stored.layout;
	uint32_t place = 0;
	while (place < layout.count &&
	       addr - layout.ranges[place].elf_addr >= layout.ranges[place].size)
		place++;
	uint64_t key = map_pair(image->number, place);
	if (!map_get(&tables->mapping_ids, key).number) {
		struct code_range range =
			place < layout.count ? layout.ranges[place] : (struct code_range){0};
		array_push(&tables->mappings, (struct pprof_mapping){image, range.elf_addr,
								     range.elf_addr + range.size,
								     range.file_offset, false});
		map_put_number(&tables->mapping_ids, key, tables->mappings.count);
	}
	return map_get(&tables->mapping_ids, key).number;
}

static void put_line(struct buffer *location, uint64_t function, uint64_t number)
{
	AUTO(buffer_deinit) struct buffer line = {0};
	protobuf_put_number(&line, LINE_FUNCTION, function);
	protobuf_put_number(&line, LINE_NUMBER, number);
	protobuf_put_body(location, LOCATION_LINE, &line);
}

static uint64_t begin_location(struct pprof_tables *tables, uint64_t key, struct buffer *body)
{
	uint64_t id = tables->location_ids.count + 1;
	map_put_number(&tables->location_ids, key, id);
	protobuf_put_number(body, LOCATION_ID, id);
	return id;
}

uint64_t pprof_location(struct pprof_tables *tables, const struct location *location)
{
	uint64_t id = map_get(&tables->location_ids, location->number).number;
	if (id)
		return id;
	AUTO(buffer_deinit) struct buffer body = {0};
	id = begin_location(tables, location->number, &body);
	uint64_t addr = image_address(location->image, location->offset);
	uint64_t mapping_number = mapping_id(tables, location->image, addr);
	struct pprof_mapping *mapping = &tables->mappings.items[mapping_number - 1];
	mapping->limit = MAX(mapping->limit, addr + 1);
	protobuf_put_number(&body, LOCATION_MAPPING, mapping_number);
	protobuf_put_number(&body, LOCATION_ADDRESS, addr);
	for (size_t i = location_innermost(location, tables->job->view->attribution);
	     i < location->frame_count; i++) {
		const struct frame *frame = &location->frames[i];
		mapping->has_lines |= frame->at.file != NULL;
		put_line(&body, function_id(tables, frame), frame->at.file ? frame->at.line : 0);
	}
	pprof_put(tables, PPROF_LOCATION, &body);
	return id;
}

uint64_t pprof_truncation(struct pprof_tables *tables)
{
	if (!tables->truncation_id) {
		AUTO(buffer_deinit) struct buffer body = {0};
		tables->truncation_id = begin_location(tables, UINT64_MAX, &body);
		put_line(&body,
			 add_function(tables, UINT64_MAX, TRUNCATED_NAME, "",
				      (struct source_position){"", 0}),
			 0);
		pprof_put(tables, PPROF_LOCATION, &body);
	}
	return tables->truncation_id;
}

static void put_mapping(struct pprof_tables *tables, const struct pprof_mapping *mapping)
{
	const struct image *image = mapping->image;
	char build_id[IDENTITY_TEXT_SIZE] = "";
	if (image->stored.identity.kind == IDENTITY_BUILD_ID)
		identity_to_hex(&image->stored.identity, build_id);
	AUTO(buffer_deinit) struct buffer body = {0};
	protobuf_put_number(&body, MAPPING_ID, (uint64_t)(mapping - tables->mappings.items) + 1);
	protobuf_put_number(&body, MAPPING_START, mapping->start);
	protobuf_put_number(&body, MAPPING_LIMIT, mapping->limit);
	protobuf_put_number(&body, MAPPING_OFFSET, mapping->file_offset);
	protobuf_put_number(&body, MAPPING_FILE, pprof_string(tables, image->long_name));
	protobuf_put_number(&body, MAPPING_BUILD_ID, pprof_string(tables, build_id));
	/* Else pprof would name the code from whatever file is at that path now. */
	protobuf_put_number(&body, MAPPING_HAS_FUNCTIONS, true);
	protobuf_put_number(&body, MAPPING_HAS_FILES, mapping->has_lines);
	protobuf_put_number(&body, MAPPING_HAS_LINES, mapping->has_lines);
	protobuf_put_number(&body, MAPPING_HAS_INLINES,
			    mapping->has_lines && tables->job->view->attribution == TO_INLINED);
	pprof_put(tables, PPROF_MAPPING, &body);
}

struct error *pprof_tables_finish(struct pprof_tables *tables, const struct image *program)
{
	array_for_each(mapping, &tables->mappings)
		if (mapping->image == program)
			put_mapping(tables, mapping);
	array_for_each(mapping, &tables->mappings)
		if (mapping->image != program)
			put_mapping(tables, mapping);
	write_pending(tables);
	bool is_closed = gzclose(tables->stream) == Z_OK;
	tables->stream = NULL;
	if (tables->write_errno)
		errno = tables->write_errno;
	return is_closed && !tables->write_errno
		       ? NULL
		       : error_from_errno("cannot write %s", tables->job->out_name);
}
