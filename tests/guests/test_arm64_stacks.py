"""Stacks that were walked on aarch64 equal the workloads' known call chains."""

import debian
from cross import ARM64, SUITE
from guest import SIGNING_CPU, boot, workload
from harness import WORKLOADS, folded, has_run, info, need, run, share_of, shares
from stacks import STACKS, StackCase, is_cut

SIGNED = "-mbranch-protection=standard"


def stacks_in(name, *selection):
    return folded("--no-inlines", f"{name}.opa", *selection)


def record_each(commands, programs, **machine):
    """Each goes to an archive with its name."""
    boot("".join(f"operf -o {name}.opa {command}\n" for name, command in commands.items()),
         programs, **machine)


class Arm64Stacks(StackCase):
    def assert_known_chain(self, name):
        for leaf in ("sixty", "thirty", "ten"):
            self.assert_whole(stacks_in(name), "main", "outer", "middle", leaf, leaf=leaf, least=10)

    def test_cycles_in_known_shares(self):
        program = workload("shares.c", "-g")
        self.assertIn("sampling cycles", boot("operf -o run.opa shares 1000", {"shares": program}))
        self.assertEqual(info("run.opa")["machine"], "aarch64")
        self.assert_shares(shares("run.opa"), {"sixty": 60, "thirty": 30, "ten": 10}, points=1)
        self.assert_known_chain("run")
        code = run("opannotate", "-a", "-i", "sixty", "-p", program.parent, "run.opa").stdout
        self.assertRegex(code, r"\d+ +\d+\.\d+ :.*\smul\s")

    def test_no_stack_is_cut_from_exec_to_exit(self):
        boot("operf -F 10000 -o run.opa shares 10", {"shares": workload("shares.c")})
        # While the kernel brings in a new page of the stack, it has none of that stack to copy.
        self.assertEqual([stack for stack in stacks_in("run")
                          if is_cut(stack) and "el0_da" not in stack], [])

    def test_signed_return_addresses(self):
        ways = {"key_a": [SIGNED], "key_b": ["-mbranch-protection=pac-ret+leaf+b-key"],
                "combined": [SIGNED, "-march=armv8.3-a"],
                "debug_frame": [SIGNED, "-g", "-fno-asynchronous-unwind-tables",
                                "-fno-unwind-tables"]}
        programs = {name: workload("shares.c", *flags) for name, flags in ways.items()}
        script = "".join(f"operf -o {name}.opa {name} 200\n" for name in ways)
        self.assertIn(" paca ", boot(script + "cat /proc/cpuinfo", programs, cpu=SIGNING_CPU))
        for name in ways:
            with self.subTest(name):
                self.assert_known_chain(name)

    def test_other_ways_of_compiling(self):
        no_tables = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        ways = {"plain": ["-O0"], "no_pointer": ["-fomit-frame-pointer"], "static": ["-static"],
                "no_tables": no_tables, "neither": [*no_tables, "-fomit-frame-pointer"]}
        record_each({name: f"{name} 200" for name in ways},
                    {name: workload("shares.c", *flags) for name, flags in ways.items()})
        for name in ways:
            with self.subTest(name):
                self.assert_known_chain(name)

    def test_prologues_and_epilogues(self):
        need("clang")
        run("clang", f"--target={ARM64.triplet}", f"--sysroot={ARM64.sysroot}", "-O2", "-c",
            WORKLOADS / "short_calls.c")
        programs = {"gcc": workload("short_calls.c", SIGNED),
                    "clang": workload(self.here / "short_calls.o")}
        record_each({name: name for name in programs}, programs, cpu=SIGNING_CPU)
        for name in programs:
            with self.subTest(name):
                self.assert_whole(stacks_in(name), "main", "outer", "middle", leaf="middle")

    def test_hard_stacks(self):
        chains = {
            "signal": ["wait_for_signal", "interrupted", "__kernel_rt_sigreturn", "handler", "hot"],
            "vdso": ["read_clock", "clock_gettime", "__kernel_clock_gettime"],
            "recursion": [*["recurse"] * 301, "hot"],
            "huge": ["huge_frame", "hot"],
            "realigned": ["realigned", "hot"],
            "noreturn": ["ends_in_a_call", "never_returns", "hot"],
            "syscall": ["make_system_calls", "getppid"],
        }
        record_each({case: f"stacks {case}" for case in [*chains, "generated"]},
                    {"stacks": workload(*STACKS, SIGNED)}, cpu=SIGNING_CPU)
        for case, chain in chains.items():
            with self.subTest(case):
                self.assert_whole(stacks_in(case), "main", *chain, leaf=chain[-1])
        self.assertGreater(share_of(stacks_in("generated"),
                                    lambda s: is_cut(s) and s[2].startswith("anon (")), 80)

    def test_the_plt_of_every_linker(self):
        need("ld.lld", "mold")
        ways = {"bfd": [], "now": ["-Wl,-z,now"], "static": ["-static"],
                "guarded": [SIGNED, "-no-pie", "-Wl,-z,force-bti,-z,pac-plt"],
                "lld": ["-fuse-ld=lld"], "mold": ["-fuse-ld=mold"],
                "lld_guarded": [SIGNED, "-fuse-ld=lld", "-Wl,-z,force-bti"]}
        programs = {name: workload(*STACKS, *flags) for name, flags in ways.items()}
        record_each({name: f"{name} plt 100" for name in programs}, programs)
        for name in programs:
            with self.subTest(name):
                self.assert_whole(stacks_in(name), "main", "call_library", "strlen@plt",
                                  leaf="strlen@plt", least=0)

    def test_lazy_binding(self):
        boot("LD_BIND_NOT=1 operf -o run.opa stacks plt 100", {"stacks": workload(*STACKS)})
        binding = {stack: n for stack, n in stacks_in("run").items()
                   if "ld-linux" in stack[-1] and stack[1] != "[truncated]" and "main" in stack}
        self.assertGreater(sum(binding.values()), 50)
        self.assert_whole(binding, "main", "call_library", leaf="main")
        self.assertFalse([s for s in binding if has_run(s, "call_library", "call_library")])

    def test_threads_and_children_reach_their_entry(self):
        boot("operf -o run.opa threads 100", {"threads": workload("threads.c", SIGNED)},
             cpu=SIGNING_CPU, cpus=2)
        stacks = stacks_in("run")
        self.assert_whole(stacks, "main", "in_child", leaf="in_child")
        in_thread = {stack: count for stack, count in stacks.items() if "in_thread" in stack}
        self.assertGreater(sum(in_thread.values()), 100)
        # libc's thread entry and its start routine have no public names.
        self.assertEqual({(is_cut(s), s.index("in_thread")) for s in in_thread}, {(False, 3)})

    def test_debians_perl_reaches_its_entry(self):
        root = debian.with_dependencies("perl", SUITE, "arm64", "perl-base")
        program = ("for (1..10000) { $h{$_ x 3} = join q(,), sort map { sprintf q(%g), sqrt } "
                   "$_..$_ + 5; $h{$_ x 3} =~ s/(\\d+)/<$1>/g; time }")
        boot(f"LD_LIBRARY_PATH=/bin operf -F 4000 -o run.opa perl -e '{program}'",
             {name: next(root.rglob(f"*/{directory}/{name}")) for directory, name in
              (("bin", "perl"), ("aarch64-linux-gnu", "libcrypt.so.1"))})
        stacks = stacks_in("run")
        self.assertLess(share_of(stacks, is_cut), 0.5, [s for s in stacks if is_cut(s)])
        self.assertGreater(share_of(stacks, lambda s: has_run(s, "main", "perl_run")), 80)

    def test_go(self):
        need("go")
        run("env", "GOARCH=arm64", "GOFLAGS=", "GOPROXY=off", f"GOCACHE={self.here}/cache",
            "go", "build", "-ldflags=-s -w", "-o", "spin", WORKLOADS / "spin.go")
        boot("operf -F 100 -o run.opa spin", {"spin": self.here / "spin"})
        self.assertGreater(share_of(stacks_in("run"), lambda s: s[1:] == (
            "runtime.goexit", "runtime.main", "main.main", "main.cook", "main.stir")), 80)
