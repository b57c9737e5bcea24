"""What a newcomer sees first: the summary, folded and fitted trees, and the hot lines."""

import os
import re
import shlex

import opa
from harness import Case, built, compile_to, line_of, record, rows, run, shares_archive
from profiles import APP, DRAW, LOAD, MAIN, SUM, WALK, frame, samples, shop
from terminal import Terminal, columns_of

# std::vector<std::vector<int> >::push_back(std::vector<int> const&), and one with no brackets.
TEMPLATE = frame(APP, "_ZNSt6vectorIS_IiSaIiEESaIS1_EE9push_backERKS1_", 0x1400)
LONG = frame(APP, "長い" * 200, 0x1500)
DEEP = [frame(APP, f"level{n}", 0x1600 + 0x40 * n) for n in range(30)]


def crowded():
    return samples(50, MAIN, TEMPLATE) + samples(60, MAIN, LONG) + [
        opa.Sample((MAIN, *DEEP[:depth + 1])) for depth in range(30) for _ in range(10)]


class Summary(Case):
    def test_its_figures(self):
        cut = samples(50, LOAD, root=opa.CUT)
        archive = opa.write(self.here / "my run.opa", shop() + cut, losses=[(0, 250)],
                            command="./shop --open")
        said = run("opreport", "--summary", archive.name).stdout
        for part in (r"on testhost: ./shop --open\n250 samples of cpu-clock, 0.25 s of CPU time",
                     r"Trust: complete, 50.0% lost, 20.0% cut stacks\n",
                     r"Function\n 60.0%  load +80.0%  main\n 20.0%  sum +76.0%  load\n",
                     r"No source lines", r"Hottest path: main 80% > load 56%\n"):
            self.assertRegex(said, part)
        run(*shlex.split(re.search(r"Next: (.*)", said)[1]))

    def test_it_fits_one_screen(self):
        archive = opa.write(self.here / "run.opa", crowded(), command="x" * 500)
        for size in ((24, 80), (50, 160), (24, 50)):
            lines = Terminal(self, "opreport", "--summary", archive.name,
                             size=size).output().splitlines()
            report = [line for line in lines if not line.startswith("opreport:")]
            self.assertLessEqual(max(map(columns_of, report)), size[1])
            self.assertLess(sum(columns_of(line) // (size[1] + 1) + 1 for line in lines), size[0])
            self.assertRegex("\n".join(lines), r"push_back(?!\()")

    def test_a_real_program(self):
        said = run("opreport", "--summary", shares_archive()).stdout
        line = line_of("shares.c", "sixty")
        self.assertRegex(said, rf"Hottest lines\n +[56]\d\.\d%  shares.c:{line} ")
        self.assertRegex(said, r"path: main > outer > middle > sixty [56]\d%\nNext: opannotate /")

    def test_operf_points_to_it(self):
        record("true")
        for options in ([], ["-o", "my run.opa"], ["--rotate=9", "-o", "part.opa"]):
            said = run("operf", *options, built("shares.c"), 50).stderr
            self.assertIn("sixty", run("sh", "-c", re.search(r"next: (.*)", said)[1]).stdout)

    def test_one_note_says_what_would_name_a_row(self):
        program = compile_to("bare", "shares.c", "-s")
        self.assertEqual(run("opreport", "-l", record(program, 100)).stderr.count(
            "unnamed rows of bare, install a debug package, or use --debuginfod"), 1)
        self.assertNotIn("unnamed rows", run("opreport", "-l", shares_archive()).stderr)
        if os.path.exists("/var/lib/dpkg/info/gzip.list"):
            archive = record("sh", "-c", "head -c 8000000 /dev/urandom | gzip >/dev/null")
            self.assertIn("the package gzip-dbgsym", run("opreport", "-l", archive, "gzip").stderr)


class Trees(Case):
    def test_folding(self):
        archive = opa.write(self.here / "run.opa", samples(3, MAIN, LOAD, WALK, WALK, WALK)
                            + samples(2, MAIN, LOAD, WALK, DRAW, WALK, SUM))
        self.assertEqual([(row["depth"], row["symbol"], row["samples"], row["self_samples"])
                          for row in rows("--fold", archive)],
                         [(0, "main", 5, 0), (1, "load", 5, 0), (2, "walk", 5, 3),
                          (3, "sum", 2, 2)])
        self.assertRegex(run("opreport", "--tree", "--fold", "-n", archive).stdout,
                         r"\A5 +100.000 +3 +60.0000 +shop +main > load > walk \[recursive\]\n"
                         r"2 +40.0000 +2 +40.0000 +libsum.so {18}sum\n\Z")

    def test_on_a_terminal_it_fits(self):
        archive = opa.write(self.here / "run.opa", crowded())
        for options, width in (([], 80), (["--fold"], 60), (["--bottom-up", "-g", "-w"], 10)):
            said = Terminal(self, "sh", "-c", f"opreport --tree {' '.join(options)} {archive} 2>&-",
                            size=(24, width)).output()
            self.assertLessEqual(max(map(columns_of, said.splitlines())), width)
            if width > 10:
                self.assertRegex(said, r" 12.20%  12.20% +std::vector::push_back\n")
                self.assertRegex(said, r"  2.44%   2.44% .* level29\n")


class HotLines(Case):
    def test_hottest_first(self):
        found = re.findall(r"^ *\d+ +([\d.]+)  shares.c:(\d+) +(\w+) +SPIN_MS",
                           run("opannotate", shares_archive()).stdout, re.M)
        self.assertEqual([(int(line), name) for _, line, name in found],
                         [(line_of("shares.c", "sixty"), "sixty"),
                          (line_of("shares.c", "thirty"), "thirty"), (int(found[2][1]), "ten")])
        self.assertAlmostEqual(float(found[0][0]), 60, delta=6)
        said = run("opannotate", "-t", "45", "--context=2", shares_archive()).stdout
        self.assertIn("static void sixty", said)
        self.assertNotIn("thirty", said)
