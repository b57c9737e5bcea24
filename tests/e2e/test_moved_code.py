"""Code that mremap has moved never gets the names of what lay there before."""

import collections
import shutil
import signal

from harness import BIN, NOBODY, Case, ask, built, eventually, need_root, rows, run


def library(name):
    return built("remaps.c", "-shared", "-fPIC", f"-DNAME={name}", f'-DSTRING="{name}"')


def samples_by_name():
    found = collections.Counter()
    if run("opreport", "run.opa", status=None).returncode == 0:
        for row in rows("-l", "run.opa"):
            found[row["symbol"].split(" (")[0]] += row["samples"]
    return found


class MovedCode(Case):
    def launch(self, *words, **options):
        return self.start_operf("-o", "run.opa", built("remaps.c"), *words, **options)

    def run_until_named(self, operf, name):
        """Each step ends in a pause, and the recorder catches up with it before the next."""
        operf.stdout.readline()
        eventually(lambda: sum(samples_by_name()[key] for key in (name, "[unknown]")) > 20)
        before = samples_by_name()[name]
        ask(operf)
        eventually(lambda: samples_by_name()[name] > before + 20)
        self.finish(operf)
        return samples_by_name()

    def check(self, words, name, stale, **options):
        operf = self.launch(*words, "move", "run", 60, "pause", "run", 60, "pause", **options)
        self.assertEqual(self.run_until_named(operf, name)[stale], 0)

    def test_generated_code_over_a_closed_library(self):
        self.check(("open", library("closed"), "generate", "close"), "anon", "closed")

    def test_as_an_ordinary_user(self):
        need_root()
        self.here.chmod(0o777)
        self.check(("open", library("closed"), "generate", "close"), "anon", "closed",
                   program=shutil.copy(BIN / "operf", self.here), **NOBODY)

    def test_a_file_over_a_closed_library(self):
        self.check(("open", library("closed"), "map", library("moved"), "close"), "moved", "closed")

    def test_a_file_where_nothing_was(self):
        self.check(("open", library("closed"), "map", library("moved"), "elsewhere"), "moved",
                   "closed")

    def test_over_the_program_itself(self):
        self.check(("own", "generate"), "anon", "own")

    def test_a_copy_of_the_same_code_keeps_its_names(self):
        self.check(("own", "copy"), "own", "anon")

    def test_a_library_that_ran_keeps_only_its_own_samples(self):
        operf = self.launch("open", library("closed"), "run", 100, "pause", "generate", "close",
                            "move", "run", 200)
        operf.stdout.readline()
        eventually(lambda: samples_by_name()["closed"] > 50)
        in_library, _ = map(int, ask(operf).split())
        self.finish(operf)
        self.assertLess(samples_by_name()["closed"], 1.5 * in_library)

    def record_late(self, *words):
        """The recorder comes to the samples only when the process has gone."""
        operf = self.start_operf("-o", "run.opa", "sh", "-c", 'echo; read a; "$@"; echo', "sh",
                                 built("remaps.c"), *words)
        operf.stdout.readline()
        operf.send_signal(signal.SIGSTOP)
        ask(operf)
        operf.stdout.readline()
        operf.send_signal(signal.SIGCONT)
        self.finish(operf)
        return samples_by_name()

    def test_a_process_that_ends_before_it_is_looked_at(self):
        found = self.record_late("open", library("closed"), "generate", "close", "move", "run", 15)
        self.assertEqual(found["closed"], 0)
        self.assertGreater(found["[unknown]"], 0)

    def test_plugins_that_come_and_go_keep_their_names(self):
        words = [word for name in ("closed", "moved") * 10
                 for word in ("open", library(name), "run", 5, "close")]
        self.finish(self.launch(*words))
        found = samples_by_name()
        self.assertEqual(found["[unknown]"], 0)
        self.assertGreater(min(found["closed"], found["moved"]), 20)
