"""Keeps all of the recorder's threads busy. CI also runs these under ThreadSanitizer."""

import signal

from harness import Case, built, count, folded, need_root, record
from jdks import all_jdks, lingering
from timed import timed_program

THREADS = ["--threads=3", "-F4000"]


class Threads(Case):
    def test_threads_and_children(self):
        stacks = folded(record(built("threads.c", "-pthread"), 300, options=THREADS))
        for function in ("in_thread", "in_child"):
            self.assertGreater(count(stacks, function), 100)

    def test_short_tasks_switch_the_rate(self):
        stacks = folded(record(timed_program(), "short-threads", 500, options=THREADS[:1]))
        self.assertGreater(count(stacks, "second"), 0)

    def test_deep_stacks_and_a_jit(self):
        stacks = folded(record(
            "sh", "-c", '"$0" thread & "$1" dump 0 load hot 0 run 0 300; wait',
            built("stacks.c", "-pthread"), built("toy_jit.c"), options=THREADS))
        self.assertGreater(count(stacks, "run", "hot"), 100)

    def test_a_jvm(self):
        stacks = folded(record(all_jdks()[-1].java, *lingering("spin", "shares"), options=THREADS))
        self.assertGreater(count(stacks, "Subject.shares", "Subject.seventy"), 100)

    def test_attaching_and_rotating(self):
        need_root()
        workload = self.start(timed_program(), "many-threads", 1000)
        workload.stdout.readline()
        operf = self.start_operf("-o", "run", "--rotate=0.1", *THREADS, "-p", workload.pid)
        workload.communicate("\n")
        operf.send_signal(signal.SIGINT)
        self.finish(operf)
        self.assertGreater(count(folded(*self.here.glob("*.opa")), "first"), 100)
