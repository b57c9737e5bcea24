"""Invents the memory of a Python and of a Node, as python.c and v8.c take them."""

import struct

BASE = 0x1000000


class Memory:
    def __init__(self, reserved):
        self.bytes = bytearray(reserved)

    def set(self, address, fields):
        """By offset. A number takes a word."""
        for offset, value in fields.items():
            data = struct.pack("<Q", value) if isinstance(value, int) else value
            start = address - BASE + offset
            self.bytes[start:start + len(data)] = data

    def add(self, size, fields):
        address = BASE + len(self.bytes)
        self.bytes += bytes(size + -size % 16)
        self.set(address, fields)
        return address


def u32(number):
    return struct.pack("<I", number)


def python_3_12():
    """One thread, two frames deep."""
    memory = Memory(64)

    def text(value):
        return memory.add(40 + len(value), {16: len(value), 32: 0b1100100, 40: value})

    def frame(name, caller):
        lines = memory.add(40, {16: 5, 32: bytes([0xd9, 0, 0, 0xe9, 4])})
        code = memory.add(208, {0: 1, 8: BASE + 8, 16: 8, 68: u32(3), 112: text(b"/app/main.py"),
                                128: text(name), 136: lines})
        return memory.add(72, {0: code, 8: caller, 56: code + 196})

    top = frame(b"inner", frame(b"outer", memory.add(72, {70: b"\3"})))
    thread = memory.add(184, {56: memory.add(16, {0: top}), 144: 7})
    memory.set(BASE, {0: 12, 16 + 40: memory.add(80, {72: thread})})
    return bytes(memory.bytes)


(MAP, SHARED_INFO, _, SCOPE_INFO, SCRIPT, _, BYTECODE, _, CODE, STREAM, BYTE_ARRAY, _,
 FIXED_ARRAY) = range(203, 216)
ONE_BYTE_STRING, CONS_STRING = 8, 41


def small(number):
    return number << 32


def zigzag(number):
    number, result = number << 1, b""
    while number > 127:
        number, result = number >> 7, result + bytes([number & 127 | 128])
    return result + bytes([number])


def node_22():
    """Optimized code with an inlined call, beneath a baseline frame and an interpreted one."""
    memory = Memory(32)
    meta = memory.add(16, {0: BASE + 33, 12: u32(MAP)}) + 1
    memory.set(BASE, {16: memory.add(64, {8: u32(2), 12: u32(5)})})
    maps = {}

    def make(kind, size, fields):
        if kind not in maps:
            maps[kind] = memory.add(16, {0: meta, 12: u32(kind)}) + 1
        return memory.add(size, {0: maps[kind], **fields}) + 1

    def text(value):
        return make(ONE_BYTE_STRING, 16 + len(value), {12: u32(len(value)), 16: value})

    def table(value):
        return make(BYTE_ARRAY, 16 + len(value), {8: small(len(value)), 16: value})

    def array(*items):
        return make(FIXED_ARRAY, 16 + 8 * len(items),
                    {8: small(len(items)), 16: struct.pack(f"<{len(items)}Q", *items)})

    def position(in_script, inlining=-1):
        return (inlining + 1) << 31 | (in_script + 1) << 1

    source = make(CONS_STRING, 32, {12: u32(12), 16: text(b"a\r\nbb\n"), 24: text(b"ccc\ndd")})
    script = make(SCRIPT, 72, {8: source, 16: text(b"/app/main.js"), 64: small(1)})

    def function(name, start):
        scope = make(SCOPE_INFO, 72, {32: text(name), 48: text(b""), 56: small(start),
                                      64: small(12)})
        bytecode = make(BYTECODE, 72, {8: small(4), 24: table(b"\0" + zigzag(position(start))),
                                       64: b"\5\0\5\0"})
        shared = make(SHARED_INFO, 40, {8: bytecode, 16: scope, 32: script})
        return memory.add(40, {32: shared}) + 1, shared, bytecode

    def machine_code(data, positions):
        code = make(CODE, 56, {8: data, 16: table(positions), 52: u32(16)})
        stream = make(STREAM, 48, {8: code, 32: b"\x55\x48\x89\xe5"})
        memory.set(code - 1, {32: stream})
        return stream + 31

    inlined, hot, warm, cold = (function(name, 3 * n) for n, name in
                                enumerate((b"inlined", b"hot", b"warm", b"cold")))
    inlinings = table(struct.pack("<QQ", position(4), 0))
    optimized = machine_code(array(0, 0, array(inlined[1]), 0, 0, 0, hot[1], inlinings),
                             b"\0" + zigzag(position(1, 0)))
    baseline = machine_code(warm[2], b"\4\4\4")
    stack = memory.add(192, {})
    returns = (baseline + 10, 0x8100, 0x100)
    for depth, (closure, _, bytecode) in enumerate((hot, warm, cold)):
        memory.set(stack + 64 * depth, {8: small(65), 16: bytecode, 32: closure, 40: meta,
                                        48: stack + 64 * depth + 112, 56: returns[depth]})
    memory.set(BASE, {0: struct.pack("<IIIHB", optimized + 8, stack, stack + 48, 40, 1)})
    return bytes(memory.bytes)
