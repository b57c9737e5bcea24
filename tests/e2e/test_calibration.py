"""Recordings against the stopwatch of the workload and the kernel's accounts."""

import collections
import gzip
import json
import math
import os
import pathlib
import re
import signal

from harness import WITHOUT_BPF, eventually, folded, info, need, need_root, need_sampling, rows, run
from timed import UNSAMPLED, TimedCase, milliseconds, timed_program

LONG_SHAPES = ("periodic", "bursty", "many-threads")
SHORT_SHAPES = ("short-threads", "short-processes")


def chance(ms):
    """Four and a half standard deviations, if samples fell at random."""
    return 4.5 * math.sqrt(ms)


class Calibration(TimedCase):
    def assert_true_to_life(self, recording, is_ordinary=False):
        truth, seen = recording.truth, milliseconds(*recording.archives)
        story = f"{truth} and {seen.most_common(8)}, {seen[UNSAMPLED]:.0f} unsampled"
        # The kernel knows user time only from its ticks, and periodic work can dodge those.
        total, charged = seen["all"] + seen["lost"], truth.charged
        if is_ordinary:
            charged = max(charged, min(total, truth.first + truth.second))
        slack = chance(charged) if is_ordinary else 0.04 * charged + 20
        self.assertAlmostEqual(total, charged, delta=slack, msg=story)
        missing = seen[UNSAMPLED] + seen["lost"] + (slack if is_ordinary else 0.02 * truth.charged)
        for name, ms in (("first", truth.first), ("second", truth.second)):
            self.assertLessEqual(seen[name], ms + chance(ms), story)
            self.assertGreaterEqual(seen[name] + missing, ms - chance(ms), story)
        return seen

    def check_shapes(self, way, is_ordinary=False):
        for shape in LONG_SHAPES + SHORT_SHAPES:
            with self.subTest(shape):
                recording = self.record_timed(way, shape, 500, is_ordinary=is_ordinary)
                seen = self.assert_true_to_life(recording, is_ordinary)
                if shape in LONG_SHAPES:
                    self.assertLess(seen[UNSAMPLED], 0.25 * seen["all"])

    def test_a_command(self):
        self.check_shapes("command")

    def test_a_rotated_command(self):
        self.check_shapes("rotated")

    def test_a_running_process(self):
        self.check_shapes("pid")

    def test_a_cgroup(self):
        self.check_shapes("cgroup")

    def test_a_command_of_an_ordinary_user(self):
        self.check_shapes("command", is_ordinary=True)

    def test_a_rotated_command_of_an_ordinary_user(self):
        self.check_shapes("rotated", is_ordinary=True)

    def test_a_running_process_of_an_ordinary_user(self):
        self.check_shapes("pid", is_ordinary=True)

    def test_an_ordinary_users_sleeps_are_no_unsampled_time(self):
        recording = self.record_timed("command", "sleepy", 150, is_ordinary=True)
        self.assertLessEqual(milliseconds(*recording.archives)[UNSAMPLED], 4 + os.cpu_count())

    def test_children_that_nobody_waits_for(self):
        recording = self.record_timed("command", "unwaited", 600)
        truth, seen = recording.truth, milliseconds(*recording.archives)
        self.assertGreater(seen["all"] + seen["lost"], 0.9 * (truth.first + truth.second))
        self.assertLess(seen["all"], 1.3 * truth.charged)

    def test_samples_that_the_kernel_drops_inside_bpf(self):
        need_root()
        self.assert_true_to_life(self.record_timed("command", "bpf", 1000))

    def test_a_periodic_loop_is_within_three_points(self):
        for period_us, ms, *options in ((1000, 5000), (20000, 3000), (250, 1500, "-F4000")):
            recording = self.record_timed("command", "periodic", ms, period_us, options=options)
            truth, seen = recording.truth, milliseconds(*recording.archives)
            self.assertAlmostEqual(100 * seen["first"] / (seen["first"] + seen["second"]),
                                   100 * truth.first / (truth.first + truth.second), delta=3)

    def test_a_cgroup_escapes_a_loop_of_its_own_period(self):
        probe, = self.record_timed("cgroup", "steady", 50).archives
        period_us = round(rows("-l", probe)[0]["weight"] / rows("-l", probe)[0]["samples"] / 1000)
        seen = milliseconds(*self.record_timed("cgroup", "periodic", 2000, period_us).archives)
        # The first hundred samples, and as many on another CPU, may all be in one of the two.
        self.assertAlmostEqual(100 * seen["first"] / seen["all"], 30, delta=10)

    def test_an_explicit_count_stays_exact(self):
        archive, = self.record_timed("command", "short-threads", 300,
                                     options=["-e", "cpu-clock:1000000"]).archives
        self.assertEqual({row["weight"] / row["samples"] for row in rows("-l", archive)}, {1e6})

    def test_most_of_short_threads_is_sampled(self):
        def is_mostly_sampled():
            pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
            archives = self.record_timed("command", "short-threads", 1000, wrapper=pinned).archives
            seen = milliseconds(*archives)
            return min(seen["first"], seen["second"]) > 0.2 * seen["all"]

        # A recorder that is kept off the CPU gives up the higher rate.
        self.assertTrue(any(is_mostly_sampled() for _ in range(5)))

    def test_unsampled_time_goes_to_its_own_process(self):
        recording = self.record_timed("command", "short-processes", 600,
                                      options=["-e", "cpu-clock:5000000"])
        by_process = collections.Counter()
        for stack, count in folded(*recording.archives).items():
            by_process[stack[0]] += 5 * count
        truth = recording.truth
        self.assertGreater(by_process["child"], 0.8 * truth.first)
        self.assertGreater(by_process["timed"], 0.8 * truth.second)

    def test_varying_weights_add_up_to_the_kernels_count(self):
        for way in ("command", "rotated", "pid", "cgroup"):
            with self.subTest(way):
                recording = self.record_timed(way, "faults", 300, options=["-e", "page-faults"])
                faults = 1000 * (recording.truth.first + recording.truth.second)
                listed = rows("-l", *recording.archives)
                total = sum(row["weight"] for row in listed)
                self.assertAlmostEqual(total / faults, 1.05, delta=0.2)
                stacks = folded(*recording.archives)
                for row in listed[:2]:
                    share = sum(n for stack, n in stacks.items() if stack[-1] == row["symbol"])
                    self.assertAlmostEqual(100 * share / sum(stacks.values()), row["percent"], 2)


