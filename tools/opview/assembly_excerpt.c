#include <inttypes.h>
#include <sys/param.h>

#include "format/base/map.h"
#include "format/base/notes.h"
#include "format/base/text.h"
#include "format/elf/demangle.h"
#include "format/elf/source_map.h"
#include "tools/opview/excerpt.h"
#include "tools/opview/listings.h"
#include "tools/query/disasm/code.h"
#include "tools/query/disasm/objdump.h"
#include "tools/query/model/profile.h"
#include "tools/query/output/sharing.h"
#include "tools/query/source/sources.h"
#include "tools/query/spec/options.h"
#include "tools/query/spec/redactor.h"
#include "tools/query/symbolize/short_name.h"
#include "tools/query/symbolize/symbolizer.h"

enum {
	MAX_SHOWN_WHOLE = 250, /* instructions */
	REACH = 10,
	MAX_CODE_SIZE = 1 << 20,
	MAX_COMPILATIONS = 4,
};

struct heated_piece {
	struct piece piece;
	double heat;
};

struct used_address {
	uint64_t addr;
	const struct location *location;
};

struct lister {
	struct function_excerpt *excerpt;
	struct piece piece;
	struct piece_reader reader;
	ARRAY(struct used_address) addresses;
	struct source_frame_list frames;
	struct source_position last_position;
};

static void lister_deinit(struct lister *lister)
{
	piece_reader_deinit(&lister->reader);
	array_deinit(&lister->addresses);
	array_deinit(&lister->frames);
}

static void collect_addresses(struct lister *lister)
{
	const struct function_excerpt *excerpt = lister->excerpt;
	const struct piece *piece = &lister->piece;
	for (const struct use *use = excerpt->uses; use < excerpt->uses + excerpt->use_count;
	     use++) {
		const struct location *location = use->location;
		uint64_t distance = location->offset - piece->offset;
		if (use->frame + 1 == location->frame_count &&
		    location->symbol == excerpt->function->symbol &&
		    location->compilation == piece->compilation &&
		    distance < piece->end - piece->start)
			array_push(&lister->addresses,
				   (struct used_address){piece->start + distance, location});
	}
	array_sort(&lister->addresses, compare_leading_u64);
}

/* NULL where it is unknown, or the same as the last instruction's. The caller frees it. */
static char *origin_of(struct lister *lister, uint64_t addr)
{
	const struct function_excerpt *excerpt = lister->excerpt;
	image_find_sources(excerpt->sources->symbolizer, excerpt->function->symbol->image,
			   lister->piece.offset + (addr - lister->piece.start), &lister->frames);
	struct source_position last = lister->last_position;
	struct source_position at = lister->frames.count ? lister->frames.items->at : last;
	if (!at.file || !at.line || (at.file == last.file && at.line == last.line))
		return NULL;
	lister->last_position = at;
	struct redactor *redactor = excerpt->sources->symbolizer->query->redactor;
	return mem_printf("%s:%u", redact_words(redactor, path_base_name(at.file)), at.line);
}

/* objdump ends a jump or a call with <SYMBOL+OFFSET>, which may be long. The caller frees it. */
static char *with_short_target(const struct function_excerpt *excerpt, const char *text)
{
	const char *target = strstr(text, " <");
	if (!target)
		return mem_strdup(text);
	target += strlen(" <");
	size_t length = strcspn(target, "+->@");
	AUTO_FREE char *raw = mem_check(strndup(target, length));
	bool is_own =
		strcmp(raw, excerpt->function->symbol->raw_name) == 0 && target[length] != '>';
	bool is_mangled = text_starts_with(raw, "_Z") &&
			  excerpt->sources->symbolizer->query->demangling != DEMANGLE_NONE;
	AUTO_FREE char *name = is_mangled && !is_own ? demangle(raw) : NULL;
	AUTO_FREE char *label = name ? cxx_short_name(name) : mem_strdup(is_own ? "" : raw);
	return mem_printf("%.*s%s%s", (int)(target - text), text, label, target + length);
}

static void add_instruction(struct lister *lister, size_t row)
{
	struct listings *listings = lister->excerpt->listings;
	const struct disassembly *code = &lister->reader.disassembly;
	const struct assembly_line *line = &code->lines.items[row];
	uint64_t end = row + 1 < code->lines.count ? line[1].elf_addr : lister->piece.end;
	size_t first = array_count_below(&lister->addresses, line->elf_addr);
	size_t count = array_count_up_to(&lister->addresses, end - 1);
	uint32_t place = first < count ? ++listings->places : 0;
	for (size_t i = first; i < count; i++)
		map_put_number(&listings->code_place_by_location,
			       lister->addresses.items[i].location->number, place);
	/* JIT code has lines only at sampled addresses, which for a call is its last byte. */
	AUTO_FREE char *origin =
		origin_of(lister, place ? lister->addresses.items[first].addr : line->elf_addr);
	const char *address = line->text + strspn(line->text, " "), *colon = strchr(address, ':');
	AUTO_FREE char *where = mem_check(strndup(address, (size_t)(colon - address)));
	AUTO_FREE char *text = with_short_target(lister->excerpt, colon + strlen(":\t"));
	excerpt_add_row(lister->excerpt, place, where, (struct text_line){text, strlen(text)},
			origin);
}

