"""What the tools make of elapsed time, on archives whose every wait is known."""

import json
import pathlib
import random

import opa
from harness import Case, built, folded, functions_of, image_of, need, rows, run
from pages import PageCase

RUNNING, RUNNABLE, BLOCKED = 1, 2, 3
MS = 1000000
WALL = opa.Event("wall", MS, is_elapsed=1)
APP = opa.Image("/bin/app")
NAMES = ("main", "parse", "query", "worker", "pthread_cond_wait", "pthread_mutex_lock")


def stretch(names, state, start_ms, length_ms, tid=100):
    stack = tuple(opa.Frame(APP, name, 256 * NAMES.index(name), 256, 256 * NAMES.index(name) + 1)
                  for name in names.split())
    return opa.Sample(stack, tid=tid, cpu=-1, time=round(start_ms * MS),
                      weight=round(length_ms * MS), state=state)


def write(name, samples, ms=1000):
    return opa.write(pathlib.Path(name), samples, [WALL], outcome={2: ms * MS, 5: 1},
                     more_facts={17: random.Random(name).getrandbits(60), 20: 1})


def service():
    """One second of a main thread, and of ten workers that wake once."""
    return write("service.opa", [
        stretch("main parse", RUNNING, 0, 100), stretch("main parse", RUNNABLE, 100, 50),
        stretch("main query", BLOCKED, 150, 850),
        *(stretch("worker pthread_cond_wait", BLOCKED, start, 500, tid)
          for tid in range(101, 111) for start in (0, 500.01))])


def weights(*specification):
    return {row["symbol"]: row["weight"] / MS for row in rows("-l", *specification)}


class Reports(Case):
    def test_states_are_chosen_and_separated(self):
        self.assertEqual(weights(service(), "state:Running,runnable"), {"parse": 150})
        found = rows("-l", "--separate=state", service(), "tid:100")
        self.assertEqual({(row["symbol"], row["state"], row["samples"]) for row in found},
                         {("parse", "running", 100), ("parse", "runnable", 50),
                          ("query", "blocked", 850)})
        self.assertRegex(run("opreport", "--separate=state", service()).stdout,
                         r"state:running\| +state:runnable\| +state:blocked\|")
        self.assert_refused("choose from running, runnable, blocked", "opreport", service(),
                            "state:asleep")

    def test_cpu_time_is_running(self):
        archive = opa.write(self.here / "cpu.opa", [stretch("main", 0, 0, 1)])
        self.assertEqual(weights(archive, "state:running"), {"main": 1})
        self.assert_refused("operf --wall records the others", "opreport", archive, "state:blocked")

    def test_ranges_cut_waits_and_count_each_moment_once(self):
        self.assertEqual(weights(service(), "tid:100", "time:0.12-0.2,0.18-0.25,0.9-"),
                         {"parse": 30, "query": 200})

    def test_bundles_of_overlapping_ranges_add_up_to_their_union(self):
        for name, span in (("a.opa", "time:0-0.6"), ("b.opa", "time:0.4-0.8")):
            run("oparchive", "-o", name, service(), "tid:100", span)
        self.assertEqual(weights("a.opa", "b.opa", "state:blocked"), {"query": 650})

    def test_a_pool_is_idle_but_a_contended_lock_is_not(self):
        self.assertEqual(weights(service(), "idle:no"), {"parse": 150, "query": 850})
        self.assertEqual(weights(service(), "idle:yes"), {"pthread_cond_wait": 10000})
        stuck = write("stuck.opa", [stretch("worker pthread_mutex_lock", BLOCKED, 0, 1000, tid)
                                    for tid in range(10)])
        self.assertEqual(weights(stuck, "idle:no"), {"pthread_mutex_lock": 10000})

    def test_exports(self):
        self.assertEqual(folded(service(), "tid:100"), {("demo", "main", "parse"): 150000,
                                                        ("demo", "main", "query"): 850000})
        lines = run("opexport", "--format=jsonl", service(), "tid:100").stdout.splitlines()
        self.assertEqual([json.loads(line)["state"] for line in lines],
                         ["running", "runnable", "blocked"])
        need("go")
        run("opexport", "--format=pprof", "-o", "out.pb.gz", service())
        top = run("go", "tool", "pprof", "-top", "-symbolize=none", "-tagfocus=state=runnable",
                  "-nodefraction=0", "out.pb.gz").stdout
        self.assertIn("Type: wall", top)
        self.assertRegex(top, r"0\.05s .* parse")

    def test_gprof_takes_the_running_time_and_annotation_the_waits(self):
        need("gprof")
        program = built("waiting.c", "-g", "-pthread")
        image, functions = image_of(program), functions_of(program)

        def sample(name, state, ms):
            start = functions[name][0] - image.layout[2] + image.layout[0]
            frame = opa.Frame(image, name, start, functions[name][1], start)
            return opa.Sample((frame,), weight=ms * MS, state=state)

        archive = write("run.opa", [sample("compute", RUNNING, 250),
                                    sample("one_long_wait", BLOCKED, 750)])
        run("opgprof", archive)
        self.assertRegex(run("gprof", "-bp", program).stdout, r"100\.00 +0\.25 +0\.25 +compute")
        self.assertRegex(run("opannotate", "-s", archive).stdout, r"one_long_wait total: +750 75\.")


