#include "agent/mtrace/bytecode.h"

#include <stdlib.h>

enum opcode {
	OP_NOP = 0x00,
	OP_LDC_W = 0x13,
	OP_IINC = 0x84,
	OP_IFEQ = 0x99,
	OP_JSR = 0xa8,
	OP_TABLESWITCH = 0xaa,
	OP_LOOKUPSWITCH = 0xab,
	OP_IRETURN = 0xac,
	OP_RETURN = 0xb1,
	OP_INVOKESTATIC = 0xb8,
	OP_WIDE = 0xc4,
	OP_IFNULL = 0xc6,
	OP_IFNONNULL = 0xc7,
	OP_GOTO_W = 0xc8,
	OP_JSR_W = 0xc9,
};

enum {
	/* A multiple of 4, so that no switch needs other padding. */
	PROBE_SIZE = 8,
	MAX_CODE_SIZE = UINT16_MAX,
};

struct instruction {
	uint32_t offset;
	uint8_t opcode;
	struct cursor operands;
};

static bool is_return(uint8_t opcode)
{
	return opcode >= OP_IRETURN && opcode <= OP_RETURN;
}

static size_t switch_padding(uint32_t offset)
{
	return 3 - offset % 4;
}

/* Beyond the size of any code if the opcode or a switch's bounds are invalid. */
static uint64_t operands_size(uint8_t opcode, uint32_t offset, struct cursor rest)
{
	/* A row for every 16 opcodes. */
	static const char fixed_sizes[] = "0000000000000000"
					  "1212211111000000"
					  "0000000000000000"
					  "0000001111100000"
					  "0000000000000000"
					  "0000000000000000"
					  "0000000000000000"
					  "0000000000000000"
					  "0000200000000000"
					  "0000000002222222"
					  "2222222221--0000"
					  "0022222224421200"
					  "2200-32244";
	if (opcode == OP_WIDE)
		return cursor_u8(&rest) == OP_IINC ? 5 : 3;
	if (opcode != OP_TABLESWITCH && opcode != OP_LOOKUPSWITCH)
		return opcode <= OP_JSR_W ? (uint64_t)(fixed_sizes[opcode] - '0') : UINT64_MAX;
	uint64_t through_default = switch_padding(offset) + 4;
	cursor_bytes(&rest, through_default);
	if (opcode == OP_LOOKUPSWITCH)
		return through_default + 4 + 8 * (uint64_t)cursor_be32(&rest);
	int64_t low = (int32_t)cursor_be32(&rest);
	int64_t high = (int32_t)cursor_be32(&rest);
	return low <= high ? through_default + 8 + 4 * (uint64_t)(high - low + 1) : UINT64_MAX;
}

static struct instruction read_instruction(struct cursor *c, uint32_t code_size)
{
	uint32_t offset = code_size - (uint32_t)c->left;
	uint8_t opcode = cursor_u8(c);
	struct cursor operands = cursor_slice(c, operands_size(opcode, offset, *c));
	return (struct instruction){offset, opcode, operands};
}

const char *relocation_init(struct relocation *relocation, struct cursor code)
{
	*relocation = (struct relocation){.old_size = (uint32_t)code.left};
	if (!code.left || code.left > MAX_CODE_SIZE)
		return "its code has an impossible size";
	/* Only the first probe goes to 0, so that stands for "inside an instruction". */
	relocation->new_offsets = calloc(code.left + 1, sizeof(*relocation->new_offsets));
	if (!relocation->new_offsets)
		return OUT_OF_MEMORY;
	uint32_t growth = PROBE_SIZE;
	while (code.left) {
		struct instruction instruction = read_instruction(&code, relocation->old_size);
		relocation->new_offsets[instruction.offset] = instruction.offset + growth;
		if (is_return(instruction.opcode))
			growth += PROBE_SIZE;
	}
	relocation->new_size = relocation->old_size + growth;
	relocation->new_offsets[relocation->old_size] = relocation->new_size;
	if (code.overrun)
		return "it has an unknown or unfinished instruction";
	return relocation->new_size > MAX_CODE_SIZE ? "its code would pass 65535 bytes" : NULL;
}

void relocation_deinit(struct relocation *relocation)
{
	free(relocation->new_offsets);
}

uint16_t relocate(struct relocation *relocation, int64_t old_offset)
{
	bool is_inside = old_offset >= 0 && old_offset <= relocation->old_size;
	uint32_t new_offset = is_inside ? relocation->new_offsets[old_offset] : 0;
	if (!new_offset)
		relocation->has_missed = true;
	return (uint16_t)new_offset;
}

static int32_t relocate_jump(struct relocation *relocation, int64_t from, int32_t distance)
{
	return relocate(relocation, from + distance) - relocate(relocation, from);
}

static void put_probe(struct bytes *out, uint16_t method_number, uint16_t callee)
{
	bytes_put_u8(out, OP_LDC_W);
	bytes_put_be16(out, method_number);
	bytes_put_u8(out, OP_INVOKESTATIC);
	bytes_put_be16(out, callee);
	bytes_put_u8(out, OP_NOP);
	bytes_put_u8(out, OP_NOP);
}

static void put_long_jump(struct bytes *out, struct instruction *jump,
			  struct relocation *relocation)
{
	int32_t distance = (int32_t)cursor_be32(&jump->operands);
	bytes_put_be32(out, (uint32_t)relocate_jump(relocation, jump->offset, distance));
}

static void put_switch(struct bytes *out, struct instruction *jump, struct relocation *relocation)
{
	bool has_keys = jump->opcode == OP_LOOKUPSWITCH;
	bytes_put_rest(out, cursor_slice(&jump->operands, switch_padding(jump->offset)));
	put_long_jump(out, jump, relocation);
	/* The number of keys, or the lowest and the highest. */
	bytes_put_rest(out, cursor_slice(&jump->operands, has_keys ? 4 : 8));
	while (jump->operands.left) {
		bytes_put_rest(out, cursor_slice(&jump->operands, has_keys ? 4 : 0));
		put_long_jump(out, jump, relocation);
	}
}

const char *bytecode_put_probed(struct bytes *out, struct cursor code,
				struct relocation *relocation, struct probe_constants constants)
{
	put_probe(out, constants.method_number, constants.on_call);
	while (code.left) {
		struct instruction instruction = read_instruction(&code, relocation->old_size);
		uint8_t opcode = instruction.opcode;
		if (is_return(opcode))
			put_probe(out, constants.method_number, constants.on_return);
		bytes_put_u8(out, opcode);
		if ((opcode >= OP_IFEQ && opcode <= OP_JSR) || opcode == OP_IFNULL ||
		    opcode == OP_IFNONNULL) {
			int16_t old = (int16_t)cursor_be16(&instruction.operands);
			int32_t distance = relocate_jump(relocation, instruction.offset, old);
			if (!relocation->has_missed && distance != (int16_t)distance)
				return "a branch would pass 32767 bytes";
			bytes_put_be16(out, (uint16_t)distance);
		} else if (opcode == OP_GOTO_W || opcode == OP_JSR_W) {
			put_long_jump(out, &instruction, relocation);
		} else if (opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH) {
			put_switch(out, &instruction, relocation);
		} else {
			bytes_put_rest(out, instruction.operands);
		}
	}
	return relocation->has_missed ? "a branch leads to no instruction" : NULL;
}