static void add_instructions(struct lister *lister, size_t first)
{
	struct disassembly *code = &lister->reader.disassembly;
	size_t kept = 0, next = 0;
	for (size_t i = first; i < code->lines.count; i++)
		if (code->lines.items[i].is_instruction &&
		    code->lines.items[i].elf_addr < lister->piece.end)
			code->lines.items[kept++] = code->lines.items[i];
	code->lines.count = kept;
	AUTO(id_list_deinit) struct id_list marks = {0};
	array_for_each(address, &lister->addresses)
		array_push(&marks,
			   (uint32_t)MAX(array_count_up_to(&code->lines, address->addr), 1) - 1);
	bool was_shown = true;
	for (uint32_t row = 0; row < kept; row++) {
		bool is_shown =
			kept <= MAX_SHOWN_WHOLE || row_is_near_mark(&marks, &next, row, REACH);
		if (is_shown) {
			add_instruction(lister, row);
		} else if (was_shown) {
			excerpt_add_gap(lister->excerpt);
			lister->last_position = (struct source_position){0};
		}
		was_shown = is_shown;
	}
}

static void add_piece(struct function_excerpt *excerpt, struct piece piece, const char *remark)
{
	struct image *image = excerpt->function->symbol->image;
	const struct string_list no_arguments = {0};
	AUTO(lister_deinit)
	struct lister lister = {.excerpt = excerpt,
				.piece = piece,
				.reader = {.image = image, .arguments = &no_arguments}};
	array_push(&lister.reader.pieces, piece);
	if (!piece_reader_find_files(&lister.reader, excerpt->sources->symbolizer))
		return;
	size_t first;
	struct error *error = piece_reader_read(&lister.reader, lister.reader.pieces.items, &first);
	if (error) {
		excerpt->excuse = arena_strdup(
			&excerpt->sources->symbolizer->arena,
			sharing_note(excerpt->sources->symbolizer->query, error->message));
		notes_add_warning(excerpt->sources->symbolizer->notes, error,
				  "the page lacks that assembly");
		return;
	}
	const struct compilation *jit = piece.compilation;
	AUTO_FREE char *title = jit ? mem_printf("compiled at 0x%" PRIx64, jit->run_addr)
				    : mem_strdup(image->long_name);
	excerpt_begin_block(excerpt, title, remark);
	collect_addresses(&lister);
	add_instructions(&lister, first);
	excerpt_end_block(excerpt);
}

static int hottest_first(const void *left, const void *right)
{
	const struct heated_piece *a = left, *b = right;
	return a->heat != b->heat ? COMPARE(b->heat, a->heat)
				  : COMPARE(a->piece.start, b->piece.start);
}

static void add_compilations(struct function_excerpt *excerpt)
{
	ARRAY(struct heated_piece) pieces = {0};
	AUTO(map_deinit) struct map number_by_start = {0};
	for (const struct use *use = excerpt->uses; use < excerpt->uses + excerpt->use_count;
	     use++) {
		const struct compilation *code = use->location->compilation;
		if (!code || !code->code || code->symbol != excerpt->function->symbol)
			continue;
		if (!map_get(&number_by_start, code->start).number) {
			struct piece piece = {code->start, code->start + code->size, code->start,
					      .compilation = code};
			array_push(&pieces, (struct heated_piece){piece, 0});
			map_put_number(&number_by_start, code->start, pieces.count);
		}
		pieces.items[map_get(&number_by_start, code->start).number - 1].heat += use->heat;
	}
	array_sort(&pieces, hottest_first);
	for (size_t i = 0; i < MIN(pieces.count, MAX_COMPILATIONS); i++)
		add_piece(excerpt, pieces.items[i].piece,
			  i || pieces.count <= MAX_COMPILATIONS
				  ? ""
				  : "Only its hottest compilations are listed.");
	array_deinit(&pieces);
}

void excerpt_assembly(struct function_excerpt *excerpt)
{
	struct symbolizer *symbolizer = excerpt->sources->symbolizer;
	struct symbol *symbol = excerpt->function->symbol;
	uint64_t start;
	if (symbol->compilations) {
		add_compilations(excerpt);
	} else if (symbol->size > MAX_CODE_SIZE) {
		excerpt->excuse = "it is too large for the page; opannotate --assembly lists it";
	} else if (!symbol->size && !symbol->is_inlined) {
		excerpt->excuse = "this is code that is in no known function";
	} else if (symbol->size &&
		   image_binary_address(symbolizer, symbol->image, symbol->start, &start)) {
		add_piece(excerpt,
			  (struct piece){.start = start,
					 .end = start + symbol->size,
					 .offset = symbol->start},
			  "");
	}
}
