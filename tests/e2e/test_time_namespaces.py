"""The target, the recorder or both have clocks that are ahead of the kernel's, or behind it."""

import time
import unittest

from harness import BIN, built, info, need, need_sampling, run
from jdks import package_flags, sanitizer_flags
from test_jit import JitCase, leaves, warnings

REUSE = "load first 0 run 0 180 load second 0 run 0 120".split()
AHEAD = 100000
# A clock may not go below zero.
BEHIND = -int(time.monotonic() / 2)


def shifted(seconds):
    return ("unshare", "--time", "--fork", f"--monotonic={seconds}", f"--boottime={seconds}"
            ) if seconds else ()


class TimeNamespaces(JitCase):
    def setUp(self):
        super().setUp()
        need("unshare")
        need_sampling()
        if run(*shifted(AHEAD), "true", status=None).returncode:
            raise unittest.SkipTest("a time namespace cannot be made")

    def record(self, recorder, target, *command):
        run(*shifted(recorder), "operf", "-o", "run.opa", *shifted(target), *command)
        return self.remove_side_files("run.opa")

    def test_code_is_named_by_time(self):
        plain = (built("toy_jit.c"), "dump", 0)
        with_agent = (built("toy_jit.c", "-DWITH_AGENT", *sanitizer_flags(),
                            *package_flags(BIN.parent)),)
        for recorder, target, toy in ((0, AHEAD, plain), (0, BEHIND, plain), (0, 5, with_agent),
                                      (AHEAD, 0, plain), (BEHIND, AHEAD, plain)):
            with self.subTest(recorder=recorder, target=target):
                archive = self.record(recorder, target, *toy, *REUSE)
                self.assert_shares(leaves(archive), {"first": 60, "second": 40}, points=5)
                self.assertNotIn("when recording", warnings(archive))

    def test_a_perf_map_is_still_known_to_be_the_processes_own(self):
        for recorder in (AHEAD, BEHIND):
            archive = self.record(recorder, 0, built("toy_jit.c"), *"map load f 0 run 0 60".split())
            self.assertEqual(set(leaves(archive)), {"f"})

    def test_rotation_goes_by_elapsed_time(self):
        for recorder in (AHEAD, BEHIND):
            directory = self.here / str(abs(recorder))
            directory.mkdir()
            start = time.monotonic()
            run(*shifted(recorder), "operf", "--rotate", 1, "-o", directory / "run.opa",
                built("shares.c", "-g"), 1600)
            elapsed = time.monotonic() - start
            archives = sorted(directory.glob("*.opa"))
            self.assertTrue(2 <= len(archives) <= elapsed + 1, archives)
            self.assertGreater(int(info(archives[0])["samples"]), 0)
