"""operf --delay, and rates as people type them."""

from harness import Case, built, count, folded, info, record, rows, run


def milliseconds(archive):
    return sum(row["weight"] for row in rows("-l", archive)) / 1e6


class Delay(Case):
    def test_the_start_is_left_out(self):
        archive = record("sh", "-c", "$0 100; sleep 1.2; exec $0 300", built("shares.c"),
                         options=["--delay", "0.9"])
        self.assertAlmostEqual(milliseconds(archive), 300, delta=50)
        self.assertAlmostEqual(count(folded(archive), "sixty"), 180, delta=25)
        self.assertEqual(info(archive)["complete"], "yes")

    def test_the_duration_follows_it_and_waits_are_cut(self):
        sleeper = self.start("sleep", 100)
        record("true")
        said = run("operf", "-o", "run.opa", "--wall", "--delay=700ms", "--duration=0.5", "-p",
                   sleeper.pid).stderr
        self.assertAlmostEqual(milliseconds("run.opa"), 500, delta=150)
        self.assertIn(f"wrote {info('run.opa')['samples']} samples", said)

    def test_a_command_that_ends_before_it(self):
        record("true")
        said = run("operf", "-o", "run.opa", "--delay=1m", built("shares.c"), 50).stderr
        self.assertIn("ended before --delay did", said)
        self.assertIn("wrote 0 samples", said)

    def test_rates(self):
        record("true")
        for rate, hertz in (("1k", 1000), ("2.5kHz", 2500), ("99 Hz", 99)):
            self.assertIn(f"at {hertz} Hz", run("operf", "-F", rate, "true").stderr)
        self.assert_refused("whole number", "operf", "-F", "0.5", "true")
