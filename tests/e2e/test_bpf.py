"""What a recorder gets that may load BPF programs, and how one that may not keeps its cost down."""

import collections
import os
import pathlib
import re
import resource
import shutil
import signal

from harness import (BIN, NOBODY, WITHOUT_BPF, built, count, folded, info, need_root, need_sampling,
                     rows, run)
from jdks import sanitizer_runtime
from stacks import is_cut, need_32_bit, need_bpf
from timed import UNSAMPLED, TimedCase, milliseconds, timed_program


def crowd():
    return built("crowd.c", "-pthread", "-fno-stack-clash-protection")


def perf_events_of(process):
    return sum("perf_event" in os.readlink(link)
               for link in pathlib.Path(f"/proc/{process.pid}/fd").iterdir() if link.exists())


class CrowdCase(TimedCase):
    def waiting(self, *argv, **options):
        process = self.start(crowd(), *argv, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process


class DeepStacks(CrowdCase):
    def assert_all_whole(self, *selection):
        stacks = {stack: n for stack, n in folded("--no-inlines", "run.opa", *selection).items()
                  if "at_the_bottom" in stack}
        self.assertEqual([stack for stack in stacks if is_cut(stack)], [])
        self.assertEqual({"main" in stack for stack in stacks}, {True, False})
        self.assertGreater(count(stacks, "under_a_large_frame", "at_the_bottom"), 15)

    def test_a_command_from_each_threads_first_sample(self):
        need_bpf()
        for mode in ("deep", "sparse"):
            for kilobytes in (1, 27, 29, 200, 1000):
                with self.subTest(f"{mode} {kilobytes}"):
                    run("operf", "-F300", "-o", "run.opa", crowd(), mode, kilobytes)
                    self.assert_all_whole()

    def test_a_threads_forked_child_and_a_32_bit_thread(self):
        need_bpf()
        need_32_bit()
        for command in ((crowd(), "forked"), (built("crowd.c", "-pthread", "-m32"), "deep")):
            run("operf", "-F300", "-o", "run.opa", *command, 700)
            self.assert_all_whole()

    def test_every_other_target(self):
        need_bpf()
        for way in ("-p", "--cgroup", "-s"):
            with self.subTest(way):
                group = self.make_cgroup()
                workload = self.waiting("deep", 700)
                (group / "cgroup.procs").write_text(str(workload.pid))
                target = {"-p": [workload.pid], "--cgroup": [group], "-s": []}[way]
                operf = self.start_operf("-F300", "-o", "run.opa", way, *target)
                workload.communicate("\n")
                operf.send_signal(signal.SIGINT)
                self.finish(operf)
                self.assert_all_whole(f"tgid:{workload.pid}")

    def test_a_sample_that_does_not_fit_is_lost_once_and_whole(self):
        need_bpf()
        workload = self.waiting("deep", 300)
        operf = self.start_operf("-o", "run.opa", "-p", workload.pid)
        operf.send_signal(signal.SIGSTOP)
        workload.communicate("\n")
        operf.send_signal(signal.SIGCONT)
        self.finish(operf)
        facts = info("run.opa")
        self.assertGreater(int(facts["lost"]), 50)
        self.assertAlmostEqual(int(facts["samples"]) + int(facts["lost"]), 120, delta=20)
        self.assertEqual([s for s in folded("run.opa") if "at_the_bottom" in s and is_cut(s)], [])


class ShortTasks(CrowdCase):
    def assert_true_shares(self, archives, truth):
        seen = milliseconds(*archives)
        self.assertLess(seen[UNSAMPLED], 0.03 * seen["all"], seen.most_common(8))
        self.assertAlmostEqual(100 * seen["first"] / (seen["first"] + seen["second"]),
                               100 * truth.first / (truth.first + truth.second), delta=3)

    def test_threads_and_processes_get_true_shares(self):
        need_bpf()
        pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
        for way, shape, wrapper in (("command", "short-threads", pinned),
                                    ("pid", "short-threads", []),
                                    ("command", "short-processes", [])):
            with self.subTest(f"{way} {shape}"):
                self.assert_true_shares(*self.record_timed(way, shape, 4000, wrapper=wrapper))

    def test_threads_that_work_briefly_and_stay(self):
        need_bpf()
        run("operf", "-o", "run.opa", crowd(), "pool", 1000)
        self.assertAlmostEqual(milliseconds("run.opa")["work_once"], 500, delta=90)

    def test_page_faults_do_not_fall_into_step_with_like_processes(self):
        need_bpf()
        shares = []
        for event in ("page-faults:1", "page-faults"):
            run("operf", "-e", event, "-o", "run.opa", "sh", "-c",
                "for i in $(seq 2000); do /bin/true; done")
            shares.append(collections.Counter())
            for row in rows("-l", "run.opa"):
                shares[-1][row["symbol"]] += row["percent"]
        for name, share in shares[1].items():
            self.assertAlmostEqual(share, shares[0][name], delta=8, msg=name)

    def test_a_child_that_changes_its_user_counts_once(self):
        need_bpf()
        program = shutil.copy(timed_program(), "other")
        os.chown(program, NOBODY["user"], -1)
        os.chmod(program, 0o4755)
        said = run("operf", "-o", "run.opa", "bash", "-c",
                   '"$0" short-threads 100; ./other steady 700; times', timed_program()).stdout
        charged = sum(1000 * float(seconds) for seconds in re.findall(r"0m([\d.]+)s", said))
        seen = milliseconds("run.opa")
        self.assertAlmostEqual(seen["all"], charged, delta=0.1 * charged)
        self.assertLess(seen["[unknown]"], 30)

    def test_inside_a_pid_namespace(self):
        need_bpf()
        run("unshare", "--pid", "--fork", "--mount-proc", "operf", "-o", "run.opa",
            "unshare", "--pid", "--fork", timed_program(), "short-threads", 1000)
        seen = milliseconds("run.opa", "comm:timed")
        self.assertGreater(min(seen["first"], seen["second"]), 380)

    def test_other_processes_leave_no_trace(self):
        need_bpf()
        stranger = shutil.copy(timed_program(), "stranger")
        self.start("sh", "-c", 'while :; do "./$0" short-processes 50 </dev/null >&2; done 2>&-',
                   stranger)
        # With many threads, mappings too come from events on whole CPUs.
        for threads in (0, 600):
            with self.subTest(threads):
                workload = self.waiting("idle", threads, timed_program(), "short-processes", 600)
                operf = self.start_operf("-o", "run.opa", "-p", workload.pid)
                workload.communicate("\n")
                self.finish(operf)
                self.assertLessEqual({stack[0] for stack in folded("run.opa")},
                                     {"crowd", "timed", "child"})
                self.assertNotIn("stranger", run("oparchive", "--info", "run.opa").stdout)
                self.assertGreater(milliseconds("run.opa")["first"], 200)


class LargeMachines(CrowdCase):
    def test_descriptors_do_not_multiply(self):
        need_bpf()
        workload = self.waiting("idle", 2100)
        operf = self.start_operf("-o", "run.opa", "-p", workload.pid)
        self.assertLess(perf_events_of(operf), 2101 + 8 * os.cpu_count())

    def test_a_hundred_cpus(self):
        need_bpf()
        library = built("many_cpus.c", "-shared", "-fPIC", "-DCPUS=100", "-U_FORTIFY_SOURCE")
        preload = "LD_PRELOAD=" + ":".join([*sanitizer_runtime(), str(library)])
        for wrapper, most_events in (((), 51 + 100 * 5), (WITHOUT_BPF, 100 * 52)):
            with self.subTest(wrapper):
                workload = self.waiting("idle", 50, timed_program(), "steady", 300)
                operf = self.start_operf("-F300", "-o", "run.opa", "-p", workload.pid,
                                         wrapper=(*wrapper, "env", preload))
                self.assertIn(perf_events_of(operf), range(200, most_events + 1))
                workload.communicate("\n")
                self.finish(operf)
                self.assertEqual(info("run.opa")["cpus"], "100")
                seen = milliseconds("run.opa")
                self.assertAlmostEqual(seen["first"] + seen["second"], 300, delta=30)
                self.assertLess(seen[UNSAMPLED], 30)

    def test_an_ordinary_user_with_one_descriptor_for_each_thread_and_cpu(self):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        limit = 300 * os.cpu_count() * 3 // 2
        workload = self.waiting("idle", 300, timed_program(), "steady", 300, **NOBODY)
        operf = self.start_operf(
            "-o", "run.opa", "-p", workload.pid, program=shutil.copy(BIN / "operf", self.here),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)), **NOBODY)
        workload.communicate("\n")
        self.finish(operf)
        seen = milliseconds("run.opa", "comm:timed")
        self.assertAlmostEqual(seen["first"] + seen["second"], 300, delta=30)


