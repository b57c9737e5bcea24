/*
 * Lists a zip file, and unpacks its members with zlib. The recorder needs this too, and libzip
 * would bring a library of ciphers to every production machine.
 */
#ifndef OPKIT_BASE_ZIP_H
#define OPKIT_BASE_ZIP_H

#include "format/base/buffer.h"
#include "format/base/cursor.h"

struct zip_member {
	uint64_t header_at;
	uint32_t method, crc, packed_size, size;
};

/* What is left of a listing. It starts zeroed. */
struct zip_listing {
	struct buffer directory;
	struct cursor rest;
	uint64_t start; /* a launch script may come before the archive */
};

/* False if it is no zip file. */
bool zip_listing_open(struct zip_listing *listing, int fd);
void zip_listing_deinit(struct zip_listing *listing);
/* The name is not terminated. */
bool zip_listing_next(struct zip_listing *listing, struct cursor *name_ret, struct zip_member *ret);

/* Replaces the buffer's contents, and puts a NUL after them. False if it is damaged. */
bool zip_unpack(int fd, const struct zip_member *member, struct buffer *ret);

#endif
