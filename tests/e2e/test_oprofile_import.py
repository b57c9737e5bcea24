"""opimport on invented sessions of OProfile, and the arcs that only those have."""

import collections
import os
import pathlib
import random
import re
import shutil
import xml.etree.ElementTree

import opa
import oprofile
from harness import Case, built, folded, functions_of, image_of, info, need, rows, run
from profiles import APP, DRAW, LOAD, MAIN, SUM, TOOL, samples

DEMO = "/srv/é app/demo"
KERNEL = "/proc/kallsyms"
MTIME = 1700000000
KALLSYMS = """\
ffff800008000000 T _text
ffff800008010000 T _stext
ffff800008010100 T do_fault
ffff800008010200 t copy_page
ffff800008010300 T _etext
"""


def stored_samples(arcs=None):
    return list(opa.read(pathlib.Path("run.opa").read_bytes(), arcs))


def own_samples(*arguments, fields=("symbol",)):
    result = collections.Counter()
    for row in rows("-l", *arguments):
        key = tuple(row[field] for field in fields)
        result[key if len(key) > 1 else key[0]] += row["samples"]
    return result


def arcs(*arguments):
    result = collections.Counter()
    for row in rows("-c", *arguments):
        if row["relation"] == "callee":
            result[row["symbol"], row["other_symbol"]] += row["samples"]
    return result


class Stored(Case):
    """A tree with a real program, whose functions are at the offsets in self.at."""

    def setUp(self):
        super().setUp()
        self.program = self.install(built("shares.c", "-g"), DEMO)
        offset, _, address = image_of(self.program).layout
        self.at = {name: start - address + offset + 1
                   for name, (start, _) in functions_of(self.program).items()}
        self.session = oprofile.Session("tree/var/lib/oprofile")

    def install(self, source, path):
        copy = self.here / f"tree{path}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
        os.utime(copy, (MTIME, MTIME))
        return copy

    def add_demo(self, session=None, path=DEMO, **options):
        counts = {self.at["sixty"]: 50, self.at["sixty"] + 2: 10, self.at["ten"]: 7}
        return (session or self.session).add(path, path, counts, **{"mtime": MTIME, **options})

    def add_arcs(self, **counts):
        pairs = {tuple(self.at[name] for name in names.split("_")): count
                 for names, count in counts.items()}
        return self.session.add(DEMO, DEMO, pairs, MTIME, callee=DEMO)

    def convert(self, *arguments):
        return run("opimport", "-o", "run.opa", *(arguments or ["tree"])).stderr

    def assert_demo(self, *arguments):
        said = self.convert(*arguments)
        self.assertEqual(own_samples("run.opa"), {"sixty": 60, "ten": 7})
        return said


