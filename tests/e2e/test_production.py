"""Recording what is already running: processes, cgroups and the machine, for as long as it takes.

A recording of the machine sees other programs too. These tests look only at their own.
"""

import collections
import os
import pathlib
import re
import resource
import shlex
import shutil
import signal
import unittest

import opa
from harness import (BIN, NOBODY, WITHOUT_BPF, Case, ask, built, compile_to, count, eventually,
                     folded, has_run, info, need, need_root, need_sampling, record, rows, run,
                     share_of)
from jdks import all_jdks, subject

USER_SPACE = "lib-image-exclude:kallsyms,no-vmlinux"


def server_program():
    return built("server.c", "-pthread")


def samples_in(function, *arguments):
    return sum(n for stack, n in folded(*arguments).items() if function in stack)


class ServerCase(Case):
    def serve(self, *argv, program=None, **options):
        """Starts a workload, and returns it once it is waiting."""
        process = self.start(program or server_program(), *argv, **options)
        self.assertTrue(process.stdout.readline(), "the workload did not start")
        return process

    def release(self, *processes):
        for process in processes:
            print(file=process.stdin, flush=True)
        for process in processes:
            self.finish(process)

    def record_while(self, options, *processes):
        need_root()
        operf = self.start_operf("-o", "run.opa", *options)
        self.assertEqual(operf.stdout.readline(),
                         f"operf: Press Ctl-c or 'kill -SIGINT {operf.pid}' to stop profiling\n")
        self.release(*processes)
        operf.send_signal(signal.SIGINT)
        self.assertIn("Profiling done.", self.finish(operf))
        self.assertEqual(info("run.opa")["complete"], "yes")


