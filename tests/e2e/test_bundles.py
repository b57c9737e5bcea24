"""oparchive's bundles and trees: the same reports elsewhere, and nothing more than that needs."""

import collections
import os
import pathlib
import platform
import random
import re
import resource
import shutil
import signal

import opa
from harness import (BIN, WORKLOADS, Case, built, compile_to, eventually, folded, functions_of,
                     image_of, info, nameless_frame, need, record, rows, run)
from jdks import JAVA_WORKLOADS, all_jdks, lingering
from profiles import APP, IDLE, LOAD, MAIN, SUM, samples, shop

REPORTS = (
    ("opreport",), ("opreport", "-l", "-g", "-f", "--inlines"), ("opreport", "-d", "-g"),
    ("opreport", "-c", "-g"), ("opreport", "--tree"), ("opreport", "-X", "-d"),
    ("opreport", "-l", "--separate=tid,cpu", "--format=json"), ("opreport", "-l", "time:0.05-0.1"),
    ("opannotate", "-s"), ("opannotate", "-a"), ("opannotate", "-s", "-a"),
    ("opannotate", "-a", "--objdump-params=-Mintel"), ("opexport", "--format=folded"),
)


def outputs(archive, *words, reports=REPORTS):
    """Under one name, since some reports quote it."""
    shutil.copy(archive, "shown.opa")
    done = {report: run(*report, "shown.opa", *words) for report in reports}
    return {report: (one.stdout, one.stderr) for report, one in done.items()}


def all_bytes(archive):
    return b"".join(column for part in opa.decompressed(pathlib.Path(archive).read_bytes())
                    for column in part[2].values())


def packed(archive, role):
    return {path: contents for kind, path, contents
            in opa.attachments(pathlib.Path(archive).read_bytes()) if kind == role}


class Bundling(Case):
    def project(self, source, *flags, compiler="gcc", directory="my é project"):
        """A program built from copies of its sources, which the test may change."""
        place = self.here / directory
        place.mkdir(parents=True)
        for name in (source, "spin.h"):
            shutil.copy(WORKLOADS / name, place)
        return compile_to(place / "app", place / source, "-g", *flags, compiler=compiler)

    def every_instruction(self, program, *functions):
        """An archive with no names, and a sample on each instruction of these."""
        image, stacks = image_of(program), []
        for name in functions:
            listing = run("objdump", f"--disassemble={name}", program).stdout
            stacks += [(nameless_frame(image, int(address, 16)),)
                       for address in re.findall(r"^ +(\w+):\t.*\t", listing, re.M)]
        return opa.write(self.here / f"{program.parent.name}.opa", [*map(opa.Sample, stacks)])


