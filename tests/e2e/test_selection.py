"""Profile specifications, which mean the same in every tool."""

import os
import pathlib
import shutil

import opa
from harness import Case, folded, rows, run
from profiles import APP, DRAW, IDLE, LOAD, MAIN, SUM, TOOL, frame, samples


def total(*words):
    return sum(row["samples"] for row in rows(*words))


class Selection(Case):
    def setUp(self):
        super().setUp()
        # The counts are powers of two, so a total says which groups were selected.
        opa.write(self.here / "run.opa", (
            samples(1, MAIN, LOAD, time=500_000_000)
            + samples(2, MAIN, DRAW, SUM, tid=101, thread="worker 1", cpu=1, time=1_000_000_000)
            + samples(4, IDLE, pid=200, tid=200, process="tool", time=1_500_000_000)
            + samples(8, IDLE, SUM, application=TOOL, pid=200, tid=200, process="tool", event=1,
                      weight=10, time=3_000_000_000)
        ), events=(opa.CPU_CLOCK, opa.Event("cycles", 10, "cycles", 0x41)))

    def test_each_tag(self):
        for words, expected in {
            "image:/srv/bin/shop": 3, "image:shop,tool": 15, "image:*/t*": 12,
            "lib-image:*sum*": 10,
            "image-exclude:tool": 3, "image-exclude:libsum.so": 5, "lib-image-exclude:tool": 11,
            "*libsum*": 10, "shop": 3, "shop libsum.so": 11, "image:tool lib-image:libsum.so": 8,
            "event:cycles": 8, "event:CPU-Clock": 7, "event:CPU_CLK_UNHALTED": 8, "count:10": 8,
            "unit-mask:0x41": 8, "unit-mask:0,65": 15, "cpu:1": 2, "cpu:all": 15, "tgid:100": 3,
            "tid:101,200": 14, "comm:to*": 12, "thread:worker*": 2, "host:test*": 15,
            "time:0-1": 1, "time:1-3": 6, "time:1.5-": 12, "time:-0.6": 1, "focus:draw": 2,
            "focus:main ignore:sum": 1, "ignore:ma*,nothing": 12, "COMM:tool": 12,
        }.items():
            self.assertEqual(total("run.opa", *words.split()), expected, words)

    def test_every_tool_selects_alike(self):
        self.assertEqual(sum(folded("run.opa", "tid:101").values()), 2)
        for tool in (["opreport"], ["opannotate", "-s"], ["opgprof"],
                     ["opexport", "--format=folded"]):
            self.assert_refused('unknown tag "imgae:"', *tool, "run.opa", "imgae:shop")
            done = self.assert_refused("too strict", *tool, "run.opa", "comm:nope")
            self.assertIn("comm:demo,tool", done.stderr)
            self.assertIn("event:cpu-clock,cycles", done.stderr)
            self.assertIn(APP.path, done.stderr)
            if tool != ["opreport"]:
                self.assert_refused("differential profiles not allowed", *tool, "{}", "{}")

    def test_bad_words_are_named(self):
        for words, message in {
            "cpu:one": "cpu:one", "time:3-1": "time:3-1", "time:2": "FROM-TO", "tid:": "no value",
            "cpu:1 cpu:1": "twice", "{ cpu:1 }": "invalid profile", "{cpu:1} {}": "invalid profile",
            "{} {} {}": "invalid profile", "focus:nope": "too strict", "time:9-": "time:0-3.000",
        }.items():
            self.assert_refused(message, "opreport", "-l", "run.opa", *words.split())

    def test_a_file_is_resolved_to_its_real_path(self):
        pathlib.Path("real").write_bytes(b"\x7fELF")
        os.symlink("real", "link")
        image = opa.Image(str(self.here / "real"))
        opa.write(self.here / "two.opa", samples(1, frame(image, "f", 0)) + samples(2, LOAD))
        self.assertEqual([total("two.opa", word) for word in ("./link", "image:link")], [1, 1])

    def test_archives_and_sessions_add_up(self):
        os.makedirs("oprofile_data/samples")
        os.makedirs("tree/var/lib/oprofile/samples")
        for name in ("a b.OPA", "no-suffix", "tree/var/lib/oprofile/samples/current.opa"):
            opa.write(self.here / name, samples(15, LOAD), start=len(name))
        opa.write(self.here / "oprofile_data/samples/current.opa", samples(16, LOAD), host="other")
        opa.write(self.here / "oprofile_data/samples/kept.opa", samples(32, LOAD))
        self.assertEqual(total("archive:run.opa", "a b.OPA", "no-suffix", "archive:tree"), 60)
        for words, expected in {
            "": 16, "session:kept": 32, "session:current,kept": 48, "session:./run": 15,
            "session:current,kept session-exclude:current": 32,
            "session:current,kept host:other": 16,
        }.items():
            self.assertEqual(total(*words.split()), expected, words)
        shutil.copy("run.opa", "oprofile_data/samples/moved")
        self.assertEqual(total("session:moved"), 15)
        pathlib.Path("perf.data").write_bytes(b"PERFILE2" * 9)
        self.assert_refused("it is a perf.data file", "opreport", "perf.data")
        self.assert_refused("the sessions there are: current kept", "opreport", "session:lost")

    def test_frame_filters_warn_if_there_are_no_stacks(self):
        opa.write(self.here / "flat.opa", samples(1, LOAD, root=3))
        self.assertIn("without call graphs", run("opreport", "flat.opa", "ignore:main").stderr)
        self.assert_refused("without call graphs", "opreport", "flat.opa", "focus:main")

    def test_no_samples_at_all(self):
        opa.write(self.here / "none.opa", [])
        self.assert_refused("holds 0 samples in 0 ms at a period of 1000000",
                            "opreport", "none.opa")
        os.mkdir("oprofile_data")
        self.assertIn("No sample found", run("opreport", status=1).stderr)
