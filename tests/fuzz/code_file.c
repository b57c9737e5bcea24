#include "tests/fuzz/code_file.h"

#include "format/elf/cfi.h"
#include "format/elf/cpu.h"
#include "format/jit/java_name.h"
#include "format/jit/script_name.h"
#include "format/jit/untimed.h"
#include "tests/fuzz/fuzz.h"

#define NOW_NS UINT64_C(1000000000000)

enum {
	MAX_DESCRIBED = 32
};

static void describe(struct code_piece *piece)
{
	cfi_find_simple(jitdump_eh_frame(piece->file, piece), piece->size, &cpu_x86_64, 1);
	AUTO(arena_deinit) struct arena arena = {0};
	struct code_description description;
	if (!piece->file->format->describe(piece->file, piece, &arena, &description))
		return;
	fuzz_count_result();
	fuzz_touch(description.code, piece->size);
	char *name = arena_strdup(&arena, description.name);
	java_name_tidy(name);
	free(java_name(name, JAVA_DECLARATION));
	free(java_name(name, JAVA_PLAIN));
	struct script_name js;
	if (script_name_parse(name, &js)) {
		free(script_name_canonical(&js));
		free(script_name_printed(&js, DETAIL_FILE));
	}
	const struct opa_scopes *scopes = code_description_scopes(&description, piece->size / 2);
	for (size_t i = 0; scopes && i < scopes->count; i++) {
		fuzz_touch_text(scopes->items[i].source->function);
		fuzz_touch_text(scopes->items[i].source->file);
	}
}

static void look_up(const struct code_index *index, uint64_t addr)
{
	struct piece_list found = {0};
	struct code_history history = {0};
	code_index_find(index, addr, 1, &found);
	code_history_of(&found, 1, NOW_NS, &history);
	array_for_each(step, &history) {
		FUZZ_CHECK(!step->piece || addr - step->piece->addr < step->piece->size);
		FUZZ_CHECK(step == history.items || step[-1].from_ns < step->from_ns);
	}
	code_index_find(index, addr, 1, &found);
	struct untimed_walk walk = {.pieces = &found};
	untimed_walk_begin(&walk);
	uint64_t until_ns;
	free(candidates_name(untimed_walk_to(&walk, 1, &until_ns)));
	FUZZ_CHECK(until_ns > 1);
	array_deinit(&found);
	array_deinit(&history);
}

void fuzz_code_file(const struct code_format *format, const uint8_t *data, size_t size)
{
	/* The last byte chooses whether the file grows, or is written anew. */
	size_t early_start = size && data[size - 1] & 1 ? size / 2 : 0;
	AUTO(notes_deinit) struct notes notes = {0};
	struct code_file *file = code_file_create(
		format, dup(fuzz_file(data + early_start, size / 2)), "file", &notes);
	code_file_update(file, NOW_NS, false);
	fuzz_file(data, size);
	code_file_update(file, NOW_NS, true);
	for (size_t i = 0; i < file->index.pieces.count && i < MAX_DESCRIBED; i++) {
		struct code_piece *piece = &file->index.pieces.items[i];
		look_up(&file->index, piece->addr + piece->size - 1);
		describe(piece);
	}
	code_file_destroy(file);
}
