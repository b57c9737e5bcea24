"""Intrinsics, exceptions, virtual threads, names and sources; also on JDK 8 and 11, if present."""

import functools
import os
import pathlib
import re
import shutil
import struct
import zipfile

from harness import (BIN, SCRATCH, WORKLOADS, Case, count, folded, line_of, need_root, only, record,
                     run, share_of)
from jdks import agent_file, all_jdks, java_for_agents, on_each_jdk, on_old_jdks_too

CUT = "[truncated]"
SOURCE = WORKLOADS / "java8" / "Corners.java"
THREAD = "http-nio-8080-exec-ä€"


@functools.cache
def classes():
    run(all_jdks()[0].javac, "--release", "8", "-g", "-d", SCRATCH / "corners", SOURCE)
    return SCRATCH / "corners"


@functools.cache
def corners(jdk):
    """Recorded after a pause, so that its own lifetime differs from the recording's."""
    return record("sh", "-c", 'sleep 0.7; exec "$@"', "sh", jdk.java, "-cp", classes(), "Corners",
                  "search", "checksum", "throwing", "named")


class Stacks(Case):
    @on_old_jdks_too
    def test_searches_and_exceptions_cut_no_stacks(self, jdk):
        stacks = folded(corners(jdk), "thread:main")
        for name in ("search", "throwing"):
            self.assertGreater(count(stacks, f"Corners.{name}"), 200)
        self.assertLess(share_of(stacks, lambda stack: CUT in stack), 1.5, only(stacks, CUT))

    @on_old_jdks_too
    def test_an_intrinsic_has_its_own_name(self, jdk):
        stacks = only(folded(corners(jdk)), "Corners.checksum")
        self.assertGreater(share_of(stacks, lambda stack: "updateBytesCRC32" in stack), 40)

    def test_a_virtual_threads_callers_come_from_the_heap(self):
        need_root()
        jdk = all_jdks()[-1]
        if jdk.version < 21:
            self.skipTest("no JDK has virtual threads")
        stacks = only(folded(record(jdk.java, "-cp", classes(), "Corners", "virtual")),
                      "Corners.pauseAndBurn", "Corners.burn")
        whole = {stack: n for stack, n in stacks.items() if CUT not in stack}
        self.assertGreater(sum(whole.values()), 0.9 * sum(stacks.values()))
        for stack in whole:
            for name in ("java.lang.VirtualThread.runContinuation", "java.lang.VirtualThread.run",
                         "Corners.repeat", "Corners.pauseAndBurn"):
                self.assertEqual(stack.count(name), 1, stack)
        self.assertAlmostEqual(share_of(whole, lambda s: "Corners.large" in s), 75, delta=10)


class Names(Case):
    @on_old_jdks_too
    def test_a_thread_has_its_whole_name(self, jdk):
        self.assertGreater(count(folded(corners(jdk), f"thread:{THREAD}"), "Corners.burn"), 200)

    @on_old_jdks_too
    def test_counters_have_the_main_class_and_its_own_lifetime(self, jdk):
        heading = run("opreport", "--counters", corners(jdk)).stdout.splitlines()[0]
        seconds = float(re.fullmatch(r"# JVM \d+ \(Corners\), totals from its start to (.*) s",
                                     heading)[1])
        recorded = float(run("opreport", "--counters", "--format=csv", corners(jdk))
                         .stdout.splitlines()[1].split(",")[3])
        self.assertTrue(2.9 < seconds < recorded - 0.6, (seconds, recorded))

    @on_old_jdks_too
    def test_mtrace_counts_and_is_found_by_its_name(self, jdk):
        libraries = agent_file("libmtrace.so").parents[1]
        self.assertTrue(libraries.is_relative_to(BIN.parent))
        said = run(*java_for_agents(jdk), "-Xbootclasspath/a:mtrace.jar",
                   "-agentlib:mtrace=include=Corners", "-cp", classes(), "Corners", "named",
                   env=dict(os.environ, LD_LIBRARY_PATH=str(libraries))).stdout
        self.assertRegex(said, r"Method named \(\)V 1 calls 1 returns")

    @on_each_jdk
    def test_the_manuals_flags_for_a_perf_map_work(self, jdk):
        manual = (WORKLOADS.parents[1] / "docs" / "java.md").read_text()
        flags = re.search(r"`([^`]*DumpPerfMapAtExit)`", manual)[1].split()
        java = self.start(jdk.java, *flags, "-version")
        self.finish(java)
        pathlib.Path(f"/tmp/perf-{java.pid}.map").unlink()


