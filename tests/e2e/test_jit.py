"""Code named by jitdumps, perf maps and libopagent, from a toy compiler and from node."""

import collections
import os
import pathlib
import re
import shutil
import struct

import opa
from harness import (BIN, NOBODY, WORKLOADS, Case, built, folded, has_run, info, line_of, need,
                     need_root, need_sampling, record, rows, run, share_of)
from jdks import package_flags, sanitizer_flags

REUSE = "load first 0 run 0 300 load second 0 run 0 200"
GENERATED = "lib-image:*.jo,anon*"
ENTRY = "10000000 b"
LOOP = bytes.fromhex("554889e548ffcf75fb5dc3")


def leaves(archive):
    stacks = folded(archive, GENERATED)
    result = collections.Counter()
    for stack, n in stacks.items():
        result[stack[-1].split(" (tgid")[0]] += 100 * n / stacks.total()
    return result


def warnings(archive):
    return run("opreport", "-l", archive).stderr


class JitCase(Case):
    def remove_side_files(self, archive):
        for pid in {row["tgid"] for row in rows("--separate=tgid", archive)}:
            pathlib.Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        for dump in self.here.glob("jit-*.dump"):
            dump.unlink()
        return archive

    def toy(self, steps, before=":", program=None, **expectations):
        """`before` is a shell command, in which $$ is the toy's pid."""
        return self.remove_side_files(record(
            "sh", "-c", f'{before} && exec "$0" "$@"', program or built("toy_jit.c"),
            *steps.split(), **expectations))


