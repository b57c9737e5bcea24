"""Each write, rename and sync fails in turn. Earlier data survives, and the tool says so."""

import itertools
import os
import pathlib
import re
import shutil

import opa
import perf_data as pd
from harness import Case, built, functions_of, image_of, info, nameless_frame, need_sampling, run
from profiles import shop

PLACE = pathlib.Path("place")


def files():
    return {str(path.relative_to(PLACE)): path.read_bytes()
            for path in PLACE.rglob("*") if path.is_file()}


class Failures(Case):
    def setUp(self):
        super().setUp()
        self.current = opa.write(self.here / "current.opa", shop()).read_bytes()
        self.previous = opa.write(self.here / "previous.opa", shop()[:9]).read_bytes()

    def run_failing(self, earlier, command, call, number, later):
        shutil.rmtree(PLACE, ignore_errors=True)
        for name, contents in earlier.items():
            (PLACE / name).parent.mkdir(parents=True, exist_ok=True)
            (PLACE / name).write_bytes(contents)
        return run(*command, status=(0, 1, 2), env={
            **os.environ, "LD_PRELOAD": built("failing.c", "-shared", "-fPIC"),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            "FAIL_CALL": call, "FAIL_AT": str(number), **({"FAIL_LATER": "1"} if later else {})})

    def each_failure(self, earlier, *command, kinds=("write", "rename", "sync")):
        """Yields whether later calls failed too, what the tool said, and the files after it."""
        seen = set()
        # Each kind is numbered by itself, since the number of writes varies from run to run.
        # Only a rename is undone by more calls, which can fail in their turn.
        for call, later in (("write", False), ("fwrite", False), ("sync", False),
                            ("rename", False), ("rename", True)):
            for number in itertools.count(1):
                done = self.run_failing(earlier, command, call, number, later)
                if f"injected: {call}" not in done.stderr:
                    self.assertEqual(done.returncode, 0, done.stderr)
                    break
                seen.add(call)
                self.assertNotEqual(done.returncode, 0, done.stderr)
                self.assertRegex(done.stderr, r"place.*No space left on device")
                yield later, done.stderr, files()
        self.assertEqual(seen, set(kinds))

    def assert_all_or_nothing(self, *command):
        earlier = {"out.opa": self.current, "out.opa.old": self.previous}
        for later, said, after in self.each_failure(earlier, *command):
            if not later or "is now" not in said:
                self.assertEqual(after, earlier, said)
                continue
            # It could not be undone either.
            self.assertEqual(after[re.search(r"is now place/(\S+)", said)[1]], self.current)
            self.assertEqual(after["out.opa.old"], self.previous)

    def test_a_bundle(self):
        self.assert_all_or_nothing("oparchive", "-o", "place/out.opa", "current.opa")

    def test_an_import(self):
        event = pd.Event()
        pathlib.Path("perf.data").write_bytes(pd.pipe_form([event], [event.sample(1, 1)]))
        self.assert_all_or_nothing("opimport", "-o", "place/out.opa", "perf.data")

    def test_a_tree_keeps_its_binaries_and_sessions(self):
        program = built("shares.c", "-g")
        frame = nameless_frame(image_of(program), functions_of(program)["sixty"][0])
        command = ("oparchive", "-o", PLACE, opa.write(self.here / "a.opa", [opa.Sample((frame,))]))
        run(*command)
        earlier = files()
        for later, said, after in self.each_failure(earlier, *command,
                                                    kinds=("write", "fwrite", "rename", "sync")):
            self.assertLessEqual(set(earlier.values()), set(after.values()), said)
            self.assertTrue(later or after == earlier, said)

    def test_a_recording_in_place_of_another(self):
        need_sampling()
        for option, name, old in (("-oplace/out.opa", "out.opa", "out.opa.old"),
                                  ("-dplace", "samples/current.opa", "samples/previous.opa")):
            for _, said, after in self.each_failure({name: self.current, old: self.previous},
                                                    "operf", option, "true"):
                self.assertIn(self.current, after.values(), said)
                # The one before gives way only to a recording that has begun under its name.
                self.assertIn(after[old], (self.previous, self.current), said)
                if after[old] == self.current:
                    self.assertIn("recording has stopped", said)
                if other := re.search(r"recording to (\S+)", said):
                    self.assertTrue(os.path.exists(other[1]), said)

    def test_appending(self):
        need_sampling()
        for _, said, after in self.each_failure({"out.opa": self.current}, "operf", "--append",
                                                "-oplace/out.opa", "true", kinds=("write", "sync")):
            self.assertTrue(after.pop("out.opa").startswith(self.current) and not after, said)
            self.assertGreaterEqual(int(info("place/out.opa")["samples"]), len(shop()))

    def test_rotation(self):
        need_sampling()
        command = ("operf", "--rotate=0.1", "--duration=0.11", "-oplace/run", "-p",
                   self.start("cat").pid)
        PLACE.mkdir()
        run(*command)
        earlier = files()
        for later, said, after in self.each_failure(earlier, *command):
            self.assertLessEqual(earlier.items(), after.items(), said)
            # Only the archive that was being written can be short.
            for name in sorted(name for name in after.keys() - earlier if "run-" in name)[:-1]:
                self.assertEqual(info(PLACE / name)["complete"], "yes")