class EveryOutput(TimedCase):
    def record_short(self, ms):
        """With a period that no task reaches, and that operf must keep."""
        return self.record_timed("command", "short-threads", ms, options=["-ecpu-clock:2000000"])

    def test_unsampled_is_in_each(self):
        archive, = self.record_short(400).archives
        row, = (row for row in rows("-l", archive) if row["symbol"] == UNSAMPLED)
        self.assertGreater(row["percent"], 30)
        self.assertEqual(row["application"], str(timed_program()))
        self.assertEqual(int(info(archive)["unsampled"]), row["samples"])
        run("oparchive", "-o", "bundle.opa", "--redact", archive)
        for source in (archive, "bundle.opa"):
            self.assertEqual(folded(source)["timed", UNSAMPLED], row["samples"])
        self.assertEqual(set(folded(archive, f"focus:{UNSAMPLED}")), {("timed", UNSAMPLED)})
        self.assertNotIn(UNSAMPLED, run("opexport", "--format=folded", archive,
                                        f"ignore:{UNSAMPLED}", status=None).stdout)
        for words in ([], ["-l"], ["-d"], ["-c"], ["--tree"], ["--bottom-up"], ["-X", "-l"],
                      ["-l", "--format=csv"], ["-l", "--separate=cpu"], ["-l", "--separate=tid"]):
            self.assertIn(UNSAMPLED, run("opreport", *words, archive).stdout, words)
        # If no thread was hit at all, there is only one column, and it has no such title.
        if row["percent"] < 100:
            self.assertIn(" cpu:any|", run("opreport", "--separate=cpu", archive).stdout)
        for words in (["-s"], ["-a"]):
            self.assertRegex(run("opannotate", *words, archive).stdout,
                             rf"{row['samples']} +[\d.]+ .*{re.escape(UNSAMPLED)}")
        self.assertIn(UNSAMPLED.encode(),
                      gzip.decompress(run("opexport", "--format=pprof", archive).raw))
        run("opview", "-o", "flames.svg", archive)
        self.assertIn(f"{UNSAMPLED} ({row['samples']} samples",
                      (self.here / "flames.svg").read_text())
        self.assertIn(UNSAMPLED, run("opgprof", archive, "image:timed", status=None).stderr)

    def test_the_gate_sees_a_tripled_cost(self):
        old, new = (self.record_short(ms).archives[0] for ms in (300, 900))
        done = run("opreport", "--fail-above=50", "{", old, "}", "{", new, "}", status=2)
        self.assertIn("the total costs", done.stderr)
        run("opreport", "--fail-above=50", "{", new, "}", "{", old, "}")

    def test_gprof_has_the_seconds(self):
        need("gprof")
        recording = self.record_timed("command", "steady", 1000)
        run("opgprof", *recording.archives)
        flat = run("gprof", "-bp", timed_program(), "gmon.out").stdout
        seconds = float(re.search(r"^ *\S+ +\S+ +(\S+) .* second$", flat, re.M)[1])
        self.assertAlmostEqual(seconds, recording.truth.second / 1000, delta=0.1)


