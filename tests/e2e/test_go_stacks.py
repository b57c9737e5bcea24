"""Go changes stacks. Its goroutine's frames and the others come in order, or a gap is shown."""

import functools
import os
import re

from harness import (SCRATCH, WITHOUT_BPF, WORKLOADS, Case, folded, has_run, need, need_root,
                     need_sampling, only, record, run, serial, share_of)

CUT = "[truncated]"
SOURCE = WORKLOADS / "switches"


@functools.cache
def switches(*flags):
    need("go")
    program = SCRATCH / f"switches{next(serial)}"
    run("go", "build", "-buildvcs=false", *flags, "-o", program, ".", cwd=SOURCE,
        env=dict(os.environ, GOCACHE=str(SCRATCH / "go-cache"), GOFLAGS="", GOPROXY="off"))
    return program


def holds_in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


class Switches(Case):
    def stacks(self, mode, wrapper=("env",), program=None):
        need_sampling()
        run(*wrapper, "operf", "-o", "run.opa", program or switches(), mode, 0.55)
        # A slow recorder takes a moment to tell the BPF program where goroutines are.
        return folded("--no-inlines", "run.opa", "ignore:[[]unsampled]", "time:0.15-")

    def assert_beneath(self, stacks, leaf, *callers):
        found = {stack: n for stack, n in stacks.items() if any(leaf in frame for frame in stack)}
        self.assertGreater(sum(found.values()), 10, leaf)
        self.assertGreater(share_of(found, lambda stack: holds_in_order(stack, *callers)), 90,
                           found)

    def test_with_bpf_every_kind_is_whole(self):
        need_root()
        expected = {
            "c": ("c_leaf", "main.main", "main.intoC", "runtime.cgocall", "c_leaf"),
            "callback": ("c_leaf", "main.main", "main.throughC", "c_middle", "crosscall2",
                         "main.calledBack", "c_leaf"),
            "system": ("alloc.func1", "main.main", "main.allocate", "runtime.(*mheap).alloc"),
            "growth": ("runtime.copystack", "main.grow.func1", "main.descend", "runtime.newstack"),
            "signals": ("runtime.sighandler", "main.main", "main.raise", "runtime.sighandler"),
            "clock": ("clock_gettime", "runtime.main", "main.main")}
        for mode, (leaf, *callers) in expected.items():
            with self.subTest(mode):
                stacks = self.stacks(mode)
                self.assert_beneath(stacks, leaf, *callers)
                self.assertLess(share_of(stacks, lambda s: CUT in s or "[unknown]" in s), 4)

    def test_without_bpf_what_is_missing_is_shown(self):
        stacks = self.stacks("callback", WITHOUT_BPF)
        self.assert_beneath(stacks, "main.stir", "main.throughC", "[unknown]", "main.calledBack")
        self.assertEqual(share_of(only(stacks, "c_leaf"), lambda stack: CUT in stack), 100)
        self.assert_beneath(self.stacks("system", WITHOUT_BPF), "alloc.func1", "main.allocate")

    def test_without_its_table_no_frames_are_silently_missing(self):
        run("objcopy", "--rename-section", ".gopclntab=.hidden", switches(), "tableless")
        for stack in only(self.stacks("callback", program="./tableless"), "main.stir"):
            self.assertEqual(stack[1:3], (CUT, "runtime.cgocallback.abi0"))


class Stripped(Case):
    def test_lines_and_inlined_functions_come_from_gos_own_table(self):
        program = switches("-ldflags=-s -w")
        self.assertNotIn("debug_", run("readelf", "-SW", program).stdout)
        archive = record(program, "stir", 0.4)
        self.assertGreater(share_of(folded(archive), lambda s: has_run(s, "main.stir", "main.mix")),
                           20)
        source = run("opannotate", "-s", archive).stdout
        shares = re.findall(r"([\d.]+) +:.*// line: (?:mix|stir)", source)
        self.assertEqual(len(shares), 2, source)
        self.assertGreater(sum(map(float, shares)), 50)
