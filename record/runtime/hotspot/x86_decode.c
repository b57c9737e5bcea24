#include "record/runtime/hotspot/x86_decode.h"

/*
 * What follows each opcode: . nothing, m a ModRM operand, b a byte, z two or four bytes, v up to
 * eight, B and Z a ModRM operand and then b or z. p is a prefix, and x leaves.
 */
static const char plain_opcodes[] = "mmmmbzxxmmmmbzxx"
				    "mmmmbzxxmmmmbzxx"
				    "mmmmbzpxmmmmbzpx"
				    "mmmmbzpxmmmmbzpx"
				    "pppppppppppppppp"
				    "................"
				    "xxxmppppzZbB...."
				    "xxxxxxxxxxxxxxxx"
				    "BZxBmmmmmmmmmmmm"
				    "..........x....."
				    "xxxx....bz......"
				    "bbbbbbbbvvvvvvvv"
				    "BBxxxxBZxxxxxxxx"
				    "mmmmxxx.mmmmmmmm"
				    "xxxxbbbbzxxx...."
				    "pxppx.mm......mm";

static const char escaped_opcodes[] = "mmmmx.x...xxxmxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmxxxxmmmmmmmm"
				      "......x.xxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.mmmmmmmm"
				      "xxxxxxxxxxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "xx.mBmxxxxxmBmmm"
				      "mmmmmmmmmxBmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmx";

enum {
	REX_W = 8,
	REX_R = 4,
	REX_B = 1,
	RSP = 4,
	WORD = 8,
	MAX_PREFIXES = 14,
};

struct instruction {
	uint8_t rex, opcode, modrm;
	unsigned map; /* 0 for plain opcodes, 1 for those after 0F, 2 after 0F 38, 3 after 0F 3A */
	bool is_narrow;
	int64_t immediate;
};

static char take_opcode(struct cursor *c, struct instruction *ret)
{
	for (int prefixes = 0; plain_opcodes[ret->opcode = cursor_u8(c)] == 'p'; prefixes++) {
		if (prefixes == MAX_PREFIXES)
			return 'x';
		ret->rex = (ret->opcode & 0xf0) == 0x40 ? ret->opcode : 0;
		ret->is_narrow |= ret->opcode == 0x66;
	}
	if (ret->opcode == 0x0f) {
		bool is_longer = c->left && (*c->next == 0x38 || *c->next == 0x3a);
		ret->map = !is_longer ? 1 : cursor_u8(c) == 0x38 ? 2 : 3;
	} else if (ret->opcode == 0xc5) {
		cursor_u8(c);
		ret->map = 1;
	} else if (ret->opcode == 0xc4 || ret->opcode == 0x62) {
		ret->map = cursor_uint(c, ret->opcode == 0xc4 ? 2 : 3) & 7;
	} else {
		return plain_opcodes[ret->opcode];
	}
	ret->opcode = cursor_u8(c);
	if (ret->map == 1)
		return escaped_opcodes[ret->opcode];
	return "x mBxxxx"[ret->map];
}

static uint8_t take_operand(struct cursor *c)
{
	uint8_t modrm = cursor_u8(c);
	unsigned mode = modrm >> 6, base = modrm & 7;
	if (mode != 3 && base == RSP)
		base = cursor_u8(c) & 7;
	cursor_bytes(c, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
	return modrm;
}

static struct x86_effect effect_of(const struct instruction *i)
{
	unsigned variant = i->modrm >> 3 & 7;
	bool has_rsp_operand =
		(i->modrm & 0xc7) == (0xc0 | RSP) && (i->rex & (REX_W | REX_B)) == REX_W;
	bool has_rsp_register = variant == RSP && (i->rex & (REX_W | REX_R)) == REX_W;
	bool is_arithmetic = i->opcode == 0x81 || i->opcode == 0x83;
	if (i->opcode == 0xe8 || (i->opcode == 0xff && variant == 2))
		return (struct x86_effect){X86_GOES_ON, 0};
	if ((i->opcode & 0xf8) == 0x50 || i->opcode == 0x68 || i->opcode == 0x6a ||
	    i->opcode == 0x9c || (i->opcode == 0xff && variant == 6))
		return (struct x86_effect){X86_GOES_ON, -WORD};
	if ((i->opcode & 0xf8) == 0x58 || i->opcode == 0x8f || i->opcode == 0x9d)
		return (struct x86_effect){X86_GOES_ON, WORD};
	if (is_arithmetic && has_rsp_operand && (variant == 0 || variant == 5))
		return (struct x86_effect){X86_GOES_ON, variant ? -i->immediate : i->immediate};
	bool sets_rsp = ((is_arithmetic || i->opcode == 0x89) && has_rsp_operand) ||
			((i->opcode == 0x8b || i->opcode == 0x8d) && has_rsp_register);
	bool jumps = i->opcode == 0xff && variant > 2;
	return (struct x86_effect){sets_rsp || jumps ? X86_LEAVES : X86_GOES_ON, 0};
}

struct x86_effect x86_decode(struct cursor *code)
{
	struct instruction i = {0};
	char shape = take_opcode(code, &i);
	if (strchr("mBZ", shape))
		i.modrm = take_operand(code);
	/* Of this group, only test has an immediate. */
	if (!i.map && (i.opcode & 0xfe) == 0xf6 && (i.modrm & 0x30) == 0)
		shape = i.opcode & 1 ? 'Z' : 'B';
	if (shape == 'b' || shape == 'B')
		i.immediate = (int64_t)(cursor_u8(code) ^ 0x80) - 0x80;
	else if (shape == 'v' && i.rex & REX_W)
		cursor_u64(code);
	else if (strchr("vzZ", shape))
		i.immediate = i.is_narrow && !(i.rex & REX_W) ? cursor_u16(code)
							      : (int32_t)cursor_u32(code);
	if (shape == 'x' || code->overrun)
		return (struct x86_effect){X86_LEAVES, 0};
	return i.map ? (struct x86_effect){X86_GOES_ON, 0} : effect_of(&i);
}
