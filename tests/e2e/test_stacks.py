"""Stacks equal the workloads' known call chains, or are marked as cut."""

import re
import sys

import opa
from harness import (TOP, WITHOUT_BPF, WORKLOADS, built, count, folded, has_run, image_of, info,
                     nameless_frame, need, need_root, need_sampling, record, rows, run, share_of,
                     shares, shares_archive)
from stacks import STACKS, StackCase, is_cut, need_32_bit, need_bpf

STUBS = ("stubs.c", "-fno-builtin", "-fno-toplevel-reorder")


def stacks_of(case, *flags):
    return folded("--no-inlines", record(built(*STACKS, *flags), case))


def faulting_stub(*flags):
    program = built(*STUBS, *flags)
    code = run("objdump", "--disassemble=call_library", program).stdout
    own, stub = re.search(r"(\w+) <call_library>:.*?call +(\w+)", code, re.S).groups()
    return program, int(stub, 16) - int(own, 16)


class Stacks(StackCase):
    def test_the_known_chain(self):
        stacks = folded("--no-inlines", shares_archive())
        for leaf in ("sixty", "thirty", "ten"):
            self.assert_whole(stacks, "main", "outer", "middle", leaf, leaf=leaf)

    def test_an_archive_from_arm64(self):
        archive = TOP / "tests" / "archives" / "arm64.opa"
        self.assertEqual(info(archive)["machine"], "aarch64")
        self.assert_shares(shares(archive), {"sixty": 60, "thirty": 30, "ten": 10})
        self.assert_whole(folded(archive), "main", "outer", "middle", "sixty", leaf="sixty")

    def test_other_ways_of_compiling(self):
        for compiler, *flags in (["gcc", "-O0"], ["clang"],
                                 ["gcc", "-g", "-fno-asynchronous-unwind-tables"]):
            archive = record(built("shares.c", *flags, compiler=compiler), 200)
            self.assert_whole(folded("--no-inlines", archive), "main", "outer", "middle", "sixty",
                              leaf="sixty")

    def test_frame_pointers_serve_where_there_are_no_tables(self):
        archive = record(built("shares.c", "-O0", "-fno-asynchronous-unwind-tables"), 200)
        self.assert_whole(folded(archive), "main", "outer", "middle", "sixty", leaf="sixty")

    def test_with_neither_the_code_proves_its_callers(self):
        stacks = folded("-x", record(built("shares.c", "-fno-asynchronous-unwind-tables"), 200))
        self.assertGreater(share_of(stacks, lambda s: s[-4:] == ("main", "outer", "middle", "sixty")
                                    and not is_cut(s)), 50)

    def test_through_a_signal_frame(self):
        for stack in self.assert_whole(stacks_of("signal"), "main", "wait_for_signal"):
            at = stack.index("interrupted")
            self.assertEqual(stack[at + 2:at + 4], ("handler", "hot"))

    def test_a_handler_on_another_stack_is_cut_where_that_ends(self):
        stacks = stacks_of("altstack")
        self.assertGreater(share_of(stacks, lambda s: is_cut(s) and s[2] == "interrupted"
                                    and s[4:6] == ("handler", "hot")), 80)

    def test_through_the_vdso(self):
        archive = record(built(*STACKS), "vdso")
        self.assert_whole(folded("--no-inlines", archive, "lib-image:[vdso]"), "main", "read_clock",
                          leaf="read_clock")
        self.assertIn("[vdso]:     file format", run("opannotate", "-a", archive).stdout)

    def test_through_the_plt_of_every_linker(self):
        """A clock seldom stops on a stub, so the workload has one take a page fault."""
        need("ld.lld", "mold")
        for flags in ([], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-Wl,-z,now"], ["-fuse-ld=lld"],
                      ["-fuse-ld=mold"], ["-static"]):
            with self.subTest(flags):
                archive = record(*faulting_stub(*flags), 10, options=["-e", "page-faults:1"])
                stacks = folded("--no-inlines", archive, "focus:call_library")
                self.assert_whole(stacks, "main", "fault_on_stub", "call_library", "strlen@plt",
                                  leaf="strlen@plt", least=8)
                self.assertFalse([stack for stack in stacks if "_init" in stack])

    def test_the_frame_under_the_kernels_is_at_its_exact_address(self):
        need_sampling("in the kernel")
        stacks = folded("--no-inlines", record(*faulting_stub(), 50000), "focus:fault_on_stub")
        faults = {stack: n for stack, n in stacks.items() if "handle_mm_fault" in stack}
        self.assertGreater(share_of(faults, lambda s: has_run(s, "call_library", "strlen@plt")), 80)

    def test_an_indirect_function_is_named_for_its_variant(self):
        archive = record(built(*STACKS, "-static"), "plt", 60)
        found = [name for name in shares(archive) if "strlen" in name and "@" not in name]
        self.assertEqual(len(found), 1, found)
        self.assertRegex(found[0], r"^__strlen_(sse|avx|evex)")

    def test_a_frameless_leaf_in_libc_keeps_its_caller(self):
        stacks = folded("--no-inlines", record(built(*STUBS)),
                        "lib-image:libc.so*", "focus:clear")
        self.assert_whole(stacks, "main", "clear", leaf="clear")

    def test_a_32_bit_program_through_its_vdso(self):
        need_32_bit()
        # It is read from a live process, and the first may end before a slow recorder gets to it.
        stacks = folded("--no-inlines", record(
            "sh", "-c", "for n in 1 2 3 4; do $0 syscall; done; $0 signal", built(*STACKS, "-m32")))
        # The handler and exit() make system calls too. So does the loader, from its own entry.
        self.assert_whole({s: n for s, n in stacks.items() if "ld-linux" not in s[1]}, "_start",
                          leaf="__kernel_vsyscall")
        self.assert_whole({s: n for s, n in stacks.items() if "make_system_calls" in s}, "main",
                          "make_system_calls", leaf="__kernel_vsyscall")
        self.assert_whole(stacks, "main", "wait_for_signal", "interrupted", "__kernel_sigreturn",
                          "handler", "hot")

    def test_the_32_bit_plt_of_every_linker_is_named(self):
        """Samples fall on a stub too seldom, so one is invented where the program's call leads."""
        need_32_bit()
        need("ld.lld", "mold")
        for flags in ([], ["-no-pie", "-fno-pie"], ["-Wl,-z,now,-z,ibtplt"], ["-fuse-ld=lld"],
                      ["-fuse-ld=mold"]):
            with self.subTest(flags):
                program = built(*STACKS, "-m32", *flags)
                code = run("objdump", "--disassemble=make_system_calls", program).stdout
                stubs = set(re.findall(r"call +(\w+) <(?!__x86\.get_pc)", code))
                opa.write(self.here / "run.opa", [
                    opa.Sample((nameless_frame(image_of(program), int(stub, 16)),))
                    for stub in stubs])
                self.assertEqual({stack[-1] for stack in folded("run.opa")},
                                 {"clock_gettime@plt", "getppid@plt"})

    def test_recursion_counts_once(self):
        archive = record(built(*STACKS), "recursion")
        stacks = folded("--no-inlines", archive)
        self.assert_whole(stacks, "main", *["recurse"] * 301, "hot")
        arcs = [row["samples"] for row in rows("-c", "-i", "recurse", archive)
                if row["relation"] == "callee" and row["other_symbol"] == "recurse"]
        twice = sum(n for stack, n in stacks.items() if has_run(stack, "recurse", "recurse"))
        self.assertEqual(arcs, [twice])

    def test_a_frame_of_32_kb(self):
        self.assert_whole(stacks_of("large"), "main", "large_frame", "hot")

    def test_a_realigned_frame(self):
        self.assert_whole(stacks_of("realigned"), "main", "realigned", "hot")

    def test_a_call_that_never_returns(self):
        self.assert_whole(stacks_of("noreturn"), "main", "ends_in_a_call", "never_returns", "hot")

    def test_beyond_the_copy_a_stack_is_cut(self):
        archive = record(built(*STACKS), "huge")
        stacks = {s: n for s, n in folded("--no-inlines", archive).items() if "hot" in s}
        self.assertEqual({s[1:4] for s in stacks}, {("[truncated]", "huge_frame", "hot")})
        self.assertGreaterEqual(int(info(archive)["truncated"]), sum(stacks.values()))
        done = run("opreport", "-c", archive)
        self.assertIn("[truncated]", done.stdout)
        self.assertIn("are cut", done.stderr)

    def test_root_gets_deeper_stacks_whose_ends_are_of_one_moment(self):
        need_bpf()
        stacks = folded("--no-inlines", record(built(*STACKS), "deep", options=["-F", "300"]))
        whole = {stack: count for stack, count in stacks.items() if not is_cut(stack)}
        for side in ("left", "right"):
            self.assert_whole(whole, "take_turns", f"{side}_root", *["descend"] * 100,
                              f"{side}_leaf", leaf=f"{side}_leaf", least=10)

    def test_a_thread_whose_top_is_known_may_still_grow_deep(self):
        need_bpf()
        stacks = folded("--no-inlines", record(built(*STACKS), "thread", options=["-F", "300"]))
        self.assertEqual([stack for stack in stacks if "hot" in stack and is_cut(stack)], [])
        for chain in (["hot"], ["large_frame", "hot"], ["take_turns", "left_root"]):
            self.assertGreater(count(stacks, "start_thread", "grow_deeper", *chain), 10, chain)

    def test_without_the_right_to_load_bpf_they_are_cut(self):
        need_root()
        need_sampling()
        run(*WITHOUT_BPF, "operf", "-o", "run.opa", built(*STACKS), "deep")
        leaves = [stack for stack in folded("--no-inlines", "run.opa") if "left_leaf" in stack]
        self.assertEqual({stack[1:3] for stack in leaves}, {("[truncated]", "descend")})

    def test_frame_pointers_carry_on_beyond_the_copy(self):
        stacks = stacks_of("huge", "-fno-omit-frame-pointer")
        self.assertGreater(share_of(stacks, lambda s: has_run(s, "main", "huge_frame", "hot")), 70)

    def test_generated_code_is_anonymous_and_cut(self):
        stacks = stacks_of("generated")
        self.assertGreater(share_of(stacks, lambda s: is_cut(s) and s[2].startswith("anon (")), 80)

    def test_python_and_the_compiler_reach_their_entry(self):
        for name, command in (("python*", [sys.executable, WORKLOADS / "mixed.py", 3]),
                              ("cc1plus", ["g++", "-O2", "-c", WORKLOADS / "templates.cc"])):
            archive = record(*command, options=["-F", "3000"])
            stacks = folded("--no-inlines", archive, f"comm:{name}")
            self.assertLess(share_of(stacks, is_cut), 0.5, [s for s in stacks if is_cut(s)])
            self.assertGreater(share_of(stacks, lambda s: "__libc_start_main" in s), 97)
