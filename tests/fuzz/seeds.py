"""For each fuzz target, a function of its name that yields sound inputs.

NAME_findings yields inputs that once broke the target.
"""

import lzma
import struct
import zipfile

import interpreters
import jitdump as protocol
import jvm
import opa
import oprofile as sessions
import perf_data as pd
from harness import SCRATCH, TOP, built, functions_of, image_of, nameless_frame, run, serial
from jdks import classes
from profiles import shop

SMALL = ("-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,norelro,-z,max-page-size=16")


def bare(data):
    """An archive as archive.c takes it."""
    mark, out = b"\xf5\xf6\xf7", b""
    for kind, sequence, columns, _ in opa.decompressed(data):
        out += mark + bytes([0x80 | (sequence == 0) << 6 | (kind > opa.END) << 4 | kind])
        out += b"".join(mark + bytes([number]) + raw for number, raw in sorted(columns.items()))
    return out


def archive():
    invented = opa.write(SCRATCH / "seed.opa", shop()[::25], losses=[(0, 3)]).read_bytes()
    yield from (invented, bare(invented))
    for path in sorted((TOP / "tests" / "archives").glob("*.opa")):
        yield bare(path.read_bytes())
    session = sessions.Session(SCRATCH / f"session{next(serial)}")
    session.add("/bin/a", "/lib/b", {4: 2})
    session.add("/bin/a", "/bin/a", {(8, 4): 2}, callee="/lib/b")
    run("opimport", "-o", SCRATCH / "arcs.opa", session.directory)
    yield bare((SCRATCH / "arcs.opa").read_bytes())
    program = built("inlines.c", "-g", *SMALL)
    start, size = functions_of(program)["container"]
    opa.write(SCRATCH / "seed.opa", [opa.Sample((nameless_frame(image_of(program), address),))
                                     for address in range(start, start + size, 23)])
    run("oparchive", "-o", SCRATCH / "bundle.opa", SCRATCH / "seed.opa")
    yield bare((SCRATCH / "bundle.opa").read_bytes())


def class_file():
    for path in sorted(classes().glob("*.class")):
        yield path.read_bytes()


def hotspot():
    yield from (jvm.memory(version, next(hsperfdata())) for version in (17, 25))


def hotspot_findings():
    """A member, and a size, that claim to be static."""
    for field in ("BLOCK_IS_USED", "SIZEOF_BODY"):
        yield jvm.memory(17, next(hsperfdata()), false_static=field)


def python():
    yield interpreters.python_3_12()


def v8():
    yield interpreters.node_22()


def smap():
    yield (b"SMAP\nA.kt\nKotlin\n*S Kotlin\n*F\n+ 1 A.kt\napp/AKt\n2 B.kt\n*L\n1#1,20:1\n"
           b"7#2,3:21,2\n*S KotlinDebug\n*L\n4#1:21\n*E\n")


def zip():
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(SCRATCH / "seed.zip", "w", method) as archive:
            archive.writestr("app/A.java", "class A {}\n" * 9)
        yield b"#!/bin/sh\n" * method + (SCRATCH / "seed.zip").read_bytes()


def command():
    yield b"java -cp lib -Dkey=1 -jar a.jar"
    yield b"""sh -c 'mysql -px "a b"; curl h://u:p@h'"""


def line_header():
    for version in ("-gdwarf-3", "-gdwarf-5"):
        for compiler in ("gcc", "clang"):
            program = built(TOP / "tests" / "fuzz" / "subject.c", *SMALL, version,
                            compiler=compiler)
            run("objcopy", f"--dump-section=.debug_line={SCRATCH / 'lines'}", program,
                SCRATCH / "copy")
            # Its offsets into the sections of strings must lead somewhere.
            yield (SCRATCH / "lines").read_bytes() + bytes(300)


