"""operf as a command: what it does to the command, to files, and when it is refused or killed."""

import os
import pathlib
import resource
import shutil
import signal
import unittest

from harness import (BIN, NOBODY, WITHOUT_BPF, Case, built, eventually, info, need_root,
                     need_sampling, record, rows, run, shares)

CURRENT = pathlib.Path("oprofile_data/samples/current.opa")
PREVIOUS = CURRENT.with_name("previous.opa")


class Recording(Case):
    def setUp(self):
        super().setUp()
        need_sampling()


class Command(Recording):
    def test_it_sees_nothing_of_the_recorder(self):
        def unusual():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))
            os.close(0)

        for probe in (["env"], ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"],
                      ["grep", "-E", "^(Sig[BIC]|Umask|Cpus_allowed:)", "/proc/self/status"]):
            for prepare in (None, unusual):
                self.assertEqual(run("operf", *probe, preexec_fn=prepare).stdout,
                                 run(*probe, preexec_fn=prepare).stdout)

    def test_its_status_is_passed_on(self):
        done = run("operf", "sh", "-c", "echo out; exit 7", status=7)
        self.assertEqual(done.stdout, "out\n")
        self.assertRegex(done.stderr, r"sampling (cycles|cpu-clock) at 1000 Hz")
        self.assertIn("operf: Profiler started\n", done.stderr)
        self.assertIn("profiled app exited with the following status: 7\n", done.stderr)
        self.assertTrue(done.stderr.endswith("\n\nProfiling done.\n"))

    def test_processes_left_running_are_mentioned(self):
        self.assertNotIn("left processes running", run("operf", "sh", "-c", "true & wait").stderr)
        self.assertIn("left processes running (1)", run("operf", "sh", "-c", "sleep 1 &").stderr)

    def test_reports_know_the_vmlinux_that_it_was_given(self):
        need_sampling("in the kernel")
        archive = record(built("stacks.c"), "syscall", options=["-k", built("shares.c")])
        self.assertIn("shares is not the kernel", run("opreport", "-l", archive).stderr)

    def test_a_crash_leaves_a_complete_archive(self):
        archive = record(built("processes.c"), "crash", status=128 + signal.SIGABRT)
        run("oparchive", "--verify", archive)
        self.assertGreater(shares(archive)["in_parent"], 90)

    def test_a_signal_reaches_it_exactly_once(self):
        for send in (os.kill, os.killpg):
            for number in (signal.SIGINT, signal.SIGTERM):
                recorder = self.start("operf", "-o", "run.opa", built("processes.c"), "signals")
                self.assertEqual(recorder.stdout.readline(), "ready\n")
                send(recorder.pid, number)
                self.assertEqual(recorder.wait(60), 1, (send, number))
                run("oparchive", "--verify", "run.opa")
                self.assertGreater(rows("-l", "-i", "in_parent", "run.opa")[0]["samples"], 100)

    def test_a_command_that_cannot_start_changes_nothing(self):
        run("operf", "true")
        before = CURRENT.read_bytes()
        pathlib.Path("script").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
        self.assert_refused("Permission denied", "operf", "./script")
        os.chmod("script", 0o755)
        self.assert_refused("Windows line ending", "operf", "./script")
        self.assert_refused("command not found", "operf", "no-such-command")
        self.assert_refused("command not found", "operf", "--append", "no-such-command")
        self.assertEqual(CURRENT.read_bytes(), before)
        self.assertEqual(sorted(os.listdir(CURRENT.parent)), ["current.opa", "operf.log"])


class Files(Recording):
    def test_sessions(self):
        run("operf", built("shares.c", "-g"), 100)
        first = CURRENT.read_bytes()
        self.assertEqual(CURRENT.stat().st_mode & 0o777, 0o600)
        run("operf", "-g", built("processes.c"), "threads")
        self.assertEqual(PREVIOUS.read_bytes(), first)
        self.assertGreater(shares()["in_parent"], 90)
        self.assertGreater(shares("session:previous")["sixty"], 50)
        run("operf", "--app", "-F", "3000", built("shares.c", "-g"), 300)
        self.assertEqual(PREVIOUS.read_bytes(), first)
        self.assert_shares(shares(), {"in_parent": 50, "sixty": 30})
        self.assertEqual(info(CURRENT)["complete"], "yes")
        self.assertIn(f"Using {self.here}/oprofile_data/samples/ for samples directory.\n",
                      run("opreport").stderr)
        self.assertEqual(CURRENT.with_name("operf.log").read_text().count("Profiling started"), 3)

    def test_another_session_directory(self):
        self.assert_refused("é dir", "operf", "-d", "é dir", "touch", "ran", status=2)
        os.mkdir("é dir")
        run("operf", "--session=é dir", built("shares.c", "-g"), 100)
        self.assertGreater(shares("--session-dir", "é dir")["sixty"], 50)
        self.assertEqual(os.listdir(), ["é dir"])

    def test_nothing_is_overwritten(self):
        pathlib.Path("notes").write_text("precious words, more than a header's worth")
        self.assert_refused("not an opkit archive", "operf", "-a", "-o", "notes", "true", status=2)
        os.mkfifo("pipe")
        os.symlink("notes", "link")
        for path in ("pipe", "link", "."):
            self.assert_refused("not a regular file", "operf", "-o", path, "true", status=2)

    def test_two_recorders_do_not_share_a_file(self):
        first = self.start("operf", "cat")
        while "Profiler started" not in first.stderr.readline():
            self.assertIsNone(first.poll())
        for append in ([], ["-a"]):
            self.assert_refused("another operf", "operf", *append, "true", status=2)


