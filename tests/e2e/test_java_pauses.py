"""gc.count and gc.time are a collector's pauses, as its own log has them."""

import pathlib
import re
import statistics

import opa
from harness import Case, eventually, rows, run
from jdks import classes, on_each_jdk

PAUSE = re.compile(r"GC\(\d+\) (?:[YOyo]: )?Pause .* ([\d.]+)ms$", re.M)


def counters(archive):
    return {row["counter"]: row["value"] for row in rows("--counters", archive)}


def collectors(jdk):
    yield from ([f"-XX:+Use{name}GC"] for name in ("Serial", "Parallel", "G1", "Shenandoah", "Z"))
    if jdk.version in (21, 22):
        yield ["-XX:+UseZGC", "-XX:+ZGenerational"]
    if jdk.version >= 25:
        yield ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"]


class Pauses(Case):
    @on_each_jdk
    def test_each_collector_against_its_log(self, jdk):
        for number, flags in enumerate(collectors(jdk)):
            with self.subTest(flags=flags):
                archive = f"run{jdk.version}-{number}.opa"
                operf = self.start_operf(
                    "-o", archive, "-F", 99, jdk.java, *flags, "-Xmx128m", "-XX:-TieredCompilation",
                    "-Xlog:gc,gc+phases:file=gc.log::filecount=0", "-cp", classes(), "Garbage")
                operf.stdout.readline()
                eventually(lambda: re.search(r"(?m)^gc.count +[1-9]", run(
                    "opreport", "--counters", archive, status=None).stdout))
                self.finish(operf)
                logged = [float(ms) for ms in PAUSE.findall(pathlib.Path("gc.log").read_text())]
                ours = counters(archive)
                self.assertGreaterEqual(len(logged), 6)
                self.assertAlmostEqual(ours["gc.count"], len(logged),
                                       delta=2 * ("Shenandoah" in flags[0]))
                # Each times its own part of a safepoint, so a preemption may count in only one.
                self.assertLessEqual(ours["gc.time"], ours["rt.safepointTime"])
                self.assertGreater(ours["gc.time"], len(logged) * statistics.median_low(logged) / 4)

    def test_concurrent_work_in_a_released_archive_is_not_shown_as_pauses(self):
        def archive_with(*times_ms):
            records = b"".join(opa.tagged(6, b"".join([
                opa.tagged(1, 1), opa.tagged(2, 100), opa.tagged(3, "java"), opa.tagged(4, when),
                *(opa.tagged(5, {1: name, 2: "nanoseconds", 3: value}) for name, value in (
                    ("gc.count", 9), ("gc.time", gc * 10**6), ("rt.safepointTime", all * 10**6)))]))
                for when, (gc, all) in enumerate(times_ms, 1))
            frame = opa.Frame(opa.Image("/bin/java"), "main", 0, 10, 1)
            return opa.write(pathlib.Path("old.opa"), [opa.Sample((frame,))], records=records)

        concurrent = archive_with((300, 2), (671, 5))
        self.assertEqual([counters(concurrent)[name] for name in (
            "gc.count", "gc.time", "rt.safepointTime")], [None, None, 5])
        self.assertIn("concurrent work", run("opreport", "--counters", concurrent).stderr)
        self.assertIn("concurrent work", run("opview", "-o", "page.html", concurrent).stderr)
        # The second was read between the end of a pause and the end of its safepoint.
        self.assertEqual(counters(archive_with((1, 2), (40, 2), (40, 42)))["gc.time"], 40)
