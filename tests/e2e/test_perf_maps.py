"""Addresses that are named twice, by files with no times."""

import pathlib

from harness import built, eventually
from test_jit import ENTRY, JitCase, leaves

BOTH = "[ambiguous: first | second]"


def has_open(process, suffix):
    """Descriptors come and go while they are listed."""
    try:
        return any(str(fd.readlink()).endswith(suffix)
                   for fd in pathlib.Path(f"/proc/{process.pid}/fd").iterdir())
    except FileNotFoundError:
        return False


class Reuse(JitCase):
    def watch(self, before, after):
        """The toy takes the second steps once the recorder has found its map."""
        toy = self.start(built("toy_jit.c"), *f"{before} pause {after}".split())
        pid = int(toy.stdout.readline())
        operf = self.start_operf("-o", "run.opa", "-p", pid)
        eventually(lambda: has_open(operf, f"perf-{pid}.map"))
        print(file=toy.stdin, flush=True)
        self.finish(operf)
        return leaves(self.remove_side_files("run.opa"))

    def assert_never_above(self, shares, **truth):
        self.assertLessEqual(set(shares), {*truth, BOTH})
        for name, share in truth.items():
            self.assertLess(shares[name], share + 3, shares)

    def test_each_name_gets_the_samples_of_its_time(self):
        for again in ("", "map"):
            with self.subTest(written_anew=again):
                shares = self.watch("map load first 0",
                                    f"run 0 600 {again} load second 0 run 0 400")
                self.assert_never_above(shares, first=60, second=40)
                self.assertLess(shares[BOTH], 25)

    def test_a_last_name_that_hardly_ran_gets_hardly_anything(self):
        shares = self.watch("map load first 0", "run 0 600 load second 0 run 0 1")
        self.assert_never_above(shares, first=100, second=0)
        self.assertGreater(shares["first"], 60)

    def test_lines_that_were_written_together_do_not_say_who_ran(self):
        steps = "load first 0 run 0 100 load second 0 run 0 100"
        self.assertEqual(set(leaves(self.toy(f"buffer map {steps}"))), {BOTH})
        self.assertEqual(set(self.watch("map load first 0 load second 0", "run 0 100")), {BOTH})
        archive = self.toy("load x 0 run 0 100",
                           before=rf"printf '{ENTRY} first\n{ENTRY} second\n' > /tmp/perf-$$.map")
        self.assertEqual(set(leaves(archive)), {BOTH})

    def test_one_name_that_is_repeated_is_not_ambiguous(self):
        archive = self.toy("buffer map load same 0 run 0 40 load same 0 run 0 40")
        self.assertEqual(set(leaves(archive)), {"same"})

    def test_a_dump_without_usable_times_is_treated_alike(self):
        for opening in ("dump 1", "timeless dump 0"):
            shares = leaves(self.toy(f"{opening} load first 0 run 0 120 load second 0 run 0 80"))
            self.assert_never_above(shares, first=62, second=42)
