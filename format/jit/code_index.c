#include "format/jit/code_index.h"

#include <sys/param.h>

/* A piece is listed in the one or two buckets that it touches, of the least size that it fits. */
enum {
	LEAST_LEVEL = 7,
	LEVEL_BITS = 5,
	/* A hostile file can put all of its pieces in one bucket. */
	MAX_VISITED = 1 << 14,
};

static unsigned level_of(uint32_t size)
{
	unsigned level = LEAST_LEVEL;
	while (size > 1U << level)
		level++;
	return level;
}

static uint64_t bucket_of(uint64_t addr, unsigned level)
{
	return addr >> level << LEVEL_BITS | level;
}

void code_index_deinit(struct code_index *index)
{
	array_deinit(&index->pieces);
	map_deinit(&index->newest_by_bucket);
	map_deinit(&index->newest_by_addr);
	*index = (struct code_index){0};
}

void code_index_add(struct code_index *index, struct code_piece piece)
{
	unsigned level = level_of(piece.size);
	const uint64_t buckets[] = {bucket_of(piece.addr, level),
				    bucket_of(piece.addr + piece.size - 1, level)};
	for (size_t i = 0; i < COUNT_OF(buckets); i++)
		piece.older[i] = (uint32_t)map_get(&index->newest_by_bucket, buckets[i]).number;
	index->is_unordered |=
		index->pieces.count && piece.from_ns < array_last(&index->pieces)->from_ns;
	index->levels |= 1U << level;
	array_push(&index->pieces, piece);
	for (size_t i = 0; i < COUNT_OF(buckets); i++)
		map_put_number(&index->newest_by_bucket, buckets[i], index->pieces.count);
	map_put_number(&index->newest_by_addr, piece.addr, index->pieces.count);
}

struct code_piece *code_index_starting_at(const struct code_index *index, uint64_t addr)
{
	uint64_t number = map_get(&index->newest_by_addr, addr).number;
	return number ? &index->pieces.items[number - 1] : NULL;
}

static bool hides_older(const struct code_piece *piece, uint64_t from_ns)
{
	return piece->until_ns == UINT64_MAX && !piece->is_unordered &&
	       (piece->from_ns ? piece->from_ns : piece->window.until_ns) <= from_ns;
}

static bool search_level(const struct code_index *index, unsigned level, uint64_t addr,
			 uint64_t from_ns, struct piece_list *ret)
{
	uint64_t bucket = bucket_of(addr, level);
	uint64_t number = map_get(&index->newest_by_bucket, bucket).number;
	for (unsigned visited = 0; number && visited < MAX_VISITED; visited++) {
		struct code_piece *piece = &index->pieces.items[number - 1];
		if (addr - piece->addr < piece->size && piece->until_ns > from_ns) {
			array_push(ret, piece);
			if (!index->is_unordered && hides_older(piece, from_ns))
				return true;
		}
		number = piece->older[bucket != bucket_of(piece->addr, level)];
	}
	return !number;
}

bool code_index_find(const struct code_index *index, uint64_t addr, uint64_t from_ns,
		     struct piece_list *ret)
{
	bool is_whole = true;
	for (unsigned level = LEAST_LEVEL; level < 1U << LEVEL_BITS; level++)
		if (index->levels >> level & 1)
			is_whole &= search_level(index, level, addr, from_ns, ret);
	return is_whole;
}

static int oldest_first(const void *left, const void *right)
{
	const struct code_piece *a = *(struct code_piece *const *)left;
	const struct code_piece *b = *(struct code_piece *const *)right;
	if (a->is_inherited != b->is_inherited)
		return COMPARE(b->is_inherited, a->is_inherited);
	return a->from_ns != b->from_ns ? COMPARE(a->from_ns, b->from_ns)
					: COMPARE(a->record_at, b->record_at);
}

static void add_step(struct code_history *history, uint64_t from_ns, struct code_piece *piece)
{
	struct code_step *last = history->count ? array_last(history) : NULL;
	if (last && last->piece == piece)
		return;
	if (last && !last->piece && piece->is_announced_late)
		from_ns -= MIN(from_ns - last->from_ns, CODE_LATE_NS);
	if (last && last->from_ns == from_ns)
		history->count--;
	array_push(history, (struct code_step){from_ns, piece});
}

void code_history_of(struct piece_list *pieces, uint64_t first_ns, uint64_t last_ns,
		     struct code_history *ret)
{
	array_sort(pieces, oldest_first);
	ret->count = 0;
	/* The front of the list serves as a stack of the pieces that have begun. */
	struct code_piece **items = pieces->items;
	size_t begun = 0, next = 0;
	for (uint64_t now_ns = first_ns; now_ns <= last_ns + CODE_LATE_NS;) {
		while (next < pieces->count && items[next]->from_ns <= now_ns)
			items[begun++] = items[next++];
		while (begun && items[begun - 1]->until_ns <= now_ns)
			begun--;
		add_step(ret, now_ns, begun ? items[begun - 1] : NULL);
		now_ns = MIN(begun ? items[begun - 1]->until_ns : UINT64_MAX,
			     next < pieces->count ? items[next]->from_ns : UINT64_MAX);
	}
	while (ret->count && array_last(ret)->from_ns > last_ns)
		ret->count--;
	pieces->count = 0;
}
