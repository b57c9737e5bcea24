"""No tool destroys a file. The tools are those of the table in outputs.py."""

import os
import pathlib
import resource
import shutil
import subprocess

import opa
from harness import BIN, Case, built, info, need_sampling, run
from outputs import (ARCHIVE, PROGRAM, REPORT, TOOLS, TREE, build, each, files_at, perf_file,
                     words_of)
from profiles import shop


def snapshot():
    return {str(file): file.read_bytes() for file in files_at(".")}


class Files(Case):
    def setUp(self):
        super().setUp()
        self.recording = build("app.c")

    def assert_spared(self, tool, out, recording=None):
        before = snapshot()
        done = run(*words_of(tool, out, recording or self.recording), status=(1, 2))
        self.assertIn(str(out), done.stderr)
        self.assertEqual(snapshot(), before)

    def test_every_tool_has_a_row(self):
        self.assertEqual({tool.words.split()[0] for tool in TOOLS}, set(os.listdir(BIN)))

    def test_programs_sources_and_recordings_by_any_path(self):
        pathlib.Path("script").write_text("#!/bin/sh\n")
        shutil.copy(perf_file(), "perf.data")
        opa.write(self.here / "other.opa", shop())

        def test(tool):
            names = ["app", "app.c", "script", "perf.data"]
            for name in names + ["run.opa", "other.opa"] * (tool.writes == REPORT):
                self.assert_spared(tool, name)
                # ocount has no profile that would name the source behind a hard link.
                is_unknown = name == "app.c" and tool.words.startswith("ocount")
                for link in (os.symlink, os.link)[:2 - is_unknown]:
                    link(name, tool.name)
                    self.assert_spared(tool, tool.name)
                    os.unlink(tool.name)
        each(self, test, lambda tool: tool.writes in (REPORT, ARCHIVE))

    def test_a_source_with_an_odd_name_even_if_it_is_unsampled_or_redacted(self):
        pathlib.Path("table").write_text("int table[] = {1};\n")
        for version in ("-gdwarf-4", "-gdwarf-5"):
            recording = build("main.txt", '#include "table"\n' + PROGRAM, version)
            each(self, lambda tool: [self.assert_spared(tool, name, recording)
                                     for name in ("main.txt", "table")],
                 lambda tool: tool.writes == REPORT and "IN" in tool.words)
        run("oparchive", "--redact", "-o", "redacted.opa", recording)
        each(self, lambda tool: self.assert_spared(tool, "main.txt", "redacted.opa"),
             lambda tool: tool.writes == REPORT and "IN" in tool.words)

    def test_an_input_of_a_counted_command(self):
        pathlib.Path("data").write_text("figures")
        self.assert_refused("an input", "ocount", "-e", "task-clock", "-f", "./data", "cat", "data")

    def test_the_default_names(self):
        for tool, name in (("opgprof", "gmon.out"), ("opview", "opview.html")):
            os.symlink("app", name)
            self.assert_refused("is a program", tool, self.recording)

    def test_an_earlier_report_is_replaced_and_keeps_its_mode_and_links(self):
        def test(tool):
            report = pathlib.Path("report.txt")
            report.write_text("earlier")
            report.chmod(0o640)
            os.symlink(report, tool.name)
            for _ in range(2):
                run(*words_of(tool, tool.name, self.recording))
            self.assertEqual(os.readlink(tool.name), "report.txt")
            os.unlink(tool.name)
            self.assertNotIn(b"earlier", report.read_bytes()[:7])
            self.assertEqual(report.stat().st_mode & 0o777, 0o640)
        each(self, test, lambda tool: tool.writes == REPORT)

    def test_pipes_and_devices(self):
        os.mkfifo("fifo")

        def test(tool):
            run(*words_of(tool, "/dev/null", self.recording))
            self.assertTrue(run(*words_of(tool, "/dev/stdout", self.recording)).raw)
            pathlib.Path("log").write_text("first\n")
            with open("log", "a") as log:
                subprocess.run(words_of(tool, "/dev/stdout", self.recording), stdout=log,
                               stderr=subprocess.DEVNULL, check=True)
            self.assertRegex(pathlib.Path("log").read_bytes(), b"(?s)^first\n.")
            reader = self.start("sh", "-c", "wc -c < fifo")
            run(*words_of(tool, "fifo", self.recording))
            self.assertGreater(int(reader.stdout.readline()), 0)
        each(self, test, lambda tool: tool.writes == REPORT)

    def test_a_full_disk_leaves_the_earlier_output(self):
        def test(tool):
            out = f"{TOOLS.index(tool)}{tool.name}"
            run(*words_of(tool, out, self.recording))
            before = snapshot()
            run(*words_of(tool, out, self.recording), status=(1, 2),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
            self.assertEqual(snapshot(), before)
        each(self, test, lambda tool: tool.writes in (REPORT, ARCHIVE, TREE))

    def test_a_tree_replaces_only_its_own_files(self):
        def test(tool):
            out = f"tree{TOOLS.index(tool)}"
            for _ in range(2):
                run(*words_of(tool, out, self.recording))
                build("app.c", PROGRAM + f"int build{len(snapshot())};\n")
            self.assertEqual(list(pathlib.Path(out).rglob("*.old")), [])
            self.assertTrue(files_at(out))
            for file in files_at(out):
                with open(file, "r+") as edited:
                    edited.truncate()
                    edited.write("my own work")
                run(*words_of(tool, out, self.recording), status=1)
                self.assertEqual(file.read_text(), "my own work")
                file.unlink()
        each(self, test, lambda tool: tool.writes == TREE)

    def test_a_redacted_bundle_in_the_source_tree(self):
        run("oparchive", "--redact", "-o", "redacted.opa", self.recording)
        before = snapshot()
        self.assert_refused("./app.c", "opannotate", "-s", "-o", ".", "redacted.opa")
        self.assertEqual(snapshot(), before)

    def test_extracting_spares_edits(self):
        run("oparchive", "--with-binaries", "-o", "bundle.opa", self.recording)
        for _ in range(2):
            run("oparchive", "--extract", "x", "bundle.opa")
        source = pathlib.Path(f"x/root{self.here}/app.c")
        source.write_text("edited")
        run("oparchive", "--extract", "x", "bundle.opa", status=1)
        self.assertEqual(source.read_text(), "edited")

    def test_only_an_archive_is_moved_aside(self):
        def test(tool):
            out = pathlib.Path(f"{TOOLS.index(tool)}.opa")
            old = pathlib.Path(f"{out}.old")
            out.write_text("notes")
            self.assert_spared(tool, out)
            good = opa.write(out, shop()).read_bytes()
            old.write_text("notes")
            self.assert_spared(tool, out)
            old.unlink()
            self.assertIn(f"is now {old}", run(*words_of(tool, out, self.recording)).stderr)
            self.assertEqual(old.read_bytes(), good)
            # Neither an empty file, as mktemp makes, nor an archive with no samples displaces it.
            for prepare in (lambda: out.write_bytes(b""), lambda: opa.write(out, [])):
                prepare()
                run(*words_of(tool, out, self.recording))
                self.assertEqual(old.read_bytes(), good)
        each(self, test, lambda tool: tool.writes == ARCHIVE)


class Recordings(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def test_commands_that_fail_at_once_cost_no_recording(self):
        opa.write(self.here / "run.opa", shop())
        opa.write(self.here / "run.opa.old", shop()[:9])
        before = snapshot()
        for _ in range(2):
            self.assertIn("failed at once", run("operf", "-o", "run.opa", "false", status=1).stderr)
            self.assertEqual(snapshot(), before)
        run("operf", "-o", "run.opa", "sh", "-c", f"{built('shares.c', '-g')} 300; false", status=1)
        self.assertEqual(snapshot()["run.opa.old"], before["run.opa"])

    def test_commands_that_work_for_a_moment_and_fail_cost_no_good_recording(self):
        good = opa.write(self.here / "run.opa", shop()).read_bytes()
        for _ in range(3):
            run("operf", "-o", "run.opa", "sh", "-c", f"{built('shares.c', '-g')} 300; false",
                status=1)
            self.assertEqual((self.here / "run.opa.old").read_bytes(), good)

    def test_of_recorders_that_start_together_one_records(self):
        for round_, append in enumerate((["-a"], []) * 4):
            name = f"{round_}.opa"
            earlier = [opa.write(self.here / name, shop())] if round_ >= 6 else []
            recorders = [self.start("operf", *append, "-o", name, "cat") for _ in range(4)]
            started = [recorder for recorder in recorders
                       if any("Profiler started" in line for line in recorder.stderr)]
            self.assertEqual(len(started), 1)
            for recorder in recorders:
                self.finish(recorder, 0 if recorder in started else 2)
            self.assertEqual(sum(int(info(path)["recordings"]) for path in self.here.glob(
                f"{name}*")), 1 + len(earlier))
        self.assertEqual([name for name in os.listdir() if ".opa" not in name], [])
