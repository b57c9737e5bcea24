"""The lines of jitdumps, whose addresses some runtimes shift for perf inject."""

import collections
import os

from harness import WORKLOADS, line_of, need, record, rows, run
from test_jit import JitCase


def line_shares(archive):
    found = rows("-d", "-g", archive, "lib-image:*.jo")
    shares = collections.Counter()
    for row in found:
        shares[row["line"]] += 100 * row["samples"] / sum(row["samples"] for row in found)
    return shares


class Lines(JitCase):
    def test_the_shift_is_found_from_where_the_lines_lie(self):
        for shift in (0, 64, 128):
            archive = self.toy(f"shift {shift} dump 0 load loop 0 run 0 60")
            self.assertGreater(line_shares(archive)[2], 90, shift)

    def test_a_dump_that_contradicts_itself_gives_names_but_no_lines(self):
        archive = self.toy("dump 0 load a 0 run 0 60 shift 64 load b 1 run 1 60")
        self.assertEqual({(row["symbol"], row["line"] or 0)
                          for row in rows("-d", "-g", archive, "lib-image:*.jo")},
                         {("a", 0), ("b", 0)})
        self.assertIn("shifted for perf inject", run("opreport", archive).stderr)

    def test_llvm(self):
        need("clang", "lli")
        run("clang", "-O0", "-g", "-S", "-emit-llvm", "-o", "loop.ll", WORKLOADS / "jit_loop.c")
        archive = record("lli", "-jit-kind=mcjit", "loop.ll",
                         env={**os.environ, "JITDUMPDIR": str(self.here)})
        self.assertGreater(line_shares(archive)[line_of("jit_loop.c", "loop")], 95)
