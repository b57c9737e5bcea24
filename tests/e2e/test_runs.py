"""What counts as one run, and what a comparison divides by, on invented recordings."""

import json
import random
import re
import shutil

import opa
from harness import TOP, Case, folded, need, rows, run
from profiles import APP, DRAW, LOAD, SUM, WALK, samples

SECOND = 10**9
RECORDER, COMMAND, ID, SERIES, OFFSET, TARGET = 2, 7, 17, 18, 19, 20
DURATION, STOP = 2, 5
ENDED, CLOCK, ROTATION = 1, 2, 3
OLD_START = 1790000000 * SECOND + 123456789
UNSAMPLED = opa.Frame(opa.Image("[unsampled]", kind=opa.UNSAMPLED), "[unsampled]", 0, 1, 0)
CYCLES = opa.Event("cycles", 0, "cycles", 0, 1000)


def spread(count, *stack, **fields):
    """Evenly over a second."""
    return [opa.Sample(stack, time=(2 * i + 1) * SECOND // (2 * count), **fields)
            for i in range(count)]


def unsampled(count):
    return samples(count, UNSAMPLED, application=APP, cpu=-1, tid=0)


class RunCase(Case):
    def write(self, name, *contents, **options):
        return opa.write(self.here / f"{name}.opa", *contents, **options)

    def compare(self, old, new, *options):
        report = json.loads(run("opreport", "--compare", "--format=json", *options,
                                "{", *old, "}", "{", *new, "}").stdout)
        return report["per"], {row["symbol"]: row for row in report["rows"]}

    def cost(self, side, *options):
        """The basis, and the milliseconds of load."""
        per, listed = self.compare(side, side, *options)
        return per, round(listed["load"]["new_cost"] / 1e6)


class Series(RunCase):
    def old_series(self, name, command, counts, start=OLD_START):
        """As format 1.2 had it: parts of a second, of which the last is half as long."""
        lengths = [SECOND] * (len(counts) - 1) + [SECOND // 2 + 1]
        return [self.write(f"{name}{i}", [s for s in spread(count, LOAD) if s.time < length],
                           start=start + i * SECOND + 700 * (i % 2),
                           more_facts={RECORDER: "opkit 0.1.0", COMMAND: command},
                           outcome={DURATION: length})
                for i, (count, length) in enumerate(zip(counts, lengths))]

    def test_an_old_series_is_one_run(self):
        parts = self.old_series("a", "./shop", [100, 200, 400, 800])
        run("oparchive", "-o", "all.opa", *parts)
        for side in (parts, parts[::-1], ["all.opa"]):
            self.assertEqual(self.cost(side), ("run", 1100))
            self.assertEqual(rows("-l", *side, "time:1.5-2.5")[0]["samples"], 300)
        self.assertEqual(self.cost([parts[0], parts[2]]), ("second", 250))
        self.assertEqual(rows("-l", parts[0], parts[2], "time:2-")[0]["samples"], 400)
        again = self.old_series("b", "./shop", [100, 400], start=OLD_START + 3502 * 10**6)
        self.assertEqual(self.cost(parts + again), ("run", 700))

    def test_an_old_attach_is_compared_by_the_second(self):
        parts = self.old_series("a", "operf -p 100 --rotate 1", [100, 100, 100])
        self.assertEqual(self.cost(parts), ("second", 100))
        self.assertEqual(self.cost(parts, "--per=run"), ("run", 250))

    def test_seconds_are_those_that_are_covered_and_selected(self):
        contents = ([], spread(100, LOAD), spread(300, LOAD) + spread(50, DRAW, process="x"))
        parts = [self.write(i, part, outcome={DURATION: SECOND, STOP: ROTATION},
                            more_facts={ID: 5 + i, SERIES: 5, OFFSET: i * SECOND, TARGET: 2},
                            records=opa.tagged(11, {2: SECOND // 2}) if i == 0 else b"")
                 for i, part in enumerate(contents)]
        self.assertEqual(self.cost(parts), ("second", 160))
        for word, ms in (("comm:demo", 160), ("time:1.5-2.5", 200), ("time:1-1.2,2.2-3", 260)):
            self.assertEqual(self.cost([*parts, word]), ("second", ms), word)
            run("oparchive", "-o", "cut.opa", *parts, word)
            self.assertEqual(self.cost(["cut.opa"]), ("second", ms), word)

    def test_per_second_needs_durations(self):
        timeless = self.write("a", samples(5, LOAD))
        self.assert_refused("has no duration", "opreport", "--compare", "--per=second",
                            "{", timeless, "}", "{", timeless, "}")
        self.assert_refused("run, second", "opreport", "--per=hour", timeless)


class Copies(RunCase):
    def test_a_recording_counts_once(self):
        one = self.write("one", spread(100, LOAD) + samples(7, DRAW) + samples(3, SUM),
                         losses=[(0, 4)], outcome={DURATION: SECOND})
        other = self.write("other", spread(10, LOAD), outcome={DURATION: SECOND})
        shutil.copy(one, "copy.opa")
        run("oparchive", "-o", "both.opa", one, other)
        run("oparchive", "-o", "hidden.opa", "--redact", one)
        run("oparchive", "-o", "early.opa", one, "time:-0.6")
        run("oparchive", "-o", "late.opa", one, "time:0.4-")
        run("oparchive", "-o", "again.opa", "late.opa", "early.opa", other)
        for side in ([one, one, "copy.opa", other], ["both.opa", one, other], ["again.opa"],
                     [one, "hidden.opa", "both.opa"], ["late.opa", other, "early.opa"]):
            report = json.loads(run("opreport", "--format=json", *side).stdout)
            self.assertEqual((report["samples"], report["lost"]), (120, 4), side)
            self.assertEqual(run("opexport", "--format=jsonl", *side).stdout.count("\n"), 120)
            self.assertEqual(self.cost(side), ("run", 55))
            self.assertEqual(self.cost(side, "--per=second"), ("second", 55))
        self.assertIn("counted once", run("opreport", one, "copy.opa").stderr)
        self.assertNotIn("counted once", run("opreport", "-l", "{", one, "}", "{", one, "}").stderr)

    def test_call_counts_count_once(self):
        one = self.write("one", samples(1, LOAD),
                         records=opa.tagged(6, {1: 1, 2: 100, 6: {1: "m", 2: 7, 3: 7}}))
        run("oparchive", "-o", "bundle.opa", one)
        self.assertEqual([row["calls"] for row in rows("--calls", one, "bundle.opa")], [7])

    def test_two_events_of_one_name_stay_apart(self):
        both = self.write("both", samples(10, LOAD) + samples(5, LOAD, event=1, weight=2000000),
                          events=[opa.CPU_CLOCK, opa.Event("cpu-clock", 2000000)])
        for words in ([], ["-m", "all"]):
            self.assertEqual([(row["event"], row["weight"]) for row in rows("-l", *words, both)],
                             [("cpu-clock#1", 10**7), ("cpu-clock#2", 10**7)])
        self.assert_refused("'event:cpu-clock#2'", "opexport", "--format=folded", both)
        for word in ("event:cpu-clock#2", "count:2000000"):
            self.assertEqual(folded(both, word), {("demo", "load"): 5})


class OldBundles(RunCase):
    def test_one_whose_samples_cover_part_of_its_time_has_no_cost_per_second(self):
        sliced = TOP / "tests" / "archives" / "format-1.2-slice.opa"
        self.assert_refused("cost per second is unknown", "opreport", "--fail-above=5",
                            "--per=second", "{", sliced, "}", "{", sliced, "}")
        run("opreport", "--fail-above=5", "--per=run", "{", sliced, "}", "{", sliced, "}")


class Weights(RunCase):
    def test_counts_follow_weight(self):
        archive = self.write("a", samples(200, DRAW, weight=10) + samples(100, LOAD, weight=1980),
                             events=[CYCLES])
        self.assertEqual(folded(archive), {("demo", "draw(int)"): 200, ("demo", "load"): 19800})
        counts = re.findall(r"<symbol .*?<count[^>]*>\s*(\d+)", run("opreport", "-Xl", archive)
                            .stdout, re.S)
        self.assertEqual(sorted(map(int, counts)), [3, 297])

    def test_light_samples_that_move_together_are_no_change(self):
        steady = samples(200, LOAD, weight=400)
        old, new, worse = (
            self.write(name, steady + samples(count, DRAW, weight=10), events=[CYCLES])
            for name, count in (("old", 20), ("new", 120), ("worse", 3000)))
        run("opreport", "--fail-above=5", "{", old, "}", "{", new, "}")
        self.assertIn("draw", run("opreport", "--fail-above=5", "{", old, "}", "{", worse, "}",
                                  status=2).stderr)

    def test_light_samples_add_no_seconds_to_gprof(self):
        need("gprof")
        light, heavy = samples(3000, DRAW, weight=5), samples(500, LOAD, weight=3000000)
        archive = self.write("a", light + heavy, events=[CYCLES])
        run("opgprof", archive)
        (self.here / "symbols").write_text("401100 T load\n401200 T draw\n401300 T end\n")
        flat = run("gprof", "-bp", "-S", "symbols", shutil.which("true"), "gmon.out").stdout
        self.assertEqual(re.search(r"^ *\S+ +\S+ +(\S+) +load$", flat, re.M)[1], "0.50")

    def invent(self, name, dice, factor=1):
        """Many light samples, and three functions of a few heavy ones each."""
        heavy = [opa.Sample((frame,), weight=int(dice.expovariate(1e-6)) + 1)
                 for frame, mean in ((LOAD, 60 * factor), (DRAW, 60), (SUM, 60))
                 for _ in range(sum(dice.random() < 0.05 for _ in range(20 * mean)))]
        return self.write(name, heavy + samples(1500, WALK, weight=1), events=[CYCLES])

    def test_the_noise_test_knows_each_rows_weights(self):
        dice = random.Random(14)

        def fails(factor):
            return run("opreport", "--fail-above=5", "{", self.invent("old", dice), "}",
                       "{", self.invent("new", dice, factor), "}", status=(0, 2)).returncode == 2

        self.assertLessEqual(sum(fails(1) for _ in range(60)), 3)
        self.assertGreaterEqual(sum(fails(3) for _ in range(10)), 9)


class Unsampled(RunCase):
    def test_time_that_moves_to_or_from_it_is_no_change(self):
        hidden = self.write("hidden", samples(1000, LOAD) + unsampled(1000))
        seen = self.write("seen", samples(2000, LOAD))
        grown = self.write("grown", samples(1000, LOAD) + unsampled(2000))
        for old, new in ((hidden, seen), (seen, hidden)):
            self.assertEqual({row["verdict"] for row in self.compare([old], [new])[1].values()},
                             {"noise"})
        self.assertEqual(self.compare([hidden], [grown])[1]["[unsampled]"]["verdict"], "slower")

    def test_a_selection_says_that_it_leaves_it_out(self):
        archive = self.write("a", samples(30, LOAD) + unsampled(15) + samples(5, DRAW, pid=7))
        for word in ("focus:load", "lib-image:shop", "tid:100", "cpu:0"):
            self.assertIn("leaves out [unsampled] of 50.00%",
                          run("opreport", "-l", archive, "tgid:100", word).stderr)
        for words in ([], ["tgid:7"]):
            self.assertNotIn("leaves out", run("opreport", "-l", archive, *words).stderr)

    def test_it_has_no_cpu(self):
        archive = self.write("a", samples(3, LOAD) + samples(2, LOAD, cpu=1) + unsampled(1))
        listed = rows("-l", "--separate=cpu", archive)
        self.assertEqual({(row["cpu"], row["samples"]) for row in listed},
                         {(0, 3), (1, 2), (None, 1)})
