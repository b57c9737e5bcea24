"""From an address to a name, whatever the linker and the tools after it have made of the file."""

import os
import re
import shutil
import struct
import zlib

import opa
from harness import (WORKLOADS, Case, compile_to, folded, functions_of, has_run, image_of,
                     line_of, nameless_frame, need, record, rows, run)

SHF_COMPRESSED = 0x800


class SymbolCase(Case):
    def source(self, name, text):
        path = self.here / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def invent(self, program, counts_by_address, name="run.opa", image=None):
        image = image or image_of(program)
        return opa.write(self.here / name, [
            opa.Sample((nameless_frame(image, address),))
            for address, count in counts_by_address.items() for _ in range(count)])

    def addresses(self, program, name):
        return [int(word, 16) for word in re.findall(
            rf"^(\w+) [tT] {name}$", run("nm", "-n", program).stdout, re.M)]

    def counts(self, *arguments):
        return {row["symbol"]: row["samples"] for row in rows("-l", *arguments)}


class Layouts(SymbolCase):
    def test_between_cold_neighbours_in_each_linkers_files(self):
        need("ld.lld", "mold")
        compile_to("main.o", "neighbours.c", "-c", "-fPIC", "-fno-toplevel-reorder")
        compile_to("far.o", "neighbours.c", "-c", "-fPIC", "-DFAR")
        programs = []
        for linker in ("bfd", "gold", "lld", "mold"):
            for kind, *flags in (["pie", "-pie"], ["fixed", "-no-pie"], ["static", "-static-pie"],
                                 ["shared", "-shared"],
                                 ["far", "-no-pie", "-Wl,--section-start=.far=0x900000"]):
                if (linker, kind) == ("gold", "static"):
                    continue
                name = self.here / f"{linker}-{kind}"
                run("gcc", f"-fuse-ld={linker}", *flags, "-o", name,
                    "far.o" if kind == "far" else "main.o")
                if kind == "shared":
                    run("gcc", "-o", f"{name}-host", name)
                programs.append(name)
        archive = record("sh", "-c", " && ".join(
            f"{name}-host" if "shared" in name.name else str(name) for name in programs))
        found = rows("-l", archive)
        self.assertEqual({row["image"] for row in found if row["symbol"] == "hot"
                          and row["samples"] > 10}, set(map(str, programs)))
        self.assertEqual([row for row in found if row["symbol"].startswith("cold")], [])
        for stack in folded(archive, "focus:hot"):
            self.assertTrue(stack[1] == "_start" and has_run(stack, "main", "hot"), stack)

    def test_a_copy_whose_segments_lie_elsewhere_in_the_file(self):
        """strip and patchelf move segments, and keep the build-id."""
        program = compile_to("program", "neighbours.c", "-g", "-fno-toplevel-reorder")
        image = image_of(program)
        moved = image._replace(layout=(image.layout[0] + 0x1000, *image.layout[1:]))
        self.invent(program, {functions_of(program)["hot"][0]: 3}, image=moved)
        self.assertEqual(self.counts("run.opa"), {"hot": 3})
        run("oparchive", "-o", "bundle.opa", "run.opa")
        program.unlink()
        self.assertEqual(self.counts("bundle.opa"), {"hot": 3})

    def test_a_compressed_symbol_table(self):
        program = compile_to("program", "neighbours.c")
        self.invent(program, {functions_of(program)["hot"][0]: 3})
        data = bytearray(program.read_bytes())
        number = int(re.search(r"(\d+)\] \.symtab", run("readelf", "-S", program).stdout)[1])
        at = struct.unpack_from("<Q", data, 40)[0] + 64 * number + 8
        _, _, offset, size = struct.unpack_from("<4Q", data, at)
        packed = struct.pack("<3Q", 1, size, 8) + zlib.compress(data[offset:offset + size])
        struct.pack_into("<4Q", data, at, SHF_COMPRESSED, 0, len(data), len(packed))
        program.write_bytes(data + packed)
        self.assertEqual(self.counts("run.opa"), {"hot": 3})


