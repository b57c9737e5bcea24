/*
 * An archive, loaded as a report does. So that mutations reach the columns, the input has them
 * bare: after a mark comes a column's id, or a chunk's type with the bits below. An input that
 * starts otherwise is the file itself.
 */
#include "format/archive/chunk.h"
#include "format/archive/columns.h"
#include "format/archive/totals.h"
#include "tests/fuzz/fuzz.h"
#include "tools/query/analysis/call_tree.h"
#include "tools/query/disasm/code.h"
#include "tools/query/load/loader.h"
#include "tools/query/load/profile_load.h"
#include "tools/query/load/replay.h"
#include "tools/query/source/sources.h"
#include "tools/query/symbolize/excerpts.h"
#include "tools/query/symbolize/names.h"
#include "tools/query/symbolize/symbolizer.h"

#define MARK "\xf5\xf6\xf7"

enum {
	MARK_SIZE = sizeof(MARK) - 1,
	IS_CHUNK = 0x80,
	STARTS_RECORDING = 0x40,
	SKIPS_SEQUENCE = 0x20,
	IS_OPTIONAL = 0x10,
	TYPE_MASK = 7,
};

static void put_column(struct buffer *payload, uint8_t id, struct cursor bare)
{
	static ZSTD_CCtx *compressor;
	if (!compressor)
		compressor = mem_check(ZSTD_createCCtx());
	size_t room = ZSTD_compressBound(bare.left);
	AUTO_FREE void *stored = mem_resize(NULL, room, 1);
	size_t size = ZSTD_compressCCtx(compressor, stored, room, bare.next, bare.left, -1);
	buffer_put_varint(payload, id);
	buffer_put_varint(payload, bare.left);
	buffer_put_varint(payload, size);
	buffer_put_bytes(payload, stored, size);
}

static void seal(struct cursor c, struct buffer *file)
{
	AUTO(buffer_deinit) struct buffer payload = {0};
	struct chunk chunk = {0};
	file_header_put(file);
	for (bool is_last = false; !is_last;) {
		cursor_bytes(&c, MARK_SIZE);
		uint8_t kind = cursor_u8(&c);
		is_last = c.overrun;
		const uint8_t *mark = c.left ? memmem(c.next, c.left, MARK, MARK_SIZE) : NULL;
		struct cursor bare = cursor_slice(&c, mark ? (size_t)(mark - c.next) : c.left);
		if (!is_last && !(kind & IS_CHUNK)) {
			put_column(&payload, kind, bare);
			continue;
		}
		chunk.payload = payload.items;
		chunk.size = payload.count;
		if (chunk.type)
			chunk_put(file, &chunk);
		payload.count = 0;
		chunk.type = kind & TYPE_MASK;
		chunk.flags = kind & IS_OPTIONAL ? CHUNK_OPTIONAL : 0;
		chunk.recording_id += kind & STARTS_RECORDING;
		chunk.sequence = kind & STARTS_RECORDING ? 0 : chunk.sequence + 1;
		chunk.sequence += kind & SKIPS_SEQUENCE;
	}
}

static void use_location(struct sources *sources, const struct location *location)
{
	struct symbolizer *symbolizer = sources->symbolizer;
	struct image *image = location->image;
	uint64_t addr;
	const struct bundled *bundled = image_excerpts(symbolizer, image);
	const struct excerpt_label *label =
		bundled ? excerpt_find_label(&bundled->excerpt, location->offset) : NULL;
	fuzz_touch_text(label ? label->name : NULL);
	if (location->compilation)
		fuzz_touch(location->compilation->code, (size_t)location->compilation->size);
	else if (image_binary_address(symbolizer, image, location->offset, &addr) &&
		 image_code(symbolizer, image, addr, addr + 1))
		image_symbols(symbolizer, image, addr);
	for (size_t i = 0; i < location->frame_count; i++) {
		const struct frame *frame = &location->frames[i];
		fuzz_touch_text(symbol_name(symbolizer, frame->symbol));
		fuzz_touch_text(symbol_plain_name(symbolizer, frame->symbol));
		fuzz_touch_text(symbol_qualifier(symbolizer, frame->symbol));
		struct source *source =
			frame->at.file ? sources_get(sources, image, frame->at.file) : NULL;
		if (source && source->attachment)
			source_read(sources, source);
	}
}

