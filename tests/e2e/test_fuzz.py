"""A short run of each fuzz target, on mutations that are always the same. See docs/trust.md."""

import shutil
import sys

from harness import BIN, TOP, Case, run

sys.path.append(str(TOP / "tests" / "fuzz"))
import seeds  # noqa: E402

RUNS = {"archive": 300, "class_file": 5000, "command": 2000, "hotspot": 1000, "hsperfdata": 3000,
        "jitdump": 5000, "line_header": 3000, "oprofile": 2000, "perf_data": 300, "perf_map": 2000,
        "python": 2000, "smap": 2000, "specification": 2000, "unwind": 500,
        "v8": 2000, "zip": 2000}


def fuzz(name, runs, paths):
    """Returns how many of the seeds, and of their mutations, came through to a result."""
    program = BIN.parents[1] / "tests" / "fuzz" / f"fuzz_{name}"
    try:
        return tuple(map(int, run(program, runs, "last", *paths).stdout.split()))
    except AssertionError as failure:
        kept = shutil.copy("last", f"{program}.failed")
        raise AssertionError(f"the input is in {kept}") from failure


class Targets(Case):
    def test_seeds_are_sound_and_their_mutations_are_survived(self):
        for name, runs in RUNS.items():
            with self.subTest(name):
                paths = seeds.write(name, self.here / name)
                sound, reached = fuzz(name, runs, paths)
                self.assertEqual(sound, len(paths))
                self.assertTrue(runs / 20 < reached < runs, reached)

    def test_what_once_broke_a_target_is_refused(self):
        for name in (name for name in RUNS if hasattr(seeds, f"{name}_findings")):
            self.assertEqual(fuzz(name, 0, seeds.write(f"{name}_findings", self.here)), (0, 0))
