"""No name reaches a terminal raw or a spreadsheet as a formula, from any tool."""

import csv
import io
import pathlib
import re

import opa
import perf_data as pd
from harness import Case, compile_to, functions_of, image_of, nameless_frame, need_sampling, run
from opa import tagged

# Escape, bell, carriage return, delete, a C1 control in both encodings, and a forged line.
CONTROLS = "\x1b[2J\a\r\x7f\x9b\udc9b\nforged"
RAW = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff]|^forged", re.M)
# Counters and units are hostile too, but only known ones are printed.
KINDS = ("function", "image", "process", "thread", "host", "event", "source", "text",
         "method", "remark", "command", "problem")
SHEETS = ([], ["-l", "-g"], ["-d"], ["-c"], ["--tree"], ["--counters"], ["--calls"],
          ["--interval=1"], ["-l", "--separate=tid"])
COMMANDS = (
    *(["opreport", *report, f"--format={form}"] for report in SHEETS
      for form in ("text", "csv", "json")),
    ["opreport", "-X", "-d", "-g"], ["opreport", "-l", "-f", "--inlines"],
    ["opreport", "comm:none", "thread:none", "host:none"], ["opannotate", "-s"],
    ["opannotate", "-a", "-s"], ["opannotate", "-s", "-o", "sources"], ["opgprof"],
    ["opexport", "--format=folded"], ["opexport", "--format=jsonl"],
    ["oparchive", "--info"], ["oparchive", "--verify"],
    ["opview", "-o", "page.html"], ["opview", "-o", "graph.svg"], ["opview", "-o", "-"],
    ["oparchive", "--list-files"], ["oparchive", "-o", "tree"], ["oparchive", "--extract=files"],
)


def named(kind, start="="):
    return f"{start}{kind}{CONTROLS}"


class Names(Case):
    def assert_harmless(self, *command, **options):
        """Returns all that it printed."""
        done = run(*command, **{"status": None, **options})
        self.assertIsNone(RAW.search(said := done.stdout + "\n" + done.stderr), command)
        if "--format=csv" in command:
            for field in (field for row in csv.reader(io.StringIO(done.stdout)) for field in row):
                self.assertNotRegex(field, r"^\s*([=@]|[+-](?![\d.]+$))", command)
        return said

    def program(self):
        """Its path, its function, its source's path and its source's text are all hostile."""
        source = self.here / (named("source") + ".c")
        text = named("text").split("\r")[0] + "\x9b"
        source.write_bytes(opa.as_bytes(f"int main(void) {{ return 0; }} /* {text} */\n"))
        program = compile_to(self.here / named("image", "+"), source, "-g")
        address = functions_of(program)["main"][0]
        run("objcopy", f"--redefine-sym=main={named('function', '-')}", program)
        return program, address

    def archive(self):
        program, address = self.program()
        gone = opa.Image(named("image", "@"), b"\1" * 20)
        stacks = [(nameless_frame(image_of(program), address),),
                  (opa.Frame(gone, named("function", " ="), 0, 9, 1),
                   opa.Frame(gone, "", 0, 0, 20))]
        data = opa.write(self.here / "plain.opa", [
            opa.Sample(stack, pid=n, tid=n, process=named("process"), thread=named("thread"))
            for n, stack in enumerate(stacks)],
            [opa.Event(named("event"), 1000, named("unit"))], host=named("host")).read_bytes()
        (kind, _, first, _), (_, _, columns, _), end = opa.decompressed(data)
        first[0] = tagged(1, opa.Fields(bytes(first[0]))[1] + b"".join(
            tagged(tag, named("command")) for tag in (2, 4, 5, 6, 7, 15)))
        columns[0] = columns[0].replace(
            tagged(2, {1: 1, 2: gone.path, 6: gone.build_id, 8: b""}),
            tagged(2, {1: 1, 2: gone.path, 6: gone.build_id, 3: named("problem")}))
        columns[0] += tagged(7, {1: named("remark")}) + b"".join(
            tagged(6, {1: 1, 3: named("process"), 4: n * 10**9, 6: {1: named("method"), 2: 1},
                       5: {1: named("counter"), 2: named("unit"), 3: n}}) for n in (0, 1))
        path = self.here / (named("file") + ".opa")
        path.write_bytes(data[:16] + opa.chunk(kind, 0, first) + opa.chunk(opa.SAMPLES, 1, columns)
                         + opa.chunk(*end))
        return path

    def test_reports(self):
        archive = self.archive()
        said = self.assert_harmless("oparchive", "-o", "bundle.opa", archive, status=0)
        for command in COMMANDS:
            said += self.assert_harmless(*command, "bundle.opa" if "--extract=files" in command
                                         else archive)
        said += self.assert_harmless("opannotate", "-a", "-s", "bundle.opa", status=0)
        for form in ("text", "csv"):
            said += self.assert_harmless("opreport", "-l", f"--format={form}", "{", archive, "}",
                                         "{", "bundle.opa", "}", status=0)
        self.assertEqual([kind for kind in KINDS if not re.search(rf"{kind}\\+x1b\[2J", said)], [])

    def test_recording_counting_and_importing(self):
        need_sampling()
        program, event = self.program()[0], pd.Event()
        pathlib.Path("perf.data").write_bytes(pd.pipe_form([event], [
            event.name(named("process")), event.mapping("/" + named("image"), 4096, 4096),
            event.sample(4096, 1)], {pd.HOST: pd.string(named("host"))}))
        for command in (["operf", "-o", named("file"), program], ["operf", named("command")],
                        ["operf", "-e", named("event"), "true"], ["ocount", "-e", "cs", program],
                        ["ocount", "-e", named("event"), "true"], ["ophelp", named("event")],
                        ["opreport", "--" + named("option")], ["opreport", "-" + CONTROLS],
                        ["opimport", "-o", named("file"), "perf.data"]):
            self.assertIn(r"\x1b", self.assert_harmless(*command, status=(0, 1, 2, 127)), command)