static void on_sample(void *context, const struct replayed_sample *sample)
{
	const struct profile *profile = context;
	FUZZ_CHECK(sample->node < profile->nodes.count);
	fuzz_touch_text(sample->stored->task->thread_name);
}

static void use(struct loaded_profile *loaded)
{
	struct profile *profile = &loaded->profile;
	AUTO(view_deinit) struct view view;
	view_init(&view, &loaded->symbolizer, TO_INLINED);
	AUTO(sources_deinit) struct sources sources = {.symbolizer = view.symbolizer};
	array_for_each(location, &profile->locations)
		use_location(&sources, *location);
	AUTO(call_tree_deinit) struct call_tree tree;
	call_tree_init(&tree, &view);
	array_for_each(runtime, &profile->runtimes)
		array_for_each(series, &runtime->series)
			series_value_at(series, runtime->last_ns);
	/* The second reading must find the very same samples. */
	FUZZ_CHECK(!loader_replay(
		loaded->loader, &view,
		&(struct replay){.on_sample = on_sample, .listener.context = profile}));
}

/* These go by indexes and totals. */
static void load_flat(char *range)
{
	struct query query = {0};
	query.search.notes = &query.notes;
	struct selection *selection = &query.specification.current;
	error_destroy(specification_parse(&query.specification, (char *[]){range, NULL}));
	array_push(&selection->texts[TAG_ARCHIVE], fuzz_file_path());
	struct loaded_profile loaded = {0};
	error_destroy(profile_load(&loaded, &query, selection,
				   NEED_SYMBOLS | NEED_NO_ADDRESSES | NEED_NO_VARIANCES));
	loaded_profile_deinit(&loaded);
	specification_deinit(&query.specification);
	notes_deinit(&query.notes);
	arena_deinit(&query.arena);
}

/* A mutation would break an index's seal, so the input also stands for its columns. */
static void parse_totals(const uint8_t *data, size_t size)
{
	struct cursor columns[COLUMN_COUNT];
	for (size_t id = 0; id < COLUMN_COUNT; id++)
		columns[id] = cursor_over(data + size / COLUMN_COUNT * id, size / COLUMN_COUNT);
	AUTO(totals_deinit) struct totals totals = {0};
	totals_parse(columns, &totals);
	array_for_each(total, &totals.list)
		FUZZ_CHECK(total->samples && total->root < OPA_UNWIND_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_begin();
	AUTO(buffer_deinit) struct buffer file = {0};
	if (size > MARK_SIZE && memcmp(data, MARK, MARK_SIZE) == 0)
		seal(cursor_over(data, size), &file);
	else
		buffer_put_bytes(&file, data, size);
	fuzz_file(file.items, file.count);
	parse_totals(data, size);
	load_flat(size % 2 ? NULL : (char[]){"since:12:00"});

	struct query query = {.demangling = DEMANGLE_SMART, .separated = size % 2 ? BY_CPU : 0};
	query.search.notes = &query.notes;
	struct selection *selection = &query.specification.current;
	array_push(&selection->texts[TAG_ARCHIVE], fuzz_file_path());
	struct loaded_profile loaded = {0};
	struct error *error = profile_load(&loaded, &query, selection,
					   NEED_SYMBOLS | NEED_STACKS | NEED_SOURCES | NEED_CODE |
						   NEED_PROCESS_NAMES | NEED_REPLAY | NEED_ARCS |
						   (size % 3 ? NEED_RUNTIMES : 0));
	if (!error && loaded.profile.cells.count) {
		fuzz_count_result();
		use(&loaded);
	}
	error_destroy(error);
	loaded_profile_deinit(&loaded);
	specification_deinit(&query.specification);
	notes_deinit(&query.notes);
	arena_deinit(&query.arena);
	return 0;
}
