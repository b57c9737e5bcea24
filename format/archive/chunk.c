#include "format/archive/chunk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <zlib.h>

#include "format/archive/spool.h"
#include "format/archive/types.h"
#include "format/base/cursor.h"
#include "format/base/file.h"

static const uint8_t file_magic[8] = {0x89, 'O', 'P', 'A', '\r', '\n', 0x1a, '\n'};
static const uint8_t chunk_marker[4] = {0xc4, 'o', 'p', 0x9b};

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

/* Both kinds of header end with the checksum of their other bytes. */
static void seal_header(struct buffer *out, size_t size)
{
	buffer_put_uint(out, checksum(out->items + out->count - (size - 4), size - 4), 4);
}

static bool header_is_sealed(const uint8_t *header, size_t size)
{
	struct cursor seal = cursor_over(header + size - 4, 4);
	return cursor_u32(&seal) == checksum(header, size - 4);
}

void file_header_put(struct buffer *out)
{
	buffer_put_bytes(out, file_magic, sizeof(file_magic));
	buffer_put_uint(out, OPA_MAJOR, 2);
	buffer_put_uint(out, OPA_MINOR, 2);
	seal_header(out, FILE_HEADER_SIZE);
}

uint32_t chunk_put(struct buffer *out, const struct chunk *chunk)
{
	uint32_t of_payload = checksum(chunk->payload, chunk->size);
	buffer_put_bytes(out, chunk_marker, sizeof(chunk_marker));
	buffer_put_uint(out, chunk->type, 2);
	buffer_put_uint(out, chunk->flags, 2);
	buffer_put_uint(out, chunk->recording_id, 8);
	buffer_put_uint(out, chunk->sequence, 4);
	buffer_put_uint(out, chunk->size, 4);
	buffer_put_uint(out, of_payload, 4);
	seal_header(out, CHUNK_HEADER_SIZE);
	buffer_put_bytes(out, chunk->payload, chunk->size);
	return of_payload;
}

static bool parse_chunk_header(const uint8_t *header, struct chunk *ret)
{
	struct cursor c = cursor_over(header + 4, CHUNK_HEADER_SIZE - 4);
	ret->type = cursor_u16(&c);
	ret->flags = cursor_u16(&c);
	ret->recording_id = cursor_u64(&c);
	ret->sequence = cursor_u32(&c);
	ret->size = cursor_u32(&c);
	ret->checksum = cursor_u32(&c);
	return memcmp(header, chunk_marker, sizeof(chunk_marker)) == 0 &&
	       header_is_sealed(header, CHUNK_HEADER_SIZE) && ret->size <= CHUNK_MAX_SIZE;
}

static void count_damage(struct chunk_scanner *scanner, uint64_t from, uint64_t to)
{
	if (!scanner->damaged_bytes)
		scanner->first_damage_offset = from;
	scanner->damaged_bytes += to - from;
}

static struct error *foreign_file(const char *path, const uint8_t *start)
{
	const char *hint = "";
	if (memcmp(start, "PERFILE2", 8) == 0)
		hint = ": it is a perf.data file, which opimport converts";
	else if (memcmp(start + 1, file_magic + 1, 3) == 0)
		hint = " any more: it was changed as if it were text; copy it again as a binary "
		       "file";
	else if (memcmp(start, "\x1f\x8b", 2) == 0 || memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0)
		hint = ": it is compressed; unpack it first";
	return error_create("%s is not an opkit archive%s", path, hint);
}

struct error *chunk_scanner_init(struct chunk_scanner *scanner, const char *path)
{
	*scanner = (struct chunk_scanner){.fd = -1, .next_offset = FILE_HEADER_SIZE};
	struct stat status;
	int copy = spool_find(path);
	if (copy < 0)
		TRY(file_open_regular(path, &status, &scanner->fd));
	else if ((scanner->fd = fcntl(copy, F_DUPFD_CLOEXEC, 0)) < 0 || fstat(copy, &status) != 0)
		return error_from_errno("cannot open %s", path);
	scanner->size = (uint64_t)status.st_size;
	if (!scanner->size)
		return error_create("%s is empty", path);

	uint8_t start[FILE_HEADER_SIZE + CHUNK_HEADER_SIZE] = {0};
	if (!file_read_at(scanner->fd, 0, start, (size_t)MIN(sizeof(start), scanner->size)))
		return error_from_errno("cannot read %s", path);
	bool has_magic =
		memcmp(start, file_magic, (size_t)MIN(sizeof(file_magic), scanner->size)) == 0;
	struct chunk first;
	if (!has_magic && !parse_chunk_header(start + FILE_HEADER_SIZE, &first))
		return foreign_file(path, start);
	if (scanner->size < FILE_HEADER_SIZE)
		return error_create("%s is cut short: it ends inside its header", path);

	struct cursor c = cursor_over(start + sizeof(file_magic), 4);
	scanner->major = cursor_u16(&c);
	scanner->minor = cursor_u16(&c);
	bool sealed = has_magic && header_is_sealed(start, FILE_HEADER_SIZE);
	if (has_magic && scanner->major > OPA_MAJOR)
		return error_create(
			"%s has format version %u.%u, which is newer than the version %d "
			"that this opkit reads: upgrade opkit%s",
			path, scanner->major, scanner->minor, OPA_MAJOR,
			sealed ? "" : ", unless it is only the header that is damaged");
	if (!sealed || scanner->major != OPA_MAJOR)
		count_damage(scanner, 0, FILE_HEADER_SIZE);
	return NULL;
}

