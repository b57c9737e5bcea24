"""opgprof, judged by what GNU gprof makes of its file."""

import pathlib
import os
import re

import opa
from harness import (Case, built, compile_to, folded, functions_of, image_of, nameless_frame,
                     record, rows, run, shares_archive)
from profiles import IDLE, MAIN, SUM, samples


def flat_profile(program):
    """Seconds and calls by function."""
    text = run("gprof", "-b", "-p", program, "gmon.out").stdout
    found = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(?:(\d+) +[\d.]+ +[\d.]+ +)?(\S+)$",
                       text, re.M)
    return {name: (float(seconds), int(calls or 0)) for seconds, calls, name in found}


class Gprof(Case):
    def invent(self, program, weights_by_address):
        image = image_of(program)
        opa.write(self.here / "run.opa", [
            opa.Sample((nameless_frame(image, address),), weight=weight)
            for address, weight in weights_by_address])
        return run("opgprof", "run.opa")

    def test_seconds_and_arcs_of_a_pie(self):
        self.assertEqual(run("opgprof", shares_archive()).stdout, "")
        flat = flat_profile(built("shares.c", "-g"))
        for name, seconds in (("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)):
            self.assertAlmostEqual(flat[name][0], seconds, delta=0.15 * seconds + 0.01)
        block = rows("-c", "--no-inlines", "-i", "sixty", shares_archive())
        arc, = (row["samples"] for row in block if row["relation"] == "caller")
        self.assertEqual(flat["sixty"][1], arc)
        run("opgprof", "-t", "20", shares_archive())
        self.assertEqual(flat_profile(built("shares.c", "-g"))["ten"][0], 0)

    def test_a_library(self):
        plugins = [built("plugin.c", "-shared", "-fPIC", f"-DHOT=hot_{x}") for x in "ab"]
        archive = record(built("processes.c"), "plugins", *plugins)
        self.assert_refused("specify exactly one binary", "opgprof", archive, "lib-image:plugin")
        run("opgprof", archive, plugins[0])
        self.assertAlmostEqual(flat_profile(plugins[0])["hot_a"][0], 0.6, delta=0.1)

    def test_a_32_bit_program(self):
        program = built("bare.c", "-m32", "-nostdlib", "-static", "-fno-pie", "-Wl,-e,begin")
        archive = record(program)
        run("opgprof", archive)
        for row in rows("-l", "-i", "three,one", archive):
            self.assertAlmostEqual(flat_profile(program)[row["symbol"]][0], row["samples"] / 1000,
                                   delta=0.02)
            beneath = sum(folded(archive, f"focus:{row['symbol']}").values())
            self.assertEqual(flat_profile(program)[row["symbol"]][1], beneath)
        self.assertGreater(flat_profile(program)["three"][0], flat_profile(program)["one"][0])

    def test_only_an_image_that_gprof_can_read_is_suggested(self):
        java = opa.Frame(opa.Image("100.jo", kind=opa.ANONYMOUS), "", 0, 0, 16)
        opa.write(self.here / "run.opa", samples(9, MAIN, java) + samples(3, MAIN, SUM))
        self.assert_refused("use opreport -c", "opgprof", "run.opa")
        kernel = opa.Frame(opa.Image("/proc/kallsyms", kind=2), "read", 0, 32, 16)
        opa.write(self.here / "run.opa", samples(3, MAIN, SUM) + samples(9, MAIN, kernel))
        self.assert_refused(f"lib-image:{os.path.basename(SUM.image.path)}", "opgprof", "run.opa")

    def test_a_wrapper_is_not_taken_for_the_program(self):
        opa.write(self.here / "run.opa", samples(1, IDLE) + samples(9, MAIN, SUM))
        self.assert_refused("specify exactly one binary", "opgprof", "run.opa")

    def test_every_byte_stays_in_its_function(self):
        program = built("stacks.c", "-Os", "-fno-ipa-sra", "-fno-partial-inlining")
        functions = {name: place for name, place in functions_of(program).items() if place[1] > 2}
        self.assertTrue(any(start % 2 for start, _ in functions.values()))
        self.invent(program, [(start + at, 10**8) for start, size in functions.values()
                              for at in range(size)])
        self.assertEqual({name: round(10 * seconds) for name, (seconds, _) in
                          flat_profile(program).items()},
                         {name: size for name, (_, size) in functions.items()})

    def test_a_bin_does_not_overflow(self):
        program = built("shares.c", "-g")
        self.invent(program, [(functions_of(program)["ten"][0], 10**6)] * 70000)
        self.assertEqual(flat_profile(program), {"ten": (70.0, 0)})

    def test_code_that_gprof_cannot_name_goes_to_no_neighbour(self):
        pathlib.Path("clones.c").write_text("""
            __attribute__((used)) static void work(void) {}
            void idle(void) {}
            static void part(void) __asm__("work.part.0");
            static void lone(void) __asm__("lone.isra.0");
            __attribute__((used)) static void part(void) {}
            __attribute__((used)) static void lone(void) {}
            int main(void) { return 0; }
        """)
        program = compile_to("program", self.here / "clones.c", "-O0")
        functions = functions_of(program)
        done = self.invent(program, [(functions[name][0], 10**9)
                                     for name in ("work.part.0", "lone.isra.0")])
        self.assertEqual(flat_profile(program), {"work": (1.0, 0)})
        self.assertIn("lone.isra.0", done.stderr)
