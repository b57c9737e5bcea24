"""opannotate."""

import os
import pathlib
import pty
import re
import shutil
import subprocess

import opa
from harness import (BIN, WORKLOADS, Case, built, compile_to, functions_of, image_of, line_of,
                     nameless_frame, record, run, shares_archive)

SOURCE = WORKLOADS / "shares.c"
LINE = re.compile(r"^(?: {14}| *(\d+) +([\d.e-]+)) :(.*)$", re.M)


def annotate(*arguments, **options):
    return run("opannotate", *arguments, **options)


def lines_of(text):
    """The share and the text of each annotated line."""
    return [(float(share or 0), rest) for _, share, rest in LINE.findall(text)]


def beneath(text):
    return float(re.search(r"/\* beneath: +\d+ +(\S+) \*/", text)[1])


class Source(Case):
    def own_copy(self, change=lambda text: text, name="shares.c"):
        """Builds and records a copy of the source that the test may alter."""
        source = self.here / name
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_bytes(change(SOURCE.read_bytes()))
        return source, record(compile_to("program", source, "-g"), 200)

    def test_lines_and_layout(self):
        text = annotate("-s", "-x", "--include-file=shares.c", shares_archive()).stdout
        self.assertTrue(text.startswith("/* \n * Command line: opannotate -s -x "))
        self.assertIn(" * Output annotated source file with samples\n * Output all files\n", text)
        self.assertRegex(text, rf'/\* \n \* Total samples for file : "{re.escape(str(SOURCE))}"\n'
                               r" \* \n \* +\d+ [\d.]+\n \*/\n\n\n {15}:/\* main")
        lines = lines_of(text)
        for (_, shown), original in zip(lines, SOURCE.read_text().splitlines(), strict=True):
            self.assertTrue(shown.startswith(original))
        for mark, share in (("sixty", 60), ("thirty", 30), ("ten", 10)):
            self.assertAlmostEqual(lines[line_of("shares.c", mark) - 1][0], share, delta=3)
            self.assertRegex(text, rf"/\* {mark} total: +\d+ +[\d.]+ \*/")
        for mark, share in (("call sixty", 60), ("call thirty", 30), ("call middle", 100)):
            self.assertAlmostEqual(beneath(lines[line_of("shares.c", mark) - 1][1]), share, delta=3)

    def test_cost_beneath_an_inlining_line(self):
        archive = record(built("inlines.c", "-g"))
        lines = lines_of(annotate("-s", "-x", "--include-file=inlines.c", archive).stdout)
        self.assertAlmostEqual(lines[line_of("inlines.c", "core") - 1][0], 75, delta=5)
        for mark in ("inline core", "inline wrapper"):
            self.assertAlmostEqual(beneath(lines[line_of("inlines.c", mark) - 1][1]), 75, delta=5)

    def test_context_and_file_filters(self):
        text = annotate("-s", "--context=0", "-t", "50", shares_archive()).stdout
        self.assertIn("Output files where samples count reach 50% of the samples", text)
        self.assertIn("line: thirty", text)
        self.assertIn(f"/* ... line {line_of('shares.c', 'call sixty')}: */", text)
        self.assertNotIn("#include", text)
        self.assertNotIn("line: thirty",
                         annotate("-s", "--exclude-file=workloads", shares_archive()).stdout)

    def test_sources_as_people_save_them(self):
        for change in (lambda text: text.replace(b"\n", b"\r\n"), lambda text: text.rstrip(),
                       lambda text: text.replace(b"\n", b"\r"), lambda text: b"\xef\xbb\xbf" + text,
                       lambda text: text.replace(b"line: sixty", b"line: sixty \xe9\f")):
            source, archive = self.own_copy(change, "é dir/my shares.c")
            done = annotate("-s", "--include-file=my s*.c", archive)
            lines = lines_of(done.stdout)
            self.assertEqual(len(lines), len(SOURCE.read_text().splitlines()))
            self.assertIn("line: sixty", max(lines)[1])
            self.assertNotIn("\r", done.stdout)
            self.assertEqual(b"\xe9\f" in done.raw, b"\xe9" in source.read_bytes())

    def test_a_changed_source_is_warned_of_and_loses_no_count(self):
        source, archive = self.own_copy()
        self.assertNotIn(f"{source} is newer", annotate("-s", archive).stderr)
        source.write_text(source.read_text() + "/* One more line. */\n")
        done = annotate("-s", "--include-file=shares.c", archive)
        self.assertIn(f"{source} is newer than", done.stderr)
        self.assertIn("line: sixty", max(lines_of(done.stdout))[1])
        source.write_text("one line\n")
        done = annotate("-s", "--include-file=shares.c", archive)
        self.assertIn(f"{source} differs", done.stderr)
        self.assertEqual(lines_of(done.stdout), [])
        self.assertIn("/* sixty total:", done.stdout)

    def test_moved_sources_in_every_mode(self):
        source, archive = self.own_copy(name="build/src/shares.c")
        os.renames(source, "checkout/src/shares.c")
        done = annotate("-s", archive)
        self.assertIn(f"opannotate (warning): unable to open for reading: {source}\n", done.stderr)
        self.assertIn("/* sixty total:", done.stdout)
        moved = ["-b", f"{self.here}/build/", "-d", "nowhere,checkout", archive]
        for mode, written in ((["-s"], "checkout/src/shares.c"), (["-s", "-a"], "program.asm")):
            self.assertIn("line: sixty", annotate(*mode, *moved).stdout)
            self.assertEqual(annotate(*mode, "-o", "out/put", *moved).stdout, "")
            self.assertIn("line: sixty", pathlib.Path(f"out/put{self.here}/{written}").read_text())
        text = pathlib.Path(f"out/put{self.here}/checkout/src/shares.c").read_text()
        self.assertIn("line: sixty", text.splitlines()[line_of("shares.c", "sixty") - 1])

    def test_nothing_is_written_outside_the_output_directory(self):
        source, archive = self.own_copy(lambda text: b'#line 2 "../../../../..%s/shares.c"\n'
                                        % bytes(self.here) + text)
        original = source.read_bytes()
        os.makedirs(f"out{self.here}")
        os.symlink(source, f"out{source}")
        self.assert_refused("not this tool's", "opannotate", "-s", "-o", "out", archive)
        os.unlink(f"out{source}")
        annotate("-s", "-o", "out", archive)
        self.assertIn("total:", pathlib.Path(f"out{source}").read_text())
        shutil.rmtree(f"out{self.here}")
        os.symlink(self.here, f"out{self.here}")
        self.assert_refused("cannot write", "opannotate", "-s", "-o", "out", archive)
        self.assertEqual(source.read_bytes(), original)

        image = image_of(self.here / "program")._replace(path="/../../program")
        frame = nameless_frame(image, functions_of("program")["sixty"][0])
        opa.write(self.here / "run.opa", [opa.Sample((frame,))])
        annotate("-a", "-p", ".", "-o", "a/b/c", "run.opa")
        self.assertEqual([str(path) for path in pathlib.Path().rglob("*.asm")],
                         ["a/b/c/__/__/program.asm"])

    def test_colour_on_a_terminal_only(self):
        def on_terminal(**variables):
            ours, theirs = pty.openpty()
            process = subprocess.Popen(["opannotate", "-s", "-x", shares_archive()], stdout=theirs,
                                       stderr=subprocess.DEVNULL,
                                       env=dict(os.environ, TERM="xterm", **variables))
            os.close(theirs)
            seen = b""
            with process, open(ours, "rb", buffering=0) as terminal, self.assertRaises(OSError):
                while True:
                    seen += terminal.read(65536)
            return seen

        self.assertRegex(on_terminal(), rb"\x1b\[1;31m.*line: sixty")
        plain = on_terminal(NO_COLOR="1")
        self.assertTrue(b"line: sixty" in plain and b"\x1b" not in plain)
        self.assertNotIn("\x1b", annotate("-s", shares_archive()).stdout)

    def test_without_debug_information(self):
        done = annotate("-s", "-x", record(built("shares.c"), 50))
        self.assertIn("no debug information", done.stderr)
        self.assertTrue(done.stdout.endswith(" */\n"))