class ByTime(JitCase):
    def test_a_reused_address_is_named_by_time(self):
        with_agent = built("toy_jit.c", "-DWITH_AGENT", *sanitizer_flags(),
                           *package_flags(BIN.parent))
        for steps, program in (("dump 0", None), ("dump 0 map", None), ("buffer dump 0", None),
                               ("", with_agent)):
            with self.subTest(steps=steps):
                archive = self.toy(f"{steps} {REUSE}", program=program)
                self.assert_shares(leaves(archive), {"first": 60, "second": 40})
                self.assertEqual(set(leaves(archive)), {"first", "second"})
                self.assertNotIn("when recording", warnings(archive))
                self.assertGreater(share_of(folded(archive, GENERATED),
                                            lambda s: has_run(s, "main", "run")), 98)

    def test_names_that_come_seconds_after_their_samples(self):
        archive = self.toy("buffer dump 0 load first 0 run 0 1200 load second 0 run 0 300")
        self.assert_shares(leaves(archive), {"first": 80, "second": 20})

    def test_moved_code_and_a_growing_code_area(self):
        archive = self.toy("dump 0 load roamer 0 run 0 100 grow move 0 1 run 1 100 run 0 100")
        self.assert_shares(leaves(archive), {"roamer": 66.7, "anon": 33.3})
        self.assertEqual(len(rows("-l", archive, "lib-image:*.jo")), 1)

    def test_a_child_keeps_the_names_from_before_its_fork(self):
        for opening, slot in (("dump 0", 0), ("map", 2)):
            child = f"run 0 30 {opening} load own 1 run 1 60 run 0 30"
            archive = self.toy(f"{opening} load shared 0 load old 1 fork {len(child.split())} "
                               f"{child} run 1 60 load later {slot} run {slot} 30")
            names = collections.defaultdict(set)
            for row in rows("-l", "--separate=tgid", archive, GENERATED):
                names[row["tgid"]].add(row["symbol"].replace("[ambiguous: old | own]", "own"))
            self.assertCountEqual(names.values(), [{"old", "later"}, {"shared", "own"}])

    def test_swapped_records_are_put_in_order(self):
        toy = self.start(built("toy_jit.c"),
                         *"dump 0 load first 0 load second 0 pause run 0 60".split())
        pid = int(toy.stdout.readline())
        with open(f"jit-{pid}.dump", "r+b") as dump:
            records = dump.read()[40:]
            second = (len(records) - 1) // 2
            dump.seek(40)
            dump.write(records[second:] + records[:second])
        operf = self.start_operf("-o", "run.opa", "-p", pid)
        print(file=toy.stdin, flush=True)
        self.finish(operf)
        self.assertEqual(set(leaves("run.opa")), {"second"})

    def test_a_dump_with_very_many_entries(self):
        entry = struct.Struct("<IIQ5Q8s")
        pathlib.Path("many").write_bytes(b"".join(
            entry.pack(0, entry.size, 1 + n, 0, 0, 0x10000000 + n % 1000 * 8, 8, n, b"f%d" % n)
            for n in range(200000)))
        archive = self.toy("dump 0 append many load last 0 run 0 60")
        self.assertEqual(set(leaves(archive)), {"last"})
        self.assertLess(archive.stat().st_size, 100000)

    def test_source_and_assembly_after_the_side_files_have_gone(self):
        archive = self.toy("dump 0 load kernel 1 run 1 200")
        pathlib.Path("toy.src").write_text("enter\nloop\n")
        os.utime("toy.src", (0, 0))
        source = run("opannotate", "--source", archive, "lib-image:*.jo").stdout
        self.assertGreater(float(re.search(r"([\d.]+) .*:loop", source)[1]), 98)
        assembly = run("opannotate", "--assembly", "--source", archive, "lib-image:*.jo").stdout
        self.assertIn("0000000010000040 <kernel>:", assembly)
        hot = re.findall(r"^ *\d+ +([\d.]+) .*1000004[47]:\t(?:dec +%rdi|jne +0x10000044)",
                         assembly, re.M)
        self.assertGreater(sum(map(float, hot)), 98)
        in_loop = [naming for naming in opa.namings(archive.read_bytes())
                   if naming[1] in (0x10000044, 0x10000047)]
        self.assertEqual({(frame.name, frame.scopes) for _, _, _, frame, _ in in_loop},
                         {("kernel", (("", "toy.src", 2),))})
        self.assertIn(LOOP, [naming[4] for naming in opa.namings(archive.read_bytes())])

    def test_a_recorder_that_starts_later(self):
        with_agent = built("toy_jit.c", "-DWITH_AGENT", *sanitizer_flags(),
                           *package_flags(BIN.parent))
        for program, steps in ((with_agent, ""), (built("toy_jit.c"), "dump 0")):
            toy = self.start(program, *f"{steps} load early 0 pause run 0 150".split())
            operf = self.start_operf("-o", "run.opa", "-p", toy.stdout.readline().strip())
            print(file=toy.stdin, flush=True)
            self.finish(operf)
            self.assertEqual(set(leaves("run.opa")), {"early"})

    def test_node(self):
        need("node")
        for flag in ("--perf-prof", "--perf-basic-prof"):
            archive = self.remove_side_files(record(
                "node", flag, "--no-turbo-inlining", "--interpreted-frames-native-stack",
                WORKLOADS / "shares.js"))
            stacks = collections.Counter()
            for stack, n in folded(archive).items():
                names = [re.sub(r"^JS:(\w+) shares.js$", r"\1", frame) for frame in stack]
                if names[-1] in ("seventy", "thirty"):
                    stacks[tuple(names)] += n
            self.assertGreater(stacks.total(), 500)
            self.assertAlmostEqual(share_of(stacks, lambda s: s[-1] == "seventy"), 70, delta=6)
            self.assertGreater(
                share_of(stacks, lambda s: "outer" in s and "__libc_start_main" in s), 95)
            (row,) = rows("-l", "-g", "-i", "seventy", archive)
            self.assertEqual((row["file"], row["line"]),
                             (str(WORKLOADS / "shares.js"), line_of("shares.js", "seventy") - 1))
            if flag == "--perf-prof":
                lines = collections.Counter()
                for row in rows("-d", "-g", "-i", "*seventy*", archive):
                    lines[row["line"]] += row["samples"]
                self.assertEqual(lines.most_common(1)[0][0], line_of("shares.js", "seventy"))


