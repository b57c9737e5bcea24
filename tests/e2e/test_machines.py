"""Recording within what a machine allows: its CPUs, locked memory and privileges."""

import os
import pathlib
import resource
import shutil
import signal

import opa
from harness import (BIN, NOBODY, Case, built, folded, functions_of, image_of, info,
                     nameless_frame, need, need_root, need_sampling, record, rows, run, shares)

ONLINE = "/sys/devices/system/cpu/online"
THROTTLES = 2


def standing_in(mock, path, *options):
    """The start of a command that alone sees the mock at that path."""
    need("unshare")
    return "unshare", "-m", *options, "sh", "-c", f'mount --bind {mock} {path} && exec "$@"', "sh"


class Cpus(Case):
    def setUp(self):
        super().setUp()
        need_sampling()
        self.first, *_, self.last = sorted(os.sched_getaffinity(0)) * 2
        self.work = ("taskset", "-c", self.last, built("shares.c", "-g"), 100)

    def assert_last_is_sampled(self):
        self.assertEqual({row["cpu"] for row in rows("-l", "--separate=cpu", "-i", "sixty",
                                                     "run.opa")}, {self.last})

    def with_list(self, *command):
        pathlib.Path("online").write_text(f"{self.first}\n")
        return run(*standing_in("online", ONLINE, "-Ur"), *command)

    def test_the_recorders_own_affinity_limits_nothing(self):
        run("taskset", "-c", self.first, "operf", "-o", "run.opa", *self.work)
        self.assert_last_is_sampled()

    def test_a_containers_list_may_leave_out_its_cpus(self):
        self.with_list("operf", "-o", "run.opa", *self.work)
        self.assert_last_is_sampled()

    def test_one_that_comes_online_is_sampled(self):
        script = f"""events() {{ ls -l /proc/$PPID/fd | grep -c perf_event; }}
            before=$(events); echo {self.first},{self.last} >online
            for i in $(seq 100); do [ $(events) != $before ] || sleep 0.1; done
            sleep 0.1; exec "$@" """
        self.with_list("taskset", "-c", self.first, "operf", "-o", "run.opa", "sh", "-c", script,
                       "sh", *self.work)
        self.assert_last_is_sampled()

    def test_one_that_comes_too_late_is_named(self):
        done = self.with_list("taskset", "-c", self.first, "operf", "-o", "run.opa", "sh", "-c",
                              f'echo {self.first},999 >online && exec "$@"', "sh",
                              built("shares.c", "-g"), 50)
        for said in (done.stderr, run("opreport", "run.opa").stderr):
            self.assertIn("CPU 999 came online", said)


class Limits(Case):
    def test_a_second_recorder_fits_in_or_is_told_how_much_to_allow(self):
        need_root()
        self.here.chmod(0o777)
        operf = shutil.copy(BIN / "operf", self.here)

        def allowed(kb):
            return dict(NOBODY, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK,
                                                                      (kb << 10, kb << 10)))

        recorders = []
        for number in range(10):
            recorder = self.start(operf, "-o", f"{number}.opa", "cat", **allowed(0))
            said = next(line for line in recorder.stderr if "started" in line or "cannot" in line)
            if "cannot" in said:
                break
            recorders.append(recorder)
        self.assertTrue(recorders)
        run(operf, "-o", "run.opa", "true", **allowed(int(said.split("ulimit -l ")[1])))
        for recorder in recorders:
            self.finish(recorder)

    def test_a_set_user_id_program_cannot_be_followed_and_that_is_said(self):
        need_root()
        need_sampling()
        program = shutil.copy(built("shares.c", "-g"), self.here)
        os.chown(program, NOBODY["user"], -1)
        os.chmod(program, 0o4755)
        self.assertIn("set-user-ID", run("operf", "-o", "run.opa", program, 20).stderr)

    def test_hidden_kernel_addresses_give_one_row_and_the_reason(self):
        need_root()
        need_sampling("in the kernel")
        pathlib.Path("hidden").write_text("".join(
            f"{0:016x} T {name}\n" for name in ("_stext", "read_zero", "_etext")))
        run(*standing_in("hidden", "/proc/kallsyms"), "operf", "-o", "run.opa", "dd",
            "if=/dev/zero", "of=/dev/null", "count=200000")
        self.assertEqual([row["symbol"] for row in rows("-l", "run.opa")
                          if row["image"] in ("/no-vmlinux", "/proc/kallsyms")], ["/no-vmlinux"])
        self.assertIn("kptr_restrict", run("opreport", "-l", "run.opa").stderr)

    def test_every_tool_tells_of_throttling(self):
        program = built("shares.c", "-g")
        frame = nameless_frame(image_of(program), functions_of(program)["sixty"][0])
        opa.write(self.here / "run.opa", [opa.Sample((frame,))], losses=[(THROTTLES, 3)])
        for tool in (["opreport"], ["opreport", "-X"], ["opexport", "--format=folded"],
                     ["opannotate", "-s"], ["opgprof"], ["oparchive", "--verify"]):
            self.assertIn("throttled sampling 3 times", run(*tool, "run.opa").stderr)

    def test_an_event_without_samples_hides_no_other(self):
        archive = record(built("shares.c", "-g"), 100,
                         options=["-e", "major-faults:1000000,cpu-clock"])
        self.assertGreater(shares(archive)["sixty"], 40)
        self.assertTrue(any("sixty" in stack for stack in folded(archive)))
        self.assert_refused("cpu-clock", "opreport", archive, "event:cycles")

    def test_a_run_shorter_than_its_period(self):
        archive = record("true", options=["-e", "cpu-clock:9000000000"])
        self.assertRegex(run("opreport", archive, status=1).stderr,
                         r"0 samples in \d+ ms at a period of 9000000000")

    def test_an_attached_process_outlives_the_recorder(self):
        target = self.start("cat")
        for number in (signal.SIGINT, signal.SIGTERM):
            operf = self.start_operf("-o", "run.opa", "-p", target.pid)
            operf.send_signal(number)
            self.finish(operf)
            self.assertEqual(info("run.opa")["complete"], "yes")
        self.finish(target)

    def test_the_previous_profile_outlives_a_killed_recorder(self):
        need_sampling()
        run("operf", built("shares.c", "-g"), 50)
        operf = self.start_operf("cat")
        operf.kill()
        self.finish(operf, status=-signal.SIGKILL)
        self.assertIn("sixty", shares("session:previous"))
