"""The memory of an invented HotSpot, with a blob of each kind and samples, for hotspot.c."""

import collections
import re
import struct

from harness import TOP

BASE, SEGMENT_LOG, FRAME_WORDS = 0x1000000, 6, 4
STATIC = {"VERSION", "HEAPS", "INTERPRETER", "CALL_STUB_RETURN", "FLAGS", "FLAG_COUNT",
          "COUNTERS_START", "COUNTERS_END", "JAVA_HEAP", "KNOWN_CLASS_LIST", "REFERENCE_BASE",
          "REFERENCE_SHIFT", "FIRST_THREAD", "THREAD_LIST", "CONTINUATION_RETURN"}
BASE_TYPES = {"nmethod": "CodeBlob", "CompiledMethod": "CodeBlob", "HeapBlock::Header": "HeapBlock",
              "GrowableArray<int>": "GrowableArrayBase"}
# push rbp; mov rbp, rsp; push r13; sub rsp, 16; call; add rsp, 16; pop rbp; ret; an adapter
CODE = bytes.fromhex("55 488bec 4155 4883ec10 e800000000 4883c410 5d c3 584c8bec" + "90" * 23)
RETURN_AT = 15
RAX, RBX, RBP, RSP, R13, R14 = 0, 3, 6, 7, 13, 14


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Jvm:
    def __init__(self, version, false_static):
        self.version, self.bytes, self.texts = version, bytearray(96), {}
        self.at, self.sizes, self.type_of = {}, collections.Counter(), {}
        self.segment_map, self.heap = b"", None
        other_style = "TABLES_APART" if version < 23 else "TABLES_INSIDE"
        rows = re.findall(r'X\((\w+), "(.*)", "(.*)", (\d), (\w+)\)',
                          (TOP / "record/runtime/hotspot/layout.h").read_text())
        members = b""
        for name, kind, member, size, style in rows:
            if name == false_static:
                members += words(self.text(kind), self.text(member), True, 3000 if size == "0"
                                 else 1 << 40)
            if not member or style == other_style or name == false_static:
                continue
            self.type_of[name] = base = BASE_TYPES.get(kind, kind)
            self.at[name] = self.put(bytes(8)) if name in STATIC else self.sizes[base]
            self.sizes[base] += 0 if name in STATIC else 16 if kind == "CodeHeap" else int(size)
            members += words(self.text(kind), self.text(member), name in STATIC, self.at[name])
        self.sizes.update({kind: -size % 8 for kind, size in self.sizes.items()})
        types = b"".join(words(self.text(kind), self.sizes[BASE_TYPES.get(kind, kind)])
                         for name, kind, member, _, _ in rows
                         if not member and name != false_static)
        self.bytes[:88] = words(self.put(members + bytes(32)), 32, 0, 8, 16, 24, 24,
                                self.put(types + bytes(16)), 16, 0, 8)
        self.set(0, VERSION=version)

    def put(self, data, alignment=8):
        self.bytes += bytes(-len(self.bytes) % alignment) + data
        return BASE + len(self.bytes) - len(data)

    def text(self, text):
        if text not in self.texts:
            self.texts[text] = self.put(text.encode() + b"\0", 1)
        return self.texts[text]

    def set(self, address, **fields):
        """Those that this version has. The bytes of a small value's neighbours stay."""
        for name in fields.keys() & self.at.keys():
            at, value = address + self.at[name] - BASE, words(fields[name]).rstrip(b"\0")
            self.bytes[at:at + len(value)] = value
        return address

    def new(self, rest=b"", **fields):
        size = self.sizes[self.type_of[next(iter(fields))]]
        return self.set(self.put(bytes(size) + rest), **fields)

    def symbol(self, text):
        return self.put(struct.pack("<H", len(text)) + text.encode())

    def numbers(self, *values):
        return bytes(value + (self.version >= 20) for value in values)

    def method(self, name):
        constants = words(0, *map(self.symbol, (name, "(I)V", "A.java")))
        pool = self.new(constants, POOL_LENGTH=4, POOL_SOURCE_FILE=3,
                        POOL_CLASS=self.new(CLASS_NAME=self.symbol("p/A+0x1f")))
        code_and_lines = bytes(8) + b"\x07\x11\xff" + self.numbers(4, 40) + bytes(3)
        return self.new(METHOD_BODY=self.new(
            code_and_lines, BODY_POOL=pool, BODY_FLAGS=1, BODY_CODE_SIZE=8, BODY_NAME=1,
            BODY_DESCRIPTOR=2, BODY_WORDS=self.sizes["ConstMethod"] // 8 + 2))

    def blob(self, name, method=0, inlined=0, oop_maps=0):
        """Returns the address of its code. Nothing else may be put between two blobs."""
        scopes = self.numbers(0, 0, 1, 3, 1, 1, 5, 0)
        pcs = struct.pack("<ii8xii8x", 6, 1, RETURN_AT, 4)
        tables = words(inlined) + scopes + pcs + scopes if method else b""
        size = self.sizes["CodeBlob"]
        block = self.put(words(1) + bytes(size) + CODE + tables, 1 << SEGMENT_LOG)
        self.heap = self.heap or block
        self.segment_map += bytes(range((BASE + len(self.bytes) - block - 1 >> SEGMENT_LOG) + 1))
        blob, end = block + 8, size + len(CODE)
        self.set(blob, BLOB_NAME=name, BLOB_SIZE=end, BLOB_CODE_END_AT=end, BLOB_CODE=blob + size,
                 BLOB_CODE_AT=size, BLOB_FRAME_WORDS=FRAME_WORDS, BLOB_PROLOGUE_SIZE=10,
                 COMPILE_ID=1, STUBS_AT=end - 16, PCS_AT=end + 16 if self.version < 23 else 0,
                 INSIDE_METHOD=method, INSIDE_METADATA_AT=end, INSIDE_SCOPES=blob + end + 8,
                 INSIDE_PCS_END_AT=end + 48, INSIDE_DEOPT=blob + end - 8, APART_METHOD=method,
                 BLOB_MUTABLE=blob + end, BLOB_MUTABLE_SIZE=8, APART_TABLES=blob + end + 16,
                 APART_SCOPES_AT=32, APART_TABLES_SIZE=40, APART_DEOPT_AT=end - 8,
                 BLOB_OOP_MAPS=oop_maps)
        return blob + size


def sample(pc, sp, fp, method, flags=0, steps=1):
    registers = {RAX: pc, RBX: method, RBP: fp, RSP: sp, R13: sp, R14: fp + 16}
    return struct.pack("<BB3x17H", flags, steps, pc - BASE,
                       *(registers.get(number, sp) - BASE for number in range(16)))


def memory(version, counters, false_static=None):
    jvm = Jvm(version, false_static)
    outer, inner = jvm.method("outer"), jvm.method("inner")
    names = [*map(jvm.text, ("nmethod", "Interpreter", "StubRoutines", "vtable chunks",
                             "I2C/C2I adapters", "StubRoutines (continuation", "unwind_exception"))]
    kinds = [*map(jvm.text, ("method entry point", "iadd", "return"))]
    compiled = jvm.blob(names[0], outer, inner, jvm.new(words(RETURN_AT), OOP_MAP_COUNT=1))
    interpreter, call_stub, *others = map(jvm.blob, names[1:])
    heap_end = jvm.put(b"")
    for number, name in enumerate(kinds):
        at = interpreter - BASE + 16 * number
        jvm.bytes[at:at + 12] = bytes(12)
        jvm.set(BASE + at, CODELET_SIZE=16, CODELET_NAME=name)
    heap = jvm.new(HEAP_SEGMENT_LOG=SEGMENT_LOG)
    jvm.set(heap + jvm.at["HEAP_MEMORY"], SPACE_START=jvm.heap, SPACE_END=heap_end)
    jvm.set(heap + jvm.at["HEAP_SEGMENT_MAP"], SPACE_START=jvm.put(jvm.segment_map))
    counters_start = jvm.put(counters)
    jvm.set(0, HEAPS=jvm.new(LIST_LENGTH=1, LIST_DATA=jvm.put(words(heap))), FLAG_COUNT=1,
            INTERPRETER=jvm.new(CODELETS=interpreter, CODELETS_SIZE=48),
            FLAGS=jvm.new(FLAG_NAME=jvm.text("DebugNonSafepoints"),
                          FLAG_VALUE=jvm.put(bytes([version > 20]))),
            CALL_STUB_RETURN=call_stub + RETURN_AT, COUNTERS_START=counters_start,
            COUNTERS_END=counters_start + len(counters))
    jvm.set(0, JAVA_HEAP=jvm.put(words(0, jvm.text("Shenandoah Pauses"), 0, 3, 5000, 0, 0,
                                       jvm.put(words(3)), 0)))
    # A return address, two compiled frames, an interpreted one, the call stub's, and native code.
    sp = jvm.put(b"", 16) + 16
    fp = sp + 128
    jvm.put(words(0, compiled + RETURN_AT, 0, 0, fp, compiled + RETURN_AT, 0, 0, fp,
                  interpreter + 20, 0, 0, 0, 0, 0, inner, 0, fp + 16, fp + 16,
                  call_stub + RETURN_AT, 0, 0x400000))
    samples = [sample(compiled + at, sp, fp, inner) for at in (1, 10, RETURN_AT, 19)]
    samples += [sample(interpreter + at, sp + 64, fp, inner) for at in (4, 20, 36)]
    samples += [sample(code, sp - 8, fp, inner, steps=60) for code in (call_stub, *others)]
    samples += [sample(compiled + 40, sp, fp, inner, 1), sample(compiled + 3, sp, fp, inner, 4)]
    jvm.bytes[88:91] = struct.pack("<HB", jvm.put(b"".join(samples)) - BASE, len(samples))
    return bytes(jvm.bytes)
