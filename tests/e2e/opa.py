"""A reader and a plain writer of archives, made from docs/format.md and sharing no code with opkit.

The reader shows that the page is enough to read what operf writes. The writer makes profiles whose
every count is known.
"""

import collections
import ctypes
import ctypes.util
import io
import struct
import zlib

MAGIC = b"\x89OPA\r\n\x1a\n"
MARKER = b"\xc4op\x9b"
SEGMENT, SAMPLES, END, NAMINGS, ATTACHMENT = 1, 2, 3, 4, 5
ANONYMOUS, JIT, UNSAMPLED = 5, 6, 7
WHOLE, CUT = 0, 8
SOURCE, EXCERPT, IMAGE, DEBUG_FILE = 1, 2, 3, 4

Image = collections.namedtuple("Image", "path build_id layout kind", defaults=(b"", (), 1))
# Scopes are (function, file, line), innermost first.
Frame = collections.namedtuple("Frame", "image name start size offset scopes", defaults=((),))
# A stack runs from the outermost frame to the leaf.
Sample = collections.namedtuple(
    "Sample", "stack application pid tid process thread cpu event time weight root state",
    defaults=(None, 100, 100, "demo", "demo", 0, 0, 0, 1000000, WHOLE, 0))
# Its sample has the caller and the callee for a stack, and the weight of one of the count.
Arc = collections.namedtuple("Arc", "sample count")
Event = collections.namedtuple("Event", "name period unit mask frequency is_elapsed",
                               defaults=("nanoseconds", 0, 0, 0))
CPU_CLOCK = Event("cpu-clock", 1000000)

zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
zstd.ZSTD_createDCtx.restype = ctypes.c_void_p


class ZstdBuffer(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]


class Stream:
    def __init__(self):
        self.context = ctypes.c_void_p(zstd.ZSTD_createDCtx())

    def __del__(self):
        zstd.ZSTD_freeDCtx(self.context)

    def decompress(self, stored, size):
        room = ctypes.create_string_buffer(size + 1)
        source = ZstdBuffer(stored, len(stored), 0)
        target = ZstdBuffer(ctypes.cast(room, ctypes.c_char_p), size + 1, 0)
        zstd.ZSTD_decompressStream(self.context, ctypes.byref(target), ctypes.byref(source))
        assert (source.at, target.at) == (len(stored), size)
        return room.raw[:size]


class Column(io.BytesIO):
    def is_used_up(self):
        return self.tell() == len(self.getbuffer())

    def byte(self):
        return self.read(1)[0]

    def varint(self):
        value = shift = 0
        while (byte := self.byte()) > 127:
            value |= (byte - 128) << shift
            shift += 7
        return value | byte << shift

    def difference(self):
        value = self.varint()
        return -(value + 1) // 2 if value % 2 else value // 2

    def text(self):
        return b"".join(iter(lambda: self.read(1), b"\0")).decode()


def tagged_items(data):
    column = Column(data)
    while not column.is_used_up():
        yield column.varint(), column.read(column.varint())


class Fields(dict):
    def __init__(self, body):
        super().__init__(tagged_items(body))

    def number(self, tag):
        return Column(self.get(tag, b"\0")).varint()

    def text(self, tag):
        return self.get(tag, b"").decode(errors="replace")


def chunks(data):
    """Yields each chunk's offset, type and payload."""
    assert data[:10] == MAGIC + struct.pack("<H", 1) and data[12:16] == crc(data[:12])
    at = 16
    while at < len(data):
        marker, kind, _, _, _, size = struct.unpack_from("<4sHHQII", data, at)
        payload = data[at + 32:at + 32 + size]
        assert marker == MARKER and data[at + 24:at + 32] == crc(payload) + crc(data[at:at + 28])
        yield at, kind, payload
        at += 32 + size


