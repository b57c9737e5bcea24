"""Finds and reads the files of a live process's agents, as format/jit/protocol.h describes them."""

import collections
import os
import pathlib
import re
import struct

LOAD, UNLOAD, SCOPES = 0, 0x4f500001, 0x4f500002
ANNOUNCED_LATE = 1 << 32

Dump = collections.namedtuple("Dump", "machine pid flags records torn_bytes")
Load = collections.namedtuple("Load", "time address size name code pid tid index")
Unload = collections.namedtuple("Unload", "time address")
# A range is (start address, scopes), and a scope is (function, file, line), innermost first.
Scopes = collections.namedtuple("Scopes", "time address ranges")


def announced(pid, kind):
    """The paths that open the announced files, for those descriptors that still hold them."""
    maps = pathlib.Path(f"/proc/{pid}/maps").read_text()
    found = re.findall(rf" r-xp .* /memfd:opkit:{kind}:(\d+):(\d+) \(deleted\)$", maps, re.M)
    paths = [(pathlib.Path(f"/proc/{pid}/fd/{fd}"), int(inode)) for fd, inode in found]
    return [path for path, inode in paths if os.stat(path).st_ino == inode]


def only_file(pid, kind="code"):
    (path,) = announced(pid, kind)
    return path


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def numbers(self, layout):
        values = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return values

    def varint(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7f) << shift
            shift += 7
            if byte < 0x80:
                return value

    def string(self):
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start:self.at - 1].decode(errors="surrogateescape")


def parse_load(time, body):
    pid, tid, address, same_address, size, index = body.numbers("<IIQQQQ")
    name = body.string()
    code = body.data[body.at:]
    assert address == same_address and len(code) in (0, size), name
    return Load(time, address, size, name, code, pid, tid, index)


def parse_scopes(time, body):
    (address,) = body.numbers("<Q")
    sources = [(body.string(), body.string()) for _ in range(body.varint())]
    ranges, start = [], address
    while body.at < len(body.data):
        start += body.varint()
        scopes = [(*sources[body.varint()], body.varint()) for _ in range(body.varint())]
        ranges.append((start, scopes))
    return Scopes(time, address, ranges)


def parse_unload(time, body):
    return Unload(time, *struct.unpack("<Q", body.data))


def parse(data):
    magic, version, at, machine, _, pid, _, flags = struct.unpack_from("<6I2Q", data)
    assert (magic, version, at) == (0x4a695444, 1, 40)
    parsers = {LOAD: parse_load, UNLOAD: parse_unload, SCOPES: parse_scopes}
    records = []
    while at + 16 <= len(data):
        kind, size, time = struct.unpack_from("<IIQ", data, at)
        if at + size > len(data):
            break
        assert not records or records[-1].time <= time, "times fall"
        records.append(parsers[kind](time, Cursor(data[at + 16:at + size])))
        at += size
    return Dump(machine, pid, flags, records, len(data) - at)


def read(pid):
    return parse(only_file(pid).read_bytes())


def live(dump):
    """Each load that has not ended and its ranges, by address."""
    result = {}
    for record in dump.records:
        if isinstance(record, Load):
            result[record.address] = (record, [])
        elif isinstance(record, Scopes):
            result[record.address] = (result[record.address][0], record.ranges)
        else:
            result.pop(record.address, None)
    return result


def contended_locks(pid):
    return struct.unpack("<Q", only_file(pid, "locks").read_bytes())[0]