class Sessions(Stored):
    def test_counts_become_samples(self):
        self.add_demo()
        self.assertEqual(self.assert_demo(), "opimport: 67 samples in run.opa\n")
        run("oparchive", "--verify", "run.opa")
        stored = stored_samples()
        self.assertEqual({(s.application.path, s.process, s.cpu, s.time, s.weight, s.root)
                          for s in stored}, {(DEMO, "demo", -1, 0, 100000, 3)})
        self.assertEqual(stored[0].stack[0].image.build_id, image_of(self.program).build_id)
        self.assertRegex(run("opreport", "run.opa", "event:cycles").stdout,
                         "speed 2400.5 MHz.*\nCounted CPU_CLK_UNHALTED events .* count 100000\n")
        self.assertIn("sixty total:     60", run("opannotate", "-s", "-Rtree", "run.opa").stdout)

    def test_each_way_to_name_a_session(self):
        self.add_demo()
        older = oprofile.Session(self.session.directory, name="previous")
        older.add(DEMO, DEMO, {self.at["thirty"]: 3}, MTIME)
        for path in ("tree/", self.session.directory, self.session.path.parent):
            self.assertIn("samples/previous is another session", self.assert_demo(path))
        self.convert(older.path)
        self.assertEqual(own_samples("run.opa"), {"thirty": 3})
        self.session.path.rename(self.session.path.with_name("first"))
        self.assert_refused("holds 2 sessions", "opimport", "-o", "x.opa", "tree")
        shutil.rmtree(older.path)
        self.assert_demo()

    def test_layouts_of_other_machines_and_versions(self):
        for number, layout in enumerate((oprofile.PPC64, oprofile.OLD_X86_64, oprofile.I386,
                                         oprofile.OLD_I386)):
            session = oprofile.Session(f"data{number}", layout)
            self.add_demo(session, self.program)
            if layout in (oprofile.I386, oprofile.OLD_I386):
                self.assert_refused("needs its session's abi file", "opimport", "-o", "x.opa",
                                    session.directory)
            else:
                self.assert_demo(session.directory)
            session.write_abi()
            self.assert_demo(session.directory)
            self.assertIn("speed 2400.5 MHz", run("opreport", "run.opa").stdout)

    def test_events_threads_and_cpus(self):
        self.add_demo(ids="10.11.0")
        self.add_demo(ids="10.12.3", event="l2_rqsts.5000.65")
        self.convert()
        self.assertEqual(own_samples("run.opa", fields=("event", "tgid", "tid", "cpu")),
                         {("CPU_CLK_UNHALTED", 10, 11, 0): 67, ("l2_rqsts", 10, 12, 3): 67})
        self.assertEqual(sum(row["weight"] for row in rows("run.opa", "unit-mask:65")), 67 * 5000)

    def test_losses(self):
        self.add_demo()
        (self.session.path.parent / "operf.log").write_text("".join(
            "Profiling started at noon\nNr. kernel samples: 3\nNr. lost kernel samples: 1\n"
            "Nr. backtraces skipped due to no file mapping: 50\n"
            f"Nr. samples lost reported by perf_events kernel: {lost}\n" for lost in (90, 4)))
        self.assertIn("Lost samples detected! 5 samples", self.convert())
        for name, text in {"total_samples": 99, "cpu0/sample_lost_overflow": 4, "throttled/E": "",
                           "cpu1/sample_lost_overflow": 2, "bt_lost_no_mapping": 50,
                           "sample_lost_no_mapping": 1, "event_lost_overflow": 8}.items():
            counter = self.session.path / "stats" / name
            counter.parent.mkdir(parents=True, exist_ok=True)
            counter.write_text(f"{text}\n")
        self.convert()
        facts = info("run.opa")
        self.assertEqual([facts[key] for key in ("lost", "lost-records", "throttled")],
                         ["7", "8", "1"])

    def test_report_tools_say_to_import(self):
        self.add_demo(oprofile.Session("oprofile_data"))
        self.add_demo()
        for words in ([], ["archive:tree"], ["tree"], [f"archive:{self.session.path}"],
                      ["--session-dir", self.session.directory]):
            self.assert_refused("opimport -o run.opa ", "opreport", *words)


class Names(Stored):
    def assert_nameless(self, path, count, reason, *arguments):
        self.assertIn(reason, self.convert(*arguments))
        self.assertEqual(own_samples("--root=tree", "run.opa")[str(path)], count)
        self.assertIn(reason, run("opreport", "-l", "run.opa").stderr)

    def test_only_a_file_of_the_noted_time_gives_names(self):
        self.add_demo(mtime=MTIME + 1)
        self.assert_nameless(DEMO, 67, "has another modification time")
        os.mkdir("kept")
        os.utime(shutil.copy(self.program, "kept"), (0, MTIME + 1))
        self.assert_demo("-p", "kept", "tree")

    def test_a_tree_is_not_named_from_this_machine(self):
        self.add_demo(path=self.program)
        self.assert_nameless(self.program, 67, "did not find it")
        self.assert_demo("--root=/", "tree")

    def test_two_builds_in_one_session(self):
        self.add_demo(ids="1.1.all")
        self.add_demo(ids="2.2.all", mtime=MTIME - 9)
        self.convert()
        self.assertEqual(own_samples("run.opa"), {"sixty": 60, "ten": 7, DEMO: 67})

    def test_the_kernel_is_named_only_from_a_copy_of_its_symbols(self):
        self.session.add(DEMO, KERNEL, {0x10104: 5, 0x10200: 2}, is_kernel=True)
        self.session.add("{kern}/ext4", "{kern}/ext4", {0x10104: 1}, is_kernel=True)
        self.session.add(DEMO, "{kern}/no-vmlinux", {0xffffffff81000010: 3}, is_kernel=True)
        self.assert_nameless(KERNEL, 7, "no usable copy")
        self.assert_nameless(KERNEL, 7, "no usable copy", "--root=/", "tree")
        os.mkdir("tree/proc")
        pathlib.Path("tree/proc/kallsyms").write_text(KALLSYMS)
        self.convert()
        self.assertEqual(own_samples("run.opa"),
                         {"do_fault": 5, "copy_page": 2, "/ext4": 1, "/no-vmlinux": 3})
        self.assertEqual({s.stack[0].offset for s in stored_samples()}, {0x104, 0x200, 0x10104, 0})
        os.rename("run.opa", "first.opa")
        pathlib.Path("other").write_text(KALLSYMS.replace("do_fault", "schedule"))
        self.convert("--kallsyms=other", "tree")
        both = own_samples("first.opa", "run.opa")
        self.assertEqual((both["do_fault"], both["schedule"]), (5, 5))
        pathlib.Path("other").write_text(KALLSYMS.replace("0300 T _etext", "0180 T _etext"))
        self.assertIn("other is of another kernel", self.convert("--kallsyms=other", "tree"))
        self.assertEqual(own_samples("run.opa")[KERNEL], 7)

    def test_a_vmlinux_counts_from_its_text_section(self):
        self.install(self.program, "/boot/vmlinux")
        sections = run("readelf", "-SW", self.program).stdout
        text = int(re.search(r"\.text +\w+ +(\w+)", sections)[1], 16)
        thirty = functions_of(self.program)["thirty"][0]
        self.session.add(DEMO, "/boot/vmlinux", {thirty - text: 4}, MTIME, is_kernel=True)
        self.convert()
        self.assertEqual(own_samples("run.opa"), {"thirty": 4})

    def test_anonymous_memory_is_named_by_the_jo_file(self):
        region = "{anon:anon}/77.0x7f0000000000.0x7f0000100000"
        counts = self.session.add(DEMO, region, {0x1004: 5, 0x1024: 2, 0x1044: 3, 0x9000: 1})
        self.session.add(DEMO, region, {(0x1044, 0x1024): 2}, callee=region)
        anonymous = "anon (tgid:77 range:0x7f0000000000-0x7f0000100000)"
        self.convert()
        self.assertEqual(own_samples("run.opa"), {anonymous: 11})
        need("as", "objcopy")
        run("as", "-o", "code.o", stdin=None, input="".join(
            f'.globl "{name}"\n.type "{name}", %function\n"{name}": .skip 32\n'
            for name in ("La/B;f()V~1", "La/B;f()V~2", "Interpreter")).encode())
        run("objcopy", "--change-section-vma", ".text=0x7f0000001000", "code.o",
            counts.parents[1] / "77.jo")
        self.assertNotIn("warning", self.convert())
        self.assertEqual(own_samples("run.opa"),
                         {"void a.B.f()": 7, "Interpreter": 3, anonymous: 1})
        self.assertEqual(arcs("run.opa"), {("Interpreter", "void a.B.f()"): 2})
        self.assertIn("0x7f0000001024", [row["address"] for row in rows("-d", "run.opa")])


