"""Functions that share their code are one row, which names them all."""

import pathlib

from harness import Case, compile_to, folded, functions_of, need, record, rows, run

TWINS = """#include "spin.h"
INLINED void first_helper(long n) { SPIN_ROUNDS(n); }
INLINED void second_helper(long n) { SPIN_ROUNDS(n); }
KEPT void first(long n) { first_helper(n); }
KEPT void second(long n) { second_helper(n); }
int main(void) { first(1); second(30000000); return 0; }
"""


class Folding(Case):
    def record(self, name, text, *flags, compiler="gcc"):
        (self.here / name).write_text(text)
        self.program = compile_to("program", self.here / name, "-g", "-ffunction-sections", *flags,
                                  compiler=compiler)
        return record(self.program)

    def hottest(self, *arguments):
        return rows("-l", "lib-image:program", *arguments)[0]["symbol"]

    def test_every_tool_says_so_without_the_binary(self):
        for linker, source, expected in (
                ("lld", "twins.c", "first [folded with second]"),
                ("gold", "twins.c", "first [folded with second]"),
                ("lld", "twins.cc", "first(long) [folded with second(long)]")):
            need(f"ld.{linker}")
            archive = self.record(source, TWINS, f"-fuse-ld={linker}", "-Wl,--icf=all",
                                  compiler="g++" if source.endswith("cc") else "gcc")
            self.assertEqual(self.hottest("--inlines", archive), expected)
            self.program.unlink()
            run("oparchive", "-o", "copy.opa", archive)
            for one in (archive, "copy.opa"):
                for name in ("first", "second", "sec*", expected):
                    self.assertEqual(self.hottest("-i", name, one), expected)
                self.assertIn(expected, {stack[-1] for stack in folded(one, "focus:second")})
            run("opview", "-o", "graph.svg", archive)
            self.assertIn(expected, pathlib.Path("graph.svg").read_text())

    def test_a_long_list_is_counted(self):
        need("ld.lld")
        twins = "".join(f"KEPT void twin{i}(long n) {{ first_helper(n); }}\n" for i in range(10))
        archive = self.record("twins.c", TWINS + twins, "-fuse-ld=lld", "-Wl,--icf=all")
        self.program.unlink()
        self.assertRegex(self.hottest("-i", "twin9", archive),
                         r"^first \[folded with \w+, \w+ and 9 more\]$")

    def test_aliases_of_one_function_are_not_folded(self):
        archive = self.record("alias.c", """#include "spin.h"
            KEPT void work(long n) { SPIN_ROUNDS(n); }
            void work_too(long n) __attribute__((alias("work")));
            int main(void) { work_too(30000000); return 0; }""", "-fuse-ld=bfd")
        self.assertEqual(self.hottest(archive), "work")
        need("ld.lld")
        archive = self.record("box.cc", """#include "spin.h"
            struct Box { KEPT Box(); };
            Box::Box() { SPIN_ROUNDS(30000000); }
            int main() { Box box; }""", "-fuse-ld=lld", "-Wl,--icf=all", compiler="g++")
        functions = functions_of(self.program)
        self.assertEqual(functions["_ZN3BoxC1Ev"], functions["_ZN3BoxC2Ev"])
        self.assertEqual(self.hottest(archive), "Box::Box()")

    def test_a_librarys_hidden_aliases_are_not_folded_in_a_bundle(self):
        (self.here / "library.c").write_text("""#include "spin.h"
            KEPT static void work(long n) { SPIN_ROUNDS(n); }
            static void work_too(long n) __attribute__((alias("work"), used));
            void entry(void) { work(30000000); }""")
        library = compile_to("libwork.so", self.here / "library.c", "-g", "-shared", "-fPIC",
                             "-fuse-ld=bfd", "-Wl,-e,entry,-soname,libwork.so")
        archive = self.record("main.c", "void entry(void); int main(void) { entry(); }",
                              "-Wl,--no-as-needed", library, f"-Wl,-rpath,{self.here}")
        run("oparchive", "-o", "bundle.opa", archive)
        library.unlink()
        self.assertIn(rows("-l", "bundle.opa")[0]["symbol"], ("work", "work_too"))