class Assembly(Case):
    def test_instructions_are_objdumps_and_carry_every_sample(self):
        program = built("shares.c", "-g")
        text = annotate("-a", "-i", "sixty,ten", shares_archive()).stdout
        start, size = functions_of(program)["sixty"]
        self.assertLess(text.index(f"\n{start:016x} <sixty>: /* sixty total:"),
                        text.index("<ten>:"))
        self.assertIn(f"{'':15}:{program}:     file format elf64-x86-64\n", text)
        expected = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                       f"--stop-address={start + size}", program).stdout.split("<sixty>:\n")[1]
        self.assertIn(expected, "".join(rest + "\n" for _, rest in lines_of(text)))
        self.assertAlmostEqual(sum(share for share, _ in lines_of(text)), 100, delta=0.01)
        intel = annotate("-a", "--objdump-params=-M intel", "-x", shares_archive()).stdout
        self.assertNotIn("%rax", intel)

    def test_stripped_code_with_and_without_tables(self):
        for flags, label in (([], "<[unnamed:shares+0x"),
                             (["-fno-asynchronous-unwind-tables"], "</")):
            text = annotate("-a", "-x", record(built("shares.c", "-s", *flags), 200)).stdout
            self.assertIn(label, text)
            self.assertAlmostEqual(sum(share for share, _ in lines_of(text)), 100, delta=0.01)

    def test_many_functions_of_a_library(self):
        library = built("templates.cc", "-g", "-O0", "-shared", "-fPIC", compiler="g++")
        image, starts = image_of(library), sorted({a for a, _ in functions_of(library).values()})
        opa.write(self.here / "run.opa", [opa.Sample((nameless_frame(image, a),)) for a in starts])
        self.assertGreater(len(starts), 100)
        hit = [int(rest.split(":")[0], 16)
               for share, rest in lines_of(annotate("-s", "-a", "run.opa").stdout) if share]
        self.assertEqual(hit, starts)

    def test_the_kernel_given_its_image(self):
        vmlinux = compile_to("vmlinux", "bare.c", "-g", "-nostdlib", "-static", "-Wl,-e,begin",
                             "-fno-pie", "-mcmodel=kernel", "-Wl,-Ttext=0xffffffff81000000",
                             "-Wl,--defsym=_stext=ADDR(.text)")
        kernel = opa.Image("/proc/kallsyms", image_of(vmlinux).build_id, kind=2)
        start, size = functions_of(vmlinux)["one"]
        offset = start - 0xffffffff81000000
        frame = opa.Frame(kernel, "one", offset, size, offset)
        opa.write(self.here / "run.opa", [opa.Sample((frame,))])
        self.assertIn("--vmlinux", annotate("-a", "run.opa").stderr)
        lines = lines_of(annotate("-a", "--vmlinux", vmlinux, "run.opa").stdout)
        self.assertTrue(max(lines)[1].startswith(f"{start:x}:"))
        self.assertIn("one total:", annotate("-s", "--vmlinux", vmlinux, "run.opa").stdout)
        self.assertIn("not the kernel that was recorded",
                      annotate("-a", "--vmlinux", built("shares.c"), "run.opa").stderr)

    def test_without_objdump(self):
        done = run(BIN / "opannotate", "-a", shares_archive(), status=1,
                   env=dict(os.environ, PATH="/nowhere"))
        self.assertIn("install the package binutils", done.stderr)
