"""opexport, judged by go tool pprof, Python's JSON parser and the patterns of flame graph tools."""

import collections
import gzip
import json
import os
import pathlib
import pty
import re
import signal
import subprocess

import opa
from harness import (TIMEOUT, TOP, Case, built, folded, functions_of, image_of, line_of,
                     nameless_frame, need, run)
from profiles import APP, DRAW, LOAD, MAIN, SUM, frame, samples, shop

START = 1798224802123456789
FAULTS = opa.Event("page-faults", 10, "events")
# As stored, and as exported.
ODD_NAMES = {'a"b\\c': 'a"b\\c', "x;y": "x;y", "new\nline\t": "new\\x0aline\\x09",
             b"bad\xff\xc0\x80": "bad\\xff\\xc0\\x80", "é😀": "é😀",
             "\u2028": "\\xe2\\x80\\xa8", "step 2": "step 2", "v\u00a01.5": "v\u00a01.5"}


class Export(Case):
    def write(self, invented, name="run.opa", **facts):
        return opa.write(self.here / name, invented, **facts)

    def write_odd_names(self):
        return self.write([opa.Sample((MAIN, frame(APP, name, 0x1100 + 0x40 * i)), process=name,
                                      thread=name) for i, name in enumerate(ODD_NAMES)],
                          host=b"h\xff\"")

    def write_two_events(self):
        return self.write(samples(3, MAIN, LOAD) + samples(2, MAIN, DRAW, event=1, weight=10),
                          events=(opa.CPU_CLOCK, FAULTS))