class Attach(ServerCase):
    def test_old_and_new_threads_of_several_processes_are_each_counted_once(self):
        for _ in range(3):
            first, second = self.serve("threads", 4, 100), self.serve("work", 0, 100)
            operf = self.start_operf("-o", "run.opa", "-p", f"{first.pid},{second.pid}", "-e",
                                     "cpu-clock,task-clock")
            self.release(first, second)
            self.finish(operf)
            found = [row for row in rows("-l", "--separate=tid", "run.opa", "thread:steady")
                     if row["symbol"] == "steady_work"]
            self.assertEqual(len(found), 8)
            for row in found:
                self.assertAlmostEqual(row["samples"], 100, delta=20)
            stacks = folded("run.opa", f"tgid:{second.pid}", "event:cpu-clock", USER_SPACE,
                            "ignore:[unsampled]")
            self.assertGreater(share_of(stacks, lambda s: s[:2] == ("server", "_start")), 99)

    def test_many_threads_under_a_low_soft_limit(self):
        def few():
            resource.setrlimit(resource.RLIMIT_NOFILE,
                               (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

        target = self.serve("threads", 400, 0)
        self.finish(self.start_operf("--duration=0.1", "-p", target.pid, preexec_fn=few))
        self.assert_refused("ulimit -n", "operf", "-p", target.pid, status=2,
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        self.assertIsNone(target.poll())

    def test_a_binary_that_a_deploy_has_replaced(self):
        program = compile_to("service", "server.c", "-pthread")
        old = self.serve("work", 0, 100, program=program)
        os.rename(compile_to("new", "server.c", "-pthread", "-Dsteady_work=newer_work"), program)
        new = self.serve("work", 0, 100, program=program)
        operf = self.start_operf("-o", "run.opa", "-p", old.pid, "-p", new.pid)
        self.release(old, new)
        self.finish(operf)
        self.assertGreater(samples_in("steady_work", "run.opa", f"tgid:{old.pid}"), 80)
        self.assertGreater(samples_in("newer_work", "run.opa", f"tgid:{new.pid}"), 80)

    def test_a_time_limit_leaves_the_command_running(self):
        operf = self.start_operf("-o", "run.opa", "--duration", "0.2", "sh", "-c", "read x; exit 7")
        self.assertIn("the command runs on", operf.stderr.readline())
        self.assertEqual(info("run.opa")["complete"], "yes")
        self.assertIsNone(operf.poll())
        self.finish(operf, status=7)

    def test_refusals_name_their_cause(self):
        need_sampling()
        gone = run("sh", "-c", "echo $$").stdout.strip()
        self.assert_refused(f"there is no process {gone}", "operf", "-p", gone, status=2)
        for words, argv in (("give process ids", ["-p", "1x"]), ("only one", ["-s", "true"]),
                            ("no such cgroup", ["--cgroup", "/no/such"]),
                            ("give seconds", ["--duration=soon", "true"]),
                            ("add --rotate", ["--keep=1G", "true"]),
                            ("give a size", ["--rotate=1", "--keep=1X", "true"]),
                            ("Cannot find event", ["-e", "nonsense:100000", "true"])):
            self.assert_refused(words, "operf", *argv)
        self.assertEqual(os.listdir(), [])

    def test_an_ordinary_user_reaches_only_their_own(self):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        operf = shutil.copy(BIN / "operf", self.here)
        ours, theirs = self.serve("work", 0, 0), self.serve("work", 0, 100, **NOBODY)
        self.assert_refused("another user's", operf, "-p", ours.pid, status=2, **NOBODY)
        if int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
            self.assert_refused("CAP_PERFMON", operf, "-s", status=2, **NOBODY)
        recorder = self.start_operf("-o", "run.opa", "-p", theirs.pid, program=operf, **NOBODY)
        self.release(theirs)
        self.finish(recorder)
        self.assertGreater(samples_in("steady_work", "run.opa"), 80)


class Events(Case):
    def test_several_events_each_have_their_counts(self):
        archive = record(server_program(), "quick", 20000, 200,
                         options=["-e", "CPU-CLOCK:2000000,page-faults:100:0:0:1"])
        self.assertAlmostEqual(samples_in("touch_pages", archive, "event:page-faults"), 200,
                               delta=4)
        self.assertAlmostEqual(samples_in("steady_work", archive, "event:cpu-clock"), 100, delta=15)

    def test_an_event_is_never_swapped(self):
        need_sampling()
        has_cycles = run(built("can_sample.c"), "cycles", status=None).returncode == 0
        done = run("operf", "-o", "run.opa", "-e", "CPU_CLK_UNHALTED:1000000", "touch", "ran",
                   status=0 if has_cycles else 2)
        if done.returncode:
            self.assertIn("CPU_CLK_UNHALTED", done.stderr)
            self.assertEqual(os.listdir(), [])
        else:
            self.assertIn("CPU_CLK_UNHALTED", info("run.opa")["event"])


class Machine(ServerCase):
    def test_a_storm_of_short_processes_lands_on_the_right_images(self):
        other = compile_to("opkit-other", "server.c", "-pthread", "-Dsteady_work=other_work")
        parent = shutil.copy(server_program(), self.here / "opkit-storm")
        self.record_while(["-s"], self.serve("storm", 2000, 1, other, program=parent))
        for name, function in (("opkit-storm", "steady_work"), ("opkit-other", "other_work")):
            found = rows("-l", "run.opa", f"comm:{name}")
            total = sum(row["samples"] for row in found)
            right = sum(row["samples"] for row in found if row["application"].endswith(name)
                        and row["image"] != "[unknown]")
            self.assertGreater(right, 0.99 * total)
            own = {row["symbol"] for row in found if row["image"].endswith(name)}
            self.assertEqual(own & {"steady_work", "other_work"}, {function})

    def test_a_jvm_that_was_already_running_and_several_threads(self):
        need_root()
        # A recorder that is kept off the CPU loses samples at this rate, and not evenly.
        for _ in range(5):
            jvm = self.serve(*subject("spin", "pause", "shares", "pause"),
                             program=all_jdks()[-1].java)
            operf = self.start_operf("-o", "run.opa", "-s", "--threads=3", "-F", "4000")
            ask(jvm)
            operf.send_signal(signal.SIGINT)
            self.finish(operf)
            if (lost := int(info("run.opa")["lost"])) < 200:
                break
        self.assertLess(lost, 200)
        stacks = {stack: n for stack, n in folded("run.opa", f"tgid:{jvm.pid}").items()
                  if "Subject.stir" in stack}
        self.assertGreater(share_of(stacks, lambda s: "JavaMain" in s), 90)
        for name, ms in (("Subject.seventy", 490), ("Subject.thirty", 210)):
            found = count(stacks, "Subject.shares", name)
            self.assertLess(found, 1.15 * 4 * ms, name)
            self.assertGreater(found, 0.7 * 4 * ms, name)
        self.assertIn("rt.safepoints",
                      run("opreport", "--counters", "run.opa", f"tgid:{jvm.pid}").stdout)

    def test_bpf_programs_from_before_and_during_the_recording(self):
        need_root()
        if run(server_program(), "bpf", 0, 0, status=None).returncode:
            raise unittest.SkipTest("this kernel does not let BPF programs be loaded and run")
        target = self.serve("bpf", 0, 150)
        self.record_while(["-s"], target)
        found = collections.Counter()
        for row in rows("-l", "run.opa", f"tgid:{target.pid}", r"lib-image:\[bpf\]"):
            found[re.sub(r"bpf_prog_[0-9a-f]+_", "", row["symbol"])] += row["percent"]
            self.assertLess(int(row["address"] or "0", 16), 1 << 32)
        self.assert_shares(found, {"early": 50, "late": 50}, points=10)

    def test_a_container_keeps_its_names_after_it_has_gone(self):
        need("unshare")
        inside = ("mount -t tmpfs none /tmp && cat <&3 >/tmp/toy && chmod +x /tmp/toy && cd /tmp "
                  "&& exec ./toy $0 load inside 0 pause run 0 150")
        for side_file in ("map", "dump 0"):
            container = self.serve("-c", 'exec unshare -mpf --mount-proc sh -c "$0" "$1" 3<"$2"',
                                   inside, side_file, built("toy_jit.c"), program="sh")
            pid = pathlib.Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text()
            self.record_while(["-s"], container)
            stacks = folded("run.opa", f"tgid:{pid.strip()}", USER_SPACE)
            self.assertGreater(share_of(stacks, lambda s: has_run(s, "main", "run", "inside")), 90)

    def test_a_cgroup_and_those_below_it(self):
        group = self.make_cgroup()
        (group / "below").mkdir()
        self.addCleanup((group / "below").rmdir)
        inside, outside = self.serve("work", 0, 100), self.serve("work", 0, 100)
        (group / "below" / "cgroup.procs").write_text(str(inside.pid))
        self.record_while(["--cgroup", group.name], inside, outside)
        self.assertEqual({row["tgid"] for row in rows("--separate=tgid", "run.opa")}, {inside.pid})
        self.assertGreater(samples_in("steady_work", "run.opa"), 80)

    def test_an_idle_cpu_is_not_counted_as_work(self):
        need_root()
        need_sampling()

        def idle_ticks():
            return int(pathlib.Path("/proc/stat").read_text().split()[4])

        operf = self.start_operf("-o", "run.opa", "-s")
        before = idle_ticks()
        eventually(lambda: idle_ticks() > before + 30)
        operf.send_signal(signal.SIGINT)
        self.finish(operf)
        idle = run("opexport", "--format=folded", "run.opa", "tgid:0",
                   "ignore:*softirq*,*irq_event*", status=1)
        self.assertIn("no sample", idle.stderr)


class AlwaysOn(ServerCase):
    def test_archives_stand_alone_and_leave_no_gap(self):
        need_sampling()
        run("operf", "-o", "part.opa", "--rotate=0.25", built("toy_jit.c"),
            *"dump 0 load hot 0 run 0 1000".split())
        parts = sorted(self.here.glob("part-*Z.opa"))
        self.assertGreaterEqual(len(parts), 3)
        self.assertAlmostEqual(samples_in("run", *parts), 1000, delta=50)
        self.assertNotIn("anon", run("opreport", *parts).stdout)
        for part, following in zip(parts, parts[1:]):
            self.assertEqual((info(part)["complete"], info(part)["seconds"]), ("yes", "0.250"))
            self.assertAlmostEqual(opa.start_ns(following.read_bytes()),
                                   opa.start_ns(part.read_bytes()) + 250e6, delta=20e6)

    def test_only_its_own_oldest_archives_are_deleted(self):
        need_sampling()
        os.mkdir("store")
        command = ("operf", "-o", "store", "--rotate=0.1", "--keep=20K", server_program(), "quick",
                   0, 1000)
        run(*command)
        earlier = sorted(self.here.glob("store/*.opa"))
        others = [pathlib.Path(shutil.copy(earlier[-1], f"store/{name}"))
                  for name in ("mine.opa", "operf-20200101T000000.000Z.opa")]
        run(*command)
        kept = set(self.here.glob("store/*.opa")) - {path.resolve() for path in others}
        self.assertTrue(all(path.exists() for path in others))
        self.assertFalse(earlier[0].exists())
        self.assertGreaterEqual(len(kept), 2)
        self.assertLessEqual(sum(path.stat().st_size for path in kept), 20 << 10)
        self.assertGreater(min(kept).name, min(earlier).name)

    def test_two_recorders_cannot_share_a_series(self):
        first = self.start_operf("--rotate=60", "cat")
        self.assert_refused("another operf", "operf", "--rotate=60", "true", status=2)
        self.finish(first)

    def test_falling_behind_is_counted_and_said(self):
        target = self.serve("work", 0, 600)
        operf = self.start_operf("-o", "run.opa", "-F", "5000", "-p", target.pid,
                                 wrapper=WITHOUT_BPF)
        operf.send_signal(signal.SIGSTOP)
        self.release(target)
        operf.send_signal(signal.SIGCONT)
        self.assertIn("lost", self.finish(operf).lower())
        facts = info("run.opa")
        self.assertAlmostEqual(int(facts["samples"]) + int(facts["lost"]), 3000, delta=300)

    def test_the_systemd_unit_runs_a_command_that_works(self):
        need_root()
        need_sampling()
        (unit,) = BIN.parent.glob("lib/systemd/system/opkit.service")
        text = unit.read_text()
        words = shlex.split(re.search(r"^ExecStart=(.*)", text, re.M)[1].replace(
            "$OPTIONS", re.search(r'^Environment="OPTIONS=(.*)"', text, re.M)[1]).replace(
            "%S/opkit", str(self.here)))
        capabilities = re.search(r"^AmbientCapabilities=(.*)", text, re.M)[1].lower().replace(
            "cap_", "+").replace(" ", ",")
        self.here.chmod(0o777)
        words[0] = shutil.copy(words[0], self.here)
        target = self.serve("work", 0, 300)
        operf = self.start_operf("--reuid=65534", "--regid=65534", "--clear-groups",
                                 f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}",
                                 *words, program="setpriv")
        self.release(target)
        operf.terminate()
        self.finish(operf)
        self.assertGreater(samples_in("steady_work", *self.here.glob("*.opa"),
                                      f"tgid:{target.pid}"), 20)
