"""No tool gives away a file or a secret. The tools are those of the table in outputs.py."""

import os
import pathlib
import shutil

import opa
import perf_data as pd
from harness import NOBODY, WORKLOADS, Case, info, need, need_root, record, run
from outputs import (HOT, NOTHING, PROGRAM, TOOLS, build, each, files_at, output_of, readable,
                     words_of)

PRIVATE = "password = hunter2\n" * 20


class Sources(Case):
    def setUp(self):
        super().setUp()
        for name in ("elsewhere", "home", "results"):
            os.mkdir(name)

    def assert_copied(self, text, recording, *options, cwd="elsewhere", **how):
        each(self, lambda tool: self.assertIn(text, output_of(
            tool, self.here / "results", recording, *options, cwd=cwd, **how)[0]),
            lambda tool: tool.copies)

    def assert_withheld(self, text, path, recording, *options, cwd="elsewhere", **how):
        def test(tool):
            written, said = output_of(tool, self.here / "results", recording, *options, cwd=cwd,
                                      **how)
            self.assertNotIn(text, written)
            self.assertIn(f"--allow-source={path} ", said)
        each(self, test, lambda tool: tool.copies)

    def test_ones_own_program_from_anywhere(self):
        pathlib.Path("project").mkdir()
        pathlib.Path("project/body.inc").write_text("sum *= 3; /* in a table */\n")
        recording = build("project/app.c", PROGRAM.replace("*/\n\n", '*/\n#include "body.inc"\n'))
        for cwd in ("elsewhere", "/", "project"):
            self.assert_copied(HOT, recording, cwd=cwd)
        self.assert_copied(b"in a table", recording)

    def test_a_file_that_a_program_only_names(self):
        for name, compiler, cwd in (("private", "gcc", "."), ("private", "clang", "."),
                                    ("private.c", "gcc", "elsewhere"), ("keys.py", "gcc", "."),
                                    ("private.c", "clang", "elsewhere")):
            private = self.here / "home" / name
            private.write_text(PRIVATE)
            recording = build("project/app.c", f'#line 1 "{private}"\n{PROGRAM}', compiler=compiler)
            self.assert_withheld(b"hunter2", private, recording, cwd=cwd)
        self.assert_copied(b"hunter2", recording, f"--allow-source={private}")

    def test_a_link_with_a_sources_name(self):
        recording = build("project/app.c")
        private = self.here / "home" / "notes"
        private.write_text(PROGRAM)
        os.unlink("project/app.c")
        os.symlink(private, "project/app.c")
        self.assert_withheld(HOT, private, recording, cwd="project")

    def test_a_bundle_names_a_file_in_a_home(self):
        source = self.here / "home" / "app.c"
        run("oparchive", "--no-source", "-o", "bundle.opa", build(source))
        os.unlink("home/app")
        at_home = {"cwd": "home", "env": {**os.environ, "HOME": str(source.parent)}}
        self.assert_withheld(HOT, source, self.here / "bundle.opa", **at_home)
        self.assert_copied(HOT, self.here / "bundle.opa", cwd="home")

    def test_root_reads_only_what_the_programs_owner_can(self):
        need_root()
        recording = build("project/app.c")
        os.chown("project/app", 65534, 65534)
        self.assert_copied(HOT, recording)
        os.chmod("project/app.c", 0o600)
        self.assert_withheld(HOT, self.here / "project/app.c", recording, cwd="project")

    def test_root_reads_only_what_a_jits_user_can(self):
        need_root()
        need("node")
        script = pathlib.Path(shutil.copy(WORKLOADS / "shares.js", "home")).resolve()
        os.chmod("results", 0o777)
        recording = self.here / "results" / "run.opa"
        run("operf", "-o", recording, "node", "--perf-prof", script, cwd="results", **NOBODY)
        os.chown(recording, 0, 0)

        def annotation():
            return run("opannotate", "-s", recording, cwd="elsewhere")
        self.assertIn("line: seventy", annotation().stdout)
        script.chmod(0o600)
        done = annotation()
        self.assertNotIn("line: seventy", done.stdout)
        self.assertIn(f"--allow-source={script} ", done.stderr)

    def test_ones_own_scripts_need_no_flag(self):
        need("node")
        loop = "let s = 0;\nfor (let i = 0; i < 2e7; i++) s = (s + i) % 1003; // the hot line\n"
        for name, heading in (("top.js", ""), ("cli", "#!/usr/bin/env node\n")):
            script = self.here / "home" / name
            script.write_text(heading + loop)
            run("operf", "-o", "run.opa", "node", "--perf-prof", script, cwd="results")
            self.assertIn("the hot line", run("opannotate", "-s", "run.opa", cwd="results").stdout)


