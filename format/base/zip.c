#include "format/base/zip.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

#include "format/base/file.h"

enum {
	END_SIZE = 22,
	LONGEST_COMMENT = 65535,
	/* With over 65,535 members, two more records come before the last. */
	LARGE_END_SIZE = 56 + 20,
	LOCATOR_SIZE = 20,
	HEADER_SIZE = 30,
	LARGEST_DIRECTORY = 64 << 20,
	MOST_EXPANSION = 1032,
	STORED = 0,
	DEFLATED = 8,
};

static bool read_into(struct buffer *buffer, int fd, uint64_t offset, size_t size)
{
	buffer->count = 0;
	array_reserve(buffer, size + 1);
	buffer->count = size;
	return file_read_at(fd, offset, buffer->items, size);
}

static uint64_t size_of(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool zip_listing_open(struct zip_listing *listing, int fd)
{
	struct buffer *bytes = &listing->directory;
	uint64_t file_size = size_of(fd);
	size_t tail = (size_t)MIN(file_size, LARGE_END_SIZE + END_SIZE + LONGEST_COMMENT);
	if (tail < END_SIZE || !read_into(bytes, fd, file_size - tail, tail))
		return false;
	size_t at = tail - END_SIZE;
	while (at && memcmp(bytes->items + at, "PK\5\6", 4) != 0)
		at--;
	struct cursor end = cursor_over(bytes->items + at + 12, END_SIZE - 12);
	uint64_t size = cursor_u32(&end), offset = cursor_u32(&end),
		 ends_at = file_size - tail + at;
	if (at >= LARGE_END_SIZE && memcmp(bytes->items + at - LOCATOR_SIZE, "PK\6\7", 4) == 0)
		ends_at -= LARGE_END_SIZE;
	if (memcmp(bytes->items + at, "PK\5\6", 4) != 0 || size > LARGEST_DIRECTORY ||
	    size + offset > ends_at || !read_into(bytes, fd, ends_at - size, (size_t)size))
		return false;
	listing->start = ends_at - size - offset;
	listing->rest = cursor_over(bytes->items, bytes->count);
	return true;
}

void zip_listing_deinit(struct zip_listing *listing)
{
	buffer_deinit(&listing->directory);
}

bool zip_listing_next(struct zip_listing *listing, struct cursor *name_ret, struct zip_member *ret)
{
	struct cursor *c = &listing->rest;
	const void *start = cursor_bytes(c, 10);
	ret->method = cursor_u16(c);
	cursor_u32(c);
	ret->crc = cursor_u32(c);
	ret->packed_size = cursor_u32(c);
	ret->size = cursor_u32(c);
	uint64_t name_size = cursor_u16(c), more = cursor_u16(c);
	more += cursor_u16(c);
	cursor_u64(c);
	ret->header_at = listing->start + cursor_u32(c);
	*name_ret = cursor_slice(c, name_size);
	cursor_bytes(c, more);
	return !c->overrun && memcmp(start, "PK\1\2", 4) == 0;
}

static bool inflate_all(const struct buffer *packed, struct buffer *ret)
{
	z_stream stream = {.next_in = packed->items,
			   .avail_in = (uInt)packed->count,
			   .next_out = ret->items,
			   .avail_out = (uInt)ret->count};
	bool is_whole = inflateInit2(&stream, -MAX_WBITS) == Z_OK &&
			inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_out;
	inflateEnd(&stream);
	return is_whole;
}

bool zip_unpack(int fd, const struct zip_member *member, struct buffer *ret)
{
	AUTO(buffer_deinit) struct buffer packed = {0};
	if (member->packed_size > size_of(fd) ||
	    member->size / MOST_EXPANSION > member->packed_size ||
	    !read_into(&packed, fd, member->header_at, HEADER_SIZE))
		return false;
	struct cursor sizes = cursor_over(packed.items + HEADER_SIZE - 4, 4);
	uint64_t data_at = member->header_at + HEADER_SIZE + cursor_u16(&sizes);
	data_at += cursor_u16(&sizes);
	if (!read_into(member->method == STORED ? ret : &packed, fd, data_at, member->packed_size))
		return false;
	if (member->method != STORED) {
		ret->count = 0;
		array_reserve(ret, (size_t)member->size + 1);
		ret->count = member->size;
		if (member->method != DEFLATED || !inflate_all(&packed, ret))
			return false;
	}
	ret->items[ret->count] = 0;
	return crc32(0, ret->items, (uInt)ret->count) == member->crc;
}
