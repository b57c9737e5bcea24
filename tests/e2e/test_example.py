"""Types the commands of docs/example.md, with a directory for each of its two machines."""

import re
import shutil

from harness import TOP, Case, need, need_sampling, run

SCP = 'scp() { cp "${1/server:/../server/}" "${2/server:/../server/}"; }; '


class Example(Case):
    def test_its_commands_show_what_it_says(self):
        need("cc", "strip")
        need_sampling()
        shutil.copytree(TOP / "docs/example", "desk")
        (self.here / "server").mkdir()
        shown = {}
        for machine, command in re.findall(r"^(desk|server)\$ (.*)$",
                                           (TOP / "docs/example.md").read_text(), re.M):
            shown[" ".join(command.split()[:2])] = run("bash", "-c", SCP + command,
                                                       cwd=machine).stdout
        self.assertEqual(shown["operf -o"], f"{31 * 251} visitors\n")
        self.assertRegex(shown["opreport --tree"], r" main\n.* remember\n")
        self.assertRegex(shown["opannotate --source"], r"if \(strcmp.* beneath: ")
        self.assertRegex(shown["opreport --compare"], r" faster .*\[total\]")
        self.assertIn("hash * 31", run("opannotate", "--source", "desk/fixed.opa").stdout)