class Elsewhere(Bundling):
    def test_every_report_is_the_same_without_binaries_and_sources(self):
        for source, compiler, words in (("shares.c", "gcc", (150,)), ("templates.cc", "g++", ())):
            program = self.project(source, compiler=compiler, directory=f"{source} é")
            archive = record(program, *words)
            run("oparchive", "-o", "bundle.opa", archive)
            expected = outputs(archive)
            self.assertIn(source, expected["opannotate", "-s"][0])
            run("opgprof", "-o", "before.out", archive, "lib-image:app")
            compile_to(program, "inlines.c", "-g")
            (program.parent / source).write_text("edited\n")
            self.assertEqual(outputs("bundle.opa"), expected)
            shutil.rmtree(program.parent)
            run("oparchive", "-o", "again.opa", "--root=.", "bundle.opa")
            self.assertEqual(outputs("again.opa", "--root=."), {
                report: (text.replace("shown.opa ", "shown.opa --root=. "), said)
                for report, (text, said) in expected.items()})
            run("opgprof", "-o", "after.out", "again.opa", "lib-image:app")
            run("cmp", "before.out", "after.out")
            self.assertLess(os.path.getsize("bundle.opa"), 300000)
            self.assertEqual(info("bundle.opa")["complete"], "yes")

    def test_repacking_keeps_the_dwz_file_of_what_is_selected(self):
        need("dwz")
        program = self.project("inlines.c", directory="gone")
        shutil.copy(program, "gone/twin")
        run("dwz", "-m", "common.debug", "app", "twin", cwd="gone")
        image = image_of(program)
        archive = opa.write(self.here / "a.opa", samples(1, nameless_frame(image, image.layout[2]))
                            + samples(1, LOAD))
        run("oparchive", "--with-binaries", "-o", "first.opa", archive)
        shutil.rmtree("gone")
        shared = packed("first.opa", opa.DEBUG_FILE)
        self.assertEqual(len(shared), 1)
        for source, target, name, expected in (("first.opa", "second.opa", "app", shared),
                                               ("second.opa", "third.opa", "app", shared),
                                               ("first.opa", "other.opa", "shop", {})):
            run("oparchive", "--with-binaries", "-o", target, source, f"image:{name}")
            self.assertEqual(packed(target, opa.DEBUG_FILE), expected)
        run("oparchive", "--extract", "out", "first.opa")
        self.assertEqual(len(list(pathlib.Path("out/.build-id").glob("*/*.debug"))), 2)

    def test_a_binary_that_changes_while_it_is_read(self):
        original, other = built("shares.c", "-g"), built("inlines.c", "-g")
        shutil.copy(original, "app")
        image = image_of(self.here / "app")
        opa.write(self.here / "a.opa",
                  samples(1, nameless_frame(image, functions_of("app")["main"][0])))
        expected, objdump = run("opannotate", "-a", "a.opa").stdout, shutil.which("objdump")

        def changing(change):
            shutil.copy(original, "app")
            pathlib.Path("objdump").write_text(f'#!/bin/sh\n{change}\nexec {objdump} "$@"\n')
            os.chmod("objdump", 0o755)
            return {"env": {**os.environ, "PATH": f"{self.here}:{os.environ['PATH']}"}}

        replace, overwrite = f"rm app; cp {other} app", "echo more >> app"
        self.assertEqual(run("opannotate", "-a", "a.opa", **changing(replace)).stdout, expected)
        self.assertIn("app was overwritten",
                      run("opannotate", "-a", "a.opa", status=None, **changing(overwrite)).stderr)
        run("oparchive", "-o", "b.opa", "a.opa", **changing(overwrite))
        self.assertEqual(packed("b.opa", opa.EXCERPT), {})
        self.assert_refused("app was overwritten", "oparchive", "--with-binaries", "-o", "c.opa",
                            "a.opa", **changing(overwrite))

    def test_other_ways_of_building(self):
        reports = (("opannotate", "-s", "-a"), ("opreport", "-l", "-g", "--inlines"))
        for flags in (["-m32"], ["-static"], ["-fuse-ld=lld", "-no-pie"], ["-gsplit-dwarf"]):
            program = self.project("inlines.c", *flags, directory=flags[0][1:])
            archive = self.every_instruction(program, "container", "main")
            if flags == ["-static"]:
                run("strip", program)
            else:
                # LTO leaves such symbols. Taken for code, they would split an instruction.
                start = functions_of(program)["container"][0]
                run("objcopy", *(f"--add-symbol=unit{n}=.debug_info:{start + n}"
                                 for n in range(16)), program)
            run("oparchive", "-o", "bundle.opa", archive)
            expected = outputs(archive, reports=reports)
            self.assertIn("call", expected[reports[0]][0])
            shutil.rmtree(program.parent)
            self.assertEqual(outputs("bundle.opa", reports=reports), expected)

    def test_java_with_its_sources_and_counters(self):
        archive = record(all_jdks()[0].java, "-Xbatch", *lingering("inlined"), options=["-F", 300])
        search = f"--search-dirs={JAVA_WORKLOADS}"
        run("oparchive", "-o", "bundle.opa", search, archive, "lib-image:*.jo")
        reports = (*REPORTS[1:4], ("opexport", "--format=folded"))
        for report, (text, _) in outputs(archive, "lib-image:*.jo", reports=reports).items():
            self.assertEqual(run(*report, "bundle.opa").stdout, text)
        self.assertEqual(*(run("opreport", "--counters", name).stdout
                           for name in ("bundle.opa", archive)))
        here = run("opannotate", "-s", "-a", search, archive, "lib-image:*.jo").stdout
        there = run("opannotate", "-s", "-a", "bundle.opa").stdout
        # Which lines the code is credited to is the JIT's choice.
        lines = (JAVA_WORKLOADS / "Subject.java").read_text().splitlines()
        self.assertTrue([line for line in lines if len(line.strip()) > 15 and line in there])
        self.assertEqual(there.split("*/", 1)[1], here.split("*/", 1)[1])

    def test_jit_code_that_was_named_late(self):
        old = pathlib.Path(__file__).parents[1] / "archives" / "format-1.1.opa"
        run("oparchive", "-o", "bundle.opa", "--root=.", old)
        self.assertEqual(folded("--root=.", "bundle.opa"), folded("--root=.", old))

    def test_only_what_the_selection_touches(self):
        program = self.project("shares.c")
        archive = self.every_instruction(program, "sixty", "thirty")
        run("oparchive", "-o", "bundle.opa", archive, "focus:sixty")
        self.assertEqual(folded("bundle.opa"), folded(archive, "focus:sixty"))
        image, whole = image_of(program), program.read_bytes()
        code = {name: whole[nameless_frame(image, address).offset:][:size]
                for name, (address, size) in functions_of(program).items()}
        excerpt = packed("bundle.opa", opa.EXCERPT)[str(program)]
        self.assertIn(code["sixty"], excerpt)
        self.assertNotIn(code["thirty"], excerpt)
        self.assertNotIn(b"thirty", excerpt)
        sources = packed("bundle.opa", opa.SOURCE)
        self.assertEqual(sources, {str(path): path.read_bytes()
                                   for path in program.parent.glob("*.[ch]")})
        listed = run("oparchive", "--list-files", archive).stdout.splitlines()
        self.assertCountEqual(listed, [str(archive), str(program), *sources])

        run("oparchive", "-o", "bare.opa", "--no-source", "--no-code", archive)
        self.assertEqual(packed("bare.opa", opa.SOURCE), {})
        self.assertNotIn(code["sixty"], all_bytes("bare.opa"))
        expected = rows("-l", "-g", archive)
        shutil.rmtree(program.parent)
        self.assertEqual(rows("-l", "-g", "bare.opa"), expected)
        # Beside a bundle that lacks them, no function or code is made up.
        done = run("opannotate", "-a", "bundle.opa", "bare.opa")
        self.assertEqual(re.findall(r"^0\w+ <(\w+)>:", done.stdout, re.M), ["sixty"])
        self.assertIn("not listed", done.stderr)

    def test_without_objdump_lines_are_kept_and_no_label_is_wrong(self):
        program = self.project("inlines.c")
        archive = self.every_instruction(program, "container")
        expected = run("opannotate", "-s", "-a", archive).stdout.split("*/", 1)[1]
        done = run(BIN / "oparchive", "-o", "bundle.opa", archive, env={**os.environ, "PATH": "/"})
        self.assertIn("binutils", done.stderr)
        shutil.rmtree(program.parent)
        self.assertEqual(run("opannotate", "-s", "-a", "bundle.opa").stdout.split("*/", 1)[1],
                         re.sub(r"(\w+) <\S+>$", r"0x\1", expected, flags=re.M))

    def test_two_builds_keep_their_own_version_of_a_source(self):
        for version in ("first", "second"):
            program = self.project("shares.c", f"-Wl,--build-id=0x{version.encode().hex():0<16}")
            source = program.parent / "shares.c"
            source.write_text(source.read_text() + f"/* the {version} version */\n")
            run("oparchive", "-o", f"{version}.opa", self.every_instruction(program, "sixty"))
            shutil.rmtree(program.parent)
        run("oparchive", "-o", "both.opa", "first.opa", "second.opa")
        done = run("opannotate", "-s", "both.opa")
        self.assertCountEqual(re.findall(r"the (\w+) version", done.stdout), ["first", "second"])
        self.assertIn("is newer than", done.stderr)


