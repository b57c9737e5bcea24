"""Directories and pipes as archives, and since: and until:."""

import collections
import os
import subprocess
import time

import opa
from harness import Case, info, rows, run
from profiles import MAIN, START, part, samples, shop

ZONE = {"env": {**os.environ, "TZ": "CET-1"}}


def counted(*words, **options):
    counts = collections.Counter()
    for line in run("opexport", "--format=folded", *words, **ZONE, **options).stdout.splitlines():
        name, count = line.split(";")[-1].split()
        counts[name] += int(count)
    return counts


class Clock(Case):
    def setUp(self):
        super().setUp()
        for minute in (0, 1, 2, 5, 6):
            part(self.here / "week", minute)

    def test_each_spelling_of_a_time(self):
        for since in ("2024-03-05T14:01:30", "2024-03-05 14:01:30", "2024-03-05t13:01:30z",
                      "2024-03-05T08:01:30-05:00", "20240305T130130.000Z", "14:01:30", "2:01:30 PM",
                      "2024/03/05 14:01:29,5", "13:01:30 UTC", f"@{START + 90}", "14:01:30\r"):
            self.assertEqual(counted("week", f"since:{since}", "until:14:02:10"),
                             {"minute1": 30, "minute2": 10}, since)

    def test_a_time_of_day_is_on_the_last_day_that_has_it(self):
        part(self.here / "week", 1441, series=8)
        self.assertEqual(counted("week", "since:14:01"), {"minute1441": 60})
        self.assertEqual(counted("week", "since:14:05", "until:14:06"), {"minute5": 60})
        self.assertEqual(counted("week", "since:13:50", "until:14:00:05"), {"minute0": 5})
        for minute in (599, 600):
            part(self.here / "night", minute)
        self.assertEqual(counted("night", "since:23:59:50", "until:0:00:20"),
                         {"minute599": 10, "minute600": 20})

    def test_an_age(self):
        for minute in (0, 30):
            part(self.here / "now", minute, start=int(time.time()) - 3600)
        for age in ("45m", "0.75h", "45 minutes ago", "0h45m"):
            self.assertEqual(counted("now", f"since:{age}"), {"minute30": 60})
        self.assertEqual(counted("now", "until:45m"), {"minute0": 60})

    def test_a_bad_value_is_named(self):
        for word, cause in (("since:05.03.2024", "year first"), ("since:2024-02-30", "that exists"),
                            ("until:25:00", "time of day"), ("since:10", "with its unit"),
                            ("14:05", "needs since:"), ("time:14:05-14:06", "time of day"),
                            ("cpu:3-0", "rising")):
            self.assert_refused(cause, "opreport", "week", word)
        self.assert_refused("must be later", "opreport", "week", "since:14:02", "until:14:01")
        self.assert_refused("do not say", "opreport", opa.write(self.here / "old.opa", shop()),
                            "since:1h")

    def test_an_empty_range_says_what_there_is(self):
        for words in (["since:15:00"], ["since:14:03:10", "until:14:04"], ["until:2020-01-01"]):
            self.assert_refused("2024-03-05T14:00:00 to 2024-03-05T14:03:00 (CET), "
                                "2024-03-05T14:05:00 to 2024-03-05T14:07:00",
                                "opreport", "week", *words, **ZONE)

    def test_a_gap_is_stated_where_it_is_selected(self):
        for words, gap in (([], "1 gap, of 120 s, that no archive covers: 2024-03-05T14:03:00 to"),
                           (["since:14:04"], "1 gap, of 60.00 s"), (["time:100-200"], "of 20.00 s"),
                           (["until:14:03"], None), (["time:310-"], None)):
            said = run("opreport", "week", *words, **ZONE).stderr
            self.assertIn(gap, said) if gap else self.assertNotIn("gap", said)

    def test_two_ranges_are_compared_per_second(self):
        (total,) = (row for row in rows("--compare", "week", "{", "since:13:00Z", "until:13:00:30Z",
                                        "}", "{", "since:13:00Z", "until:13:01Z", "}")
                    if row["symbol"] == "minute0")
        self.assertEqual((total["per"], total["old_samples"], total["samples"]), ("second", 30, 60))
        self.assertAlmostEqual(total["cost_change"], 0)

    def test_a_bundle_keeps_the_range(self):
        run("oparchive", "-o", "cut.opa", "week", "since:14:01:45", "until:14:02:05", **ZONE)
        self.assertEqual(counted("cut.opa"), {"minute1": 15, "minute2": 5})
        self.assertEqual(counted("cut.opa", "since:14:02"), {"minute2": 5})

    def test_what_lies_outside_the_range_cannot_spoil_it(self):
        growing = self.here / "week/part-7-6.opa"
        growing.write_bytes(growing.read_bytes()[:-20])
        self.assertIn("incomplete", run("opreport", "week").stderr)
        self.assertEqual(counted("week", "since:14:06:50"), {"minute6": 10})
        self.assertNotIn("warning", run("opreport", "week", "until:14:02", **ZONE).stderr)


class Inputs(Case):
    def test_a_directory_is_its_archives(self):
        for minute in range(3):
            part(self.here / "week", minute)
        (self.here / "week/notes.txt").write_text("no archive")
        (self.here / "week/.unfinished.opa").write_text("no archive")
        for word in ("week", "week/", "archive:week"):
            self.assertEqual(counted(word), {f"minute{n}": 60 for n in range(3)})
        self.assertEqual(run("oparchive", "--verify", "week").stdout.count(": ok, 60 "), 3)
        (self.here / "week/empty.opa").touch()
        self.assertIn("week/empty.opa is empty", run("opreport", "week").stderr)
        (self.here / "shop").mkdir()
        self.assertEqual(len(counted("week", "shop")), 3)
        self.assert_refused("no file named *.opa", "opreport", "shop/")

    def test_every_tool_takes_a_pipe(self):
        data = opa.write(self.here / "run.opa", shop()).read_bytes()
        for tool in (["opreport", "-c"], ["opexport", "--format=jsonl"], ["opannotate"]):
            self.assertEqual(run(*tool, "-", stdin=None, input=data).stdout,
                             run(*tool, "run.opa").stdout)
        run("opview", "-", stdin=None, input=data)
        run("bash", "-c", "oparchive -o copy.opa <(sleep 0.1; cat run.opa)")
        self.assertEqual(info("copy.opa")["samples"], "200")
        os.mkfifo("fifo")
        with subprocess.Popen(["sh", "-c", "sleep 0.1; cat run.opa >fifo"]):
            self.assertEqual(sum(counted("fifo").values()), 200)
        self.assert_refused("/dev/stdin is empty", "opreport", "-")
        self.assert_refused("not an opkit archive", "sh", "-c", "yes 2>&- | opreport -")

    def test_ranges_of_numbers(self):
        archive = opa.write(self.here / "run.opa",
                            [s for cpu in range(6) for s in samples(1 << cpu, MAIN, cpu=cpu)])
        self.assertEqual(counted(archive, "cpu:0-2, 5"), {"main": 1 + 2 + 4 + 32})

    def test_a_program_that_was_started_through_a_link(self):
        archive = opa.write(self.here / "run.opa", samples(3, MAIN, process="redis-server")
                            + samples(4, MAIN, process="a-link-with-a-l") + samples(8, MAIN))
        for word, count in (("image:redis-server", 3), ("redis-server", 3), ("image:shop", 15),
                            ("image:a-link-with-a-long-name", 4),
                            ("image-exclude:redis-server", 12)):
            self.assertEqual(counted(archive, word), {"main": count})
