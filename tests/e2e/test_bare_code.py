"""Stacks through code whose unwind rules are missing, odd, or kept in an unusual place."""

import re

from harness import (WITHOUT_BPF, WORKLOADS, Case, built, compile_to, count, folded, need,
                     need_sampling, only, record, rows, run, share_of)

CUT = "[truncated]"


class BareCode(Case):
    def assert_whole(self, archive, *frames, percent=98):
        stacks = folded("--no-inlines", archive, "ignore:[[]unsampled]")
        self.assertGreater(share_of(stacks, lambda stack: CUT not in stack), percent, stacks)
        self.assertGreater(count(stacks, *frames), 50, stacks)
        return stacks

    def test_hand_written_frames(self):
        need_sampling()
        for wrapper in (("env",), WITHOUT_BPF):
            run(*wrapper, "operf", "-o", "run.opa", built("odd_frames.c"))
            for inner in (("frame_in_r11", "spares_r11"), ("frame_in_red_zone",),
                          ("long_and_bare",)):
                self.assert_whole("run.opa", "main", "caller", *inner)

    def test_musl(self):
        shared, static = (built("no_rules.c", *flags, compiler="musl-gcc")
                          for flags in ((), ("-static",)))
        for program, mode in ((shared, "main"), (shared, "signal"), (static, "thread")):
            with self.subTest(mode):
                stacks = self.assert_whole(record(program, mode), "work", "sort_and_copy")
                self.assertEqual(share_of(only(stacks, "compare"), lambda s: "work" in s), 100)
                if mode == "signal":
                    self.assertEqual(share_of(only(stacks, "handle"), lambda s: "main" in s), 100)

    def test_a_fiber_and_a_spawned_child_start_at_their_entry(self):
        program = built("no_rules.c")
        self.assert_whole(record(program, "fiber"), "in_fiber", "work")
        self.assert_whole(record(program, "spawn"), "main", "spawn", percent=99)

    def test_a_debug_frame_that_zstd_has_compressed(self):
        """Its function never returns, so the code alone would not lead to its caller."""
        (self.here / "ends.c").write_text(
            "#include <stdlib.h>\n#include <time.h>\n"
            "__attribute__((noinline)) void ends(void) { volatile char room[200];\n"
            " while (clock() < 200000) for (int i = 0; i < 100000; i++) room[i % 200]++;\n"
            " exit(0); }\nint main(void) { ends(); }\n"
            + "".join(f"int filler{n}(int i) {{ return rand() + i; }}\n" for n in range(100)))
        compile_to("plain", self.here / "ends.c", "-g", "-fno-asynchronous-unwind-tables")
        run("objcopy", "--compress-debug-sections=zstd", "plain", "packed")
        self.assertRegex(run("readelf", "-SW", "packed").stdout, r"\.debug_frame .* C ")
        self.assert_whole(record("./packed"), "main", "ends")

    def test_a_jitdumps_unwinding_records_follow_the_code_at_an_address(self):
        self.assert_whole(record(built("frameless_jit.c")), "main", "enter", "generated")

    def test_code_in_an_assembly_has_the_dumps_names_and_its_callers(self):
        program = built("frameless_jit.c", "-fno-omit-frame-pointer")
        self.assert_whole(record(program, self.here / "Shop.dll"), "main", "enter", "generated")


class Names(Case):
    def hottest(self, symbol, *flags):
        source = self.here / "named.c"
        source.write_text(f'#include "spin.h"\n'
                          f'const char version[] = VERSION;\n'
                          f'__attribute__((noinline)) void hot(void) __asm__("{symbol}");\n'
                          "void hot(void) { for (volatile int i = 0; i < 100000000; i++); }\n"
                          "int main(void) { hot(); }\n")
        return rows("-l", record(compile_to("named", source, *flags)))[0]["symbol"]

    def test_d_and_ada_read_as_cxxfilt_prints_them(self):
        need("c++filt")
        many_references = ("_D3std9algorithm9iteration__T9MapResultS1m4mainFZ9__lambda5TSQCh5range"
                           "__T4iotaTiTiZQkFiiZ6ResultZQCq4saveMFNaNbNdNiNfZSQEnQEmQEf__TQDySQDrQDs"
                           "FZQDqTQDjZQEs")
        for style, symbol, version in (("dlang", "_D4shop4Cart5totalMFiZd", ""),
                                       ("dlang", many_references, ""),
                                       ("gnat", "shop__cart__total", "GNAT Version: 12")):
            expected = run("c++filt", "-s", style, symbol).stdout.strip()
            self.assertNotEqual(expected, symbol)
            self.assertEqual(self.hottest(symbol, f'-DVERSION="{version}"'), expected)
        self.assertEqual(self.hottest("uv__io_poll", '-DVERSION=""'), "uv__io_poll")


class Vouching(Case):
    def test_names_that_rest_on_the_users_word_say_so(self):
        need("perf")
        need_sampling()
        program = compile_to("shares", "shares.c", "-Wl,--build-id=none")
        run("perf", "record", "-B", "-N", "-e", "cpu-clock", "-o", "perf.data", program, 200)
        (self.here / "copies").mkdir()
        program.rename("copies/shares")
        said = run("opimport", "-o", "plain.opa", "-p", "copies", "perf.data").stderr
        self.assertIn("--trust-binaries", said + run("opreport", "-l", "plain.opa").stderr)
        run("opimport", "-o", "run.opa", "--trust-binaries", "-p", "copies", "perf.data")
        self.assertIn("rest on opimport --trust-binaries", run("opreport", "-l", "run.opa").stderr)
        functions = re.findall(r"(\w+)\(", (WORKLOADS / "shares.c").read_text() +
                               (WORKLOADS / "spin.h").read_text())
        self.assertIn(rows("-l", "run.opa")[0]["symbol"].split(".")[0], functions)
