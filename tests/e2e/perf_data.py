"""Writes perf.data files of invented records, as other versions of perf and other machines do."""

import ctypes
import struct

import opa

IP, TID, TIME, ADDR, READ, CHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (
    1 << bit for bit in range(12))
IDENTIFIER = 1 << 16
KERNEL, USER, GUEST_KERNEL = 1, 2, 4
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
FREQUENCY, ID_ALL, COMM_EXEC = 1 << 10, 1 << 18, 1 << 24
BUILD_IDS, HOST, RELEASE, MACHINE, DIRECTORY = 2, 3, 4, 6, 24
EXEC = 1 << 13


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def text(value):
    return opa.as_bytes(value) + bytes(8 - len(opa.as_bytes(value)) % 8)


def string(value):
    return struct.pack("<I", len(text(value))) + text(value)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def build_id(path, value, mode=USER):
    return record(67, struct.pack("<i24s", -1, value) + text(path), mode)


def compressed(records, kind, piece=50):
    """Records are divided between the pieces, wherever those end."""
    raw = b"".join(records)
    room = ctypes.create_string_buffer(len(raw) + 1000)
    size = opa.zstd.ZSTD_compress(room, len(room), raw, len(raw), 1)
    pieces = [room.raw[at:min(at + piece, size)] for at in range(0, size, piece)]
    return [record(81, data) if kind == 81 else
            record(83, words(len(data)) + data + bytes(-len(data) % 8)) for data in pieces]


class Event:
    def __init__(self, code=(0, 0), fields=IP | TID | TIME | PERIOD, flags=ID_ALL | COMM_EXEC,
                 period=1000, number=1, size=128, read_format=0, branch_format=0):
        self.fields, self.flags, self.number = fields, flags, number
        self.attr = struct.pack("<IIQQQQQ24xQ", code[0], size, code[1], period, fields,
                                read_format, flags, branch_format).ljust(size, b"\0")[:size]

    def fill(self, *parts):
        return b"".join(value for field, value in parts if self.fields & field)

    def sample(self, ip, time, pid=10, tid=None, mode=USER, weight=7, chain=(), read=(),
               branches=(0,)):
        number = words(self.number)
        return record(9, self.fill(
            (IDENTIFIER, number), (IP, words(ip)), (TID, struct.pack("<ii", pid, tid or pid)),
            (TIME, words(time)), (ADDR, words(99)), (ID, number), (STREAM_ID, words(98)),
            (CPU, words(3)), (PERIOD, words(weight)), (READ, words(*read)),
            (CHAIN, words(len(chain), *chain)), (RAW, struct.pack("<I12x", 12)),
            (BRANCHES, words(*branches))), mode)

    def other(self, kind, body, time, misc=0):
        number = words(self.number if time else 0)
        trailer = self.fill((TID, words(0)), (TIME, words(time)), (ID, number),
                            (STREAM_ID, number), (CPU, words(0)), (IDENTIFIER, number))
        return record(kind, body + (trailer if self.flags & ID_ALL else b""), misc)

    def mapping(self, path, start, size, time=0, pid=10, offset=0, mode=USER):
        return self.other(1, struct.pack("<iiQQQ", pid, pid, start, size, offset) + text(path),
                          time, mode)

    def kernel(self, name, start, size, offset=0):
        return self.mapping(name, start, size, pid=-1, offset=offset, mode=KERNEL)

    def name(self, name, time=0, pid=10, tid=None, misc=0):
        return self.other(3, struct.pack("<ii", pid, tid or pid) + text(name), time, misc)

    def fork(self, pid, parent, time=0):
        return self.other(7, struct.pack("<iiiiQ", pid, parent, pid, parent, time), time)


def pipe_form(events, records, features=None):
    return b"".join([b"PERFILE2", words(16),
                     *(record(64, event.attr + words(event.number)) for event in events),
                     *(record(80, words(number) + value)
                       for number, value in (features or {}).items()), *records])


def file_form(events, records, features=None):
    features = dict(sorted((features or {}).items()))
    ids = words(*(event.number for event in events))
    attrs = b"".join(event.attr + words(104 + 8 * i, 8) for i, event in enumerate(events))
    data, data_at = b"".join(records), 104 + len(ids) + len(attrs)
    table, at = b"", data_at + len(data) + 16 * len(features)
    for value in features.values():
        table += words(at, len(value))
        at += len(value)
    header = words(104, len(attrs) // len(events), 104 + len(ids), len(attrs), data_at, len(data),
                   0, 0, sum(1 << number for number in features), 0, 0, 0)
    return b"".join([b"PERFILE2", header, ids, attrs, data, table, *features.values()])