class Pprof(Export):
    def export(self, *arguments):
        need("go")
        return run("opexport", "--format=pprof", "-o", "run.pb.gz", *arguments)

    def pprof(self, *options):
        home = {"HOME": str(self.here), "PPROF_TMPDIR": str(self.here), "TZ": "UTC"}
        return run("go", "tool", "pprof", "-symbolize=none", *options, "run.pb.gz",
                   env=os.environ | home).stdout

    def top(self, *options):
        """Own and total values by function."""
        text = self.pprof("-top", "-nodefraction=0", *options)
        found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.M)
        return {name: (int(own), int(total)) for own, total, name in found}

    def test_values_times_and_mappings(self):
        last = samples(1, MAIN, SUM, time=5 * 10**9, weight=202000000)
        self.export(self.write(shop() + last, start=START))
        self.assertEqual(self.top("-sample_index=samples"), {
            "main": (0, 201), "load": (100, 140), "sum": (51, 51), "draw(int)": (30, 40),
            "walk": (20, 20)})
        self.assertEqual(self.top("-unit=ms")["sum"], (252, 252))
        raw = self.pprof("-raw")
        for text in ("PeriodType: cpu-clock nanoseconds\nPeriod: 2000000\n",
                     "Time: 2026-12-25 18:53:22.123456789 +0000 UTC\nDuration: 5s\n",
                     "samples/count cpu-clock/nanoseconds[dflt]\n",
                     f"Mappings\n1: 0x401000/0x402000/0x1000 /srv/bin/shop {'01' * 20} [FN]\n",
                     f" /usr/lib/libsum.so {'02' * 20} [FN]\n"):
            self.assertIn(text, raw)
        self.assertRegex(raw, r"0x401204 M=1 draw\(int\) :0 s=0\(_Z4drawi\)")

    def test_labels_keep_hosts_and_threads_apart(self):
        one = self.write(samples(3, LOAD, tid=7, thread="io") + samples(2, LOAD), host="a")
        other = self.write(samples(4, LOAD, pid=0, tid=0, process="idle"), "b.opa", host="b")
        self.export(one, other)
        tags = {key: {value: int(count) for count, value in re.findall(r"(\d+)\.0 .*: (.*)", body)}
                for key, body in re.findall(r"(\w+): Total.*\n((?:.+\n)+)",
                                            self.pprof("-tags", "-sample_index=samples"))}
        self.assertEqual(tags, {
            "host": {"a": 5, "b": 4}, "process": {"demo": 5, "idle": 4}, "pid": {"100": 5, "0": 4},
            "thread": {"io": 3, "demo": 6}, "tid": {"7": 3, "100": 2, "0": 4}})
        self.assertEqual(self.top("-sample_index=samples", "-tagfocus=tid=7"), {"load": (3, 3)})

    def test_each_event_has_its_own_values(self):
        self.export(self.write_two_events())
        self.assertEqual(self.top("-unit=ms"), {"load": (3, 3), "main": (0, 3)})
        self.assertEqual(self.top("-sample_index=page-faults"),
                         {"draw(int)": (20, 20), "main": (0, 20)})
        self.assertEqual(self.top("-sample_index=samples", "-tagfocus=event=faults"),
                         {"draw(int)": (2, 2), "main": (0, 2)})

    def test_lines_and_inlined_frames_are_those_of_addr2line(self):
        program = built("inlines.c", "-g")
        start, size = functions_of(program)["container"]
        addresses = range(start, start + size, 3)
        image = image_of(program)
        archive = self.write([opa.Sample((nameless_frame(image, at),)) for at in addresses])
        self.export(archive)
        raw = self.pprof("-raw")
        exported = {int(address, 16): re.findall(r"(\w+) (\S+:\d+) s=", lines) for address, lines in
                    re.findall(r"(0x\w+) M=1 (.*\n(?: {13}.*\n)*)", raw)}
        told = run("addr2line", "-afie", program, *map(hex, addresses)).stdout
        self.assertEqual(exported, {
            int(address, 16): re.findall(r"(\w+)\n(\S+:\d+)", lines) for address, lines in
            re.findall(r"(0x\w+)\n((?:\w+\n\S+:.*\n)+)", told)})
        self.assertRegex(raw, rf"core \S+ s={line_of('inlines.c', 'core') - 2}\b")
        self.export("--no-inlines", archive)
        self.assertEqual(list(self.top()), ["container"])

    def test_twins_cut_stacks_and_losses(self):
        twin = frame(APP, "load", 0x1500)
        self.export(self.write(samples(2, MAIN, LOAD, twin) + samples(1, DRAW, root=opa.CUT),
                               losses=[(0, 7)]))
        self.assertEqual(self.top("-sample_index=samples"), {
            "main": (0, 2), "load [0x401100]": (0, 2), "load [0x401500]": (2, 2),
            "[truncated]": (0, 1), "draw(int)": (1, 1)})
        comments = self.pprof("-comments")
        self.assertIn("7 samples (70.00%) were lost", comments)
        self.assertIn("1 of 3 stacks (33.33%) are cut", comments)

    def test_any_name_is_valid_text(self):
        self.export(self.write_odd_names())
        self.assertEqual(set(self.top()), {"main", *ODD_NAMES.values()})
        self.assertNotIn(b"bad\xff", gzip.decompress(pathlib.Path("run.pb.gz").read_bytes()))

    def test_java_and_an_empty_selection(self):
        archive = TOP / "tests" / "archives" / "format-1.1.opa"
        self.export("--root=.", archive)
        own = collections.Counter()
        for stack, count in folded("--root=.", archive).items():
            own[stack[-1]] += count
        top = self.top("-sample_index=samples")
        self.assertEqual({re.sub(r" \((partial-)?inline\)", "", name): value
                          for name, (value, _) in top.items() if value}, own)
        self.export("-i", "absent", archive)
        self.assertIn("Samples:", self.pprof("-raw"))

    def test_it_is_not_written_to_a_terminal(self):
        controller, terminal = pty.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, terminal)
        done = subprocess.run(["opexport", "--format=pprof", self.write(shop())], stdout=terminal,
                              stderr=subprocess.PIPE, timeout=TIMEOUT)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"name a file with -o", done.stderr)


