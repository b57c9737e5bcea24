"""The README's first command."""

import os

from harness import TOP, Case, built, need_sampling, run


class Quickstart(Case):
    def test_it_builds_records_and_reports(self):
        need_sampling()
        self.assertRegex(run(TOP / "quickstart").stdout, r"(?s)Trust: complete.*Hottest path")
        self.assertRegex(run(TOP / "quickstart", built("shares.c"), 200).stdout,
                         r"Self  Function.*\n +\d+\.\d%  sixty ")
        self.assertTrue(os.path.exists("oprofile_data/samples/previous.opa"))
        self.assertEqual(run(TOP / "quickstart", "no-such-command", status=1).stdout, "")