class Aliases(SymbolCase):
    def test_a_global_name_goes_before_a_weak_one(self):
        program = compile_to("program", self.source("alias.c", """
            int main(void) { return 0; }
            void the_global_one(void) {}
            void a(void) __attribute__((weak, alias("the_global_one")));"""))
        self.invent(program, {functions_of(program)["a"][0]: 3})
        for words in ([], ["-i", "a"], ["-i", "the_global_one"]):
            self.assertEqual(self.counts(*words, "run.opa"), {"the_global_one": 3})
        self.assertEqual(run("opreport", "-l", "run.opa").stderr, "")

    def test_folded_functions_are_counted_once_and_that_is_said(self):
        need("ld.lld")
        source = self.source("twins.cc", """
            __attribute__((noipa)) int first(int n) { return n * 77; }
            __attribute__((noipa)) int second(int n) { return n * 77; }
            struct Box { Box(); int n; };
            Box::Box() : n(5) {}
            int main(int n, char **) { return CALLED(n); }""")
        for called in ("first", "second"):
            program = compile_to("program", source, f"-DCALLED={called}", "-ffunction-sections",
                                 "-fuse-ld=lld", "-Wl,--icf=all", compiler="g++")
            functions = functions_of(program)
            self.assertEqual(functions["_Z5firsti"], functions["_Z6secondi"])
            self.invent(program, {functions["_Z5firsti"][0]: 3, functions["_ZN3BoxC1Ev"][0]: 1})
            run("oparchive", "-o", "bundle.opa", "run.opa")
            for archive in ("run.opa", "bundle.opa"):
                for name in ("first", "second", "second(int)", "_Z6secondi", "sec*"):
                    self.assertEqual(self.counts("-i", name, archive),
                                     {"first(int) [folded with second(int)]": 3})


class Namesakes(SymbolCase):
    WORK = "__attribute__((noipa)) static int work(int n) { return n * %d; }\n"

    def test_static_functions_of_one_name(self):
        for one, other in (("one.c", "other.c"), ("net/util.c", "disk/util.c")):
            first = self.source(one, self.WORK % 7 + "int call(int n) { return work(n); }")
            second = self.source(other, self.WORK % 9 + "int main(int n) { return work(n); }")
            program = compile_to("program", first, second, "-g", "-fno-reorder-functions")
            a, b = self.addresses(program, "work")
            self.invent(program, {a: 75, b: 25})
            self.assertEqual([(row["symbol"], row["file"], row["percent"])
                              for row in rows("-l", "-g", "run.opa")],
                             [("work", str(first), 75), ("work", str(second), 25)])
            self.assertEqual(folded("run.opa"), {("demo", f"work [{one}]"): 75,
                                                 ("demo", f"work [{other}]"): 25})
            swapped = compile_to("swapped", second, first, "-g", "-fno-reorder-functions")
            b, a = self.addresses(swapped, "work")
            self.invent(swapped, {a: 10, b: 90}, "new.opa")
            self.assertEqual({(row["old_samples"], row["samples"]) for row in rows(
                "-l", "{", "run.opa", "}", "{", "new.opa", "}")}, {(75, 10), (25, 90)})

    def test_the_variants_of_a_destructor_are_no_recursion(self):
        program = compile_to("program", self.source("box.cc", """
            struct Box { virtual ~Box(); };
            Box::~Box() {}
            int main() {}"""), "-g", compiler="g++")
        image, functions = image_of(program), functions_of(program)
        starts = [functions[f"_ZN3BoxD{variant}Ev"][0] for variant in "01"]
        opa.write(self.here / "run.opa", [opa.Sample([nameless_frame(image, a) for a in starts])])
        self.assertEqual(list(folded("run.opa")),
                         [("demo", *(f"Box::~Box() [{start:#x}]" for start in starts))])

    def test_overloads_are_no_recursion(self):
        program = compile_to("program", self.source("f.cc", """
            int f(double) { return 1; }
            int f(int) { return 2; }
            int main() {}"""), compiler="g++")
        image, functions = image_of(program), functions_of(program)
        outer, inner = (nameless_frame(image, functions[name][0]) for name in ("_Z1fi", "_Z1fd"))
        opa.write(self.here / "run.opa", [opa.Sample((outer, inner))] * 3 + [opa.Sample((outer,))])
        self.assertEqual(folded("run.opa"),
                         {("demo", "f(int)", "f(double)"): 3, ("demo", "f(int)"): 1})

    def test_mangled_names_are_whole_and_keep_their_suffix(self):
        names = {"_RNvCs1234_4demo3hot": "demo::hot", "_Z3hotv.cold": "hot() [clone .cold]",
                 "_Z3hotv.constprop.0": "hot() [clone .constprop.0]",
                 "_RNvCs1234_4demo3hot.llvm.77": "demo::hot",
                 "_RNvCs1234_4demo3hot.cold": "demo::hot [clone .cold]",
                 "_Z1fI" + "20AVeryLongTemplateBoxI" * 200 + "i" + "E" * 201 + "vv":
                 "void f<" + "AVeryLongTemplateBox<" * 200 + "int>" + " >" * 200 + "()"}
        image = opa.Image("/none/demo")
        opa.write(self.here / "run.opa", [opa.Sample((opa.Frame(image, name, 16 * n, 8, 16 * n),))
                                          for n, name in enumerate(names, 1)])
        self.assertEqual({row["raw_symbol"]: row["symbol"] for row in rows("-l", "run.opa")}, names)
        self.assertEqual(set(self.counts("-D", "none", "run.opa")), set(names))


