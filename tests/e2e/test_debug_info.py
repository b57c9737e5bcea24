"""Names, lines and inlined functions, wherever and however they are stored."""

import contextlib
import os
import pathlib
import random
import re
import shutil
import socket
import urllib.request

import opa
from harness import (WORKLOADS, Case, built, compile_to, eventually, folded, functions_of, has_run,
                     image_of, line_of, nameless_frame, need, record, rows, run, share_of, shares)


class Addr2line(Case):
    """Each address is a sample of a process named after it, which keeps its stack apart."""

    def compare(self, program, addr2line="addr2line", least=2000):
        need(addr2line)
        image, generator = image_of(program), random.Random(3)
        by_name = functions_of(program)
        functions = by_name.values()
        addresses = sorted({start + generator.randrange(size) for start, size in functions
                            for _ in range(20000 // len(functions) + 1) if size})
        addresses = generator.sample(addresses, min(len(addresses), 4000))
        opa.write(self.here / "run.opa", [
            opa.Sample((nameless_frame(image, a),), process=f"{a:#x}") for a in addresses])
        chains = {stack[0]: stack[2:] for stack in folded("-D", "none", "run.opa")}
        # The debug information of folded code describes only one of its functions.
        lines = {row["address"]: (os.path.basename(row["file"] or "??"), row["line"])
                 for row in rows("-d", "-g", "run.opa") if "[folded with" not in row["symbol"]}
        answers = run(addr2line, "-a", "-i", "-f", "-e", program, *map(hex, addresses)).stdout
        compared = inlined = 0
        for address, *frames in (block.splitlines() for block in re.split(r"^(?=0x)", answers,
                                                                          flags=re.M)[1:]):
            address = hex(int(address, 16))
            place = re.match(r"(.*):([1-9]\d*)", frames[1])
            if not place or address not in lines:
                continue
            self.assertEqual(lines[address], (os.path.basename(place[1]), int(place[2])), address)
            expected = tuple(reversed(frames[:-2:2]))
            # For an innermost function with no mangled name, binutils prints the outermost symbol.
            start, size = by_name.get(frames[0], (0, 0))
            if expected and addr2line == "addr2line" and 0 <= int(address, 16) - start < size:
                expected = expected[:-1] + chains[address][-1:]
            self.assertEqual(tuple(name.split(" [folded")[0] for name in chains[address]), expected,
                             address)
            compared += 1
            inlined += len(frames) > 2
        self.assertGreater(compared, least)
        self.assertGreater(inlined, least / 4)

    def compare_both_versions(self, compiler, *flags):
        """binutils 2.40 takes the wrong file from some DWARF 5 tables, so LLVM judges those."""
        self.compare(built("templates.cc", "-gdwarf-4", *flags, compiler=compiler))
        self.compare(built("templates.cc", "-gdwarf-5", *flags, compiler=compiler),
                     "llvm-addr2line")

    def test_gcc(self):
        self.compare_both_versions("g++")

    def test_gcc_with_lto(self):
        self.compare_both_versions("g++", "-flto")

    def test_clang(self):
        self.compare_both_versions("clang++")

    def test_rustc(self):
        need("rustc")
        run("rustc", "-O", "-g", "-o", "rust", WORKLOADS / "spin.rs")
        self.compare(self.here / "rust")


class Inlines(Case):
    def assert_sources_found(self, archive, *options):
        found = shares("--inlines", *options, archive)
        self.assert_shares(found, {"core": 75, "container": 25}, points=5)
        hottest = max(rows("-d", "-g", *options, archive), key=lambda row: row["samples"])
        self.assertEqual((hottest["file"], hottest["line"]),
                         (str(WORKLOADS / "inlines.c"), line_of("inlines.c", "core")))

    def assert_only_names(self, archive, warning):
        done = run("opreport", "-l", "--inlines", archive)
        self.assertEqual(done.stderr.count(warning), 1, done.stderr)
        self.assertIn("container", done.stdout)

    def stripped_run(self, *flags):
        """Records a stripped program, and leaves its debug file in the directory `away`."""
        program = compile_to("program", "inlines.c", "-g", *flags)
        os.mkdir("away")
        run("objcopy", "--only-keep-debug", program, "away/program.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=away/program.debug", program)
        return record(program)

    def test_inlined_functions_are_frames_and_rows(self):
        archive = record(built("inlines.c", "-g"))
        self.assertGreater(shares(archive)["container"], 95)
        self.assert_sources_found(archive)
        self.assertGreater(share_of(folded(archive), lambda s: has_run(
            s, "main", "container", "wrapper", "core")), 70)
        callers = [row["other_symbol"] for row in rows("-c", "-i", "core", archive)
                   if row["relation"] == "caller"]
        self.assertEqual(callers, ["wrapper"])
        self.assertRegex(run("opreport", "-lg", "--inlines", archive).stdout,
                         rf"inlines.c:{line_of('inlines.c', 'core') - 2} .*core\n")

    def test_compressed_sections_and_clang(self):
        for method in ("zlib", "zlib-gnu", "zstd"):
            run("objcopy", f"--compress-debug-sections={method}", built("inlines.c", "-g"), method)
            self.assert_sources_found(record(f"./{method}"))
        for flags in (["-g"], ["-g", "-flto", "-fuse-ld=lld"]):
            self.assert_sources_found(record(built("inlines.c", *flags, compiler="clang")))

    def test_split_dwarf(self):
        for compiler in ("gcc", "clang"):
            compile_to("part.o", "inlines.c", "-c", "-g", "-gsplit-dwarf", compiler=compiler)
            run(compiler, "-o", "program", "part.o")
            archive = record("./program")
            self.assert_sources_found(archive)
            os.unlink("part.dwo")
            self.assert_only_names(archive, ".dwo files")

    def test_dwz(self):
        need("dwz")
        for name in "ab":
            compile_to(name, "inlines.c", "-g")
        run("dwz", "-m", "common.debug", "a", "b")
        archive = record("./a")
        self.assert_sources_found(archive)
        os.unlink("common.debug")
        self.assert_only_names(archive, "common.debug")

    def test_every_place_for_a_debug_file(self):
        archive = self.stripped_run()
        self.assertGreater(sum(n for name, n in shares(archive).items() if "[unnamed:" in name), 95)
        build_id = image_of(self.here / "program").build_id.hex()
        by_id = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
        os.makedirs(f"root{self.here}")
        shutil.copy("program", f"root{self.here}")
        for place, *options in (
                ["program.debug"], [".debug/program.debug"], [f"tree/{by_id}", "-p", "tree"],
                ["tree/deep/down/program.debug", "--image-path=tree"],
                [f"root/usr/lib/debug/{by_id}", "--root=root"],
                [f"root/usr/lib/debug{self.here}/program.debug", "-R", "root"]):
            os.makedirs(os.path.dirname(place) or ".", exist_ok=True)
            shutil.copy("away/program.debug", place)
            self.assert_sources_found(archive, *options)
            os.unlink(place)

    def test_a_debuglink_is_checked_by_its_crc_where_there_is_no_build_id(self):
        archive = self.stripped_run("-Wl,--build-id=none")
        self.assert_sources_found(archive, "-p", "away")
        with open("away/program.debug", "ab") as file:
            file.write(b"changed")
        self.assertIn("of another build", run("opreport", "-lg", "-p", "away", archive).stderr)

    def test_a_moved_binary(self):
        archive = record(compile_to("program", "inlines.c", "-g"))
        os.renames("program", "moved/bin/program")
        self.assert_only_names(archive, "could not be found")
        self.assert_sources_found(archive, "-p", "moved")

    def test_another_builds_debug_file_is_refused(self):
        archive = self.stripped_run()
        run("objcopy", "--only-keep-debug", built("shares.c", "-g"), "program.debug")
        done = run("opreport", "-lg", archive)
        self.assertIn("program.debug is the debug file of another build", done.stderr)
        self.assertNotIn("shares.c", done.stdout)

    def test_mini_debuginfo(self):
        program = compile_to("program", "shares.c")
        run("objcopy", "--only-keep-debug", program, "mini")
        run("objcopy", "--strip-all", "--keep-symbol=sixty", "mini")
        run("xz", "mini")
        run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
        found = shares(record(program, 300))
        self.assert_shares(found, {"sixty": 60, "thirty": 0}, points=5)

    def test_a_filter_finds_a_function_by_its_alias(self):
        pathlib.Path("alias.c").write_text(
            '#include "shares.c"\nvoid other(long) __attribute__((weak, alias("sixty")));\n')
        archive = record(compile_to("program", self.here / "alias.c"), 100)
        self.assertEqual(rows("-l", "-i", "sixty", archive), rows("-l", "-i", "other", archive))
        self.assertEqual(len(rows("-l", "-i", "sixty", archive)), 1)

    def test_debuginfod_only_when_asked(self):
        need("debuginfod")
        archive = self.stripped_run()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.start("sh", "-c", f"exec debuginfod -F -d :memory: -p {port} away >/dev/null 2>&1")
        url = f"http://127.0.0.1:{port}"
        build_id = image_of(self.here / "program").build_id.hex()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def is_served():
            with contextlib.suppress(OSError), direct.open(f"{url}/buildid/{build_id}/debuginfo"):
                return True

        eventually(is_served)
        environment = dict(os.environ, DEBUGINFOD_URLS=url, no_proxy="127.0.0.1",
                           DEBUGINFOD_CACHE_PATH=str(self.here / "cache"))
        self.assertNotIn("container", run("opreport", "-l", archive, env=environment).stdout)
        run("opannotate", "-a", archive, env=environment)
        self.assertFalse(os.path.exists("cache"))
        self.assertRegex(run("opreport", "-lg", "--debuginfod", archive, env=environment).stdout,
                         r"inlines\.c:\d+ .*container")