class WholeBinaries(Bundling):
    def split_project(self):
        program = self.project("shares.c")
        debug_file = program.with_suffix(".dbg")
        run("objcopy", "--only-keep-debug", program, debug_file)
        archive = self.every_instruction(program, "sixty")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)
        return program, debug_file, archive

    def test_once_for_each_build_and_extracted_for_gdb_and_gprof(self):
        need("gdb")
        program, debug_file, archive = self.split_project()
        contents = [program.read_bytes(), debug_file.read_bytes()]
        build_id = image_of(program).build_id.hex()
        run("oparchive", "-o", "one.opa", "--with-binaries", archive)
        shutil.rmtree(program.parent)
        run("oparchive", "-o", "two.opa", "--with-binaries", "one.opa", "one.opa")
        self.assertEqual([item[2] for item in opa.attachments(pathlib.Path("two.opa").read_bytes())
                          if item[0] >= opa.IMAGE], contents)
        run("oparchive", "--extract", "out dir", "two.opa")
        image = pathlib.Path(f"out dir/.build-id/{build_id[:2]}/{build_id[2:]}")
        self.assertEqual([image.read_bytes(), image.with_suffix(".debug").read_bytes()], contents)
        said = run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory out dir",
                   "-ex", "set substitute-path / 'out dir/root/'", "-ex", "list shares.c:1,40",
                   image).stdout
        self.assertIn("void sixty(", said)
        run("opgprof", "two.opa")
        self.assertRegex(run("gprof", "-b", "-p", image.with_suffix(".debug")).stdout,
                         r"100.00 .* sixty")

    def test_an_excerpt_is_enough_for_gprof(self):
        program, _, archive = self.split_project()
        run("oparchive", "-o", "bundle.opa", archive)
        shutil.rmtree(program.parent)
        self.assertIn("--with-binaries", run("oparchive", "--extract", "out", "bundle.opa").stderr)
        run("opgprof", "bundle.opa")
        self.assertRegex(run("gprof", "-b", "-p", f"out/root{program}.excerpt").stdout,
                         r"100.00 .* sixty")

    def test_a_tree_as_oprofiles_scripts_expect(self):
        program, _, archive = self.split_project()
        pathlib.Path("oprofile_data/samples").mkdir(parents=True)
        for session in ("current", "monday"):
            shutil.copy(archive, f"oprofile_data/samples/{session}.opa")
        expected, mtime = run("opreport", "-l", "-g").stdout, int(program.stat().st_mtime)
        self.assertIn("for session-dir", run("oparchive", "-o", "new/tree").stderr)
        run("oparchive", "--output-directory=new/tree", "session:monday")
        shutil.rmtree(program.parent)
        shutil.rmtree("oprofile_data")
        self.assertEqual(os.stat(f"new/tree{program}").st_mtime, mtime)
        self.assertTrue(os.path.exists(f"new/tree{program.parent}/.debug/app.dbg"))
        for words in ((), ("session:monday",)):
            self.assertEqual(run("opreport", "-l", "-g", "archive:new/tree", *words).stdout,
                             expected)
        self.assertIn(f"new/tree{program}", run("opreport", "-f", "archive:new/tree").stdout)
        self.assert_refused("in place of", "oparchive", "-o", "/", "archive:new/tree")

    def test_two_builds_at_one_path_are_both_extracted(self):
        sources = []
        for number in (1, 2):
            program = self.project("shares.c", f"-O{number}")
            with open(program.parent / "shares.c", "a") as source:
                print(f"/* version {number} */", file=source)
            sources.append((program.parent / "shares.c").read_bytes())
            run("oparchive", "-o", f"{number}.opa", self.every_instruction(program, "sixty"))
            shutil.rmtree(program.parent)
        self.assertIn("only its sampled part", run("oparchive", "-o", "both.opa", "--with-binaries",
                                                   "1.opa", "2.opa").stderr)
        self.assertIn("under out/other", run("oparchive", "--extract=out", "both.opa").stderr)
        found = pathlib.Path("out").rglob
        self.assertEqual(sorted(path.read_bytes() for path in found("shares.c")), sources)
        self.assertEqual(len({path.read_bytes() for path in found("app.excerpt")}), 2)

    def test_nothing_is_extracted_outside(self):
        data = opa.write(self.here / "run.opa", shop()).read_bytes()
        pathlib.Path("a/out/root").mkdir(parents=True)
        pathlib.Path("outside").mkdir()
        pathlib.Path("a/out/root/link").symlink_to(self.here / "outside")
        for path in ("../../../outside/x", f"{self.here}/outside/x", "/link/x", "/link", "/..", ""):
            pathlib.Path("run.opa").write_bytes(opa.attached(data, opa.IMAGE, path, b"!", b"\1\2"))
            run("oparchive", "--extract", "a/out", "run.opa", status=None)
            self.assertEqual([os.listdir("outside"), os.listdir("a")], [[], ["out"]])
        self.assertTrue(os.path.exists("a/out/root/__/__/__/outside/x"))