def hsperfdata():
    counters = {"sun.os.hrt.frequency": 10**9, "sun.rt.safepoints": 7, "sun.rt.safepointTime": 90,
                "sun.gc.collector.0.time": 5, "sun.gc.collector.1.time": 6,
                "java.cls.unloadedClasses": 0}
    yield struct.pack("<4s4B16xII", b"\xca\xfe\xc0\xc0", 1, 2, 0, 1, 32, len(counters)) + b"".join(
        struct.pack("<3I4sI28sQ", 56, 20, 0, b"J", 48, name.encode(), value)
        for name, value in counters.items())
    yield struct.pack("<2I8Q", 0x4f50434c, 2, *range(8)) + b"\0LA;run()V\0\1LA;<init>(I)V\0"


def jitdump():
    def record(kind, time, layout, *values, rest=b""):
        body = struct.pack(layout, *values) + rest
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time, address, name):
        return record(protocol.LOAD, time, "<II4Q", 1, 1, address, address, 8, 0,
                      rest=name + b"\0" + b"\x90" * 8)

    def lines(address, bias, file):
        return record(2, 1, "<QQ", address, 2, rest=b"".join(
            struct.pack("<QII", address + bias + 4 * i, 7 + i, 0) + file + b"\0" for i in (0, 1)))

    def header(padding, flags):
        return struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, padding, 1, 1, flags)

    yield (header(0, protocol.ANNOUNCED_LATE) + load(10, 0x1000, b"Lp/A.0x1f;run([IJLp/B;)V")
           + record(protocol.SCOPES, 11, "<Q", 0x1000,
                    rest=b"\2LA;f()V\0A.java\0\0\0" + bytes([0, 2, 0, 5, 1, 9, 4, 1, 1, 3]))
           + record(protocol.UNLOAD, 20, "<Q", 0x1000)
           + load(30, 0x1004, b"\xed\xa0\xb5\xed\xb2\xb3"))
    yield (header(0xdeadbeef, 0) + lines(0x2000, 64, b"\1\2\3\4") + load(5, 0x2000, b"f a.js:1:2")
           + record(1, 9, "<II5Q", 1, 1, 0x3000, 0x2000, 0x3000, 8, 0))
    yield header(0, 1) + lines(0x2000, 0, b"a.c") + load(5, 0x2000, b"f")


def oprofile():
    for layout in (sessions.X86_64, sessions.OLD_I386, sessions.PPC64):
        session = sessions.Session(SCRATCH / f"session{next(serial)}", layout)
        session.write_abi()
        for path in (session.add("/bin/a", "{anon:jit}/7.0x10.0x20", {4: 2, 9: 1}, ids="7.8.1"),
                     session.add("/bin/a", "/lib/b", {(4, 5): 2}, callee="{kern}/vmlinux")):
            yield b"\0".join([bytes(path.relative_to(session.path)),
                              (session.directory / "abi").read_bytes(), path.read_bytes()[:200]])


