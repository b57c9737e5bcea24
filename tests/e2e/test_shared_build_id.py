"""Builds that were given one build-id lend each other neither names nor lines."""

import os
import shutil

from harness import Case, compile_to, eventually, record, rows, run

SOURCE = """#include "spin.h"
%s
KEPT void %s(void) { SPIN_ROUNDS(%d); }
int main(void) { %s(); return 0; }
"""


class SharedBuildId(Case):
    def build(self, program, function, rounds=30000000, gap=""):
        (self.here / "work.c").write_text(SOURCE % (gap, function, rounds, function))
        compile_to("new", self.here / "work.c", "-g", "-Wl,--build-id=0x" + "5a" * 20)
        os.rename("new", program)
        return self.here / program

    def lines(self, *archives):
        return {row["symbol"]: row["line"] for row in rows("-l", "-g", "-i", "one,two", *archives)}

    def test_a_rebuild_lends_no_lines(self):
        archive = record(self.build("program", "one"))
        self.assertEqual(self.lines(archive), {"one": 3})
        run("strip", "-o", "stripped", "program")
        for change in ({"rounds": 30000001}, {"gap": "\n\n"}):
            self.build("program", "one", **change)
            self.assertFalse(self.lines(archive)["one"])
            self.assertIn("though it has its build-id", run("opreport", "-l", archive).stderr)
        shutil.copy("stripped", "program")
        self.assertNotIn("build-id", run("opreport", "-l", archive).stderr)

    def test_two_recordings_keep_their_names_and_a_bundle_mixes_no_lines(self):
        old = record(self.build("program", "one"))
        new = record(self.build("program", "two", 30000001, "\n\n"))
        found = self.lines(old, new)
        self.assertEqual((bool(found["one"]), found["two"]), (False, 5))
        run("oparchive", "-o", "bundle.opa", old, new)
        self.assertFalse(self.lines("bundle.opa")["one"])

    def test_a_rebuild_during_the_recording(self):
        self.build("program", "one")
        self.build("next", "two", 30000001)
        operf = self.start_operf("-o", "run.opa", "sh", "-c",
                                 "./program; read a; mv next program; ./program")
        eventually(lambda: " one\n" in run("opreport", "-l", "run.opa", status=None).stdout)
        self.finish(operf)
        self.assertEqual(set(self.lines("run.opa")), {"one", "two"})
