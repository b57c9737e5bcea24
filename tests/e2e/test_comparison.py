"""Two profiles: OProfile's differential layout, and the comparison that gates a release."""

import random

import opa
from harness import Case, built, record, rows, run
from profiles import APP, DRAW, LOAD, MAIN, WALK, frame, samples


class Comparison(Case):
    def sides(self, old, new, **options):
        opa.write(self.here / "old.opa", old)
        opa.write(self.here / "new.opa", new, **options)
        return "{ old.opa } { new.opa }".split()

    def verdicts(self, *words):
        return {row["symbol"]: row["verdict"] for row in rows("--compare", *words)}

    def test_differential_layout(self):
        words = self.sides(samples(50, LOAD) + samples(40, DRAW) + samples(10, WALK),
                           samples(60, LOAD) + samples(18, DRAW) + samples(2, MAIN))
        self.assertEqual(run("opreport", "-l", *words).stdout.splitlines()[2:], [
            "samples  %        diff %    symbol name",
            "60       75.0000  +50.0000  load",
            "18       22.5000  -43.7500  draw(int)",
            "10       ---      ---       walk",
            "2         2.5000  +++       main"])
        self.assertNotIn("draw", run("opreport", "-l", "-t", "45", *words).stdout)
        self.assertEqual(len(run("opreport", "-ln", "focus:load", *words).stdout.splitlines()), 1)
        self.assert_refused("add -l", "opreport", *words)
        self.assert_refused("do not go with", "opreport", "-c", *words)

    def test_other_events_are_incompatible(self):
        words = self.sides(samples(1, LOAD), samples(1, LOAD), events=[opa.Event("cycles", 5)])
        self.assert_refused("profile classes are incompatible", "opreport", "-l", *words)

    def test_the_gate_across_builds_paths_and_periods(self):
        moved = opa.Image("/opt/v2/shop", b"\x09" * 20)
        words = self.sides(
            samples(2000, LOAD) + samples(1000, DRAW) + samples(500, frame(APP, "", 0x1400)),
            samples(4800, frame(moved, "load", 0x9000), weight=500000)
            + samples(2010, frame(moved, "_Z4drawi", 0x8000), weight=500000)
            + samples(1000, frame(moved, "", 0x7000), weight=500000))
        done = run("opreport", "--fail-above=10", *words, status=2)
        self.assertEqual(done.stdout.splitlines()[2:], [
            "Costs are per run",
            "old ms       new ms       change %  verdict symbol name",
            "2000.0       2400.0       +20.0     slower  load",
            "1000.0       1005.0       +0.5      ~       draw(int)",
            "500.0        500.0        +0.0      ~       /opt/v2/shop",
            "3500.0       3905.0       +11.6     slower  [total]"])
        self.assertIn("regression: load costs 20.0% more", done.stderr)
        run("opreport", "--fail-above=25", *words)
        self.assertEqual(self.verdicts(*"{ new.opa } { old.opa }".split())["load"], "faster")

    def test_a_gain_elsewhere_is_no_regression(self):
        words = self.sides(samples(2000, LOAD) + samples(2000, DRAW),
                           samples(2000, LOAD) + samples(500, DRAW))
        self.assertEqual(self.verdicts(*words), {"load": "noise", "draw(int)": "faster"})

    def test_a_slowdown_of_everything_is_one(self):
        words = self.sides(samples(2000, LOAD) + samples(2000, DRAW),
                           samples(2600, LOAD) + samples(2600, DRAW))
        self.assertEqual(set(self.verdicts(*words).values()), {"slower"})

    def test_several_runs_give_their_mean(self):
        self.sides(samples(1000, LOAD), samples(1000, LOAD))
        opa.write(self.here / "later.opa", samples(1000, LOAD), start=10**9)
        row, = rows("--compare", *"{ old.opa } { new.opa later.opa }".split())
        self.assertEqual((row["samples"], row["new_cost"], row["verdict"]), (2000, 1e9, "noise"))

    def test_a_cut_archive_cannot_pass_the_gate(self):
        words = self.sides(samples(10, LOAD), samples(10, LOAD))
        (self.here / "new.opa").write_bytes((self.here / "new.opa").read_bytes()[:-1])
        self.assert_refused("no verdict", "opreport", "--fail-above=5", *words)

    def test_lost_samples_cannot_pass_the_gate(self):
        words = self.sides(samples(1000, LOAD), samples(900, LOAD), losses=[(0, 500)])
        self.assert_refused("no verdict", "opreport", "--fail-above=5", *words)

    def test_chance_alone_seldom_fails_the_gate(self):
        generator = random.Random(1)
        functions = [frame(APP, f"f{n}", 0x40 * n) for n in range(1, 41)]

        def draw():
            chosen = generator.choices(functions, [1 / n for n in range(1, 41)], k=600)
            return [opa.Sample((function,)) for function in chosen]

        alarms = sum(set(self.verdicts(*self.sides(draw(), draw())).values()) != {"noise"}
                     for _ in range(50))
        self.assertLessEqual(alarms, 4)

    def test_a_real_slowdown_in_one_function(self):
        old, new = (record(built("fixed_work.c"), 50, extra) for extra in (0, 200))
        done = run("opreport", "--fail-above=20", "{", old, "}", "{", new, "}", status=2)
        self.assertIn("regression: parse", done.stderr)
