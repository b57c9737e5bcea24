"""Costs stand only beside the text that was compiled."""

import os
import pathlib
import resource
import shutil
import time

import opa
from harness import Case, eventually, functions_of, image_of, nameless_frame, rows, run
from outputs import HOT, PROGRAM, build, each, output_of


def save(text, age=1000, name="app.c"):
    """As tar and rsync -a do it, once the file system's clock has moved on from the build."""
    source = pathlib.Path(name)
    eventually(lambda: source.write_bytes(text.encode())
               and source.stat().st_ctime > int(os.stat("app").st_mtime * 100 + 1) / 100)
    os.utime(source, (time.time() - age,) * 2)


class Versions(Case):
    def assert_differs(self, recording):
        def test(tool):
            written, said = output_of(tool, self.here, recording)
            self.assertNotIn(HOT, written)
            self.assertIn("app.c differs", said)
        each(self, test, lambda tool: tool.copies)

    def assert_listed(self, recording, *options):
        def test(tool):
            written, said = output_of(tool, self.here, recording, *options)
            self.assertIn(HOT, written)
            self.assertNotIn("warning", said)
        each(self, test, lambda tool: tool.copies)

    def test_a_checksum_decides_whatever_the_date(self):
        for flags in ((), ("-gz",), ("-gdwarf64",)):
            recording = build("app.c", PROGRAM, "-gdwarf-5", *flags, compiler="clang")
            save(PROGRAM.replace("1000", "1001"))
            self.assert_differs(recording)
        save(PROGRAM, age=-1000)
        self.assert_listed(recording)

    def test_checksums_of_sources_as_people_save_them(self):
        for text in (PROGRAM.replace("\n", "\r\n"), "\ufeff" + PROGRAM):
            self.assert_listed(build("app.c", text, "-gdwarf-5", compiler="clang"))

    def test_without_a_checksum_the_text_tells(self):
        recording = build("app.c")
        for text in ("/* A new heading. */\n" + PROGRAM, PROGRAM.replace("{\n\tfor", "{\n\n\tfor"),
                     PROGRAM[:PROGRAM.index("int main")],
                     *("#include <stdio.h>\n" * count + PROGRAM for count in (1, 2, 3)),
                     PROGRAM.replace("{\n\tfor", "{\n\tint n = 5;\n\tfor")):
            save(text)
            self.assert_differs(recording)
        save(PROGRAM)
        self.assert_listed(recording)
        run("oparchive", "-o", "bundle.opa", recording)
        for archive in (recording, "bundle.opa"):
            self.assertIn("no checksum", run("opannotate", "-s", archive).stderr)

    def test_functions_that_macros_make_are_no_sign_of_an_edit(self):
        text = ("#define define(name) __attribute__((noinline)) int name##_one(void)\n"
                "define(get) { return 1; }\nint use(void) { return get_one(); }\n"
                "#define old new\nint old(void) { return 2; }\n" + PROGRAM)
        recording = build("app.c", text)
        save(text)
        self.assert_listed(recording)

    def test_members_of_templates_are_declared_above_their_names(self):
        text = ("template <class T> struct Box { int get(); };\ntemplate <class T> int Box<T>::\n"
                "get() { return 1; }\n" + 'extern "C" {\n' + PROGRAM + "}\n"
                "template <class T> struct Bag { int put(); };\ntemplate <class T>\nint Bag<T>::\n"
                "put() { return 1; }\ntemplate struct Box<int>;\ntemplate struct Bag<int>;\n")
        recording = build("app.cc", text)
        save(text, name="app.cc")
        self.assert_listed(recording)

    def test_a_bundle_remembers_and_the_right_version_is_preferred(self):
        recording = build("app.c", PROGRAM, "-gdwarf-5", compiler="clang")
        os.mkdir("right")
        shutil.copy("app.c", "right")
        save("\n" + PROGRAM)
        self.assert_listed(recording, "-b", self.here, "-d", ".,right")
        run("oparchive", "-o", "bundle.opa", recording)
        os.unlink("app")
        self.assert_differs("bundle.opa")


class OpenFiles(Case):
    def test_more_libraries_than_the_soft_limit(self):
        build("app.c")
        image, start = image_of("app"), functions_of("app")["work"][0]
        for i in range(1500):
            os.link("app", f"lib{i}.so")
        recording = opa.write(self.here / "many.opa", [opa.Sample((nameless_frame(
            image._replace(path=f"{self.here}/lib{i}.so"), start),)) for i in range(1500)])
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
        self.assertEqual([row["symbol"] for row in rows("-l", recording)], ["work"] * 1500)
