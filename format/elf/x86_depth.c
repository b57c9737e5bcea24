#include "format/elf/x86_depth.h"

#include "format/base/array.h"
#include "format/base/cursor.h"
#include "format/base/memory.h"
#include "format/elf/x86_decode.h"

enum {
	WORD = 8,
	DEEPEST = 1 << 30,
	LONGEST_INSTRUCTION = 15,
	/* In place of a depth. */
	UNSEEN = 0,
	VARIES = -1,
};

struct place {
	size_t at;
	int32_t depth;
	int32_t frame_depth; /* where rbp points, or VARIES */
	bool may_be_padding; /* so that it says nothing against what is known */
};

struct search {
	const uint8_t *code;
	size_t size;
	int32_t *depths; /* at the start of each instruction */
	ARRAY(struct place) pending, after_calls;
	struct place dispatch; /* as it is at a jump through a table */
};

static int32_t moved(int32_t depth, int64_t by)
{
	return depth != VARIES && depth - by >= WORD && depth - by < DEEPEST ? (int32_t)(depth - by)
									     : VARIES;
}

static void apply(const struct x86_change *change, struct place *place, int32_t *probe_depth)
{
	int64_t by;
	bool is_move = change->kind == X86_MOVE;
	int32_t source = change->source == X86_RSP   ? place->depth
			 : change->source == X86_RBP ? place->frame_depth
			 : change->source == X86_R11 ? *probe_depth
						     : VARIES;
	if (x86_moves_sp_by(change, &by))
		place->depth = moved(place->depth, by);
	else if (change->kind == X86_LEAVE)
		place->depth = moved(source, WORD);
	else
		place->depth = is_move ? moved(source, change->offset) : VARIES;
	if (is_move && change->target == X86_RBP)
		place->frame_depth = moved(source, change->offset);
	if (is_move && change->target == X86_R11)
		*probe_depth = moved(source, change->offset);
}

/* False if there is nothing new to learn from here on. */
static bool arrive(struct search *search, struct place *place)
{
	if (place->at >= search->size)
		return false;
	int32_t *known = &search->depths[place->at];
	/* After a call that never returns may come code that has no frame. */
	if (*known == VARIES || *known == place->depth || *known == WORD ||
	    (*known != UNSEEN && place->may_be_padding))
		return false;
	*known = place->depth = *known == UNSEEN ? place->depth : VARIES;
	return true;
}

static void follow(struct search *search, struct place place)
{
	for (int32_t probe_depth = VARIES; arrive(search, &place);) {
		struct cursor code = cursor_over(search->code + place.at, search->size - place.at);
		struct x86_instruction next = x86_decode(&code);
		apply(&next.change, &place, &probe_depth);
		place.at = search->size - code.left;
		place.may_be_padding &= next.flow == X86_GOES_ON && next.change.kind == X86_NOTHING;
		struct place target = place;
		target.at += (size_t)next.distance;
		/* A large frame is touched page by page, in a loop that ends at r11. */
		if (next.flow == X86_BRANCHES && next.distance < 0 && probe_depth >= place.depth &&
		    place.depth != VARIES) {
			place.depth = probe_depth;
			probe_depth = VARIES;
		} else if (next.flow == X86_BRANCHES || next.flow == X86_JUMPS) {
			array_push(&search->pending, target);
		} else if (next.flow == X86_CALLS) {
			array_push(&search->after_calls, place);
		} else if (next.flow == X86_JUMPS_ANYWHERE && place.depth != WORD) {
			if (search->dispatch.depth != UNSEEN &&
			    search->dispatch.depth != place.depth)
				place.depth = VARIES;
			search->dispatch = place;
		}
		if (next.flow != X86_GOES_ON && next.flow != X86_BRANCHES)
			break;
	}
}

static void follow_all_from(struct search *search, struct place first)
{
	array_push(&search->pending, first);
	while (search->pending.count || search->after_calls.count)
		follow(search, search->pending.count
				       ? search->pending.items[--search->pending.count]
				       : search->after_calls.items[--search->after_calls.count]);
}

/* Only a table leads to the cases of a switch, so they are found by reading straight on. */
static void follow_cases(struct search *search)
{
	struct cursor code = cursor_over(search->code, search->size);
	while (code.left && search->dispatch.depth != UNSEEN) {
		struct place place = search->dispatch;
		place.at = search->size - code.left;
		place.may_be_padding = true;
		follow_all_from(search, place);
		if (x86_decode(&code).flow == X86_UNKNOWN)
			break;
	}
}

static int32_t depth_at(const struct search *search, size_t at)
{
	for (size_t start = at; start <= at && at - start < LONGEST_INSTRUCTION; start--) {
		if (search->depths[start] == UNSEEN)
			continue;
		struct cursor code = cursor_over(search->code + start, search->size - start);
		x86_decode(&code);
		return at < search->size - code.left ? search->depths[start] : UNSEEN;
	}
	return UNSEEN;
}

size_t x86_last_target(const uint8_t *code, size_t size, size_t at)
{
	size_t last = 0;
	for (struct cursor c = cursor_over(code, size); c.left;) {
		const uint8_t *bytes = c.next;
		struct x86_instruction next = x86_decode(&c);
		/* lea OFFSET(%rip), REGISTER */
		bool takes_address =
			c.next - bytes == 7 && bytes[1] == 0x8d && (bytes[2] & 0xc7) == 0x05;
		size_t target = size - c.left +
				(size_t)(takes_address ? next.change.offset : next.distance);
		if ((takes_address || bytes[0] == 0xe8) && target <= at && target > last)
			last = target;
	}
	return last;
}

uint32_t x86_frame_depth(const uint8_t *code, size_t size, size_t at)
{
	if (at >= size)
		return 0;
	AUTO_FREE int32_t *depths = mem_zeroed(size, sizeof(*depths));
	struct search search = {.code = code, .size = size, .depths = depths};
	follow_all_from(&search, (struct place){0, WORD, VARIES, false});
	follow_cases(&search);
	array_deinit(&search.pending);
	array_deinit(&search.after_calls);
	int32_t depth = depth_at(&search, at);
	return depth > 0 ? (uint32_t)depth : 0;
}
