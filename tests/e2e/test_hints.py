"""What a selection that matches nothing suggests can be pasted back."""

import json
import os
import re

import opa
from harness import built, rows, run
from profiles import APP, LOAD, frame, samples
from test_jit import JitCase

NAMES = ("plain", "worker 1", "a,b", "open(", ")shut", " indented", "end\\", "a\\b", "[x] y",
         "it's", "$HOME;*", "esc\033[m")


def hints(*words):
    said = run("opreport", *words, status=1).stderr
    return dict(re.findall(r"the recording holds ([\w-]+):(.*)", said))


def pasted(archive, word):
    """The samples that the word selects, as a shell passes it on."""
    done = run("bash", "-c", f"opreport --format=json {archive} {word}")
    return sum(row["samples"] for row in json.loads(done.stdout)["rows"])


class Hints(JitCase):
    def test_awkward_names_match_together_and_alone(self):
        made = [opa.Sample((frame(opa.Image(f"/lib/{name}"), "f", 0),), APP, tid=tid, thread=name)
                for tid, name in enumerate(NAMES)]
        archive = opa.write(self.here / "run.opa", made)
        found = hints(archive, "thread:nope", "time:5-")
        self.assertEqual(set(found), {"image", "lib-image", "event", "thread", "time"})
        for tag, items in found.items():
            self.assertEqual(pasted(archive, f"{tag}:{items}"), len(NAMES), items)
        items = re.split(r"(?<!\\),", found["thread"])
        self.assertEqual([pasted(archive, f"thread:{item}") for item in items], [1] * len(NAMES))

    def test_named_generated_code_is_suggested_by_its_image(self):
        archive = self.toy("dump 0 load f 0 run 0 60")
        items = hints(archive, "lib-image:nope")["lib-image"]
        self.assertRegex(items, r"\d\.jo")
        for item in items.removesuffix(" and more").split(","):
            self.assertGreater(pasted(archive, f"lib-image:{item}"), 0)

    def test_a_recorded_path_that_has_become_a_link(self):
        os.symlink(built("toy_jit.c"), "app")
        image = opa.Image(str(self.here / "app"))
        archive = opa.write(self.here / "run.opa", samples(3, frame(image, "f", 0)))
        self.assertEqual(pasted(archive, "image:" + hints(archive, "nope")["image"]), 3)

    def test_a_suggested_function_matches(self):
        for name in ("_ZltRK1AS1_", "a::{{closure}}", "odd\x01"):
            archive = opa.write(self.here / "run.opa", samples(3, frame(APP, name, 0x1000)))
            said = run("opreport", archive, "focus:nope", status=1).stderr
            suggested = re.search(r"such as (.*) \(opreport", said)[1]
            self.assertEqual(rows(archive, f"focus:{suggested}")[0]["samples"], 3)

    def test_a_word_may_end_in_a_brace_but_not_close_a_group(self):
        closure = frame(APP, "main::{{closure}}", 0x1400)
        archive = opa.write(self.here / "run.opa", samples(3, closure) + samples(5, LOAD))
        word = "focus:*{{closure}}"
        self.assertEqual(rows(archive, word)[0]["samples"], 3)
        (row,) = rows("-l", archive, "{", word, "}", "{", word, "}")
        self.assertEqual((row["old_samples"], row["samples"]), (3, 3))
        for words in ("{ cpu:0} { cpu:0 }", "{ cpu:0 } { focus:main}"):
            run("opreport", archive, *words.split(), status=1)
        self.assert_refused("spaces around each brace", "opreport", "{", archive, "}", "{",
                            f"{archive}}}")