class Rows(Export):
    def rows(self, *arguments):
        text = run("opexport", "--format=jsonl", *arguments).raw.decode()
        return [json.loads(line) for line in text.splitlines()]

    def test_every_field(self):
        first = self.write(samples(1, MAIN, DRAW, time=900000000, cpu=3, tid=101, thread="ui"),
                           start=START, host="a")
        second = self.write(samples(1, SUM, root=opa.CUT, cpu=-1, pid=5, process="x", weight=7),
                            "b.opa", host="b")
        self.assertEqual(self.rows(first, second), [
            {"time": 1798224803, "nanoseconds": 23456789, "host": "a", "process": "demo",
             "pid": 100, "thread": "ui", "tid": 101, "cpu": 3, "event": "cpu-clock",
             "weight": 1000000, "stack": ["main", "draw(int)"]},
            {"time": 0, "nanoseconds": 0, "host": "b", "process": "x", "pid": 5, "thread": "demo",
             "tid": 100, "cpu": -1, "event": "cpu-clock", "weight": 7,
             "stack": ["[truncated]", "sum"]}])

    def test_stacks_are_those_of_folded(self):
        java = TOP / "tests" / "archives" / "format-1.1.opa"
        archive = self.write(shop() + samples(2, LOAD, frame(APP, "load", 0x1500)))
        for arguments in ([archive], [archive, "focus:sum"], [archive, "-e", "load"], [java],
                          [java, "--no-inlines"]):
            self.assertEqual(collections.Counter((row["process"], *row["stack"])
                                                 for row in self.rows("--root=.", *arguments)),
                             folded("--root=.", *arguments))

    def test_all_events(self):
        found = self.rows(self.write_two_events())
        self.assertEqual([(row["event"], row["weight"]) for row in found],
                         [("cpu-clock", 1000000)] * 3 + [("page-faults", 10)] * 2)
        masked = self.write(samples(1, LOAD), events=[opa.Event("l2", 5, "events", 0x41)])
        self.assertEqual(self.rows(masked)[0]["event"], "l2:0x41")

    def test_any_name_is_valid_text(self):
        self.assertEqual([(row["host"], row["process"], row["thread"], row["stack"])
                          for row in self.rows(self.write_odd_names())],
                         [('h\\xff"', name, name, ["main", name]) for name in ODD_NAMES.values()])


class Folded(Export):
    def test_any_name_leaves_one_count_on_its_line(self):
        lines = run("opexport", "--format=folded", self.write_odd_names()).raw.decode().splitlines()
        leaves = set()
        for line in lines:
            stack = re.fullmatch(r"(.*) 1", line)[1]
            self.assertNotRegex(stack, r"\s\d+(\.\d*)?$")
            _, _, leaf = stack.split(";")
            leaves.add(leaf)
        self.assertEqual(len(leaves), len(ODD_NAMES))
        self.assertLess({"x:y", "step 2_", "é😀"}, leaves)


class FailedWrites(Export):
    def test_a_full_disk(self):
        archive = self.write(shop() * 10)
        for name in ("folded", "pprof", "jsonl"):
            said = self.assert_refused("cannot write /dev/full: No space left", "opexport",
                                       f"--format={name}", "-o", "/dev/full", archive).stderr
            self.assertNotIn("incomplete", said)

    def test_a_dash_is_standard_output(self):
        archive = TOP / "tests" / "archives" / "format-1.2.opa"
        for command in (["opexport", "--format=folded"], ["opreport", "-l"]):
            self.assertIn("container", run(*command, "-o", "-", archive).stdout)
        self.assertFalse(os.path.exists("-"))

    def test_a_closed_pipe_is_an_error_where_it_is_no_signal(self):
        exporter = self.start("opexport", "--format=jsonl", self.write(shop() * 10),
                              preexec_fn=lambda: signal.signal(signal.SIGPIPE, signal.SIG_IGN))
        exporter.stdout.readline()
        exporter.stdout.close()
        self.assertEqual(exporter.wait(TIMEOUT), 1)
        self.assertIn("cannot write the output: Broken pipe", exporter.stderr.read())
