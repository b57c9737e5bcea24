"""Archives of each released format open whole, and give the reports that they always gave."""

import os
import re
import shlex
import shutil

from harness import TOP, Case, info, run

ARCHIVES = TOP / "tests" / "archives"


class Released(Case):
    def setUp(self):
        super().setUp()
        os.mkdir("empty")

    def test_the_current_format_has_an_archive(self):
        specification = (TOP / "docs" / "format.md").read_text()
        version = re.match(r"# The archive format, version (\S+)", specification)[1]
        self.assertEqual(info(ARCHIVES / f"format-{version}.opa")["format"], version)

    def test_each_is_whole_and_has_its_stacks(self):
        for archive in ARCHIVES.glob("*.opa"):
            run("oparchive", "--verify", archive)
            self.assertEqual(run("opexport", "--format=folded", "--root=empty", "--no-inlines",
                                 archive).stdout, archive.with_suffix(".folded").read_text())

    def test_each_gives_its_reports(self):
        for archive in ARCHIVES.glob("*.opa"):
            shutil.copy(archive, "run.opa")
            _, *parts = re.split(r"^\$ (.*)\n", archive.with_suffix(".reports").read_text(),
                                 flags=re.M)
            self.assertTrue(parts, archive)
            for command, expected in zip(parts[::2], parts[1::2]):
                with self.subTest(archive=archive.name, command=command):
                    self.assertEqual(run(*shlex.split(command), "--root=empty", "run.opa").stdout,
                                     expected)

    def test_jit_code_and_remarks_of_format_1_1(self):
        archive = ARCHIVES / "format-1.1.opa"
        self.assertIn("dec    %rdi", run("opannotate", "-a", "-i", "first", archive).stdout)
        self.assertIn("several names", run("opreport", archive).stderr)

    def test_bundled_code_of_format_1_2(self):
        listing = run("opannotate", "-a", "--root=empty", ARCHIVES / "format-1.2.opa").stdout
        self.assertRegex(listing, r"(?s)<container>:.*call .*<clock_gettime@plt>")