class Arcs(Stored):
    def test_the_call_graph_has_the_stored_counts(self):
        self.add_demo()
        self.add_arcs(main_sixty=62, main_ten=7, ten_ten=30)
        self.session.add(DEMO, KERNEL, {0x40: 2}, is_kernel=True)
        self.session.add(DEMO, DEMO, {(self.at["sixty"], 0x40): 2}, MTIME, callee=KERNEL)
        self.convert()
        self.assertEqual(info("run.opa")["samples"], "69")
        expected = {("main", "sixty"): 62, ("main", "ten"): 7, ("ten", "ten"): 30,
                    ("sixty", KERNEL): 2}
        self.assertEqual(arcs("--root=tree", "run.opa"), expected)
        self.assertIn("  62       100.000  demo                     main\n"
                      "60       86.9565  demo                     sixty\n"
                      "  60       96.7742  demo                     sixty [self]\n"
                      f"  2         3.2258  kallsyms                 {KERNEL}\n",
                      run("opreport", "-c", "--root=tree", "run.opa").stdout)
        document = xml.etree.ElementTree.fromstring(run("opreport", "-cX", "run.opa").stdout)
        self.assertEqual(sorted(int(count.text) for count in document.findall(".//callers//count")),
                         sorted(expected.values()))
        stored = []
        stored_samples(stored)
        self.assertEqual({tuple(end.name or end.image.path for end in arc.sample.stack): arc.count
                          for arc in stored}, expected)
        run("opgprof", "--root=tree", "run.opa")
        self.assertRegex(run("gprof", "-b", "-p", self.program).stdout, r"60.00 +62 .* sixty\n")

    def test_no_stack_is_made_up(self):
        self.add_demo()
        self.add_arcs(main_sixty=60)
        self.convert()
        self.assertEqual(folded("run.opa"), {("demo", "sixty"): 60, ("demo", "ten"): 7})
        self.assertIn("opreport -c and opgprof show", run("opreport", "--tree", "run.opa").stderr)

    def test_an_arc_is_selected_as_a_sample_in_its_callee(self):
        def write(name, **facts):
            tool = {"application": TOOL, "tid": 7, "cpu": 1}
            return opa.write(self.here / name, (
                samples(5, LOAD, root=3) + samples(2, SUM, application=APP, root=3)
                + samples(3, DRAW, root=3, **tool)), arcs=[
                    opa.Arc(opa.Sample((MAIN, LOAD)), 7), opa.Arc(opa.Sample((LOAD, SUM)), 2),
                    opa.Arc(opa.Sample((MAIN, DRAW), **tool), 3),
                    opa.Arc(opa.Sample((MAIN, SUM), tid=9), 1)], **facts)

        archive, other = write("a.opa"), write("b.opa", host="b")
        load, draw = {("main", "load"): 7}, {("main", "draw(int)"): 3}
        in_library = {("load", "sum"): 2, ("main", "sum"): 1}
        for words, expected in (
                ([], load | draw | in_library), (["tid:7"], draw), (["cpu:1"], draw),
                (["image:tool"], draw), (["lib-image:libsum.so"], in_library), (["-x"], load),
                (["tid:7", other], {("main", "draw(int)"): 6}), (["tid:7", other, "host:b"], draw),
                (["--separate=tid"], load | draw | {("load", "sum"): 2}), (["focus:load"], {})):
            self.assertEqual(arcs(archive, *words), expected, words)
        run("oparchive", "-o", "bundle.opa", archive, other, "image:shop")
        self.assertEqual(arcs("bundle.opa", "host:b"), load | in_library)

    def test_garbled_arcs_are_survived(self):
        self.add_demo()
        self.add_arcs(main_sixty=60, main_ten=7, ten_ten=3, thirty_ten=1)
        self.convert()
        data, verdicts = pathlib.Path("run.opa").read_bytes(), set()
        for seed in range(15):
            pathlib.Path("bad.opa").write_bytes(opa.garbled(data, random.Random(seed), 1))
            verdicts.add(run("oparchive", "--verify", "bad.opa", status=None).returncode)
            run("opreport", "-c", "bad.opa", status=None)
            run("opgprof", "bad.opa", status=None)
        self.assertEqual(verdicts, {0, 1})
        opa.write(self.here / "bad.opa", samples(1, LOAD),
                  arcs=[opa.Arc(opa.Sample((MAIN, LOAD), weight=1), 2**62)])
        self.assertIn("is damaged", run("opgprof", "bad.opa", status=None).stderr)