void chunk_scanner_deinit(struct chunk_scanner *scanner)
{
	fd_close_at(&scanner->fd);
	array_deinit(&scanner->payload);
}

bool file_is_archive(const char *path)
{
	AUTO(chunk_scanner_deinit) struct chunk_scanner scanner;
	struct error *error = chunk_scanner_init(&scanner, path);
	bool is_archive = !error;
	error_destroy(error);
	return is_archive;
}

static bool read_at(struct chunk_scanner *scanner, uint64_t offset, void *bytes, size_t size)
{
	if (file_read_at(scanner->fd, offset, bytes, size))
		return true;
	scanner->read_errno = errno;
	return false;
}

enum attempt {
	CHUNK_SOUND,
	CHUNK_BAD,
	CHUNK_BAD_PAYLOAD,
	CHUNK_CUT
};

static enum attempt read_chunk(struct chunk_scanner *scanner, uint64_t offset, struct chunk *ret)
{
	uint8_t header[CHUNK_HEADER_SIZE];
	if (scanner->size - offset < sizeof(header))
		return CHUNK_CUT;
	if (!read_at(scanner, offset, header, sizeof(header)) || !parse_chunk_header(header, ret))
		return CHUNK_BAD;
	if (scanner->size - offset - sizeof(header) < ret->size)
		return CHUNK_CUT;
	array_reserve(&scanner->payload, ret->size + 1);
	ret->payload = scanner->payload.items;
	if (read_at(scanner, offset + sizeof(header), scanner->payload.items, ret->size) &&
	    checksum(ret->payload, ret->size) == ret->checksum)
		return CHUNK_SOUND;
	scanner->wasted_checksum_bytes += ret->size;
	return CHUNK_BAD_PAYLOAD;
}

/* The offset of the next sound chunk header at or after `offset`, or the size of the file. */
static uint64_t find_chunk_header(struct chunk_scanner *scanner, uint64_t offset)
{
	/* Overlapping headers that each claim a long payload must not cost quadratic time. */
	if (scanner->wasted_checksum_bytes > 4 * scanner->size)
		return scanner->size;
	uint8_t block[4096];
	for (; offset + CHUNK_HEADER_SIZE <= scanner->size;
	     offset += sizeof(block) - CHUNK_HEADER_SIZE) {
		size_t size = (size_t)MIN(sizeof(block), scanner->size - offset);
		if (!read_at(scanner, offset, block, size))
			continue;
		struct chunk chunk;
		for (size_t i = 0; i + CHUNK_HEADER_SIZE <= size; i++)
			if (block[i] == chunk_marker[0] && parse_chunk_header(block + i, &chunk))
				return offset + i;
	}
	return scanner->size;
}

bool chunk_scanner_next(struct chunk_scanner *scanner, struct chunk *ret)
{
	while (scanner->next_offset < scanner->size) {
		uint64_t offset = scanner->next_offset;
		enum attempt attempt = read_chunk(scanner, offset, ret);
		if (attempt == CHUNK_SOUND) {
			scanner->chunk_offset = offset;
			scanner->next_offset = offset + CHUNK_HEADER_SIZE + ret->size;
			return true;
		}
		/* A recording may have been appended to a torn chunk, so its size is not trusted.
		 */
		scanner->next_offset = find_chunk_header(scanner, offset + 1);
		if (attempt == CHUNK_CUT && scanner->next_offset == scanner->size)
			scanner->cut_bytes = scanner->size - offset;
		else
			count_damage(scanner, offset, scanner->next_offset);
		if (attempt == CHUNK_BAD_PAYLOAD && ret->type == CHUNK_INDEX &&
		    scanner->next_offset == offset + CHUNK_HEADER_SIZE + ret->size) {
			scanner->damaged_index_bytes += scanner->next_offset - offset;
			scanner->chunk_offset = offset;
			ret->size = 0;
			return true;
		}
	}
	return false;
}

bool chunk_scanner_read_at(struct chunk_scanner *scanner, uint64_t offset, struct chunk *ret)
{
	return read_chunk(scanner, offset, ret) == CHUNK_SOUND;
}

bool chunk_scanner_read_end(struct chunk_scanner *scanner, struct chunk *ret)
{
	uint8_t tail[256];
	size_t size = (size_t)MIN(sizeof(tail), scanner->size);
	if (!file_read_at(scanner->fd, scanner->size - size, tail, size))
		return false;
	for (size_t i = 0; i + CHUNK_HEADER_SIZE <= size; i++)
		if (tail[i] == chunk_marker[0] && parse_chunk_header(tail + i, ret) &&
		    ret->type == CHUNK_END && i + CHUNK_HEADER_SIZE + ret->size == size)
			return chunk_scanner_read_at(scanner, scanner->size - size + i, ret);
	return false;
}

void chunk_scanner_reject(struct chunk_scanner *scanner)
{
	count_damage(scanner, scanner->chunk_offset, scanner->next_offset);
}
