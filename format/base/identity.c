#include "format/base/identity.h"

#include <string.h>

#include "format/base/memory.h"

struct identity identity_from(enum identity_kind kind, const void *bytes, size_t size)
{
	struct identity identity = {0};
	if (size) {
		identity.kind = (uint8_t)kind;
		identity.size = (uint8_t)(size < IDENTITY_MAX_SIZE ? size : IDENTITY_MAX_SIZE);
		memcpy(identity.bytes, bytes, identity.size);
	}
	return identity;
}

bool identity_matches(const struct identity *a, const struct identity *b)
{
	return a->kind != IDENTITY_NONE && a->kind == b->kind &&
	       memcmp(a->bytes, b->bytes, IDENTITY_MAX_SIZE) == 0;
}

void identity_to_hex(const struct identity *identity, char text[IDENTITY_TEXT_SIZE])
{
	/* The recorder does this for every mapping, and printf is slow. */
	for (size_t i = 0; i < identity->size; i++) {
		*text++ = "0123456789abcdef"[identity->bytes[i] >> 4];
		*text++ = "0123456789abcdef"[identity->bytes[i] & 15];
	}
	*text = 0;
}

char *build_id_path(const struct identity *identity, const char *suffix)
{
	char hex[IDENTITY_TEXT_SIZE] = "";
	identity_to_hex(identity, hex);
	return mem_printf(".build-id/%.2s/%s%s", hex, hex + strnlen(hex, 2), suffix);
}

bool code_layout_to_addr(struct code_layout layout, uint64_t file_offset, uint64_t *elf_addr_ret)
{
	for (size_t i = 0; i < layout.count; i++) {
		const struct code_range *range = &layout.ranges[i];
		if (file_offset - range->file_offset < range->size) {
			*elf_addr_ret = range->elf_addr + (file_offset - range->file_offset);
			return true;
		}
	}
	return false;
}

bool code_layout_to_offset(struct code_layout layout, uint64_t elf_addr, uint64_t *file_offset_ret)
{
	for (size_t i = 0; i < layout.count; i++) {
		const struct code_range *range = &layout.ranges[i];
		if (elf_addr - range->elf_addr < range->size) {
			*file_offset_ret = range->file_offset + (elf_addr - range->elf_addr);
			return true;
		}
	}
	return false;
}

uint64_t code_layout_clip(struct code_layout layout, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < layout.count; i++) {
		const struct code_range *range = &layout.ranges[i];
		if (start - range->elf_addr < range->size && end - range->elf_addr > range->size)
			return range->elf_addr + range->size;
	}
	return end;
}
