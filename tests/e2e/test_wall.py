"""operf --wall on real processes, judged by their own stopwatches and by the kernel's counts."""

import collections
import json
import os
import pathlib
import shutil
import signal
import time

from harness import (BIN, NOBODY, WORKLOADS, Case, built, eventually, folded, has_run, info,
                     line_of, need, need_root, need_sampling, record, rows, run)
from jdks import classes, on_each_jdk

FUNCTIONS = ("one_long_wait", "many_short_waits", "some_waits", "compute")


def waiting(*flags):
    return built("waiting.c", "-g", "-pthread", *flags)


def samples(*specification):
    text = run("opexport", "--format=jsonl", *specification).stdout
    return [json.loads(line) for line in text.splitlines()]


def milliseconds(found, key):
    """`key` gives all that a sample counts for."""
    result = collections.Counter()
    for sample in found:
        for name in set(key(sample)):
            result[name] += sample["weight"] / 1e6
    return result


def by_function(*specification):
    return milliseconds(samples(*specification), lambda sample: ["all", *sample["stack"]])


class WallCase(Case):
    def as_user(self, is_ordinary):
        """The recorder, and the options that start a process."""
        need_sampling()
        if not is_ordinary:
            return "operf", {}
        need_root()
        self.here.chmod(0o777)
        return shutil.copy(BIN / "operf", self.here), NOBODY

    def start_ready(self, *argv, **user):
        workload = self.start(*argv, **user)
        self.assertEqual(workload.stdout.readline(), "ready\n")
        return workload


class Shares(WallCase):
    def check(self, said, *specification):
        *truth, whole, interruptions = map(float, said.split()[-6:])
        self.assertEqual(interruptions, 0)
        found = by_function(*specification)
        self.assert_shares({name: 100 * found[name] / whole for name in FUNCTIONS},
                           {name: 100 * ms / whole for name, ms in zip(FUNCTIONS, truth)})
        self.assertLess(found["[truncated]"], whole / 100)
        return found, whole

    def record_command(self, is_ordinary, *flags):
        operf, user = self.as_user(is_ordinary)
        done = run(operf, "--wall", "-o", "run.opa", waiting(*flags), "mix", 15, 0, **user)
        self.assertNotIn("--wall shows", done.stderr)
        found, whole = self.check(done.stdout, "run.opa")
        self.assertGreater(found["all"], whole)
        self.assertLess(found["all"], 1000 * float(info("run.opa")["seconds"]) + 1)
        return found

    def test_a_command_with_the_kernels_frames(self):
        need_root()
        found = self.record_command(False)
        self.assertGreater(sum(ms for name, ms in found.items() if "nanosleep" in name
                               and "hrtimer" in name), 0.7 * found["some_waits"])

    def test_an_ordinary_user_and_frame_pointers(self):
        self.record_command(True, "-fno-omit-frame-pointer")

    def test_an_ordinary_user_attaches(self):
        operf, user = self.as_user(True)
        workload = self.start_ready(waiting("-O0"), "mix", 15, 0, **user)
        recorder = self.start_operf("--wall", "-o", "run.opa", "-p", workload.pid, program=operf,
                                    **user)
        said = workload.communicate("\n")[0]
        self.finish(recorder)
        self.check(said, "run.opa")

    def record_by_cpu(self, group):
        workload = self.start_ready(waiting(), "mix", 15, 0)
        if group:
            (group / "cgroup.procs").write_text(str(workload.pid))
        recorder = self.start_operf("--wall", "-o", "run.opa",
                                    *["--cgroup", group] if group else ["-s"])
        self.addCleanup(os.remove, self.here / "run.opa")
        said = workload.communicate("\n")[0]
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.check(said, "run.opa", f"tgid:{workload.pid}")

    def test_a_cgroup(self):
        self.record_by_cpu(self.make_cgroup())

    def test_the_whole_machine(self):
        need_root()
        self.record_by_cpu(None)

    def test_states_agree_with_the_schedulers_counts(self):
        need_sampling()
        cpu = min(os.sched_getaffinity(0))
        done = run("operf", "--wall", "-o", "run.opa", "taskset", "-c", cpu, waiting(), "crowd", 4)
        on_cpu, queued, alive = map(float, done.stdout.split())
        found = milliseconds((s for s in samples("run.opa") if s["tid"] != s["pid"]),
                             lambda sample: ["all", sample["state"]])
        self.assertAlmostEqual(found["all"] / alive, 1, delta=0.02)
        self.assertAlmostEqual(found["runnable"] / alive, queued / alive, delta=0.04)
        # The scheduler's count leaves out the time that a hypervisor takes.
        self.assertGreater(found["running"], 0.97 * on_cpu)
        self.assertLess(found["running"], alive / 4 * 1.02)


