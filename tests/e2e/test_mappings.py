"""Which file a sample was in, where its path does not simply lead there."""

import collections
import json
import os
import re
import shutil
import signal
import xml.dom.minidom

from harness import (BIN, NOBODY, Case, ask, built, eventually, folded, has_run, info,
                     need, need_root, need_sampling, record, rows, run)

NO_BUILD_ID = "-Wl,--build-id=none"


def program(*flags):
    return built("mappings.c", "-pthread", *flags)


def plugin():
    return built("plugin.c", "-shared", "-fPIC")


class MappingCase(Case):
    def attach(self, *command, operf="operf", **options):
        """Records from the workload's pause to its end."""
        process = self.start(*command, **options)
        pid = process.stdout.readline().strip()
        recorder = self.start_operf("-o", "run.opa", "-p", pid, program=operf, **options)
        self.finish(process)
        self.finish(recorder)
        return "run.opa"

    def launch(self, *command, awaited="hot"):
        """The workload ends in a pause, and lives until the recorder has caught up with it."""
        operf = self.start_operf("-o", "run.opa", *command)
        operf.stdout.readline()
        eventually(lambda: re.search(rf"^\d\d+ .* {awaited}\b",
                                     run("opreport", "-l", "run.opa", status=None).stdout, re.M))
        self.finish(operf)
        return "run.opa"

    def assert_ran(self, archive, function, image, application=None):
        row = max((row for row in rows("-l", archive) if row["symbol"] == function),
                  key=lambda row: row["samples"], default=None)
        self.assertTrue(row and row["samples"] > 20, rows("-l", archive)[:5])
        self.assertEqual((row["image"], row["application"]),
                         (str(image), str(application or image)))


class Files(MappingCase):
    def test_a_program_and_a_library_in_memory(self):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        operf = shutil.copy(BIN / "operf", self.here)
        words = (program(), "memfd", "load-memfd", plugin(), "pause", "hot", "plugin")
        for user in (NOBODY, {}):
            self.assert_ran(self.attach(*words, operf=operf, **user), "hot", "/memfd:copy")
        self.assert_ran("run.opa", "plugin_hot", "/memfd:copy")
        self.assert_ran(self.launch(program(), "memfd", "hot", "pause"), "hot", "/memfd:copy")

    def test_a_program_that_is_started_through_the_loader(self):
        loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", program()).stdout)[1]
        self.assert_ran(record(loader, program(), "hot"), "hot", program())
        self.assert_ran(self.attach(loader, program(), "pause", "hot"), "hot", program())

    def test_a_process_whose_first_thread_has_ended(self):
        self.assert_ran(self.attach(program(), "orphan", "pause", "hot"), "hot", program())

    def test_a_container_with_another_program_at_the_same_path_outside(self):
        need("unshare")
        os.mkdir("box")
        inside = self.here / "box" / "program"
        shutil.copy(built("shares.c", NO_BUILD_ID), inside)
        script = ('mount -t tmpfs none box && cp "$0" box/program && exec 3<"$1" && '
                  'box/program hot hot hot && mount -t tmpfs none /tmp && cat <&3 >/tmp/toy && '
                  'chmod +x /tmp/toy && exec /tmp/toy map load inside 0 run 0 60 pause')
        archive = self.launch("unshare", "-Urmpf", "--mount-proc", "sh", "-c", script,
                              program(NO_BUILD_ID), built("toy_jit.c"), awaited="inside")
        self.assert_ran(archive, "hot", inside)

    def test_an_overlay_whose_inode_numbers_are_its_own(self):
        need_root()
        need("unshare")
        for name in ("lower", "upper", "merged"):
            os.mkdir(name)
        shutil.copy(program(NO_BUILD_ID), "lower")
        script = ("mount -t tmpfs none upper && mkdir upper/files upper/work && mount -t overlay "
                  "-o lowerdir=lower,upperdir=upper/files,workdir=upper/work,xino=on none merged "
                  "&& exec merged/mappings $0 hot")
        command = ("unshare", "-m", "sh", "-c", script)
        for archive in (record(*command, "hot"), self.attach(*command, "pause")):
            self.assert_ran(archive, "hot", self.here / "merged" / "mappings")

    def test_odd_names_change_no_count_and_break_no_format(self):
        os.mkdir("a b (c);d,é\n")
        copy = shutil.copy(program(), self.here / "a b (c);d,é\n" / "fourteen bytesé")
        for archive in (record(copy, "hot"), self.attach(copy, "pause", "hot")):
            count = sum(row["samples"] for row in rows("-l", "-i", "hot", archive))
            self.assertGreater(count, 20)
            self.assertEqual(sum(n for s, n in folded(archive).items() if s[-1] == "hot"), count)
            run("opexport", "--format=folded", archive).raw.decode()
            json.loads(run("opreport", "--tree", "--format=json", archive).raw.decode())
            xml.dom.minidom.parseString(run("opreport", "-X", "--separate=tid", archive).raw)


class Memory(MappingCase):
    def test_code_that_is_moved_to_anonymous_memory_keeps_its_names(self):
        for step, is_named in (("move", True), ("replace", False)):
            self.launch(program(), step, "hot", "pause", awaited="hot" if is_named else "anon")
            leaves = collections.Counter()
            for stack, count in folded("--no-inlines", "run.opa").items():
                leaf = "hot" if has_run(stack, "obey", "hot") else stack[-1].split(" (")[0]
                leaves[leaf] += count
            self.assertGreater(leaves["hot" if is_named else "anon"], 20)
            self.assertEqual(leaves["anon" if is_named else "hot"], 0)
        self.assert_ran(self.attach(program(), "move", "pause", "hot"), "hot", program())

    def test_a_library_whose_mapping_was_lost(self):
        # With stacks, a slow flood would fill the ring of the samples too.
        operf = self.start_operf("-o", "run.opa", "--no-callgraph", "taskset", "-c",
                                 min(os.sched_getaffinity(0)), program(), "pause", "flood", "load",
                                 plugin(), "pause", "plugin", "pause")
        operf.stdout.readline()
        operf.send_signal(signal.SIGSTOP)
        ask(operf)
        ask(operf)
        operf.send_signal(signal.SIGCONT)
        eventually(lambda: info("run.opa")["lost-records"] != "0")
        self.finish(operf)
        self.assert_ran("run.opa", "plugin_hot", plugin(), program())
        self.assertIn("lost", run("opreport", "run.opa").stderr)