class BadInput(Stored):
    def test_damaged_files_are_named_and_the_rest_counts(self):
        self.add_demo()
        other = self.add_demo(ids="5.5.all")
        sound = other.read_bytes()
        for contents, message, count in (
                (sound[:104 + 2 * 16 + 3], "is cut short", 50), (b"", "does not begin as", 0),
                (sound[:80], "is damaged", 0), (sound + b"more", "is damaged", 0),
                (sound[:4] + b"\x14" + sound[5:], "has version 0x14", 0)):
            other.write_bytes(contents)
            self.assertRegex(self.convert(), f"5.5.all {message}")
            self.assertEqual(int(info("run.opa")["samples"]), 67 + count)
            self.assertIn(message, run("opreport", "run.opa").stderr)
        other.unlink()
        os.mkfifo(other)
        other.with_name("notes.txt").write_text("hello")
        (self.session.directory / "abi").write_text("sizeof_odb_node_t 0\n")
        said = self.assert_demo()
        for message in ("not a regular file", "notes.txt is not named as", "abi is damaged"):
            self.assertIn(message, said)

    def test_what_is_refused_leaves_no_archive(self):
        self.assert_refused("no samples from OProfile", "opimport", "-o", "x.opa", "tree")
        self.session.add(DEMO, DEMO, {4: 2**32 - 1})
        self.assert_refused("limit of 1000000000 samples", "opimport", "-o", "x.opa", "tree")
        self.session.add(DEMO, DEMO, {})
        self.assert_refused("no samples that can be read", "opimport", "-o", "x.opa", "tree")
        for period in range(1, 257):
            self.add_demo(event=f"E.{period}.0")
        self.assert_refused("limit of 256 events", "opimport", "-o", "x.opa", "tree")
        self.assertEqual(os.listdir(), ["tree"])

    def test_changed_bytes_are_survived(self):
        self.session.write_abi()
        files = [self.add_demo(), self.add_arcs(main_sixty=60), self.session.directory / "abi"]
        # A change in the upper half of a count would only make the test slow.
        places = [at for at in range(168) if at < 104 or (at - 104) % 16 not in (10, 11)]
        generator, verdicts = random.Random(1), set()
        for _ in range(60):
            victim = generator.choice(files)
            sound = victim.read_bytes()
            changed = bytearray(sound)
            for at in generator.sample(places, 6):
                changed[at] = generator.choice((0, 1, 48, 128, 255))
            victim.write_bytes(changed)
            verdicts.add(status := run("opimport", "-o", "run.opa", "tree", status=None).returncode)
            if not status:
                self.assertNotIn("run.opa is", run("opreport", "-c", "run.opa").stderr)
            victim.write_bytes(sound)
        self.assertEqual(verdicts, {0, 1})
