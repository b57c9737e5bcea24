"""JavaScript frames with no flag, against workloads that time themselves and Node's profiler."""

import collections
import json
import os
import pathlib
import re
import shutil

from harness import (WITHOUT_BPF, WORKLOADS, Case, count, folded, has_run, need, need_sampling,
                     only, record, rows, run, share_of)
from runtimes import as_shares, builds, on_each, shares_beneath

TIMED, ODD = WORKLOADS / "timed.js", WORKLOADS / "odd.js"
UNKNOWN = "[unknown JavaScript function]"
TIERS = {"interpreted": ("--jitless", "--no-enable-lazy-source-positions"),
         "baseline": ("--always-sparkplug", "--max-optimized-bytecode-size=0", "--no-maglev",
                      "--no-enable-lazy-source-positions"),
         "all": ()}


def named_share(stacks):
    frames = collections.Counter()
    for stack, n in stacks.items():
        for frame in stack:
            frames[frame.startswith("JS:") or (frame == UNKNOWN or frame.startswith("anon (")) and
                   "unnamed"] += n
    return 100 * frames[True] / (frames[True] + frames["unnamed"])


class Node(Case):
    def setUp(self):
        super().setUp()
        need_sampling()

    def assert_pairs_match(self, stacks):
        pairs = [re.findall(r"JS:(?:caller|helper)(\d+) ", ";".join(stack)) for stack in stacks]
        self.assertGreater(sum(len(pair) == 2 for pair in pairs), 20)
        self.assertEqual([pair for pair in pairs if len(set(pair)) > 1], [])

    @on_each("node")
    def test_each_tier_has_true_shares_callers_and_lines(self, node):
        known = run(node, "--v8-options").stdout
        for tier, flags in TIERS.items():
            flags = [flag for flag in flags if flag != "--no-maglev" or "--maglev " in known]
            said = run("operf", "-o", "run.opa", node, *flags, TIMED, 0.8).stdout
            truth, stacks = json.loads(said), folded("--frames=managed", "run.opa")
            measured = shares_beneath(stacks, truth, lambda f, name: f == f"JS:{name} timed.js")
            self.assert_shares(measured, as_shares(truth), 5)
            callers = {stack[stack.index("JS:spin timed.js") - 1]
                       for stack in only(stacks, "JS:spin timed.js")} - {UNKNOWN}
            self.assertEqual(callers, {f"JS:{name} timed.js" for name in
                                       ("checkout", "größe", "fresh", "numbers")}, tier)
            self.assertGreater(count(stacks, "JS:spin timed.js", "JS:mix timed.js"), 50, tier)
            self.assertEqual(len([row for row in rows("-l", "run.opa")
                                  if row["symbol"].startswith("JS:spin")]), 1)
            source = run("opannotate", "-s", "run.opa").stdout
            below = float(re.search(r"// line: checkout /\* beneath: +\d+ +([\d.]+)", source)[1])
            whole = share_of(stacks, lambda stack: "JS:checkout timed.js" in stack)
            self.assertAlmostEqual(below, whole, delta=2, msg=tier)

    @on_each("node")
    def test_a_real_program_is_named_and_agrees_with_nodes_profiler(self, node):
        need("tsc")
        (self.here / "a.ts").write_text("export const answer: number = 42;\n")
        tsc = pathlib.Path(os.path.realpath(shutil.which("tsc")))
        run(*WITHOUT_BPF, "operf", "-o", "run.opa", node, "--cpu-prof", "--cpu-prof-name=own.json",
            tsc, "--noEmit", "--lib", "es5,dom", "a.ts")
        stacks = folded("run.opa")
        self.assertGreater(named_share(stacks), 98)
        self.assertLess(share_of(stacks, lambda stack: "[truncated]" in stack), 2)
        own = json.loads((self.here / "own.json").read_text())
        name_of = {n["id"]: n["callFrame"]["functionName"] * bool(n["callFrame"]["url"])
                   for n in own["nodes"]}
        hottest = collections.Counter(name_of[n] for n in own["samples"]).most_common(15)
        ours = {frame[3:].split(" ")[0] for stack in stacks for frame in stack}
        self.assertEqual({name for name, _ in hottest if name.isidentifier()} - ours, set())

    @on_each("node")
    def test_the_collector_never_causes_a_wrong_name(self, node):
        stacks = collections.Counter()
        # With feedback from its first call, a function can be named once its closure has gone.
        for seconds, *flags in ((3, "--no-lazy-feedback-allocation"),
                                (1, "--stress-compaction", "--stress-flush-code")):
            stacks += folded(record(node, "--expose-gc", *flags, ODD, "endlessEval", seconds))
        self.assert_pairs_match(stacks)
        texts = [";".join(stack) for stack in stacks]
        rests = re.findall(r"JS:(?:caller|helper)(\d+) .*;JS:rest(\d) ", "\n".join(texts))
        self.assertGreater(len(rests), 10)
        self.assertEqual([(n, rest) for n, rest in rests if int(n) % 7 != int(rest)], [])

    @on_each("node")
    def test_a_function_keeps_its_name_through_compactions(self, node):
        stacks = folded(record(node, "--expose-gc", "--compact-on-every-full-gc", ODD, "largeHeap"))
        self.assertGreater(share_of(only(stacks, "JS:grow odd.js"),
                                    lambda stack: "JS:step odd.js" in stack), 85)

    @on_each("node")
    def test_the_top_level_of_a_module_and_its_lines(self, node):
        (self.here / "top.mjs").write_text(
            "/* \u2028 ends a line only for V8 */\nlet sum = 0;\n"
            "for (const end = Date.now() + 400; Date.now() < end;) sum += Math.sin(sum); // hot\n")
        archive = record(node, "--no-enable-lazy-source-positions", "top.mjs")
        self.assertGreater(count(folded(archive), "JS:(top level) top.mjs"), 300)
        self.assertRegex(run("opannotate", "-s", "--frames=managed", archive).stdout,
                         r"\d{3} +[\d.]+ +:for .*// hot")

    @on_each("node")
    def test_a_worker_never_gets_the_names_of_an_earlier_one(self, node):
        self.assert_pairs_match(folded(record(node, ODD, "workersInTurn")))

    @on_each("node")
    def test_a_thread_that_waits_from_before_the_recording(self, node):
        sleeper = self.start(node, "--expose-gc", ODD, "waitsLong")
        sleeper.stdout.readline()
        run("operf", "-o", "run.opa", "--wall", "-p", sleeper.pid, "--duration=0.3")
        stacks = folded("run.opa")
        self.assertGreater(count(stacks, "JS:waitsLong odd.js", "JS:nap odd.js"), 200_000)

    @on_each("node")
    def test_workers_regular_expressions_and_waits(self, node):
        measured = shares_beneath(folded(record(node, ODD, "workers")), ("inWorker", "inMain"),
                                  lambda frame, name: frame == f"JS:{name} odd.js")
        self.assertGreater(min(measured.values()), 25)
        matching = only(folded(record(node, ODD, "matching")), "JS:matching odd.js")
        self.assertGreater(share_of(matching, lambda stack: "[regular expression]" in stack), 60)
        blocked = folded("state:blocked", record(node, ODD, "waits", options=["--wall"]))
        self.assertGreater(count(blocked, "JS:waits odd.js", "JS:nap odd.js"), 380_000)

    @on_each("node")
    def test_a_running_process(self, node):
        server = self.start(node, ODD, "serve")
        server.stdout.readline()
        run("operf", "-o", "run.opa", "-p", server.pid, "--duration=0.4")
        self.assertGreater(share_of(folded("--frames=managed", "run.opa"), lambda stack: has_run(
            stack, "JS:serve odd.js", "JS:inMain odd.js", "JS:burn odd.js")), 85)

    def test_a_bundle_has_the_source(self):
        shutil.copy(TIMED, "timed.js")
        run("oparchive", "-o", "bundle", record(builds("node")[0], "timed.js", 0.3))
        (self.here / "timed.js").unlink()
        self.assertRegex(run("opannotate", "-s", "archive:bundle").stdout, r"\d :.*// line: mix")