def with_source_map(class_file, text):
    """Adds the attribute, which is the last part of a class file, as a second compiler would."""
    data, at, number = class_file.read_bytes().replace(b"Corners.java", b"Corners__.kt"), 10, 1
    (constants,) = struct.unpack_from(">H", data, 8)
    sizes = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 18: 4}
    while number < constants:
        tag = data[at]
        at += 1 + (sizes.get(tag) or 2 + struct.unpack_from(">H", data, at + 1)[0])
        number += 2 if tag in (5, 6) else 1
    end = at + 8 + 2 * struct.unpack_from(">H", data, at + 6)[0]
    for _ in ("fields", "methods"):
        end += 2
        for _ in range(struct.unpack_from(">H", data, end - 2)[0]):
            end += 8
            for _ in range(struct.unpack_from(">H", data, end - 2)[0]):
                end += 6 + struct.unpack_from(">I", data, end + 2)[0]
    name = b"SourceDebugExtension"
    class_file.write_bytes(
        data[:8] + struct.pack(">H", constants + 1) + data[10:at] + struct.pack(">BH", 1, len(name))
        + name + data[at:end] + struct.pack(">H", struct.unpack_from(">H", data, end)[0] + 1)
        + data[end + 2:] + struct.pack(">HI", constants, len(text)) + text)


class Sources(Case):
    def annotated(self, *options):
        return run("opannotate", "-s", *options, corners(all_jdks()[-1]), "lib-image:*.jo").stdout

    def test_a_tree_of_modules_and_a_jar_of_sources(self):
        module = self.here / "tree" / "core" / "src" / "main" / "java"
        module.mkdir(parents=True)
        shutil.copy(SOURCE, module)
        (self.here / "jars").mkdir()
        with zipfile.ZipFile("jars/core-1.0-sources.jar", "w", zipfile.ZIP_DEFLATED) as jar:
            jar.write(SOURCE, SOURCE.name)
        hot = r"\d :.*line: burn"
        self.assertNotRegex(self.annotated(), hot)
        for place in ("tree", "jars", "jars/core-1.0-sources.jar"):
            self.assertRegex(self.annotated("-d", place), hot)
        (self.here / "jars" / "core-1.0-sources.jar").write_bytes(b"PK")
        self.assertIn("no readable zip", run("opannotate", "-s", "-d", "jars",
                                             corners(all_jdks()[-1])).stderr)

    def test_the_jdks_own(self):
        jdks = [jdk for jdk in all_jdks() if (jdk.home / "lib" / "src.zip").exists()]
        if not jdks:
            self.skipTest("no JDK has its src.zip")
        source = run("opannotate", "-s", "--include-file=*/java/lang/String*.java",
                     corners(jdks[-1])).stdout
        self.assertRegex(source, r"\d :.*indexOf")

    def test_kotlins_inlined_lines_are_in_their_own_file(self):
        shutil.copytree(classes(), "classes")
        line = line_of("java8/Corners.java", "burn")
        with_source_map(self.here / "classes" / "Corners.class", (
            f"SMAP\nCorners__.kt\nKotlin\n*S Kotlin\n*F\n+ 1 Corners__.kt\nCorners\n"
            f"+ 2 Mix.kt\nutil/MixKt\n*L\n1#1,{line - 2}:1\n2#2,2:{line - 1}\n*E\n").encode())
        (self.here / "Mix.kt").write_text("inline fun burn() { // Corners\n  loop\n  multiply\n}\n")
        for class_path in ("classes", shutil.move(shutil.make_archive("app", "zip", "classes"),
                                                  "app.jar")):
            archive = record(all_jdks()[0].java, "-cp", class_path, "Corners", "named")
            source = run("opannotate", "-s", "-d", ".", archive, "focus:Corners.burn").stdout
            shares = re.findall(r"([\d.]+) :  (?:loop|multiply)", source)
            self.assertGreater(sum(map(float, shares)), 80, source)
