/* The files under page/, which the script embed-page turns into C at build time. */
#ifndef OPKIT_OPVIEW_ASSETS_H
#define OPKIT_OPVIEW_ASSETS_H

#include <stddef.h>
#include <stdint.h>

struct asset {
	const uint8_t *bytes;
	size_t size;
	uint8_t sha256[32];
};

extern const struct asset page_body, page_style, page_script;

#endif