class DebugInformation(SymbolCase):
    def every_byte(self, program, function):
        start, size = functions_of(program)[function]
        return self.invent(program, dict.fromkeys(range(start, start + size), 1))

    def test_gcc_and_clang_in_one_program(self):
        compile_to("gcc.o", "shares.c", "-c", "-g")
        compile_to("clang.o", "plugin.c", "-c", "-g", compiler="clang")
        run("gcc", "-o", "program", "gcc.o", "clang.o")
        for function, file in (("sixty", "shares.c"), ("plugin_hot", "plugin.c")):
            archive = self.every_byte(self.here / "program", function)
            self.assertIn(str(WORKLOADS / file), {row["file"] for row in rows("-dg", archive)})

    def test_a_dwp_gives_names_lines_and_one_warning(self):
        need("llvm-dwp")
        compile_to("part.o", "inlines.c", "-c", "-g", "-gdwarf-4", "-gsplit-dwarf")
        run("gcc", "-o", "program", "part.o")
        run("llvm-dwp", "-o", "program.dwp", "part.dwo")
        os.unlink("part.dwo")
        archive = self.every_byte(self.here / "program", "container")
        done = run("opreport", "-l", "--inlines", archive)
        self.assertIn("container", done.stdout)
        self.assertIn(line_of("inlines.c", "core"), {row["line"] for row in rows("-dg", archive)})
        # From 0.191 on, libdw reads them.
        if "core" not in done.stdout:
            (warning,) = done.stderr.splitlines()
            self.assertIn("program.dwp", warning)

    def test_a_bundle_keeps_the_inlined_frames_of_side_files(self):
        need("dwz")
        expected = folded(self.every_byte(compile_to("a", "inlines.c", "-g"), "container"))
        self.assertIn(("demo", "container", "wrapper", "core"), expected)
        run("dwz", "-m", "common.debug", "a", shutil.copy("a", "b"))
        compile_to("part.o", "inlines.c", "-c", "-g", "-gsplit-dwarf")
        run("gcc", "-o", "split", "part.o")
        for program, side_file in (("a", "common.debug"), ("split", "part.dwo")):
            run("oparchive", "-o", "bundle.opa", self.every_byte(self.here / program, "container"))
            os.unlink(program)
            os.unlink(side_file)
            self.assertEqual(folded("bundle.opa"), expected)

    def test_a_debug_file_with_the_binarys_own_name(self):
        program = compile_to("program", "inlines.c", "-g", "-Wl,--build-id=md5")
        archive = self.every_byte(program, "container")
        os.mkdir("away")
        run("objcopy", "--only-keep-debug", program, "away/program")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=away/program", program)
        self.assertNotIn("container", self.counts(archive))
        self.assertEqual(set(self.counts("-p", "away", archive)), {"container"})
        os.rename("away", ".debug")
        self.assertEqual(set(self.counts(archive)), {"container"})

    def test_mini_debuginfo_adds_to_the_exported_names(self):
        plugin = compile_to("plugin.so", "plugin.c", "-shared", "-fPIC")
        functions = functions_of(plugin)
        self.invent(plugin, {functions["plugin_hot"][0]: 3, functions["plugin_run"][0]: 1})
        run("objcopy", "--only-keep-debug", plugin, "mini")
        run("objcopy", "--strip-all", "--keep-symbol=plugin_hot", "mini")
        run("xz", "mini")
        run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", plugin)
        self.assertEqual(self.counts("run.opa"), {"plugin_hot": 3, "plugin_run": 1})

    def test_each_kind_of_build_id_tells_a_copy_from_a_rebuild(self):
        need("ld.lld")
        for flags in (["-Wl,--build-id=md5"], ["-fuse-ld=lld", "-Wl,--build-id"]):
            program = compile_to("program", "shares.c", *flags)
            image = image_of(program)
            padded = image._replace(build_id=image.build_id.ljust(20, b"\0"))
            self.invent(program, {functions_of(program)["sixty"][0]: 3}, image=padded)
            os.rename(shutil.copy(program, "copy"), program)
            self.assertEqual(self.counts("run.opa"), {"sixty": 3})
            run("touch", "-r", program, compile_to("new", "shares.c", "-fno-toplevel-reorder",
                                                   "-O1", *flags))
            os.rename("new", program)
            self.assertEqual(self.counts("run.opa"), {str(program): 3})
            self.assertIn("not the build", run("opreport", "-l", "run.opa").stderr)

    def test_go_with_its_compressed_lines_and_stripped_with_c(self):
        need("go")
        environment = dict(os.environ, GOCACHE=str(self.here / "cache"), GOFLAGS="", GOPROXY="off")
        run("go", "build", "-o", "plain", WORKLOADS / "spin.go", env=environment)
        self.source("mixed.go", 'package main\n\n// #include "plugin.c"\nimport "C"\n\n'
                    'func init() { C.plugin_run(100) }\n')
        shutil.copy(WORKLOADS / "spin.go", ".")
        run("go", "build", "-ldflags=-s -w", "-o", "mixed", "mixed.go", "spin.go",
            env=dict(environment, CGO_CFLAGS=f"-O2 -I{WORKLOADS}"))
        archive = record("sh", "-c", "./plain & ./mixed; wait")
        self.assertEqual(rows("-l", "-g", "-i", "main.stir", archive, "comm:plain")[0]["file"],
                         str(WORKLOADS / "spin.go"))
        hottest = [row["symbol"] for row in rows("-l", archive, "lib-image:mixed")[:2]]
        self.assertEqual(sorted(name.split("+")[0] for name in hottest),
                         ["[unnamed:mixed", "main.stir"])


class Extents(Case):
    def test_an_unnamed_extent_is_divided_by_the_names_that_are_found_later(self):
        loops = "".join(f".type {name}, @function; {name}: mov $300000000, %ecx; 1: dec %ecx; "
                        f"jnz 1b; .size {name}, . - {name}\n" for name in ("first", "second"))
        with open("two.s", "w") as source:
            source.write(f".globl main; main: .cfi_startproc; nop\n{loops}xor %eax, %eax; ret; "
                         '.cfi_endproc; .section .note.GNU-stack, ""\n')
        os.mkdir("kept")
        run("gcc", "-o", "kept/two", "two.s")
        run("strip", "-o", "two", "kept/two")
        archive = record(self.here / "two")
        os.remove("two")
        self.assertGreater(rows("-l", archive, "lib-image:two")[0]["percent"], 90)
        named = rows("-l", "-p", "kept", archive, "lib-image:two")
        self.assertEqual({row["symbol"] for row in named if row["percent"] > 10},
                         {"first", "second"})