class Faults(Recording):
    def start_obedient(self, *options, wrapper=()):
        self.recorder = self.start(*wrapper, "operf", "-o", "run.opa", *options,
                                   built("processes.c"), "obey")

    def spin(self, ms):
        print(ms, file=self.recorder.stdin, flush=True)
        self.assertEqual(self.recorder.stdout.readline(), "done\n")

    def assert_partial(self, least_samples):
        run("oparchive", "--verify", "run.opa", status=1)
        facts = info("run.opa")
        self.assertEqual(facts["complete"], "no")
        self.assertGreater(int(facts["samples"]), least_samples)
        done = run("opreport", "-l", "run.opa")
        self.assertIn("run.opa is incomplete", done.stderr)
        self.assertIn("in_child", done.stdout)

    def test_kill_9_loses_only_the_last_second(self):
        self.start_obedient()
        self.spin(500)
        eventually(lambda: int(info("run.opa")["samples"]) > 450)
        self.assert_partial(450)
        self.spin(100)
        self.recorder.kill()
        self.recorder.wait()
        self.assert_partial(450)
        self.spin(1)
        run("operf", "-a", "-o", "run.opa", built("shares.c", "-g"), 100)
        self.assertLessEqual({"in_child", "sixty"}, set(shares("run.opa")))

    def test_a_full_disk_stops_the_recording_but_not_the_command(self):
        self.start_obedient()
        self.spin(300)
        eventually(lambda: int(info("run.opa")["samples"]) > 250)
        room = os.path.getsize("run.opa") + 40
        resource.prlimit(self.recorder.pid, resource.RLIMIT_FSIZE, (room, room))
        self.spin(1200)
        self.spin(1)
        _, errors = self.recorder.communicate(timeout=60)
        self.assertEqual(self.recorder.returncode, 1)
        self.assertIn("cannot write run.opa: File too large", errors)
        self.assert_partial(250)

    def test_lost_samples_are_counted_and_shown(self):
        self.start_obedient(wrapper=WITHOUT_BPF)
        self.spin(100)
        self.recorder.send_signal(signal.SIGSTOP)
        self.spin(800)
        self.recorder.send_signal(signal.SIGCONT)
        self.spin(100)
        _, errors = self.recorder.communicate(timeout=60)
        facts = info("run.opa")
        self.assertGreater(int(facts["lost"]), 400)
        self.assertAlmostEqual(int(facts["lost"]) + int(facts["samples"]), 1000, delta=200)
        warning = f"Lost samples detected! {facts['lost']} samples"
        self.assertIn(warning, errors)
        for tool in (["opreport"], ["opreport", "-c"], ["opexport", "--format=folded"],
                     ["opannotate", "-a"], ["opgprof"], ["oparchive", "--verify"]):
            self.assertIn(warning, run(*tool, "run.opa").stderr)


class Permissions(Recording):
    def run_as_user(self, locked_kb, *argv, **options):
        if pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
            raise unittest.SkipTest("kernel.perf_event_paranoid is not 2")
        self.here.chmod(0o777)
        limit = min(locked_kb * 1024, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**63)
        if os.getuid() == 0:
            need_root()
            options.update(NOBODY)
        return run(shutil.copy(BIN / "operf", self.here), *argv, **options,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit)))

    def test_an_ordinary_user_records_user_space(self):
        for locked_kb in (8192, 64, 0):
            done = self.run_as_user(locked_kb, "-o", "run.opa", built("shares.c", "-g"), 500)
            self.assertIn("user space only", done.stderr)
            report = run("opreport", "-c", "run.opa")
            self.assertIn("user space only", report.stderr)
            self.assertNotIn("kallsyms", report.stdout)
            self.assert_shares(shares("run.opa"), {"sixty": 60, "thirty": 30, "ten": 10}, points=5)
            self.assertLess(int(info("run.opa")["truncated"]), 5)

    def test_a_refusal_names_its_cause_and_the_command_does_not_run(self):
        def few_descriptors():
            resource.setrlimit(resource.RLIMIT_NOFILE, (7, 7))

        self.assert_refused("seccomp", built("forbid.c"), "operf", "touch", "ran", status=2)
        self.assert_refused("ulimit -n", "operf", "touch", "ran", status=2,
                            preexec_fn=few_descriptors)
        self.assert_refused("perf_event_max_sample_rate", "operf", "-F", "99999999", "touch", "ran",
                            status=2)
        self.assert_refused("No such file", "operf", "-o", "no/dir.opa", "touch", "ran", status=2)
        self.assert_refused("-F 1x", "operf", "-F", "1x", "touch", "ran")
        self.assertEqual(os.listdir(), [])
