"""ocount on workloads with known numbers of faults and switches, and against perf stat."""

import csv
import os
import pathlib
import re
import resource
import shutil
import signal

from harness import BIN, TIMEOUT, Case, built, need, need_sampling, run

PAGES = 2000
# Loading a program or starting a few threads takes some faults too.
SLACK = 400


def workload():
    return built("faults.c", "-pthread")


def counts(text):
    """From the brief format, by label or by (id, label)."""
    rows = [row for row in csv.reader(text.splitlines()) if len(row) >= 3]
    return {row[0] if len(row) == 3 else (int(row[0]), row[1]): int(row[-2]) for row in rows}


def descriptor_limit(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


class Counting(Case):
    def setUp(self):
        super().setUp()
        need_sampling("kernel")

    def assert_faults(self, count, expected, slack=SLACK):
        self.assertTrue(expected <= count < expected + slack, f"{count} for {expected}")

    def start_threads(self, early, late=0, pages=PAGES):
        process = self.start(workload(), pages, early, late)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def attach(self, *options, **how):
        ocount = self.start("ocount", "-e", "page-faults", *options, **how)
        self.assertEqual(ocount.stdout.readline(),
                         f"ocount: Press Ctl-c or 'kill -SIGINT {ocount.pid}' to stop counting\n")
        return ocount

    def output_of(self, ocount):
        self.assertEqual(ocount.wait(TIMEOUT), 0)
        return ocount.stdout.read()


class Command(Counting):
    def test_agrees_with_the_workload_and_with_perf_stat(self):
        need("perf")
        events = "page-faults,page-faults:u,page-faults:k,context-switches"
        ours = run("perf", "stat", "-x,", "-o", "outer", "-e", "task-clock", "--",
                   "ocount", "-b", "-e", events + ",task-clock", workload(), PAGES, 50)
        ours = counts(ours.stdout)
        self.assert_faults(ours["page-faults:u"], PAGES)
        self.assertEqual(ours["page-faults"], ours["page-faults:u"] + ours["page-faults:k"])
        self.assertGreaterEqual(ours["context-switches"], 25)
        outer_ms = float(re.search(r"([\d.]+),msec", pathlib.Path("outer").read_text())[1])
        self.assertTrue(PAGES * 20 < ours["task-clock"] < outer_ms * 1e6)
        theirs = run("perf", "stat", "-x,", "-e", events, workload(), PAGES, 50).stderr
        theirs = {row[2]: int(row[0]) for row in csv.reader(theirs.splitlines()) if len(row) > 2}
        for event in ("page-faults", "page-faults:u", "page-faults:k"):
            self.assertAlmostEqual(ours[event], theirs[event], delta=PAGES / 50)

    def test_counts_children_and_passes_on_the_status(self):
        done = run("ocount", "--event=faults:0x0:0:1", "-f", "out", "sh", "-c",
                   f"{workload()} {PAGES} 0; {workload()} {PAGES} 0; exit 3", status=3)
        self.assertEqual((done.stdout, done.stderr),
                         ("", "app process exited with the following status: 3\n"))
        lines = pathlib.Path("out").read_text().splitlines()
        self.assertEqual(lines[2],
                         f"Event counts (actual) for {os.path.realpath(shutil.which('sh'))}:")
        label, count, percent = lines[4].split()
        self.assertEqual((label, percent), ("faults:0x0:0:1", "100.00"))
        self.assert_faults(int(count.replace(",", "")), 2 * PAGES, 3 * SLACK)
        run("ocount", "sh", "-c", "kill -TERM $$", status=143)

    def test_only_the_default_event_may_be_replaced(self):
        named = run("ocount", "-b", "-e", "CPU_CLK_UNHALTED", "touch", "ran", status=None)
        default = run("ocount", "-b", "true")
        if named.returncode:
            self.assertIn("cannot count CPU_CLK_UNHALTED", named.stderr)
            self.assertFalse(os.path.exists("ran"))
            self.assertIn("the event is cpu-clock", default.stderr)
        self.assertEqual(list(counts(default.stdout)),
                         ["cpu-clock" if named.returncode else "CPU_CLK_UNHALTED"])

    def test_the_command_inherits_nothing_of_ours(self):
        look = ("sh", "-c", "ulimit -n; ls /proc/self/fd; grep 'Sig[BI]' /proc/self/status")
        limit = descriptor_limit(100, 200)
        self.assertEqual(run("ocount", "-f", "out", *look, **limit).stdout,
                         run(*look, **limit).stdout)

    def test_mistakes_are_named_and_nothing_runs(self):
        for words, *arguments in (
                ("name a command",), ("only one of", "-s", "touch", "ran"),
                ("only with -s or -C", "-c", "touch", "ran"), ("only with -p or -r", "-st"),
                ("Cannot find event bogus", "-e", "bogus", "touch", "ran"),
                ("takes no COUNT", "-e", "CPU_CLK_UNHALTED:100000", "touch", "ran"),
                ("cannot write no/file", "-f", "no/file", "touch", "ran"),
                ("give milliseconds", "-s", "-i", "1s"), ("no process or thread id", "-p", "1,x"),
                ("no process with the id", "-p", 2**30), ("CPU 4000 is offline", "-C", 4000),
                ("command not found", "no-such-program")):
            self.assert_refused(words, "ocount", *arguments)
        self.assert_refused("cannot count: a seccomp filter", built("forbid.c"), "ocount", "true")
        self.assertFalse(os.path.exists("ran"))
        self.assertIn("No space left", run("ocount", "-f", "/dev/full", "true", status=1).stderr)

    def test_an_output_that_cannot_be_written_is_a_failure(self):
        for command in ("ocount true >&-", "ocount true >/dev/full", "ocount -p $$ >/dev/full"):
            self.assert_refused("cannot write the output", "sh", "-c", f"{command}; exit $?")

    def test_an_ordinary_user_gets_user_space_and_is_told(self):
        if pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n" or os.getuid():
            self.skipTest("needs root, and perf_event_paranoid 2")
        ocount = shutil.copy(BIN / "ocount", self.here)
        user = {"user": 65534, "group": 65534, "extra_groups": []}
        done = run(ocount, "-be", "faults,cs", workload(), PAGES, 0, **user)
        self.assert_faults(counts(done.stdout)["faults"], PAGES)
        self.assertIn("user space only", done.stderr)
        self.assertIn("context-switches happen in the kernel", done.stderr)
        self.assert_refused("paranoid=1", ocount, "-e", "faults:0:1:1", "true", **user)
        self.assert_refused("paranoid=0", ocount, "-s", **user)
        self.assert_refused("another user", ocount, "-p", self.start_threads(1).pid, **user)


class Attached(Counting):
    def test_a_process_gives_a_row_for_each_thread_and_ends_the_count(self):
        process = self.start_threads(3)
        tids = [int(tid) for tid in os.listdir(f"/proc/{process.pid}/task")]
        ocount = self.attach("-btp", f"{process.pid},{process.pid}")
        process.stdin.close()
        found = counts(self.output_of(ocount))
        self.assertEqual(set(found), {(tid, "page-faults") for tid in tids})
        # The first thread is charged with the one that it starts last.
        for count in found.values():
            self.assert_faults(count, PAGES)

    def test_a_hang_up_ends_the_count_with_its_report(self):
        ocount = self.attach("-bp", self.start_threads(1).pid,
                             preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
        ocount.send_signal(signal.SIGHUP)
        self.assertEqual(list(counts(self.output_of(ocount))), ["page-faults"])

    def test_running_children_belong_to_a_process(self):
        shell = self.start("sh", "-c", f"{workload()} {PAGES} 1 0; exit")
        shell.stdout.readline()
        ocount = self.attach("-bp", shell.pid)
        shell.stdin.close()
        self.assert_faults(counts(self.output_of(ocount))["page-faults"], 2 * PAGES)

    def test_a_thread_list_leaves_out_the_others(self):
        process = self.start_threads(3)
        other = min({int(tid) for tid in os.listdir(f"/proc/{process.pid}/task")} - {process.pid})
        ocount = self.attach("-br", f"{process.pid},{other}")
        process.stdin.close()
        self.assert_faults(counts(self.output_of(ocount))["page-faults"], PAGES)

    def test_threads_born_during_attaching_are_counted_once(self):
        pages = 500
        process = self.start_threads(10, 60, pages)
        ocount = self.attach("-bp", process.pid)
        process.stdin.close()
        count = counts(self.output_of(ocount))["page-faults"]
        doubt = re.search(r"(\d+) threads .* may be left out", ocount.stderr.read())
        doubtful = int(doubt[1]) * pages if doubt else 0
        self.assert_faults(count, 71 * pages - doubtful, pages + doubtful)

    def test_the_descriptor_limit_is_raised_or_named(self):
        process = self.start_threads(100, pages=0)
        done = self.assert_refused("ulimit -n", "ocount", "-e", "cs", "-p", process.pid,
                                   **descriptor_limit(50, 50))
        ocount = self.attach("-tp", process.pid,
                             **descriptor_limit(50, int(done.stderr.split()[-1])))
        ocount.send_signal(signal.SIGTERM)
        output = self.output_of(ocount)
        self.assertRegex(output, r"specified process\(es\):\n\tEvent +Task ID   Count")
        self.assertEqual(output.count("\tpage-faults"), 101)
        self.assertIsNone(process.poll())

    def test_intervals_add_up_to_the_whole(self):
        process = self.start_threads(1)
        ocount = self.attach("-bi", 100, "-p", process.pid)
        first = "".join(ocount.stdout.readline() for _ in range(3))
        self.assertRegex(first, r"\A\nt:\d+(\.\d)?\npage-faults,\d+,100.00\n\Z")
        process.stdin.close()
        increments = re.findall(r"faults,(\d+)", first + self.output_of(ocount))
        self.assert_faults(sum(map(int, increments)), 2 * PAGES)

    def test_an_interval_does_not_repeat_the_one_before(self):
        ocount = self.start("ocount", "-be", "faults", "-i", 100, "sh", "-c",
                            f"{workload()} {PAGES} 0; read line; exit 0")
        seen = 0
        while seen < PAGES:
            seen += counts("".join(ocount.stdout.readline() for _ in range(3)))["faults"]
        ocount.stdin.close()
        self.assertLess(counts(self.output_of(ocount))["faults"], SLACK)


class Cpus(Counting):
    def setUp(self):
        super().setUp()
        if os.getuid():
            self.skipTest("needs root")

    def test_each_cpu_sees_at_least_our_faults(self):
        cpu = max(os.sched_getaffinity(0))
        whole, some = self.attach("-bsc"), self.attach("-bcC", cpu)
        run(workload(), PAGES, 0, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
        for ocount, cpu_count in ((whole, os.sysconf("SC_NPROCESSORS_ONLN")), (some, 1)):
            ocount.send_signal(signal.SIGINT)
            found = counts(self.output_of(ocount))
            self.assertEqual(len(found), cpu_count)
            self.assertGreaterEqual(found[cpu, "page-faults"], PAGES)

    def test_stops_after_the_last_interval(self):
        output = run("ocount", "-s", "-e", "cs", "-i", "10:3").stdout
        self.assertEqual(len(re.findall(r"epoch\): \d+\.\d\n.* the whole system:\n", output)), 3)