class Comparing(TimedCase):
    def total_of(self, old, new, *options):
        text = run("opreport", "--compare", *options, "{", *old, "}", "{", *new, "}").stdout
        per = re.search("^Costs are per (.*)", text, re.M)[1]
        return per, float(re.search(r"^\S+ +\S+ +(\S+) .*\[total\]$", text, re.M)[1])

    def test_a_rotated_series_is_one_run(self):
        old, new = (self.record_timed("rotated", "steady", ms).archives for ms in (400, 1200))
        self.assertGreater(len(new), 3)
        run("oparchive", "-o", "new.opa", *new)
        for side in (new, new[::-1], ["new.opa"], [*new, "new.opa"]):
            per, change = self.total_of(old, side)
            self.assertEqual(per, "run")
            self.assertAlmostEqual(change, 200, delta=25)
        self.assertEqual(self.total_of(old, new[1:])[0], "second")
        for side in (new, ["new.opa"]):
            late = milliseconds(*side, "time:0.6-")
            self.assertLess(milliseconds(*side, "time:-0.6")["all"], 620)
            self.assertGreater(late["second"], 550)

    def test_a_process_is_compared_by_the_second(self):
        workload = self.start(timed_program(), "periodic", 600000, 7000)
        workload.stdout.readline()
        print(file=workload.stdin, flush=True)
        busy = []
        for name, seconds in (("old.opa", 0.4), ("new.opa", 1.2)):
            run("operf", "-o", name, "-p", workload.pid, f"--duration={seconds}")
            busy.append(milliseconds(name)["all"] / float(info(name)["seconds"]))
        per, change = self.total_of(["old.opa"], ["new.opa"])
        self.assertEqual(per, "second")
        # The machine's other work decides how much of a second the process gets.
        self.assertAlmostEqual(change, 100 * (busy[1] / busy[0] - 1), delta=10)
        self.assertEqual(self.total_of(["old.opa"], ["new.opa"], "--per=run")[0], "run")

    def test_a_time_limit_counts_only_if_it_is_reached(self):
        cut, whole = (self.record_timed("command", "steady", 300, options=[f"--duration={s}"])
                      .archives for s in (0.1, 100))
        self.assertEqual(self.total_of(cut, cut)[0], "second")
        self.assertEqual(self.total_of(whole, whole)[0], "run")


class Starving(TimedCase):
    def test_each_archive_has_its_own_losses(self):
        need_sampling()
        operf = self.start_operf("-o", "run", "--rotate=0.5", timed_program(), "steady", 4000,
                                 wrapper=WITHOUT_BPF)
        operf.stdout.readline()
        print(file=operf.stdin, flush=True)
        eventually(lambda: len(list(self.here.glob("*.opa"))) > 1)
        workload = pathlib.Path(f"/proc/{operf.pid}/task/{operf.pid}/children").read_text()

        def move_to(cpu):
            for thread in pathlib.Path(f"/proc/{workload.split()[0]}/task").iterdir():
                os.sched_setaffinity(int(thread.name), {cpu})

        move_to(min(os.sched_getaffinity(0)))
        operf.send_signal(signal.SIGSTOP)

        def busy_ms():
            return sum(int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0])
                       for pid in workload.split()) / 1e6

        stopped_ms = busy_ms()
        eventually(lambda: busy_ms() > stopped_ms + 1400)
        # The kernel does not say when the first CPU's loss ended.
        move_to(max(os.sched_getaffinity(0)))
        eventually(lambda: busy_ms() > stopped_ms + 2500)
        operf.send_signal(signal.SIGCONT)
        charged_ms = int(operf.stdout.readline().split()[-1]) / 1000
        self.finish(operf)
        facts = [info(archive) for archive in sorted(self.here.glob("*.opa"))]
        counts = [int(fact["samples"]) + int(fact["lost"]) for fact in facts]
        self.assertAlmostEqual(sum(counts) * 1.013, charged_ms, delta=0.05 * charged_ms)
        self.assertGreaterEqual(sum(int(fact["lost"]) > 0 for fact in facts), 3)
        for fact, count in list(zip(facts, counts))[1:-1]:
            self.assertGreater(count, 20, facts)
            self.assertLess(count, 1100 * float(fact["seconds"]), facts)


class Families(TimedCase):
    def test_a_master_is_recorded_with_its_workers(self):
        need_sampling()
        script = 'exec 3<&0; "$0" steady 300 <&3 & ("$0" steady 300 <&3; :) & wait'
        masters = [self.start("sh", "-c", script, timed_program()) for _ in range(2)]
        for master in masters * 2:
            master.stdout.readline()
        operf = self.start_operf("-p", *(master.pid for master in masters), "-o", "run.opa")
        for master in masters:
            master.communicate("")
        self.finish(operf)
        workers = collections.Counter()
        for line in run("opexport", "--format=jsonl", "run.opa", "comm:timed").stdout.splitlines():
            sample = json.loads(line)
            workers[sample["pid"]] += sample["weight"] / 1e6
        self.assertEqual(len(workers), 4)
        for ms in workers.values():
            self.assertAlmostEqual(ms, 300, delta=40)
