#include "format/elf/x86_decode.h"

/*
 * What follows each opcode: . nothing, m a ModRM operand, b a byte, z two or four bytes, v up to
 * eight, B and Z a ModRM operand and then b or z. p is a prefix, and x is not known.
 */
static const char plain_opcodes[] = "mmmmbzxxmmmmbzxx"
				    "mmmmbzxxmmmmbzxx"
				    "mmmmbzpxmmmmbzpx"
				    "mmmmbzpxmmmmbzpx"
				    "pppppppppppppppp"
				    "................"
				    "xxxmppppzZbB...."
				    "bbbbbbbbbbbbbbbb"
				    "BZxBmmmmmmmmmmmm"
				    "..........x....."
				    "xxxx....bz......"
				    "bbbbbbbbvvvvvvvv"
				    "BBx.xxBZx.xx.xxx"
				    "mmmmxxx.mmmmmmmm"
				    "bbbbbbbbzzxb...."
				    "pxpp..mm......mm";

static const char escaped_opcodes[] = "mmmmx.x...x.xmxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmxxxxmmmmmmmm"
				      "......x.xxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.mmmmmmmm"
				      "zzzzzzzzzzzzzzzz"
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
	REX_X = 2,
	REX_B = 1,
	WORD = 8,
	MAX_PREFIXES = 14,
};

struct instruction {
	uint8_t rex, opcode, modrm;
	unsigned map; /* 0 for plain opcodes, 1 for those after 0F, 2 after 0F 38, 3 after 0F 3A */
	bool is_narrow;
	int64_t immediate;
	/* Of the ModRM operand. The base is X86_NO_REGISTER unless it alone gives the address. */
	uint8_t base;
	int64_t displacement;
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

static int64_t take_signed_byte(struct cursor *c)
{
	return (int64_t)(cursor_u8(c) ^ 0x80) - 0x80;
}

static uint8_t extended(const struct instruction *i, unsigned number, unsigned rex_bit)
{
	return (uint8_t)((number & 7) | (i->rex & rex_bit ? 8 : 0));
}

static void take_operand(struct cursor *c, struct instruction *i)
{
	i->modrm = cursor_u8(c);
	unsigned mode = i->modrm >> 6, base = i->modrm & 7;
	bool has_index = false;
	if (mode != 3 && base == X86_RSP) {
		uint8_t scaled = cursor_u8(c);
		base = scaled & 7;
		has_index = extended(i, scaled >> 3, REX_X) != X86_RSP;
	}
	bool has_no_base = mode == 0 && base == X86_RBP;
	if (mode == 1)
		i->displacement = take_signed_byte(c);
	else if (mode == 2 || has_no_base)
		i->displacement = (int32_t)cursor_u32(c);
	i->base = has_index || has_no_base ? X86_NO_REGISTER : extended(i, base, REX_B);
}

static enum x86_flow flow_of(const struct instruction *i)
{
	unsigned opcode = i->opcode, variant = i->modrm >> 3 & 7;
	if (i->map == 1 && (opcode & 0xf0) == 0x80)
		return X86_BRANCHES;
	if (i->map)
		return i->map == 1 && opcode == 0x0b ? X86_STOPS : X86_GOES_ON;
	if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0)
		return X86_BRANCHES;
	if (opcode == 0xe9 || opcode == 0xeb)
		return X86_JUMPS;
	if (opcode == 0xe8 || (opcode == 0xff && variant == 2))
		return X86_CALLS;
	/* A jump through the GOT is a tail call. */
	if (opcode == 0xff && i->modrm == 0x25)
		return X86_RETURNS;
	if (opcode == 0xff && variant > 2 && variant != 6)
		return variant == 4 ? X86_JUMPS_ANYWHERE : X86_UNKNOWN;
	if (opcode == 0xc3)
		return X86_RETURNS;
	return opcode == 0xcc || opcode == 0xf4 ? X86_STOPS : X86_GOES_ON;
}