def perf_data():
    fields = sum(1 << bit for bit in range(12)) | pd.IDENTIFIER
    rich = [pd.Event((1, number), fields, number=number, read_format=12) for number in (1, 2)]
    features = {pd.HOST: pd.string("far"), pd.MACHINE: pd.string("x86_64"),
                pd.BUILD_IDS: pd.build_id("/bin/app", b"\1" * 20),
                11: struct.pack("<I", 1) + pd.string("perf"), 29: pd.words(1, 2, 3),
                12: struct.pack("<II", 1, 128) + rich[0].attr + b"\1\0\0\0" + pd.string("e:u")
                + pd.words(1)}
    kernel = 0xffffffff81000000

    def records(event):
        counts = (2, 50, 1, 60, 2)
        chain = (pd.IN_KERNEL, kernel + 9, pd.IN_USER, 0x1010, 0x5004)
        return [event.kernel("[kernel.kallsyms]_text", kernel, 0x1000, kernel),
                event.kernel("/lib/a-b.ko", kernel + 0x2000, 0x1000), event.name("app", 1),
                event.mapping("/bin/app", 0x1000, 4096, 2), event.mapping("//anon", 0x5000, 64, 3),
                event.mapping("[vdso]", 0x7000, 64, 3), event.fork(11, 10, 4), pd.ROUND,
                event.sample(kernel + 9, 6, mode=pd.KERNEL, chain=chain, read=counts),
                event.sample(0x5004, 5, pid=11, read=counts), event.other(2, pd.words(1, 3), 7),
                event.other(4, struct.pack("<4iQ", 11, 10, 11, 10, 8), 8)]

    plain, copying = pd.Event(), pd.Event(fields=pd.IP | pd.TID | pd.TIME | pd.PERIOD | 3 << 12)
    copying.attr = copying.attr[:80] + pd.words(0xff0fff, 64) + copying.attr[96:]
    with_stack = pd.record(9, copying.sample(0x5004, 9)[8:] + pd.words(
        2, *[0x9000] * 8, 0x5004, *[0] * 11, 32, 0x9010, 0x5008, 0, 0x1004, 32), pd.USER)
    yield pd.file_form(rich, records(rich[0]), features)
    yield pd.pipe_form([copying], [*records(copying)[:6], with_stack], features)
    yield pd.pipe_form([plain], pd.compressed(records(plain), 81))
    yield pd.file_form([plain], pd.compressed(records(plain), 83))


def perf_map():
    yield b"1000 20 first\n0x1010 0x400 void A.run(int)\r\n\n7f0000001000\t8  LA;f([J)I\n1000 8 la"


def specification():
    yield b"lib*.so\nimage:a,b\\,c\ncpu:0,0x1,all\ntime:1.5-4s,10-\nevent:CPU_CYCLES\nrun.opa"
    yield b"f<std::vector<int, std::allocator<int> > >\nfocus:f(a,b),[g-h]*\n{\nsession:old\n}\n{}"


def go_table(start, size):
    """Two functions, as Go 1.20 lays them out."""
    names, sizes = b"main.a\0main.b\0\0\0", bytes([0, 2, 4, 32, 127, 0, 0, 0])
    records = b"".join(struct.pack("<5I21xB2x", i * size // 2, 7 * i, 0, 0, 1, 0) for i in (0, 1))
    return (struct.pack("<IHBB8Q", 0xfffffff1, 0, 1, 8, 2, 0, start, 72, 0, 0, 88, 96) + names
            + sizes + struct.pack("<6I", 0, 24, size // 2, 68, size, 0) + records)


def unwind():
    no_tables = ("-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    arm64 = ("--target=aarch64-linux-gnu", "-fuse-ld=lld", "-O0")
    source = TOP / "tests" / "fuzz" / "subject.c"
    for compiler, *flags in (("gcc", "-g"), ("gcc", "-m32", "-s"), ("gcc", *no_tables),
                             ("gcc", "-g", "-gz", *no_tables, "-Wl,-z,ibtplt"), ("clang", *arm64),
                             ("clang", *arm64, *no_tables, "-fno-unwind-tables")):
        yield built(source, *SMALL, "-Wl,-z,noseparate-code", *flags,
                    compiler=compiler).read_bytes()
    plain = built(source, *SMALL, "-Wl,-z,noseparate-code", *no_tables)
    (SCRATCH / "table").write_bytes(go_table(*functions_of(plain)["realigned"]))
    (SCRATCH / "mini").write_bytes(lzma.compress(plain.read_bytes(), preset=0))
    run("objcopy", "-S", f"--add-section=.gopclntab={SCRATCH / 'table'}",
        f"--add-section=.gnu_debugdata={SCRATCH / 'mini'}", plain, SCRATCH / "go")
    yield (SCRATCH / "go").read_bytes()


def write(name, directory):
    """Returns the paths of what the function of that name yields."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for seed in globals()[name]():
        paths.append(directory / f"seed{len(paths)}")
        paths[-1].write_bytes(seed)
    return paths