class SegmentReader:
    def __init__(self, recording):
        self.tick = Fields(recording).number(11)
        self.rates = [Fields(body).number(6) for tag, body in tagged_items(recording) if tag == 14]
        self.images, self.tasks, self.functions, self.sources = [], [], [], []
        self.code_by_name, self.arcs, self.states = {}, [], []
        self.cpu_of, self.tick_of, self.weight_of = (collections.Counter() for _ in range(3))
        roots_callees = []
        self.nodes = [(root, (), roots_callees) for root in range(32)]

    def add_record(self, kind, fields):
        if kind == 2:
            self.images.append(Image(fields.text(2), fields.get(6, b""), kind=fields.number(1)))
        elif kind == 3:
            self.tasks.append((self.images[fields.number(5)], fields.number(1), fields.number(2),
                               fields.text(3), fields.text(4)))
            self.states.append(fields.number(7))
        elif kind == 9:
            ends = tuple(Frame(self.images[end.number(1)], end.text(5), end.number(3),
                               end.number(4), end.number(2))
                         for end in (Fields(fields[6]), Fields(fields[7])))
            self.arcs.append(Arc(Sample(ends, *self.tasks[fields.number(1)], fields.number(5) - 1,
                                        fields.number(2), 0, fields.number(4) // fields.number(3)),
                                 fields.number(3)))

    def function(self, columns):
        if high := columns[13].varint():
            return self.functions[(high - 1) * 256 + columns[14].byte()]
        start = columns[16].varint() * 256 + columns[17].byte()
        facts = (self.images[columns[15].varint()], columns[19].text(), start, columns[18].varint())
        self.functions.append((facts, [], []))
        if facts[0].kind == JIT:
            columns[20].varint(), columns[20].difference()
        return self.functions[-1]

    def scope(self, columns):
        if (number := columns[21].varint()) == 0:
            self.sources.append((columns[22].text(), columns[22].text(), columns[21].varint()))
        function, file, first_line = self.sources[number - 1]
        return function, file, first_line + columns[21].difference()

    def frame(self, columns, facts, is_leaf):
        frame = Frame(*facts, facts[2] + columns[12 if is_leaf else 10].varint())
        if frame.image.kind != JIT:
            return frame
        scopes = tuple(self.scope(columns) for _ in range(columns[21].varint()))
        if is_leaf and columns[20].byte():
            self.code_by_name[frame.name] = columns[23].read(frame.size)
        return frame._replace(scopes=scopes)

    def stack(self, columns):
        root, callers, known = self.nodes[columns[6].varint() * 256 + columns[7].byte()]
        while True:
            callee, site = divmod(columns[8].byte(), 32)
            callee += columns[9].varint() if callee == 7 else 0
            site += columns[9].varint() if site == 31 else 0
            if callee == 0:
                known.append(self.function(columns))
            facts, call_sites, leaves = known[callee - 1]
            if site == 0:
                if (place := columns[11].varint()) == 0:
                    leaves.append(self.frame(columns, facts, True))
                return root, callers + (leaves[place - 1],)
            if site == 1:
                call_sites.append((self.frame(columns, facts, False), []))
            frame, known = call_sites[site - 2]
            callers += (frame,)
            self.nodes.append((root, callers, known))

    def sample(self, columns):
        task, event = columns[1].varint(), columns[2].varint()
        self.cpu_of[task] += columns[3].difference()
        cpu = self.cpu_of[task]
        gap = 10**9 // self.rates[event] // self.tick if self.rates[event] else 0
        self.tick_of[cpu] += gap + columns[4].difference()
        self.weight_of[event] += columns[5].difference()
        root, stack = self.stack(columns)
        return Sample(stack, *self.tasks[task], cpu - 1, event, self.tick_of[cpu] * self.tick,
                      self.weight_of[event], root, self.states[task])


def columns_of(payload, streams):
    columns, stored = collections.defaultdict(Column), Column(payload)
    while not stored.is_used_up():
        number, size = stored.varint(), stored.varint()
        columns[number] = Column(streams[number].decompress(stored.read(stored.varint()), size))
    return columns


def start_ns(data):
    records = columns_of(next(chunks(data))[2], collections.defaultdict(Stream))[0]
    return Fields(Fields(records.getvalue())[1]).number(10)


def namings(data):
    """Yields each naming's runtime, address, time, frame or None, and its function's code."""
    for payload in (payload for _, kind, payload in chunks(data) if kind == NAMINGS):
        columns, segment = columns_of(payload, collections.defaultdict(Stream)), SegmentReader(b"")
        for record, body in tagged_items(columns[0].getvalue()):
            segment.add_record(record, Fields(body))
        address = time = 0
        while not columns[24].is_used_up():
            runtime = columns[24].varint()
            address += columns[24].difference()
            time += columns[24].difference()
            frame = segment.stack(columns)[1][0] if columns[24].byte() else None
            yield runtime, address, time, frame, frame and segment.code_by_name.get(frame.name)


def decompressed(data):
    """Yields each chunk's type, sequence number, columns and recording."""
    for at, kind, payload in chunks(data):
        if kind in (SEGMENT, END):
            streams = collections.defaultdict(Stream)
        columns = columns_of(payload, collections.defaultdict(Stream) if kind > END else streams)
        recording, sequence = struct.unpack_from("<QI", data, at + 8)
        yield kind, sequence, {number: bytearray(column.getvalue())
                               for number, column in columns.items()}, recording


def attachments(data):
    """Each one's role, path and contents."""
    found = []
    for columns in (part[2] for part in decompressed(data) if part[0] == ATTACHMENT):
        part = Fields(Fields(bytes(columns[0]))[10])
        if part.number(6) == 0:
            found.append((part.number(1), part.text(2), bytearray()))
        found[-1][2].extend(columns.get(25, b""))
    return found


def attached(data, role, path, contents, build_id, size=None):
    """The archive, from write(), with one more attachment."""
    *parts, (_, sequence, outcome, _) = decompressed(data)
    record = {1: role, 2: path, 3: size or len(contents), 7: {2: path, 6: build_id}}
    parts += [(ATTACHMENT, sequence, {0: tagged(10, record), 25: contents}),
              (END, sequence + 1, outcome)]
    return data[:16] + b"".join(chunk(*part) for part in parts)


def read(data, arcs=None):
    """Yields the samples of a complete archive, before any namings, and adds its arcs to a list."""
    for kind, payload in (chunk[1:] for chunk in chunks(data) if chunk[1] <= END):
        if kind != SAMPLES:
            streams = collections.defaultdict(Stream)
        columns = columns_of(payload, streams)
        for record, body in tagged_items(columns[0].getvalue()):
            if record == 1:
                segment = SegmentReader(body)
            segment.add_record(record, Fields(body))
        while not columns[1].is_used_up():
            yield segment.sample(columns)
        while arcs is not None and segment.arcs:
            arcs.append(segment.arcs.pop())


def crc(data):
    return struct.pack("<I", zlib.crc32(data))


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def difference(value):
    return varint(2 * value if value >= 0 else -2 * value - 1)


def as_bytes(value):
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def tagged(tag, value):
    if isinstance(value, dict):
        value = b"".join(tagged(*field) for field in value.items())
    value = varint(value) if isinstance(value, int) else as_bytes(value)
    return varint(tag) + varint(len(value)) + value


def chunk(kind, sequence, columns, recording=1):
    payload = b""
    for number, raw in sorted(columns.items()):
        room = ctypes.create_string_buffer(len(raw) + 1000)
        size = zstd.ZSTD_compress(room, len(room), bytes(raw), len(raw), 1)
        payload += varint(number) + varint(len(raw)) + varint(size) + room.raw[:size]
    header = struct.pack("<4sHHQII", MARKER, kind, kind > END, recording, sequence,
                         len(payload)) + crc(payload)
    return header + crc(header) + payload


def garbled(data, random, changes=2):
    """Changes a few bytes inside the columns, and makes the checksums hold again."""
    parts = list(decompressed(data))
    targets = [raw for kind, _, columns, _ in parts for number, raw in columns.items()
               if kind > END or (kind == SAMPLES and (number == 0 or number >= 20))]
    for raw in random.sample(targets, changes):
        raw[random.randrange(len(raw))] = random.choice((0, 1, 127, 128, 255))
    return data[:16] + b"".join(chunk(*part) for part in parts)


def file_header(major=1):
    header = MAGIC + struct.pack("<HH", major, 0)
    return header + crc(header)


def write(path, samples, events=(CPU_CLOCK,), split=0, losses=(), host="testhost", start=0,
          arcs=(), records=b"", is_salvaged=False, command="", more_facts=(), outcome=()):
    """Spells every stack out in full, which is valid, though not small.

    The last two are further fields of the recording and of its outcome, by tag.
    """
    columns = collections.defaultdict(bytearray)
    images, tick_of, weight_of = {}, collections.Counter(), collections.Counter()

    def image_number(image):
        if image not in images:
            images[image] = len(images)
            columns[0] += tagged(2, {1: image.kind, 2: image.path, 6: image.build_id,
                                     8: b"".join(map(varint, image.layout))})
        return varint(images[image])

    def add_task(sample):
        application = image_number(sample.application or sample.stack[0].image)
        columns[0] += tagged(3, {1: sample.pid, 2: sample.tid, 3: sample.process, 4: sample.thread,
                                 5: application, **({7: sample.state} if sample.state else {})})

    for task, sample in enumerate(samples):
        add_task(sample)
        values = {1: varint(task), 2: varint(sample.event), 3: difference(sample.cpu + 1),
                  4: difference(sample.time - tick_of[sample.cpu]),
                  5: difference(sample.weight - weight_of[sample.event]),
                  6: b"\0", 7: bytes([sample.root]), 11: b"\0",
                  8: b"\1" * (len(sample.stack) - 1) + b"\0"}
        tick_of[sample.cpu], weight_of[sample.event] = sample.time, sample.weight
        for number, value in values.items():
            columns[number] += value
        for depth, frame in enumerate(sample.stack, 1):
            values = {13: b"\0", 15: image_number(frame.image), 16: varint(frame.start >> 8),
                      17: bytes([frame.start & 255]), 18: varint(frame.size),
                      19: as_bytes(frame.name) + b"\0",
                      12 if depth == len(sample.stack) else 10: varint(frame.offset - frame.start)}
            if frame.image.kind == JIT:
                values |= {20: bytes(3 if depth == len(sample.stack) else 2), 21: b"\0"}
            for number, value in values.items():
                columns[number] += value
    for task, (sample, count) in enumerate(arcs, len(samples)):
        add_task(sample)
        caller, callee = ({1: image_number(end.image), 2: end.offset, 3: end.start, 4: end.size,
                           5: end.name} for end in sample.stack)
        columns[0] += tagged(9, {1: task, 2: sample.event, 3: count, 4: count * sample.weight,
                                 5: sample.cpu + 1, 6: caller, 7: callee})
    for kind, count in losses:
        columns[0] += tagged(4, {1: kind, 2: count})
    columns[0] += records
    facts = {1: 1, 3: host, 5: "x86_64", 6: "Test CPU", 8: 2500000, 9: 4, 10: start, 11: 1,
             12: split, **({7: command} if command else {}), **dict(more_facts)}
    recording = b"".join(tagged(*field) for field in facts.items()) + b"".join(
        tagged(14, {1: e.name, 2: "test event", 3: e.unit, 4: e.mask, 5: e.period, 6: e.frequency,
                    7: 1, 8: 1, **({10: 1} if e.is_elapsed else {})})
        for e in events)
    path.write_bytes(file_header() + chunk(SEGMENT, 0, {0: tagged(1, recording)})
                     + chunk(SAMPLES, 1, columns)
                     + chunk(END, 2, {0: tagged(5, {1: len(samples), 4: int(is_salvaged),
                                                    **dict(outcome)})}))
    return path