class Redacting(Bundling):
    def test_no_host_user_command_line_or_directory_is_left(self):
        program = self.project("shares.c", directory="home/wilhelmina/hush hush")
        renamed = program.rename(program.with_name("wilhelmina-1"))
        real = record(renamed, 100, "--fish=swordfish")
        script = opa.Frame(APP, "JS:*tick /srv/skunk works/app.js:3:1", 0x1400, 8, 0x1400)
        invented = opa.write(self.here / "run.opa", samples(3, MAIN, script, thread="to db7.corp"),
                             host="db7.corp")
        secrets = ("wilhelmina", "hush", "swordfish", "skunk", "db7", "/srv", str(self.here.parent),
                   "/usr/lib", opa.tagged(3, platform.node()).decode())
        run("oparchive", "-o", "plain.opa", "--full-command", real, invented)
        run("oparchive", "-o", "redacted.opa", "--redact", real, invented)
        plain, redacted = all_bytes("plain.opa"), all_bytes("redacted.opa")
        for secret in secrets:
            self.assertIn(secret.encode(), plain)
            self.assertNotIn(secret.encode(), redacted)
        shutil.rmtree("home")
        self.assertEqual(folded("redacted.opa", "host:host2"),
                         {("demo", "main", "JS:*tick app.js:3:1"): 3})
        self.assertEqual(*([(row["samples"], row["symbol"], row["line"]) for row in rows(
            "-l", "-g", name, "lib-image:*-1")] for name in ("plain.opa", "redacted.opa")))
        self.assertIn("line: sixty", run("opannotate", "-s", "redacted.opa").stdout)
        self.assert_refused("--redact", "oparchive", "-o", "b.opa", "--redact", "--with-binaries")

    def test_files_of_one_name_stay_apart(self):
        twins = [LOAD._replace(image=opa.Image(f"/{place}/lib.so")) for place in "ab"]
        archive = opa.write(self.here / "run.opa", samples(3, twins[0]) + samples(1, twins[1]))
        run("oparchive", "-o", "redacted.opa", "--redact", archive)
        self.assertEqual([row["samples"] for row in rows("-l", "redacted.opa")], [3, 1])