class Modes(Case):
    def modes_of_copies(self, recording, text):
        """Of each output that holds the text, made directly and from a bundle."""
        place = self.here / f"results{len(os.listdir())}"
        place.mkdir()
        bundle = self.here / f"{place.name}.opa"
        run("oparchive", "--with-binaries", "-o", bundle, recording)
        bundle.chmod(0o644)
        run("oparchive", "--extract", place / "extracted", bundle, umask=0o022)
        for tool in TOOLS:
            for source in (recording, bundle) if tool.copies and tool.writes != NOTHING else ():
                output_of(tool, place, source, umask=0o022)
        return {file.stat().st_mode & 0o777 for file in files_at(place)
                if text in readable(file.read_bytes())}

    def test_a_copy_is_no_more_readable_than_its_original(self):
        recording = build("project/app.c")
        self.assertEqual(self.modes_of_copies(recording, HOT), {0o600, 0o644})
        self.assertIn(0o755, self.modes_of_copies(recording, b"_GLOBAL_OFFSET_TABLE_"))
        os.chmod("project/app.c", 0o600)
        self.assertEqual(self.modes_of_copies(recording, HOT), {0o600})
        os.chmod("project/app.c", 0o644)
        for closed in ("project/app", "project"):
            os.chmod("project/app", 0o755)
            os.chmod(closed, 0o700)
            self.assertEqual(self.modes_of_copies(recording, b"_GLOBAL_OFFSET_TABLE_") - {0o600},
                             {0o700})
        self.assertEqual(self.modes_of_copies(recording, HOT), {0o600})

    def test_an_earlier_page_does_not_make_a_private_source_public(self):
        recording = build("app.c")
        run("opview", recording, umask=0o022)
        os.chmod("app.c", 0o600)
        run("opview", recording)
        self.assertEqual(os.stat("opview.html").st_mode & 0o777, 0o600)


class Commands(Case):
    def test_recorders_store_no_secret(self):
        words = ["true", "--password=hunter2", "--size", "17"]
        event = pd.Event()
        listed = len(words).to_bytes(4, "little") + b"".join(map(pd.string, words))
        pathlib.Path("perf.data").write_bytes(
            pd.file_form([event], [event.sample(1, 1)], {11: listed}))
        run("opimport", "-o", "imported.opa", "perf.data")
        for archive in (record(*words), self.here / "imported.opa"):
            self.assertIn(b"true --password=*** --size 17", readable(archive.read_bytes()))
        self.assertNotIn("hunter2", run("ocount", "-e", "task-clock", *words).stdout)

    def test_what_is_passed_on_has_only_the_program_and_its_script(self):
        recording = build("app.c", command="python3 -u job.py --customer=acme --token hunter2")
        self.assertEqual(info(recording)["command"],
                         "python3 -u job.py --customer=acme --token ***")

        def test(tool):
            written = output_of(tool, self.here, recording)[0]
            self.assertNotIn(b"acme", written)
            self.assertNotIn(b"hunter2", written)
            if tool.has_command:
                self.assertIn(b"python3 job.py", written)
                self.assertIn(b"acme --token ***",
                              output_of(tool, self.here, recording, "--full-command")[0])
        each(self, test, lambda tool: "IN" in tool.words)

    def test_redacting(self):
        recording = build("home/wilhelmina/hush hush/wilhelmina.c", host="db7", command="launch")
        image = opa.Image("/skunk/lib.so", b"\1" * 20)
        script = opa.Frame(image, "JS:*tick /skunk/a.js:3", 0, 8, 0)
        other = opa.write(self.here / "other.opa", [opa.Sample((script,), process="at db7")],
                          host="db7")

        def test(tool):
            out = pathlib.Path(f"{TOOLS.index(tool)}{tool.name}")
            run(*words_of(tool, out, recording, "--redact"), other)
            written = readable(out.read_bytes())
            for secret in ("wilhelmina", "hush", "db7", "launch", "skunk", self.here.parent.name):
                self.assertNotIn(secret.encode(), written)
            self.assertIn(b"JS:*tick a.js:3", written)
            self.assertEqual(HOT in written, tool.copies)
        each(self, test, lambda tool: tool.is_shared)