class Manners(CrowdCase):
    def test_the_recorder_raises_its_own_priority_unless_it_was_given_one(self):
        need_root()
        need_sampling()
        script = "sleep 0.5; cat /proc/self/stat /proc/$PPID/task/*/stat"
        for wrapper, command, highest in (((), 0, -20), (("nice", "-n5"), 5, 5)):
            said = run(*wrapper, "operf", "-o", "run.opa", "sh", "-c", script).stdout
            own, *recorders = (int(line.split()[18]) for line in said.splitlines())
            self.assertEqual((own, min(recorders)), (command, highest))

    def test_kernel_names_are_the_same_without_bpf(self):
        need_bpf()
        for name, wrapper in (("with.opa", ()), ("without.opa", WITHOUT_BPF)):
            run(*wrapper, "operf", "-o", name, "dd", "if=/dev/zero", "of=/dev/null", "bs=1",
                "count=1000000")
        self.assertEqual(info("with.opa")["stack-copy"], str(1 << 20))
        self.assertEqual(info("without.opa")["stack-copy"], "65528")
        listed = [row["symbol"]
                  for row in rows("-l", "with.opa", "without.opa", "lib-image:kallsyms")]
        self.assertEqual(len(listed), len(set(listed)))
        self.assertIn("vfs_read", listed)