class Deadlock(WallCase):
    def setUp(self):
        super().setUp()
        self.operf, self.user = self.as_user(os.geteuid() == 0)
        self.workload = self.start_ready(waiting("-fno-omit-frame-pointer"), "deadlock",
                                         **self.user)
        tasks = pathlib.Path(f"/proc/{self.workload.pid}/task")
        eventually(lambda: all(") S " in path.read_text() for path in tasks.glob("*/stat")))
        self.switches = lambda: [line for path in sorted(tasks.glob("*/status"))
                                 for line in path.read_text().splitlines() if "ctxt" in line]

    def test_threads_that_never_wake_have_their_stacks_and_are_left_asleep(self):
        before = self.switches()
        run(self.operf, "--wall", "-o", "run.opa", "--duration=0.5", "-p", self.workload.pid,
            **self.user)
        self.assertEqual(self.switches(), before)
        found = by_function("run.opa", "state:blocked")
        self.assertAlmostEqual(found["take_both"] / found["all"], 2 / 3, delta=0.001)
        self.assertAlmostEqual(found["main"] / found["all"], 1 / 3, delta=0.001)
        self.assertTrue(1500 <= found["all"] <= 3001 * float(info("run.opa")["seconds"]) + 3)
        self.assertEqual(found["[truncated]"], 0)
        self.assertTrue(all("take_both" in stack for stack in folded("run.opa", "idle:no")))

    def test_rotation_and_time_cut_a_wait_exactly(self):
        run(self.operf, "--wall", "-o", "run.opa", "--duration=1.2", "--rotate=0.3", "-p",
            self.workload.pid, **self.user)
        parts = sorted(self.here.glob("run-*.opa"))
        for part in parts[1:-1]:
            self.assertAlmostEqual(by_function(part)["take_both"], 600, delta=0.01)
        self.assertGreater(len(parts), 2)
        self.assertAlmostEqual(by_function(*parts, "time:0.45-0.7")["take_both"], 500, delta=0.01)

    def test_a_killed_recorder_has_written_the_wait_so_far(self):
        recorder = self.start_operf("--wall", "-o", "run.opa", "-p", self.workload.pid,
                                    program=self.operf, **self.user)
        started = time.monotonic()
        eventually(lambda: int(info("run.opa")["samples"]) >= 6)
        recorder.kill()
        recorder.wait()
        self.assertGreater(by_function("run.opa")["main"], 1000)
        self.assertLess(by_function("run.opa")["main"], 1000 * (time.monotonic() - started + 1))


class Runtimes(Case):
    @on_each_jdk
    def test_java_shows_the_line_that_waited(self, jdk):
        need_sampling()
        done = run("operf", "--wall", "-o", "run.opa", jdk.java, "-cp", classes(), "Waits")
        stacks = folded("run.opa", "state:blocked", "idle:no")
        listing = run("opannotate", "-s", "-d", WORKLOADS / "java", "--include-file=Waits.java",
                      "run.opa", "idle:no").stdout
        source = (WORKLOADS / "java" / "Waits.java").read_text().splitlines()
        for method, mark, truth in zip(("enterMonitor", "takeLock"), ("monitor", "lock"),
                                       done.stdout.split()):
            own = {s: n for s, n in stacks.items() if any(f"Waits.{method}" in f for f in s)}
            self.assertAlmostEqual(sum(own.values()) / 1000, int(truth), delta=int(truth) / 4)
            self.assertTrue(all(any("Thread.run" in f for f in s) for s in own), own)
            text = source[line_of("java/Waits.java", mark) - 1].strip()
            line = next(line for line in listing.splitlines() if text in line)
            self.assertRegex(line, r"\b[34]\d\d\b")
        self.assertFalse([s for s in stacks if any("getTask" in frame for frame in s)])

    def test_go_in_a_system_call(self):
        need("go")
        need_sampling()
        run("go", "build", "-o", "waiting", WORKLOADS / "waiting.go")
        truth = int(run("operf", "--wall", "-o", "run.opa", "./waiting").stdout)
        whole = sum(n for stack, n in folded("run.opa").items()
                    if has_run(stack, "runtime.main", "main.main", "main.askBackend"))
        self.assertAlmostEqual(whole / 1000, truth, delta=truth / 10)


class Commands(Case):
    def test_a_command_that_mostly_waits_gets_a_hint(self):
        need_sampling()
        said = run("operf", "-o", "run.opa", "sleep", "0.3", status=0).stderr
        self.assertRegex(said, r"off the CPU for \d+% of its [\d.]+ s; --wall shows where")

    def test_events_are_refused(self):
        self.assert_refused("does not go with -e", "operf", "--wall", "-e", "cycles", "true")

    def test_a_pool_is_left_out_in_one_step(self):
        archive = record(waiting(), "mix", 4, 100, options=["--wall"])
        self.assertIn("idle:no leaves it out", run("opreport", archive).stderr)
        self.assertGreater(by_function(archive)["await_work"], 90 * by_function(archive)["main"])
        found = by_function(archive, "idle:no")
        self.assertGreater(found["one_long_wait"], 0.9 * 160)
        self.assertLess(found["await_work"], found["one_long_wait"])
        self.assertIn("in await_work", run("opreport", archive, "idle:no").stderr)

    def test_without_call_graphs_a_wait_has_its_leaf(self):
        archive = record("sleep", "0.2", options=["--wall", "--no-callgraph"])
        self.assertIn("nanosleep", rows("-l", archive)[0]["symbol"])
