#include "tools/query/symbolize/frames.h"

#include "format/archive/types.h"
#include "format/base/buffer.h"
#include "format/base/expansion.h"
#include "format/base/map.h"
#include "format/base/text.h"
#include "format/elf/binary.h"
#include "format/elf/function.h"
#include "format/elf/source_map.h"
#include "tools/query/symbolize/excerpts.h"

void symbolize_unnamed(struct profile *profile, struct symbolizer *symbolizer)
{
	array_for_each(item, &profile->locations) {
		struct location *location = *item;
		struct image *image = location->image;
		uint64_t elf_addr;
		struct elf_function function;
		bool is_named = *location->symbol->raw_name;
		/* Else the binary is looked for in any case, so that a rebuilt one gets its
		 * warning. */
		if (is_named && image_is_bundled(symbolizer, image))
			continue;
		struct binary *binary = image_local_binary(symbolizer, image);
		if (binary && !image->stored.layout.count && image->stored.kind == OPA_IMAGE_FILE)
			image->stored.layout = binary->file->layout;
		/* A function with an extent has been looked up in a copy of the file before. */
		if (binary && !is_named &&
		    (!location->symbol->size || binary_has_symbol_table(binary)) &&
		    image_binary_address(symbolizer, image, location->offset, &elf_addr) &&
		    binary_find_function(binary, elf_addr, &function))
			location->symbol = profile_function(
				profile, image, function.elf_addr + location->offset - elf_addr,
				function.size, function.name);
	}
}

/* A function of the source, which may be inlined in many places and have a body of its own too. */
struct source_function {
	struct symbol *body, *inlined;
};

struct frame_filler {
	struct interner keys;
	ARRAY(struct source_function) functions;
	struct buffer key;
	struct source_frame_list found;
};

static struct source_function *source_function(struct frame_filler *filler,
					       const struct image *image,
					       const struct source_frame *frame)
{
	filler->key.count = 0;
	buffer_put_varint(&filler->key, image->number);
	buffer_put_string(&filler->key, frame->function);
	/* A mangled name is unique. For others the file tells, whichever way units spell its
	 * directory. */
	if (!text_starts_with(frame->function, "_Z") && frame->declared.file) {
		buffer_put_string(&filler->key, path_base_name(frame->declared.file));
		buffer_put_varint(&filler->key, frame->declared.line);
	}
	uint32_t number = intern(&filler->keys, filler->key.items, filler->key.count);
	return array_slot(&filler->functions, number);
}

static struct symbol *inlined_symbol(struct profile *profile, struct frame_filler *filler,
				     struct image *image, const struct source_frame *frame)
{
	struct source_function *function = source_function(filler, image, frame);
	if (!function->inlined) {
		function->inlined = profile_add_symbol(profile, image, frame->function);
		function->inlined->is_inlined = true;
		function->inlined->declared = frame->declared;
	}
	return function->inlined;
}

static void fill_location(struct profile *profile, struct symbolizer *symbolizer,
			  struct frame_filler *filler, struct location *location)
{
	const struct source_frame_list *found = &filler->found;
	location->frames = arena_zeroed(&profile->arena,
					(found->count + !found->count) * sizeof(*location->frames));
	/* Each of several folded functions may have had other ones inlined into it. */
	bool is_folded = found->count > 1 && *symbol_folded_names(symbolizer, location->symbol);
	for (size_t i = 0; i + 1 < found->count && !is_folded; i++)
		if (found->items[i].function)
			location->frames[location->frame_count++] = (struct frame){
				inlined_symbol(profile, filler, location->image, &found->items[i]),
				found->items[i].at};
	struct frame *own = &location->frames[location->frame_count++];
	own->symbol = location->symbol;
	if (!found->count)
		return;
	const struct source_frame *outermost = array_last(found);
	own->at = outermost->at;
	if (outermost->function && strcmp(outermost->function, location->symbol->raw_name) == 0)
		source_function(filler, location->image, outermost)->body = location->symbol;
}

/* A function gets one row, whether it was inlined or called. */
static void join_inlined_to_bodies(struct profile *profile, const struct frame_filler *filler)
{
	AUTO(map_deinit) struct map body_by_inlined = {0};
	array_for_each(function, &filler->functions)
		if (function->body && function->inlined)
			map_put_pointer(&body_by_inlined, function->inlined->number,
					function->body);
	array_for_each(location, &profile->locations) {
		for (size_t i = 0; i + 1 < (*location)->frame_count; i++) {
			struct frame *frame = &(*location)->frames[i];
			struct symbol *body =
				map_get(&body_by_inlined, frame->symbol->number).pointer;
			if (body)
				frame->symbol = body;
		}
	}
}

static bool admit_frames(struct profile *profile, const struct source_frame_list *frames)
{
	array_for_each(frame, frames)
		expansion_add(&profile->expansion, EXPANSION_WORK,
			      (frame->function ? strlen(frame->function) : 0) +
				      (frame->declared.file ? strlen(frame->declared.file) : 0));
	return expansion_add(&profile->expansion, EXPANSION_NODES, frames->count);
}

void symbolize_frames(struct profile *profile, struct symbolizer *symbolizer, unsigned needs)
{
	struct frame_filler filler = {0};
	array_for_each(location, &profile->locations) {
		if ((*location)->frames)
			continue;
		filler.found.count = 0;
		if (needs & NEED_SOURCES && !(needs & NEED_JIT_SOURCES_ONLY) &&
		    ((*location)->image->is_selected || !(needs & NEED_FEWER_SOURCES)))
			image_find_sources(symbolizer, (*location)->image, (*location)->offset,
					   &filler.found);
		if (!admit_frames(profile, &filler.found))
			break;
		fill_location(profile, symbolizer, &filler, *location);
	}
	join_inlined_to_bodies(profile, &filler);
	interner_deinit(&filler.keys);
	array_deinit(&filler.functions);
	array_deinit(&filler.key);
	array_deinit(&filler.found);
}
