/* The container: a file header, then checksummed chunks. It does not look into their payloads. */
#ifndef OPKIT_ARCHIVE_CHUNK_H
#define OPKIT_ARCHIVE_CHUNK_H

#include "format/base/buffer.h"
#include "format/base/error.h"

#include <stdbool.h>

enum chunk_type {
	CHUNK_SEGMENT = 1,
	CHUNK_SAMPLES = 2,
	CHUNK_END = 3,
	CHUNK_NAMINGS = 4,
	CHUNK_ATTACHMENT = 5,
	CHUNK_INDEX = 6,
};

enum {
	CHUNK_OPTIONAL = 1,
	FILE_HEADER_SIZE = 16,
	CHUNK_HEADER_SIZE = 32,
	/* For a payload, both as stored and decompressed. */
	CHUNK_MAX_SIZE = 16 << 20,
};

struct chunk {
	uint16_t type;
	uint16_t flags;
	uint64_t recording_id;
	uint32_t sequence;
	const uint8_t *payload;
	size_t size;
	uint32_t checksum; /* of the payload; the scanner sets it */
};

void file_header_put(struct buffer *out);
/* Returns the payload's checksum. */
uint32_t chunk_put(struct buffer *out, const struct chunk *chunk);

struct chunk_scanner {
	int fd;
	uint64_t size; /* of the file when it was opened: it may be growing */
	uint16_t major, minor;
	uint64_t chunk_offset; /* of the chunk last returned */
	uint64_t next_offset;
	uint64_t damaged_bytes;
	uint64_t damaged_index_bytes; /* among those; such a chunk is given with no payload */
	uint64_t first_damage_offset;
	uint64_t cut_bytes; /* of a last chunk that the file does not hold whole */
	uint64_t wasted_checksum_bytes;
	int read_errno;
	struct buffer payload;
};

/* Refuses an empty, foreign or newer file. Deinitialise the scanner whatever the result. */
struct error *chunk_scanner_init(struct chunk_scanner *scanner, const char *path);
void chunk_scanner_deinit(struct chunk_scanner *scanner);

/* Whether a scanner would accept it. */
bool file_is_archive(const char *path);

/* The next sound chunk, valid until the next call. Bytes passed over are counted as damaged. */
bool chunk_scanner_next(struct chunk_scanner *scanner, struct chunk *ret);

/* Reads the chunk at an offset within the file, and leaves the scan where it is. */
bool chunk_scanner_read_at(struct chunk_scanner *scanner, uint64_t offset, struct chunk *ret);

/* Likewise for the END chunk, if the file ends with one. */
bool chunk_scanner_read_end(struct chunk_scanner *scanner, struct chunk *ret);

/* Counts the chunk last returned as damaged. */
void chunk_scanner_reject(struct chunk_scanner *scanner);

#endif
