"""Damaged, foreign and hostile files give a message, and what is sound."""

import os
import pathlib
import random
import zlib

import opa
from harness import (TOP, Case, built, compile_to, functions_of, image_of, info, nameless_frame,
                     record, run, shares)

TOOLS = (["opreport", "-l"], ["opannotate", "-s"], ["opgprof"], ["opexport", "--format=folded"],
         ["oparchive", "--info"], ["oparchive", "--verify"], ["opview"])


class Archives(Case):
    def test_what_is_no_archive_is_called_by_name(self):
        sound = opa.write(self.here / "sound.opa", []).read_bytes()
        for contents, message in (
                (b"", "is empty"), (b"some notes\n" * 9, "not an opkit archive"),
                (b"PERFILE2" + bytes(200), "perf.data"), (sound[:11], "cut short"),
                (opa.file_header(major=2) + sound[16:], "version 2.0, which is newer"),
                (sound.replace(b"\r\n", b"\n"), "as if it were text"),
                (b"\x1f\x8b" + zlib.compress(sound), "unpack it first")):
            pathlib.Path("bad.opa").write_bytes(contents)
            for tool in TOOLS:
                self.assertIn("bad.opa", self.assert_refused(message, *tool, "bad.opa").stderr)
        os.mkfifo("pipe.opa")
        self.assert_refused("not a regular file", "opreport", "pipe.opa")
        self.assert_refused("No such file", "opreport", "missing.opa")

    def test_flipped_bits_and_cut_copies(self):
        archive = record(built("shares.c", "-g"), 2000)
        sound, damaged = archive.read_bytes(), self.here / "damaged.opa"
        generator = random.Random(1)
        for _ in range(40):
            bytes_ = bytearray(sound)
            bytes_[generator.randrange(16, len(sound))] ^= 1 << generator.randrange(8)
            damaged.write_bytes(bytes_)
            self.assertIn("is damaged", run("opreport", "-l", damaged, status=None).stderr)
            run("oparchive", "--verify", damaged, status=1)
        last_samples = [at for at, kind, _ in opa.chunks(sound) if kind == opa.SAMPLES][-1]
        damaged.write_bytes(sound[:last_samples + 40])
        self.assertIn("is incomplete", run("opreport", "-l", damaged).stderr)
        self.assertGreater(shares(damaged)["sixty"], 50)
        self.assertGreater(int(info(damaged)["samples"]), int(info(archive)["samples"]) - 1200)

    def test_garbled_jit_code_and_readings_are_survived(self):
        data = (TOP / "tests" / "archives" / "format-1.1.opa").read_bytes()
        verdicts = set()
        for seed in range(25):
            pathlib.Path("bad.opa").write_bytes(opa.garbled(data, random.Random(seed)))
            verdicts.add(run("oparchive", "--verify", "bad.opa", status=None).returncode)
            for command in (["opreport", "-c", "-g", "-m", "all"], ["opreport", "--calls"],
                            ["opreport", "--interval=0.1"],
                            ["opannotate", "-a", "-s", "-i", "first,Subject.*"]):
                run(*command, "--root=.", "bad.opa", status=None)
        self.assertEqual(verdicts, {0, 1})


class Binaries(Case):
    def test_a_damaged_binary_gives_one_warning_and_the_stored_names(self):
        program = compile_to("program", "shares.c", "-g")
        archive = record(program, 100)
        expected, sound = run("opreport", "-l", archive).stdout, program.read_bytes()
        for contents in (b"", b"text", sound[:len(sound) // 2]):
            program.write_bytes(contents)
            self.assertEqual(run("opreport", "-l", archive).stdout, expected)
            for tool in (["opreport", "-lg"], ["opannotate", "-s"]):
                self.assertEqual(run(*tool, archive).stderr.count(str(program)), 1)

    def test_garbled_binaries_crash_nothing(self):
        program = compile_to("program", "inlines.c", "-g")
        image, (start, size) = image_of(program), functions_of(program)["container"]
        opa.write(self.here / "run.opa", [opa.Sample((nameless_frame(image, address),))
                                          for address in range(image.layout[2], start + size, 7)])
        sound, generator = program.read_bytes(), random.Random(2)
        for _ in range(60):
            garbled = bytearray(sound)
            for _ in range(30):
                garbled[generator.randrange(0x1000, len(sound))] = generator.randrange(256)
            program.write_bytes(garbled)
            self.assertIn("[self]", run("opreport", "-c", "-g", "run.opa").stdout)
            run("opannotate", "-s", "run.opa")
