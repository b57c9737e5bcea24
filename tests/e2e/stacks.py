"""Judges stacks, whichever CPU they were walked on."""

import unittest

from harness import WORKLOADS, Case, built, has_run, need_root, run

STACKS = ("stacks.c", "-fno-builtin", "-fno-toplevel-reorder", "-falign-functions=1")


def need_32_bit():
    if run("gcc", "-m32", "-D_GNU_SOURCE", WORKLOADS / "shares.c", status=None).returncode:
        raise unittest.SkipTest("gcc cannot link 32-bit programs")


def need_bpf():
    need_root()
    if run(built("server.c", "-pthread"), "bpf", 0, 0, status=None).returncode:
        raise unittest.SkipTest("this kernel does not let BPF programs be loaded")


def is_cut(stack):
    return stack[1] == "[truncated]"


class StackCase(Case):
    def assert_whole(self, stacks, *chain, leaf="hot", least=20):
        """Every stack through the leaf starts at the entry and has the chain."""
        through = {stack: count for stack, count in stacks.items() if leaf in stack}
        self.assertGreater(sum(through.values()), least)
        for stack in through:
            self.assertTrue(stack[1] == "_start" and has_run(stack, *chain), stack)
        return list(through)