static struct x86_change stack_change_of(const struct instruction *i)
{
	unsigned opcode = i->opcode;
	if ((opcode & 0xf8) == 0x50)
		return (struct x86_change){X86_PUSH, X86_RSP, extended(i, opcode, REX_B), 0};
	if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
	    (opcode == 0xff && (i->modrm >> 3 & 7) == 6))
		return (struct x86_change){X86_PUSH, X86_RSP, X86_NO_REGISTER, 0};
	if ((opcode & 0xf8) == 0x58)
		return (struct x86_change){X86_POP, extended(i, opcode, REX_B), X86_RSP, 0};
	if (opcode == 0x8f || opcode == 0x9d)
		return (struct x86_change){X86_POP, X86_NO_REGISTER, X86_RSP, 0};
	return (struct x86_change){opcode == 0xc9 ? X86_LEAVE : X86_NOTHING, X86_RSP, X86_RBP, 0};
}

static struct x86_change change_of(const struct instruction *i)
{
	unsigned opcode = i->opcode, variant = i->modrm >> 3 & 7;
	struct x86_change change = stack_change_of(i);
	if (change.kind != X86_NOTHING || !(i->rex & REX_W))
		return change;
	bool is_direct = i->modrm >> 6 == 3, has_immediate = opcode == 0x81 || opcode == 0x83;
	uint8_t other = extended(i, variant, REX_R);
	if (has_immediate && is_direct && (variant == 0 || variant == 5))
		return (struct x86_change){X86_MOVE, i->base, i->base,
					   variant ? -i->immediate : i->immediate};
	if (opcode == 0x89)
		return (struct x86_change){is_direct ? X86_MOVE : X86_STORE, i->base, other,
					   i->displacement};
	if (opcode == 0x8b || opcode == 0x8d)
		return (struct x86_change){is_direct || opcode == 0x8d ? X86_MOVE : X86_LOAD, other,
					   i->base, i->displacement};
	/* Other arithmetic, of which the eighth kind only compares. */
	bool is_arithmetic = opcode < 0x38 && (opcode & 5) == 1;
	if (is_arithmetic && opcode & 2)
		return (struct x86_change){X86_MOVE, other, X86_NO_REGISTER, 0};
	if (is_direct && (is_arithmetic || (has_immediate && variant != 7)))
		return (struct x86_change){X86_MOVE, i->base, X86_NO_REGISTER, 0};
	return change;
}

struct x86_instruction x86_decode(struct cursor *code)
{
	struct instruction i = {0};
	char shape = take_opcode(code, &i);
	if (strchr("mBZ", shape))
		take_operand(code, &i);
	/* Of this group, only test has an immediate. */
	if (!i.map && (i.opcode & 0xfe) == 0xf6 && (i.modrm & 0x30) == 0)
		shape = i.opcode & 1 ? 'Z' : 'B';
	if (shape == 'b' || shape == 'B')
		i.immediate = take_signed_byte(code);
	else if (shape == 'v' && i.rex & REX_W)
		cursor_u64(code);
	else if (strchr("vzZ", shape))
		i.immediate = i.is_narrow && !(i.rex & REX_W) ? cursor_u16(code)
							      : (int32_t)cursor_u32(code);
	if (shape == 'x' || code->overrun)
		return (struct x86_instruction){.flow = X86_UNKNOWN};
	return (struct x86_instruction){flow_of(&i), i.immediate,
					i.map ? (struct x86_change){0} : change_of(&i)};
}

bool x86_moves_sp_by(const struct x86_change *change, int64_t *ret)
{
	*ret = change->kind == X86_PUSH ? -WORD : change->kind == X86_POP ? WORD : 0;
	if (change->target != X86_RSP || change->kind == X86_NOTHING || change->kind == X86_STORE ||
	    change->kind == X86_PUSH)
		return true;
	bool is_known = change->kind == X86_MOVE && change->source == X86_RSP;
	*ret = is_known ? change->offset : 0;
	return is_known;
}
