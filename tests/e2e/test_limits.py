"""Files past a limit are refused in little memory and time. See docs/trust.md."""

import lzma
import os
import pathlib
import random
import resource
import struct

import opa
import perf_data as pd
from harness import BIN, Case, built, image_of, nameless_frame, rows, run
from opa import difference, tagged, varint
from profiles import APP, MAIN

MIB = 1 << 20
DAMAGED, EXPANDS = "is damaged", "passes a limit: it expands"
IMAGE, TASK = tagged(2, {1: 1, 2: "/bin/app"}), tagged(3, {1: 1})


def capped():
    """A sanitizer cannot live in a small address space, and has limits of its own."""
    is_sanitized = b"__asan_init" in (BIN / "opreport").read_bytes()
    options = ":max_allocation_size_mb=128:hard_rss_limit_mb=512:quarantine_size_mb=16"

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (30 if is_sanitized else 5,) * 2)
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (256 * MIB,) * 2)

    return {"preexec_fn": limit,
            "env": {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + options}}


def segment(split=0, host=""):
    return opa.SEGMENT, {0: tagged(1, {1: 1, 3: host, 11: 1, 12: split, 14: {1: "e"}})}


def samples(count, records=IMAGE + TASK, columns=()):
    """Unless `columns` say otherwise, each sample is a leaf in a new function."""
    zeros = {number: bytes(count) for number in (*range(1, 9), *range(10, 14), *range(15, 20))}
    return opa.SAMPLES, {0: records, **zeros, **dict(columns)}


def repeats(count, columns=()):
    """After samples(1): the same leaf again."""
    zeros = {number: bytes(count) for number in range(1, 8)}
    return opa.SAMPLES, {**zeros, 8: b"\x20" * count, 11: b"\1" * count, **dict(columns)}


