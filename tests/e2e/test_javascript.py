"""A JavaScript function is one symbol, and is the same function after an edit or a move."""

import json
import shutil

import opa
from harness import WORKLOADS, Case, folded, need, need_sampling, record, rows, run
from profiles import APP, samples
from test_jit import JitCase

CODE = opa.Image("100.jo", b"\7" * 16, (), opa.JIT)


class Rotated(Case):
    def test_a_buffered_dump_names_all_or_says_so(self):
        need("node")
        need_sampling()
        run("operf", "-o", "run", "--rotate=0.3", "node", "--perf-prof", "-e",
            "for (let s = 0, end = Date.now() + 1500; Date.now() < end;)"
            " for (let i = 0; i < 1e6; i++) s = (s + i) % 1003;")
        done = run("opreport", "-l", "--format=json", *self.here.glob("*.opa"))
        unnamed = sum(row["percent"] for row in json.loads(done.stdout)["rows"]
                      if row["symbol"].startswith("anon"))
        self.assertTrue(unnamed < 2 or "named functions may be too low" in done.stderr, unnamed)


class Invented(Case):
    def write(self, name, counts, image=CODE):
        made = []
        for number, (function, count) in enumerate(counts.items(), 1):
            frame = opa.Frame(image, function, number * 256, 64, number * 256 + 4)
            made += samples(count, frame, application=APP)
        return opa.write(self.here / name, made)

    def listed(self, *words):
        return {row["symbol"]: row["samples"] for row in rows("-l", *words)}

    def changes(self, old, new):
        """The sample counts of each row of the comparison."""
        found = rows("-l", "{", self.write("old.opa", old), "}", "{", self.write("new.opa", new),
                     "}")
        return sorted((row["old_samples"], row["samples"]) for row in found)

    def test_the_tiers_of_every_version_of_v8_add_up(self):
        tiers = ("JS:~", "JS:^", "JS:+", "JS:*", "JS:o*", "JS:*'", "JS:o+'", "JS:", "Function:^",
                 "LazyCompile:*")
        archive = self.write("run.opa", {f"{tier}open /my app/a.js:3:9": 2 for tier in tiers})
        (row,) = rows("-l", "-g", archive)
        self.assertEqual((row["symbol"], row["samples"], row["file"], row["line"]),
                         ("JS:open a.js", 20, "/my app/a.js", 3))
        self.assertEqual(folded(archive), {("demo", "JS:open a.js"): 20})
        for name in ("open", "JS:open a.js", "JS:open a.js:3", "JS:~open /my app/a.js:3:9",
                     "LazyCompile:*open*", "*/my app/*"):
            self.assertEqual(self.listed(archive, f"focus:{name}"), {"JS:open a.js": 20}, name)

    def test_functions_of_one_name_stay_apart_also_in_a_copy(self):
        archive = self.write("run.opa", {
            "JS:*get /s/a.js:2:5": 1, "JS:*get /s/a.js:7:5": 2, "JS:~ /s/a.js:9:4": 3,
            "JS:~ /s/a.js:9:30": 4, "JS:*f /s/x/index.js:1:9": 5, "JS:*f /s/y/index.js:1:9": 6,
            "JS:^get size file:///s/b%20c.mjs:4:7": 7, "JS:~ /s/a.js:1:1": 8,
            "LazyCompile:*old node:fs:12": 9, "RegExp:a b:1:2": 10})
        expected = {
            "JS:get a.js:2": 1, "JS:get a.js:7": 2, "JS:(anonymous) a.js:9:4": 3,
            "JS:(anonymous) a.js:9:30": 4, "JS:f /s/x/index.js:1:9": 5, "JS:f /s/y/index.js:1:9": 6,
            "JS:get size b c.mjs": 7, "JS:(top level) a.js": 8, "JS:old node:fs": 9,
            "RegExp:a b:1:2": 10}
        run("oparchive", "-o", "copy.opa", archive)
        for path in (archive, "copy.opa"):
            self.assertEqual(self.listed(path), expected)
            self.assertEqual({stack[-1]: n for stack, n in folded(path).items()}, expected)

    def test_a_redacted_copy_has_the_same_names(self):
        archive = self.write("run.opa", {"JS:*f file:///s/a.mjs:2:5": 1, "JS:^g /s/b.js:7:5": 2})
        run("oparchive", "--redact", "-o", "copy.opa", archive)
        self.assertEqual(self.listed("copy.opa"), {"JS:f a.mjs": 1, "JS:g b.js": 2})

    def test_namesakes_pair_up_after_edits(self):
        def script(*functions, directory="/v1"):
            return {f"JS:*{name} {directory}/a.js:{line}:5": n for name, line, n in functions}

        for why, old, new, expected in (
                ("a line at the top", [("get", 2, 10), ("get", 3, 20), ("get", 4, 30)],
                 [("get", 3, 10), ("get", 4, 20), ("get", 5, 30)], [(10, 10), (20, 20), (30, 30)]),
                ("a line between", [("f", 1, 5), ("", 20, 10), ("", 21, 20)],
                 [("f", 1, 5), ("", 21, 10), ("", 22, 20)], [(5, 5), (10, 10), (20, 20)]),
                ("a shift by their distance", [("get", 10, 10), ("get", 30, 20)],
                 [("get", 30, 10), ("get", 50, 20)], [(10, 10), (20, 20)]),
                ("cold ones are sampled by chance", [("", 10, 90), ("", 20, 1)],
                 [("", 5, 2), ("", 11, 90)], [(1, 2), (90, 90)]),
                ("one is not sampled", [("f", 2, 5), ("get", 4, 1), ("get", 6, 90)],
                 [("f", 12, 5), ("get", 16, 90)], [(1, 0), (5, 5), (90, 90)]),
                ("the cost has moved", [("get", 2, 90), ("get", 8, 10)],
                 [("get", 3, 10), ("get", 9, 90)], [(10, 90), (90, 10)]),
                ("they have changed places", [("f", 2, 10), ("g", 8, 20)],
                 [("g", 2, 20), ("f", 8, 10)], [(10, 10), (20, 20)])):
            with self.subTest(why):
                self.assertEqual(self.changes(script(*old), script(*new, directory="/v2")),
                                 expected)

    def test_scripts_of_one_name_pair_up_after_a_move(self):
        old, new = ({f"JS:*run {root}/{path}index.js:2:5": n
                     for path, n in (("", 10), ("a/", 20), ("b/lib/", 30), ("c/lib/", 40))}
                    for root in ("/srv/v1", "/home/ci/build"))
        self.assertEqual(self.changes(old, new), [(n, n) for n in (10, 20, 30, 40)])

    def test_a_side_may_hold_several_versions(self):
        runs = [self.write(f"{line}.opa", {f"JS:*f /{line}/a.js:{line}:5": 500},
                           CODE._replace(build_id=bytes([line]) * 16)) for line in (3, 4, 5)]
        (row,) = rows("-l", "{", *runs[:2], "}", "{", runs[2], "}")
        self.assertEqual((row["old_samples"], row["samples"]), (1000, 500))


class Node(JitCase):
    def test_a_comment_and_another_directory_pass_the_gate(self):
        need("node")
        (self.here / "moved").mkdir()
        shutil.copy(WORKLOADS / "shares.js", "shares.js")
        (self.here / "moved/shares.js").write_text(
            "// a comment\n" + (WORKLOADS / "shares.js").read_text())
        old, new = (self.remove_side_files(record("node", "--perf-basic-prof",
                                                  "--no-turbo-inlining", script))
                    for script in ("shares.js", "moved/shares.js"))
        found = rows("--fail-above=25", "-i", "seventy,thirty", "{", old, "}", "{", new, "}")
        self.assertEqual({row["symbol"] for row in found if row["old_samples"] and row["samples"]},
                         {"JS:seventy shares.js", "JS:thirty shares.js"})
