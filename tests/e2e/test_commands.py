"""Every installed command has help, a man page and completion, and they agree."""

import contextlib
import functools
import os
import pathlib
import pty
import re
import shlex

from harness import BIN, TIMEOUT, TOP, Case, need, run

COMMANDS = sorted(path.name for path in BIN.iterdir())
PAGES = BIN.parent / "share/man/man1"
COMPLETIONS = BIN.parent / "share/bash-completion/completions"


@functools.cache
def help_of(command):
    done = run(command, "--help")
    return done.stdout + done.stderr


def options_of(command):
    return re.findall(r"^  (?:(-.), |    )(--[\w-]+)", help_of(command), re.M)


def offers(line):
    """What the script offers for a line that has no quotes."""
    command, part = line.split()[0], re.split("[ =:]", line)[-1]
    script = ('compopt() { :; }; . "$1"; COMP_LINE=$2 COMP_POINT=${#2}; _opkit "$3" "$4"; '
              'echo "${COMPREPLY[@]}"')
    return run("bash", "-c", script, "-", COMPLETIONS / command, line, command, part).stdout.split()


class Commands(Case):
    def test_help_has_examples_and_the_version_is_the_packages(self):
        version = re.match(r"opkit \((.*)\)", (TOP / "debian/changelog").read_text())[1]
        for command in COMMANDS:
            self.assertEqual(run(command, "--version").stdout, f"{command}: opkit {version}\n")
            self.assertRegex(help_of(command), rf"\nExamples:\n  .*\b{command}\b")
            for option in ("--help", "-?", "--usage"):
                done = run(command, option)
                self.assertIn(f"Usage: {command} ", done.stderr if command == "opcontrol"
                              else done.stdout)

    def test_a_page_renders_with_exactly_the_options_and_examples(self):
        need("groff")
        for command in COMMANDS:
            done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", "-rIN=7n",
                       PAGES / f"{command}.1")
            self.assertEqual(done.stderr, "")
            sections = dict(re.findall(r"^([A-Z ]+)\n((?: .*\n|\n)+)", done.stdout, re.M))
            self.assertEqual(re.findall(r"^ {7}(?:(-.), )?(--[\w-]+)", sections["OPTIONS"], re.M),
                             options_of(command))
            self.assertEqual(sections["EXAMPLES"].split(),
                             help_of(command).split("\nExamples:")[1].split())
            self.assertEqual(sorted(re.findall(r"(\w+)\(1\)", sections["SEE ALSO"]) + [command]),
                             COMMANDS)
            self.assertEqual("--fail-above" in sections["EXIT STATUS"], command == "opreport")

    def test_completion_has_exactly_the_options(self):
        for command in COMMANDS:
            self.assertEqual([word.rstrip("=") for word in offers(f"{command} -")],
                             [name for _, name in options_of(command)])

    def test_completion_has_exactly_the_tags(self):
        tags = run("opreport", "wrong:tag", status=1).stderr.split("the tags are")[1].split()
        for command in COMMANDS:
            if "COMMAND" not in help_of(command).splitlines()[0]:
                self.assertCountEqual(offers(f"{command} "),
                                      tags if "SPECIFICATION" in help_of(command) else [])

    def test_completion_has_the_choices_that_a_refusal_names(self):
        for line in ("opreport --format", "opreport --sort", "opreport --merge", "opreport -D",
                     "opannotate --color", "opexport --format"):
            refusal = run(*line.split(), "wrong", status=1).stderr
            choices = set(re.findall(r"[\w-]+", refusal.split("choose from")[1]))
            self.assertEqual(set(offers(f"{line} ")), choices - {"library"}, line)
        self.assertEqual(offers("opreport --separate="), ["cpu", "tid", "tgid", "state"])
        self.assertEqual(offers("opcontrol --separate=t"), ["thread"])
        self.assertEqual(offers("opreport -i "), [])
        self.assertIn(str(os.getpid()), offers("operf -p "))

    def test_the_tab_key_in_a_real_shell(self):
        pathlib.Path("my run.opa").touch()
        pathlib.Path("notes dir").mkdir()
        pathlib.Path("notes.txt").touch()
        pathlib.Path("hosts.opa").touch()
        lines = {
            "opreport --bott\tmy\t": ["--bottom-up", "my run.opa"],
            "opreport my\\ r\tfoc\tmain": ["my run.opa", "focus:main"],
            "opreport 'my r\t": ["my run.opa"],
            "opreport archive:my\t": ["archive:my run.opa"],
            "opreport hos\ts\t": ["hosts.opa"],
            "opreport --form\tj\t-m cpu,un\t": ["--format=json", "-m", "cpu,unitmask"],
            "opreport --root=no\t --output-file=my\t": ["--root=notes dir/",
                                                        "--output-file=my run.opa"],
            "operf -o my\topgpr\t--no-c\t": ["-o", "my run.opa", "opgprof", "--no-c"],
        }
        keys = [f". {shlex.quote(str(COMPLETIONS / name))}" for name in ("opreport", "operf")]
        # Control-A goes to the start of the line, to have its words printed and not run.
        keys += [f"{line}\x01printf '%s|' >>words \x05; echo >>words" for line in lines]
        child, terminal = pty.fork()
        if child == 0:
            os.execvpe("bash", ["bash", "--norc", "+o", "history"],
                       dict(os.environ, TERM="dumb", INPUTRC=os.devnull, TMOUT=str(TIMEOUT)))
        # Reading fails once the shell has gone.
        with open(terminal, "r+b", buffering=0) as screen, contextlib.suppress(OSError):
            screen.write("\n".join([*keys, "exit\n"]).encode())
            while screen.read(4096):
                pass
        os.waitpid(child, 0)
        typed = pathlib.Path("words").read_text().splitlines()
        self.assertEqual([line.split("|")[1:-1] for line in typed], list(lines.values()))