def deep(depth, count=1, records=IMAGE + TASK):
    """One recursive function. Each stack has a function of its own."""
    steps = b"\1\2" + b"\x22" * (depth - 3) + b"\x20"
    return samples(count, records, {
        8: steps * count, 16: b"".join(map(varint, range(count))),
        13: b"".join(b"\0" + varint(1 + number // 256) for number in range(count)),
        14: bytes(number % 256 for number in range(count))})


def archive(*chunks):
    return opa.file_header() + b"".join(opa.chunk(kind, number, columns)
                                        for number, (kind, columns) in enumerate(chunks))


def raw_chunk(payload, size=None):
    header = struct.pack("<4sHHQII", opa.MARKER, opa.SAMPLES, 0, 1, 1,
                         size or len(payload)) + opa.crc(payload)
    return archive(segment()) + header + opa.crc(header) + payload


def windows(log):
    """Each column has one byte, in a zstd frame that asks for this window."""
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([log - 10 << 3]) + b"\x08\0\0\0"
    return raw_chunk(b"".join(bytes([number, 1, len(frame)]) + frame for number in range(25)))


def damaged_archives():
    yield "chunk size", raw_chunk(b"", 16 * MIB + 1)
    yield "column size", raw_chunk(b"\1" + varint(1 << 40) + b"\0")
    yield "a window", windows(27)
    yield "all windows", windows(22)
    yield "depth", archive(segment(), deep(16385))
    yield "name", archive(segment(), samples(1, columns={19: b"x" * (MIB + 1) + b"\0"}))
    yield "events", archive((opa.SEGMENT, {0: tagged(1, tagged(1, 1) + tagged(11, 1)
                                                     + tagged(14, b"") * 257)}))
    yield "CPUs", archive(segment(), samples(1, columns={3: difference(65537)}))
    yield "tiny chunks", archive(*[segment(), (opa.SAMPLES, {1: b"\0"})] * 3000)


def expanding_archives():
    """Each is a few kilobytes, and within the limits of a chunk and of a segment."""
    start, long = (segment(), samples(1)), "x" * MIB
    anonymous = tagged(2, {1: opa.ANONYMOUS, 8: varint(0) + varint(MIB) + varint(0)})
    jit = tagged(2, {1: opa.JIT})
    yield "samples", archive(*start, *[repeats(1_800_000)] * 10)
    yield "unused bytes", archive(*[(opa.SEGMENT, {**segment()[1], 9: bytes(15 * MIB)})] * 9)
    yield "images", archive(segment(), samples(1, IMAGE * 500_000 + TASK))
    yield "tasks", archive(segment(), samples(1, IMAGE + TASK * 1_000_000))
    yield "functions", archive(segment(), samples(900_000))
    yield "names", archive(segment(), samples(15, columns={19: (long.encode() + b"\0") * 15}))
    yield "uses of a path", archive(segment(), samples(9999, tagged(2, {2: long}) + TASK))
    yield "uses of a host", archive(segment(host=long), samples(
        999, IMAGE * 999 + TASK, {15: b"".join(map(varint, range(999)))}))
    yield "stacks", archive(segment(), deep(16384, 120))
    yield "scopes", archive(segment(), samples(16000, jit + TASK, {
        20: bytes(48000), 21: (varint(255) + b"\0\0\0" + b"\1\0" * 254) * 16000, 22: bytes(32000)}))
    yield "namings", archive(*start, *[(opa.NAMINGS, {0: tagged(8, {}), 24: bytes(2_000_000)})] * 9)
    yield "renamings", archive(segment(), deep(16384, 1, anonymous + tagged(3, {6: 1})),
                               repeats(99999, {6: varint(16414 >> 8) * 99999,
                                               7: bytes([16414 & 255]) * 99999}))
    yield "calls", archive(*start, (opa.SAMPLES, {0: tagged(6, tagged(6, b"") * 4096) * 900}))
    yield "processes", archive(
        segment(), deep(16384, 1, IMAGE + b"".join(tagged(3, {3: str(n)}) for n in range(999))),
        repeats(999, {1: b"".join(map(varint, range(999))), 6: varint(16414 >> 8) * 999,
                      7: bytes([16414 & 255]) * 999}))


def excerpt(pieces=(), frames=b"\0\0", lines=b"\0"):
    """`pieces` are gaps and bytes."""
    return (varint(len(pieces)) + b"".join(varint(gap) + varint(len(data)) + data
                                           for gap, data in pieces) + b"\0" + frames + lines)


def elf(*sections, count=None):
    """One segment of code at APP's place, and sections of a type, an offset and a size."""
    return (struct.pack("<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, 120, 0, 64, 56, 1,
                        64, len(sections) if count is None else count, 0)
            + struct.pack("<II6Q", 1, 5, 0x1000, 0x401000, 0, 0x1000, 0x1000, 1)
            + b"".join(struct.pack("<II16xQQ24x", 0, *section) for section in sections))


class Limits(Case):
    def assert_each(self, cases, words, *command, status=1):
        for name, data in cases:
            with self.subTest(name):
                pathlib.Path("bomb").write_bytes(data)
                said = run(*command, "bomb", status=status, **capped()).stderr
                self.assertRegex(said, f"bomb.* {words}")
                self.assertLess(len(said), 2000)

    def test_a_chunk_past_a_limit_is_damaged(self):
        self.assert_each(damaged_archives(), DAMAGED, "opreport", "-l")

    def test_small_archives_that_stand_for_huge_profiles(self):
        self.assert_each(expanding_archives(), EXPANDS, "opexport", "--format=folded")
        columns = samples(60000, columns={3: difference(1) * 60000, 17: bytes(range(250)) * 240})
        self.assert_each([("columns", archive(segment(split=2), columns))], EXPANDS, "opreport")

    def test_every_tool_refuses_and_the_user_can_overrule_it(self):
        cases = [("tasks", archive(segment(), samples(1, IMAGE + TASK * 300_000)))]
        for command in (["opreport"], ["opannotate", "-s"], ["opgprof"], ["oparchive", "--info"],
                        ["oparchive", "-o", "out.opa"], ["oparchive", "--extract=out"], ["opview"]):
            self.assert_each(cases, EXPANDS, *command)
        self.assertEqual(os.listdir(), ["bomb"])
        trusting = {**os.environ, "OPKIT_ANY_EXPANSION": "1"}
        self.assertRegex(run("opreport", "bomb", env=trusting).stdout, r"\n +1 .* app")

    def test_what_is_just_within_the_limits_is_read(self):
        pathlib.Path("deep.opa").write_bytes(archive(segment(), deep(16384)))
        stack = run("opexport", "--format=folded", "deep.opa", **capped()).stdout
        self.assertEqual(stack.count(";"), 16384)

    def test_hostile_attachments_are_left_out(self):
        sound = opa.write(self.here / "sound.opa", [opa.Sample((MAIN,))]).read_bytes()
        end = (4000 * MIB, b"\0")
        for words, contents in (
                ("expands", excerpt([(4096, b"x")] * 900_000)),
                ("expands", excerpt(frames=b"\0" + varint(600_000) + bytes(3_600_000))),
                ("sections", excerpt([(0, elf((0, 0, 50_000_000), count=0)), end])),
                ("lacks", excerpt([(0, elf((0, 0, 0), (2, 4096, 3000 * MIB))), end])),
                ("too many", excerpt([(0, elf((0, 0, 0), *[(4, 0, 64000)] * 1000))]))):
            data = opa.attached(sound, opa.EXCERPT, APP.path, contents, APP.build_id)
            self.assert_each([(words, data)], words, "opreport", "-l", "-g", status=0)

    def test_a_function_that_is_far_larger_than_its_excerpt(self):
        image = image_of(built("shares.c", "-g"))
        last = opa.Frame(image, "last", sum(image.layout[:2]) - 4, 4, sum(image.layout[:2]) - 4)
        run("oparchive", "-o", "b.opa", opa.write(self.here / "a.opa", [opa.Sample((last,))]))
        contents, = (contents for role, _, contents in opa.attachments(
            pathlib.Path("b.opa").read_bytes()) if role == opa.EXCERPT)
        huge = opa.write(self.here / "huge.opa", [opa.Sample((last._replace(size=1 << 40),))])
        huge.write_bytes(opa.attached(huge.read_bytes(), opa.EXCERPT, image.path, contents,
                                      image.build_id))
        run("opreport", "-X", "-d", huge, **capped())
        run("oparchive", "--list-files", huge, **capped())

    def test_files_that_unpack_too_far(self):
        sound = opa.write(self.here / "a.opa", [opa.Sample((MAIN,))]).read_bytes()
        *parts, (_, sequence, outcome, _) = opa.decompressed(sound)
        contents = random.Random(1).randbytes(1000).ljust(4 * MIB, b"\0")
        for i in range(18):
            record = {1: opa.IMAGE, 2: APP.path, 3: 72 * MIB, 6: i * 4 * MIB,
                      **({} if i else {7: {2: APP.path, 6: APP.build_id}})}
            parts.append((opa.ATTACHMENT, sequence + i, {0: tagged(10, record), 25: contents}))
        parts.append((opa.END, sequence + 18, outcome))
        pathlib.Path("a.opa").write_bytes(sound[:16] + b"".join(opa.chunk(*p) for p in parts))
        for words in (("--extract", "out"), ("-o", "out"),
                      ("--with-binaries", "-o", "b.opa")):
            self.assert_refused("more bytes of files", "oparchive", *words, "a.opa")
        self.assertEqual(os.listdir(), ["a.opa"])
        run("oparchive", "--with-binaries", "-o", "b.opa", "a.opa",
            env={**os.environ, "OPKIT_ANY_EXPANSION": "1"})

    def test_names_that_a_lost_chunk_may_have_corrected(self):
        anonymous = tagged(2, {1: opa.ANONYMOUS, 2: "anon", 8: b"\0\x10\0"})
        naming = opa.NAMINGS, {0: tagged(8, {}), 24: b"\1\0\0\0"}
        parts = (segment(), samples(1, anonymous + tagged(3, {1: 1, 6: 1})), naming, naming,
                 (opa.END, {0: tagged(5, {1: 1})}))
        for lost in (None, 3):
            pathlib.Path("a.opa").write_bytes(opa.file_header() + b"".join(
                opa.chunk(kind, i, columns) for i, (kind, columns) in enumerate(parts)
                if i != lost))
            self.assertEqual("lost part corrected" in run("opreport", "a.opa").stderr, bool(lost))

    def test_a_binary_whose_names_unpack_too_far(self):
        pathlib.Path("names").write_bytes(lzma.compress(bytes(20 * MIB), preset=0))
        run("objcopy", "-S", "--add-section=.gnu_debugdata=names", built("shares.c", "-g"), "app")
        image = image_of(self.here / "app")
        opa.write(self.here / "a.opa", [opa.Sample((nameless_frame(image, image.layout[2]),))])
        self.assertRegex(run("opreport", "-l", "a.opa", **capped()).stderr, r"over \d\d\d KiB")

    def test_a_name_that_demangles_to_a_megabyte_stays_mangled(self):
        name = "_Z1f1A1BIS_S_E" + "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEF")
        opa.write(self.here / "a.opa", [opa.Sample((MAIN._replace(name=name),))])
        self.assertEqual(rows("-l", "a.opa")[0]["symbol"], name)

    def test_perf_data_that_expands(self):
        event = pd.Event()
        data = pd.pipe_form([event], pd.compressed([event.sample(1, 1)] * 400_000, 81, 60000))
        self.assert_each([("samples", data)], EXPANDS, "opimport", "-o", "out.opa")
        self.assertEqual(os.listdir(), ["bomb"])
