"""Samples land on the right function, image and process."""

import collections
import os
import re
import shutil

import opa
from harness import (WORKLOADS, Case, built, compile_to, eventually, folded, has_run, info, need,
                     need_sampling, record, rows, run, share_of, shares, shares_archive)

KNOWN = {"sixty": 60, "thirty": 30, "ten": 10}


class Attribution(Case):
    def test_known_shares_at_the_default_rate(self):
        self.assert_shares(shares(shares_archive()), KNOWN)
        facts = info(shares_archive())
        self.assertAlmostEqual(int(facts["samples"]), 1000, delta=200)
        self.assertEqual((facts["format"], facts["lost"], facts["complete"]), ("1.3", "0", "yes"))

    def test_frequency_and_no_callgraph(self):
        archive = record(built("shares.c", "-g"), 500, options=["-F", "4000", "--no-callgraph"])
        self.assertAlmostEqual(int(info(archive)["samples"]), 2000, delta=400)
        self.assert_shares(shares(archive), KNOWN)
        self.assertEqual({len(stack) for stack in folded("--no-inlines", archive)}, {2})

    def test_every_linker_and_kind_of_program(self):
        need("ld.lld", "mold")
        for flags in (["-no-pie"], ["-static"], ["-static-pie"], ["-fuse-ld=gold"],
                      ["-fuse-ld=lld"], ["-fuse-ld=lld", "-no-pie"], ["-fuse-ld=mold"],
                      ["-Wl,--build-id=none"], ["-Wl,--section-start=.text=0x900000"]):
            with self.subTest(flags):
                stacks = folded(record(built("shares.c", *flags), 150))
                self.assertAlmostEqual(share_of(stacks, lambda s: s[1] == "_start" and has_run(
                    s, "main", "outer", "middle", "sixty")), 60, delta=8)

    def test_threads_keep_their_odd_names(self):
        archive = record(built("processes.c"), "threads", "a) b;[x 0]", "new\nline é")
        self.assert_shares(shares(archive), {"in_thread": 66.7, "in_parent": 33.3})
        self.assertGreater(shares(archive, "thread:a) b;[x 0]")["in_thread"], 95)
        self.assertEqual(len({row["tid"] for row in rows("--separate=tid", archive)}), 3)
        self.assertLess(share_of(folded(archive), lambda stack: "[truncated]" in stack), 2)

    def test_fork_and_exec_at_colliding_addresses(self):
        archive = record(built("processes.c", "-no-pie"), "fork", built("shares.c", "-no-pie"), 300)
        found = collections.Counter()
        for row in rows("-l", archive):
            found[os.path.basename(row["application"]), row["symbol"]] += row["percent"]
        self.assert_shares(found, {("processes", "in_parent"): 33.3, ("shares", "sixty"): 20,
                                   ("processes", "in_child"): 33.3})

    def test_short_processes(self):
        archive = record(built("processes.c"), "many", built("shares.c", "-g"), 10)
        self.assertLess(sum(row["percent"] for row in rows(archive)
                            if "[unknown]" in (row["image"], row["application"])), 0.5)
        self.assertGreater(shares(archive, "-x", "comm:shares")["sixty"], 50)
        self.assertEqual(info(archive)["lost-records"], "0")

    def test_plugins_at_one_address(self):
        need_sampling()
        plugins = [built("plugin.c", "-shared", "-fPIC", f"-DHOT=hot_{x}") for x in "ab"]
        done = run("operf", "-o", "run.opa", built("processes.c"), "plugins", *plugins)
        self.assertEqual(len(set(done.stdout.split())), 1, "the address was not reused")
        self.assert_shares(shares("run.opa", "lib-image:plugin"), {"hot_a": 75, "hot_b": 25})

    def test_a_program_that_deletes_itself(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            program = shutil.copy(built("processes.c", *flags), self.here / "a b (c);d,é")
            self.assertGreater(shares(record(program, "vanish"))["in_parent"], 90)

    def test_programs_deleted_as_soon_as_they_end(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            script = f"for n in 1 2 3 4; do cp {built('shares.c', *flags)} $n; ./$n 40; rm $n; done"
            self.assertAlmostEqual(shares(record("sh", "-c", script), "-x", "comm:?")["sixty"], 60,
                                   delta=10)

    def test_names_from_a_very_large_table(self):
        padding = (f"void padding_{'x' * 3000}_{n}(void) {{}}" for n in range(1000))
        (self.here / "large.c").write_text('#include "shares.c"\n' + "\n".join(padding))
        long_name = "sixty" * 200
        archive = record(compile_to("large", self.here / "large.c", f"-Dsixty={long_name}"), 300)
        self.assert_shares(shares(archive), {long_name: 60, "thirty": 30}, points=5)

    def test_a_program_replaced_between_runs(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            first = built("shares.c", *flags)
            second = built("shares.c", "-Dsixty=renamed", "-O1", *flags)
            operf = self.start_operf("-o", "run.opa", "sh", "-c", f"cp {first} p && ./p 400 && "
                                     f"read line; cp {second} p && ./p 400")
            # What is overwritten in place before the recorder has read it is gone.
            eventually(lambda: " ten\n" in run("opreport", "-l", "run.opa", status=None).stdout)
            self.finish(operf)
            self.assert_shares(shares("run.opa", "-x", "comm:p"), {"sixty": 30, "renamed": 30})

    def test_stripped_code_is_not_given_to_its_neighbour(self):
        plugin = compile_to("plugin.so", "plugin.c", "-shared", "-fPIC", "-fno-toplevel-reorder")
        address = int(re.search(r"(\w+) t plugin_hot", run("nm", plugin).stdout)[1], 16)
        run("strip", plugin)
        found = shares(record(built("processes.c"), "plugins", plugin, plugin))
        self.assertGreater(found[f"[unnamed:plugin.so+{address:#x}]"], 85)
        self.assertEqual(found["plugin_idle"], 0)

    def test_the_kernel_is_named_but_not_located(self):
        need_sampling("in the kernel")
        archive = record(built("stacks.c"), "syscall")
        with open("/proc/kallsyms") as file:
            names = {line.split()[2] for line in file}
        frames = {frame for sample in opa.read(archive.read_bytes()) for frame in sample.stack
                  if frame.image.path == "/proc/kallsyms"}
        self.assertGreater(len(frames), 3)
        self.assertLessEqual({frame.name for frame in frames}, names)
        self.assertLess(max(frame.offset for frame in frames), 1 << 30)
        stacks = folded("--no-inlines", archive, "lib-image:kallsyms")
        self.assertGreater(share_of(stacks, lambda s: has_run(s, "main", "make_system_calls")), 90)

    def test_cxx_rust_and_stripped_go(self):
        name = "shop::Basket<string>::weigh(vector<string> const&, int)"
        archive = record(built("templates.cc", "-g", compiler="g++"))
        self.assertGreater(shares("-D", "smart", archive)[name], 90)
        raw = rows("-l", archive)[0]
        self.assertEqual(raw["symbol"], run("c++filt", raw["raw_symbol"]).stdout.strip())
        need("rustc", "go")
        run("rustc", "-O", "-o", "rust", WORKLOADS / "spin.rs")
        self.assertGreater(shares(record("./rust"))["spin::kitchen::stir"], 80)
        run("go", "build", "-ldflags=-s -w", "-o", "go", WORKLOADS / "spin.go",
            env=dict(os.environ, GOCACHE=str(self.here / "cache"), GOFLAGS="", GOPROXY="off"))
        self.assertGreater(share_of(folded(record("./go")), lambda s: s[1:6] == (
            "runtime.goexit", "runtime.main", "main.main", "main.cook", "main.stir")), 80)


class Elsewhere(Case):
    REPORTS = (["opreport"], ["opreport", "-l", "-w"], ["opreport", "-c", "--no-inlines"],
               ["opexport", "--format=folded", "--no-inlines"])

    def reports(self, archive, *extra):
        return [run(*command, *extra, archive).stdout for command in self.REPORTS]

    def test_same_reports_with_none_of_the_binaries(self):
        program = compile_to("program", "shares.c", "-g")
        archive = record(program, 200)
        here = self.reports(archive)
        program.unlink()
        os.mkdir("empty")
        self.assertEqual(self.reports(shutil.copy(archive, "copy.opa"), "--root=empty"), here)
        self.assertIn("sixty", here[1])

    def test_a_rebuilt_binary_is_never_used(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            program = compile_to("program", "shares.c", "-s", *flags)
            archive = record(program, 100)
            before, built_at = self.reports(archive), program.stat().st_mtime_ns
            compile_to(program, "shares.c", "-g", "-Dsixty=impostor", "-O1", *flags)
            os.utime(program, ns=(built_at, built_at))
            self.assertEqual(self.reports(archive), before)
            done = run("opreport", "-l", "-g", archive)
            self.assertEqual(done.stderr.count(str(program)), 1)
            self.assertIn("not the build that was recorded", done.stderr)
            self.assertNotIn("shares.c", done.stdout)

    def test_the_specification_is_enough_to_read_an_archive(self):
        archive = record(built("processes.c"), "fork", built("shares.c", "-g"), 1000)
        samples = list(opa.read(archive.read_bytes()))

        def own_names(stack):
            return tuple(name for name in stack if name in ("main", "outer", "sixty", "in_child"))

        theirs = collections.Counter(
            (s.process, own_names(frame.name for frame in s.stack)) for s in samples)
        ours = collections.Counter()
        for stack, count in folded("--no-inlines", archive).items():
            ours[stack[0], own_names(stack[1:])] += count
        self.assertEqual(theirs, ours)
        early = sum(sample.time < 400_000_000 for sample in samples)
        self.assertEqual(sum(folded(archive, "time:0-0.4").values()), early)
        self.assertAlmostEqual(max(sample.time for sample in samples) / 1e9,
                               float(info(archive)["seconds"]), delta=0.3)
        self.assertLess(max(sample.cpu for sample in samples), os.cpu_count())