class BadSideFiles(JitCase):
    def test_what_is_sound_is_used_and_the_rest_is_said(self):
        record_start = struct.Struct("<IIQ")
        for opening, junk, words in (
                ("dump 0", record_start.pack(0, 100, 1) + b"half", "cut short"),
                ("dump 0", record_start.pack(0, 0, 1) * 3, "garbled at byte"),
                ("dump 0", record_start.pack(0, 20, 1) + b"tiny", "garbled records"),
                ("map", b"10000000 b half", "cut short"),
                ("map", b"not a line\n\xff\0\n", "not START SIZE NAME"),
                ("map", b"x" * 100000, "endless line")):
            with self.subTest(junk=junk[:20]):
                pathlib.Path("junk").write_bytes(junk)
                archive = self.toy(f"{opening} load good 0 load empty 0 run 0 60 append junk")
                self.assertEqual(set(leaves(archive)), {"good"})
                self.assertIn(words, warnings(archive))
                self.assertEqual(info(archive)["complete"], "yes")

    def test_a_map_as_people_write_it(self):
        for start in (r"\r\n", r"\357\273\277", r"\357\273\277\r\n"):
            archive = self.toy("load x 0 run 0 60",
                               before=rf"printf '{start}0x10000000 0xB  caf\303\251 \033[1m; "
                                      r"b\r\n' > /tmp/perf-$$.map")
            self.assertEqual(set(leaves(archive)), {r"café \x1b[1m: b"})
            self.assertNotIn("when recording", warnings(archive))

    def test_a_map_that_is_not_the_processes_own_is_not_read(self):
        pathlib.Path("secret").write_text(f"{ENTRY} secret\n")
        cases = [("ln -s $PWD/secret /tmp/perf-$$.map", "is a link"),
                 ("ln secret /tmp/perf-$$.map", "is a link"),
                 ("mkfifo /tmp/perf-$$.map", "not a regular file"),
                 ("cp secret /tmp/perf-$$.map && touch -d yesterday /tmp/perf-$$.map", "left over")]
        if os.geteuid() == 0:
            cases.append(("install -o 65534 secret /tmp/perf-$$.map", "another user"))
        for before, words in cases:
            with self.subTest(before=before):
                archive = self.toy("load x 0 run 0 60", before=before)
                self.assertEqual(set(leaves(archive)), {"anon"})
                self.assertIn(words, warnings(archive))

    def test_a_dump_that_has_been_swapped_is_not_followed(self):
        for swap in ("ln -sf secret.dump", "mkfifo fifo && mv fifo"):
            toy = self.start(built("toy_jit.c"), *"dump 0 load secret 0 pause".split())
            shutil.move(f"jit-{int(toy.stdout.readline())}.dump", "secret.dump")
            toy = self.start(built("toy_jit.c"), *"dump 0 load own 0 pause run 0 60".split())
            pid = int(toy.stdout.readline())
            run("sh", "-c", f"{swap} jit-{pid}.dump")
            operf = self.start_operf("-o", "run.opa", "-p", pid)
            print(file=toy.stdin, flush=True)
            self.finish(operf)
            self.assertEqual(set(leaves("run.opa")), {"own" if os.geteuid() == 0 else "anon"})

    def test_root_reads_the_map_of_another_users_process(self):
        need_root()
        need_sampling()
        toy = self.start(built("toy_jit.c"), *"map load theirs 0 pause run 0 60".split(), **NOBODY)
        operf = self.start_operf("-o", "run.opa", "-p", toy.stdout.readline().strip())
        print(file=toy.stdin, flush=True)
        self.finish(operf)
        self.assertEqual(set(leaves(self.remove_side_files("run.opa"))), {"theirs"})