class Merging(Case):
    def test_each_sample_is_kept_with_its_host(self):
        rebuilt = LOAD._replace(image=APP._replace(build_id=b"\7" * 20), name="load_faster")
        inputs = [
            opa.write(self.here / "a.opa", shop(time=5, cpu=3), host="a", losses=[(0, 7)]),
            opa.write(self.here / "b.opa", samples(9, rebuilt, SUM, weight=250000, root=opa.CUT),
                      host="b", events=[opa.Event("cpu-clock", 250000)]),
            opa.write(self.here / "c.opa", samples(4, IDLE, weight=10, pid=7, thread="t"), host="c",
                      events=[opa.Event("cycles", 10, "cycles")])]
        before = [path.read_bytes() for path in inputs]
        run("oparchive", "-o", "all.opa", *inputs)
        self.assertEqual([path.read_bytes() for path in inputs], before)
        self.assertEqual(list(opa.read(pathlib.Path("all.opa").read_bytes())),
                         [sample for data in before for sample in opa.read(data)])
        self.assertEqual(outputs("all.opa", reports=REPORTS[:1])[REPORTS[0]][0],
                         run("opreport", *inputs).stdout)
        for path in inputs:
            self.assertEqual(folded("all.opa", f"host:{path.stem}"), folded(path))
        self.assertEqual(info("all.opa")["lost"], "7")
        self.assertEqual(os.stat("all.opa").st_mode & 0o777, 0o600)
        run("oparchive", "-o", "some.opa", "all.opa", "host:b")
        self.assertEqual([info("some.opa")[key] for key in ("recordings", "host", "samples")],
                         ["1", "b", "9"])

    def test_a_damaged_input_is_rewritten_as_what_was_sound(self):
        good = opa.write(self.here / "good.opa", shop())
        pathlib.Path("cut.opa").write_bytes(good.read_bytes()[:-10])
        self.assertIn("cut.opa is incomplete", run("oparchive", "-o", "new.opa", "cut.opa").stderr)
        self.assertIn("ok, 200 sound", run("oparchive", "--verify", "new.opa").stdout)
        self.assertIn("damaged or cut short", run("opreport", "new.opa").stderr)

    def test_a_cut_between_recordings_shows(self):
        archive = opa.write(self.here / "a.opa", shop())
        run("oparchive", "-o", "all.opa", archive, opa.write(self.here / "b.opa", shop(), start=1))
        data = pathlib.Path("all.opa").read_bytes()
        second = [at for at, kind, _ in opa.chunks(data) if kind == opa.SEGMENT][1]
        pathlib.Path("all.opa").write_bytes(data[:second])
        self.assertEqual(info("all.opa")["complete"], "no")

    def test_the_output_is_whole_or_absent_and_spares_inputs(self):
        archive = opa.write(self.here / "a.opa", shop())
        earlier = opa.write(self.here / "out.opa", shop()[:9]).read_bytes()
        pathlib.Path("text.opa").write_text("no archive")
        self.assert_refused("text.opa is not", "oparchive", "-o", "out.opa", archive, "text.opa")
        self.assert_refused("too strict", "oparchive", "-o", "out.opa", archive, "comm:none")
        self.assert_refused("replace an input", "oparchive", "-o", "./a.opa", archive)
        for size in (10, 200, 400):
            self.assert_refused(
                "cannot write out.opa", "oparchive", "-o", "out.opa", archive, archive,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        self.assertCountEqual(os.listdir(), ["a.opa", "out.opa", "text.opa"])
        self.assertEqual(pathlib.Path("out.opa").read_bytes(), earlier)
        run("oparchive", "-o", "out.opa", archive)
        self.assertEqual(pathlib.Path("out.opa.old").read_bytes(), earlier)


class Trouble(Bundling):
    def test_progress_on_a_terminal_and_no_litter_after_a_signal(self):
        archive = self.every_instruction(built("shares.c", "-g"), "sixty")
        pathlib.Path("slow").mkdir()
        pathlib.Path("slow/objdump").write_text(
            f"#!/bin/sh\nsleep 1\nexec {shutil.which('objdump')} \"$@\"\n")
        os.chmod("slow/objdump", 0o755)
        slow = {**os.environ, "PATH": f"{self.here}/slow:{os.environ['PATH']}"}
        process = self.start("oparchive", "-o", "out.opa", archive, env=slow)
        eventually(lambda: any(name.startswith("operf-") for name in os.listdir()))
        process.send_signal(signal.SIGTERM)
        self.finish(process, -signal.SIGTERM)
        self.assertCountEqual(os.listdir(), ["slow", archive.name])
        terminal, device = os.openpty()
        run("sh", "-c", f'oparchive -o out.opa "$0" 2>{os.ttyname(device)}', archive, env=slow)
        self.assertRegex(os.read(terminal, 4096), rb"\r[a-z ]+: \d+%")
        os.close(terminal), os.close(device)

    def test_garbled_excerpts_and_sources_never_crash(self):
        program = self.project("inlines.c")
        run("oparchive", "-o", "bundle.opa", self.every_instruction(program, "container"))
        shutil.rmtree(program.parent)
        data, seeded = pathlib.Path("bundle.opa").read_bytes(), random.Random(1)
        outcomes = collections.Counter()
        for _ in range(40):
            pathlib.Path("bad.opa").write_bytes(opa.garbled(data, seeded))
            done = run("opannotate", "-s", "-a", "bad.opa", status=None)
            outcomes["bad.opa" in done.stderr] += 1
        self.assertEqual(set(outcomes), {True, False})

    def test_a_lost_part_loses_only_its_file(self):
        program = self.project("shares.c")
        archive = self.every_instruction(program, "sixty")
        with program.open("ab") as padded:
            padded.write(bytes(9 << 20))
        run("oparchive", "-o", "bundle.opa", "--with-binaries", archive)
        data = bytearray(pathlib.Path("bundle.opa").read_bytes())
        data[list(opa.chunks(data))[-3][0] + 40] ^= 1
        pathlib.Path("bundle.opa").write_bytes(data)
        done = run("oparchive", "--extract", "out", "bundle.opa")
        self.assertIn("is damaged", done.stderr)
        self.assertEqual(os.listdir("out"), ["root"])
        self.assertTrue(os.path.exists(f"out/root{program.parent}/shares.c"))