class Comparisons(Case):
    def verdict(self, old, new):
        sides = []
        for name, lengths in (("old.opa", old), ("new.opa", new)):
            samples, now = [stretch("main parse", RUNNING, ms, 1) for ms in range(100)], 100
            for length in lengths:
                # As a recorder cuts a long wait at each flush.
                samples += [stretch("main query", BLOCKED, now + ms, min(880, length - ms))
                            for ms in range(0, length, 880)]
                now += length + 1
            sides += ["{", write(name, samples, now), "}"]
        found = rows("--compare", *sides)
        return next(row["verdict"] for row in found if row["symbol"] == "query")

    def test_one_wait_that_doubles_is_slower(self):
        self.assertEqual(self.verdict([2000], [4000]), "slower")
        self.assertEqual(self.verdict([2000], [2150]), "noise")

    def test_steady_waits_show_a_small_change(self):
        self.assertEqual(self.verdict([100] * 20, [115] * 20), "slower")
        self.assertEqual(self.verdict([100] * 20, [85] * 20), "faster")

    def test_waits_that_vary_as_before_are_noise(self):
        for seed in range(10):
            lot = random.Random(seed)
            old, new = ([1 + int(lot.expovariate(1 / 50)) for _ in range(30)] for _ in range(2))
            self.assertEqual(self.verdict(old, new), "noise", seed)


class Page(PageCase):
    def self_costs(self):
        return {name: cells[0] for name, cells in self.costs().items() if cells[0]}

    def test_idle_threads_go_with_one_click_and_states_and_ranges_are_exact(self):
        self.assertNotIn("detail", self.view(service()))
        self.assertIn("pthread_cond_wait", self.self_costs())
        self.browser.click("#idle")
        self.assertEqual(self.self_costs(), {"query": "850 85.00%", "parse": "150 15.00%"})
        self.browser.open("opview.html", "#state=runnable")
        self.assertEqual(self.self_costs(), {"parse": "50 100.00%"})
        self.browser.open("opview.html", "#idle=no&range=0.125-0.225")
        self.assertEqual(self.self_costs(), {"query": "75 75.00%", "parse": "25 25.00%"})

    def test_a_lane_shows_its_threads_states(self):
        self.view(service())
        box = self.browser.bounds("#lanes .lane:nth-child(2) canvas")
        for part, state in ((0.05, "running"), (0.125, "runnable"), (0.6, "blocked")):
            self.browser.mouse("Moved", box["x"] + part * box["width"], box["y"] + 5)
            self.assertRegex(self.browser.text("#tooltip"), rf"tid 100 {state} [\d.]+ ms 0")
