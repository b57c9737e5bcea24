"""Java's stacks, names, counters and call counts, as operf records them from real JVMs."""

import collections
import functools
import glob
import os
import pathlib
import re
import select
import shutil
import signal
import unittest

import opa
from harness import (BIN, NOBODY, WITHOUT_BPF, Case, built, compile_to, count, eventually, folded,
                     has_run, info, line_of, need_root, need_sampling, only, record, rows, run,
                     share_of)
from jdks import (JAVA_WORKLOADS, agent_file, all_jdks, java_for_agents, lingering, on_each_jdk,
                  real_sources, subject, undumpable_java)

CUT = "[truncated]"
GENERATED = "lib-image:*.jo,anon*"
STIR = "long Subject.stir(long)"
EXACT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")


def inlined():
    """Straight to optimised code: on a busy machine, the profiling tier would run for long."""
    return ("-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation", *lingering("inlined"))


def agent(name="libjvmti_oprofile.so"):
    return f"-agentpath:{agent_file(name)}"


@functools.cache
def shares_of(jdk, *flags):
    return record(jdk.java, *flags, *lingering("shares", "zeros"))


def whole(stacks):
    return share_of(stacks, lambda stack: CUT not in stack)


def assert_nine_to_one(test, stacks):
    """The loop's own instructions take a few percent too, and a CPU may blame a neighbour."""
    nine, one = (count(stacks, "Subject.both", f"Subject.{name}") for name in ("nine", "one"))
    test.assertGreater(nine + one, 500)
    test.assertAlmostEqual(100 * one / (nine + one), 10, delta=8)


class Stacks(Case):
    def assert_known_shares(self, archive):
        stacks = only(folded(archive), "Subject.stir")
        by_caller = {name: share_of(stacks, lambda s: has_run(
            s, "Subject.main", "Subject.shares", f"Subject.{name}", "Subject.spin", "Subject.stir"))
            for name in ("seventy", "thirty")}
        self.assert_shares(by_caller, {"seventy": 70, "thirty": 30}, points=4)
        self.assertGreater(sum(stacks.values()), 500)
        self.assertGreater(share_of(stacks, lambda s: "JavaMain" in s and CUT not in s), 99)

    @on_each_jdk
    def test_chains_and_shares_under_each_collector_and_compiler(self, jdk):
        for flags in (["-XX:+UseG1GC"], ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
                      ["-XX:+UseZGC", "-Xmx64m", "-XX:-TieredCompilation"], ["-Xint"]):
            with self.subTest(flags=flags):
                self.assert_known_shares(shares_of(jdk, *flags))

    @on_each_jdk
    def test_java_lies_between_native_and_kernel_frames(self, jdk):
        need_sampling("kernel")
        stacks = only(folded(shares_of(jdk, "-XX:+UseG1GC"), "lib-image:kallsyms"), "vfs_read")
        self.assertGreater(count(stacks, "Subject.readZeros", "java.io.FileInputStream.read",
                                 "java.io.FileInputStream.readBytes"), 30)
        self.assertGreater(whole(only(stacks, "Subject.readZeros")), 99)

    @on_each_jdk
    def test_rows_and_lines_are_oprofiles(self, jdk):
        for flags in ("-XX:+UseG1GC", "-Xint"):
            archive = shares_of(jdk, flags)
            found = [row for row in rows("-l", "-g", "--inlines", archive) if row["symbol"] == STIR]
            line = line_of("java/Subject.java", "stir")
            self.assertEqual([(row["raw_symbol"], row["file"], row["line"]) for row in found],
                             [("LSubject;stir(J)J", "Subject.java", line)])
            self.assertRegex(found[0]["image"], r"^\d+\.jo$")
            lines = collections.Counter(
                line for sample in opa.read(archive.read_bytes()) for frame in sample.stack
                for name, file, line in frame.scopes if file == "Subject.java")
            self.assert_shares(lines, {line_of("java/Subject.java", "seventy"): 490,
                                       line_of("java/Subject.java", "thirty"): 210}, points=40)

    @on_each_jdk
    def test_source_and_assembly_need_only_the_archive(self, jdk):
        archive = shares_of(jdk, "-XX:+UseG1GC")
        source = run("opannotate", "--source", "--root=.", f"--search-dirs={JAVA_WORKLOADS}",
                     archive, "lib-image:*.jo").stdout
        self.assertGreater(int(re.search(r"^ *(\d+) .*/\* line: stir \*/", source, re.M)[1]),
                           0.95 * count(folded(archive, GENERATED), "Subject.stir"))
        assembly = run("opannotate", "--assembly", "--root=.", "-i", "Subject.s*", archive).stdout
        self.assertIn("<LSubject;stir(J)J>:", assembly)
        self.assertIn("$0x5851f42d4c957f2d", assembly)
        listed = sum(int(n) for n in re.findall(r"^ *(\d+) +[\d.]+ .*:\t", assembly, re.M))
        self.assertGreater(listed, 450)

    @on_each_jdk
    def test_the_agent_or_the_flag_makes_inlined_leaves_exact_unaided(self, jdk):
        for command in ((*java_for_agents(jdk), agent()), (jdk.java, *EXACT)):
            archive = record(*command, *inlined(), options=["--no-exact-java"])
            assert_nine_to_one(self, folded(archive, GENERATED))
            self.assertNotIn("DebugNonSafepoints", run("opreport", "-c", archive).stderr)

    @on_each_jdk
    def test_a_frame_that_waits_to_be_deoptimised(self, jdk):
        archive = record(jdk.java, "-Xbatch", "-XX:CompileCommand=dontinline,Subject::betray",
                         *lingering("deoptimise"))
        stacks = only(folded(archive), "Subject.stir")
        self.assertGreater(share_of(stacks, lambda s: CUT not in s and has_run(
            s, "Subject.deoptimise", "Subject.trusting", "Subject.betray", "Subject.spin")), 99)
        # Its bytecode has 10 bytes, so this is compiled code.
        waiting = [frame for sample in opa.read(archive.read_bytes()) for frame in sample.stack
                   if frame.size > 50 and frame.scopes and "trusting" in frame.scopes[0][0]]
        self.assertGreater(len(waiting), 250)

    @on_each_jdk
    def test_unloaded_classes_do_not_lend_their_names(self, jdk):
        need_sampling()
        for flags in (["-Xint"], ["-Xbatch", "-XX:TieredStopAtLevel=1"]):
            done = run("operf", "-o", "run.opa", jdk.java, "-XX:+UseSerialGC", *flags,
                       *lingering("unload"))
            self.assertGreaterEqual(int(done.stdout), 10)
            callers = collections.defaultdict(collections.Counter)
            for stack, n in folded("run.opa").items():
                if guest := re.fullmatch(r"Subject\$Guest(\d+)\.applyAsLong", stack[-1]):
                    callers[int(guest[1])][stack[-3]] += n
            right = sum(seen["Subject.odd" if number % 2 else "Subject.even"]
                        for number, seen in callers.items())
            self.assertEqual(right, sum(seen.total() for seen in callers.values()), callers)
            self.assertGreaterEqual(len(callers), 4)

    def test_a_virtual_thread_is_marked_where_frames_are_missing(self):
        jdk = all_jdks()[-1]
        if jdk.version < 21:
            raise unittest.SkipTest("virtual threads need JDK 21 or later")
        need_sampling()
        archive = self.here / "run.opa"
        run(*WITHOUT_BPF, "operf", "-o", archive, jdk.java, *lingering("virtual"))
        before, after = (only(folded(archive), f"Subject.{when}Yield", "Subject.work")
                         for when in ("before", "after"))
        self.assertGreater(share_of(before, lambda s: CUT not in s and has_run(
            s, *["Subject.descend"] * 21) and "java.util.concurrent.ForkJoinWorkerThread.run" in s),
            99)
        self.assertGreater(share_of(after, lambda stack: CUT in stack), 50)
        self.assertEqual([s for s in after if CUT not in s and s.count("Subject.descend") < 21], [])
        self.assertEqual(folded(archive, "focus:[truncated]"),
                         {stack: n for stack, n in folded(archive).items() if CUT in stack})
        self.assertIn("parked on the heap", run("opreport", "-c", archive).stderr)

    @on_each_jdk
    def test_samples_still_queued_when_the_jvm_has_gone(self, jdk):
        operf = self.start_operf("-o", "run.opa", jdk.java,
                                 *subject("spin", "sleep", "pause", "briefly", "halt"))
        jvm = os.pidfd_open(int(operf.stdout.readline()))
        self.addCleanup(os.close, jvm)
        operf.send_signal(signal.SIGSTOP)
        print(file=operf.stdin, flush=True)
        select.select([jvm], [], [], 60)
        operf.send_signal(signal.SIGCONT)
        self.finish(operf)
        facts = info("run.opa")
        last = max(sample.time for sample in opa.read(pathlib.Path("run.opa").read_bytes())) / 1e9
        late = folded("run.opa", GENERATED, f"time:{last - 0.05:.3f}-")
        self.assertEqual(facts["complete"], "yes")
        # What had been read is named. Nothing else is, and no stack is whole unless it is right.
        named = count(late, "Subject.main", "Subject.spin", "Subject.stir")
        self.assertEqual([s for s in late if CUT not in s and "Subject.main" not in s], [])
        self.assertGreater(named + sum(n for s, n in late.items() if CUT in s), 0)
        self.assertEqual(named, sum(n for s, n in only(late, "Subject.stir").items()
                                    if CUT not in s))

    @on_each_jdk
    def test_an_ordinary_user(self, jdk):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        run(shutil.copy(BIN / "operf", self.here), "-o", "run.opa", jdk.java, *lingering("shares"),
            **NOBODY)
        self.assert_known_shares("run.opa")
        self.assertRegex(run("opreport", "--counters", "run.opa").stdout, r"rt.safepoints +\d+ ")

    def test_a_jvm_that_ends_at_once_is_still_read(self):
        # On a busy machine the recorder may not get a CPU in time.
        command = (all_jdks()[0].java, "-Xint", *subject("briefly"))
        self.assertTrue(any(count(folded(record(*command)), "Subject.stir") for _ in range(20)))

    def test_without_call_graphs_methods_are_still_named(self):
        archive = record(all_jdks()[0].java, *lingering("spin"), options=["--no-callgraph"])
        self.assertGreater(count(folded(archive), "Subject.stir"), 200)

    def test_two_runs_compare_method_by_method(self):
        old, new = (shares_of(all_jdks()[0], flags) for flags in ("-XX:+UseG1GC", "-Xint"))
        lines = run("opreport", "-l", "--inlines", "{", old, "}", "{", new, "}").stdout.splitlines()
        (line,) = (line for line in lines if line.endswith(STIR))
        self.assertNotRegex(line, r"\+\+\+|---")
        merged = [row for row in rows("-l", "--inlines", "-m", "tgid", old, new)
                  if row["symbol"] == STIR]
        self.assertEqual([(row["image"], row["samples"]) for row in merged],
                         [("all.jo", sum(n for s, n in folded(old, new).items()
                                         if s[-1] == "Subject.stir"))])


def invoked_names(jdk, class_names):
    """For each method, the names of the methods that its bytecode calls, as javap shows them."""
    text = run(jdk.home / "bin" / "javap", "-J-XX:TieredStopAtLevel=1", "-p", "-c", "--module",
               "jdk.compiler", *class_names).stdout
    result = collections.defaultdict(set)
    for line in text.splitlines():
        if found := re.match(r"(?:\w[\w -]* )?(?:class|interface) ([\w.$]+)", line):
            holder = found[1]
        elif re.match(r"  \S", line):
            name = re.search(r"([\w.$]+)\(", line)
            method = "<clinit>" if not name else "<init>" if name[1] == holder else name[1]
        elif found := re.search(r'Method (?:\S*\.)?"?([\w$<>]+)"?:', line):
            result[f"{holder}.{method}"].add(found[1])
    return result


class Javac(Case):
    @on_each_jdk
    def test_stacks_are_whole_and_each_call_is_in_the_bytecode(self, jdk):
        sources = real_sources(jdk, f"jdk{jdk.version}", "xerces/internal/impl/xpath/regex")
        archive = record(jdk.javac, "-J-XX:+UseZGC", "-J-Xmx64m", "-J-XX:ReservedCodeCacheSize=8m",
                         "-J-XX:TieredStopAtLevel=1", *sources)
        self.assertGreater(whole(folded("--no-inlines", archive, GENERATED)), 95)
        calls = collections.Counter()
        for stack, n in folded(archive, GENERATED).items():
            for caller, callee in zip(stack, stack[1:]):
                if (caller.startswith("com.sun.tools.javac.") and "$$Lambda" not in caller
                        and callee.startswith("com.sun.tools.javac.")
                        and not callee.endswith("<clinit>")):
                    calls[caller, callee] += n
        invoked = invoked_names(jdk, {caller.rsplit(".", 1)[0] for caller, _ in calls})
        wrong = {call: n for call, n in calls.items()
                 if call[1].rsplit(".", 1)[1] not in invoked[call[0]]}
        self.assertGreater(len(calls), 300)
        self.assertLessEqual(sum(wrong.values()), 4, wrong)


class Fallbacks(Case):
    @on_each_jdk
    def test_the_agent_names_code_where_memory_may_not_be_read(self, jdk):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        library = shutil.copy(agent_file("libjvmti_oprofile.so"), self.here)
        before = set(glob.glob("/tmp/opkit-code-*"))
        done = run(shutil.copy(BIN / "operf", self.here), "-o", "run.opa", *undumpable_java(jdk),
                   f"-agentpath:{library}", *inlined(), **NOBODY)
        self.assertIn("may not be read", done.stderr)
        self.assertIn("may not be read", run("opreport", "run.opa").stderr)
        assert_nine_to_one(self, folded("run.opa"))
        self.assertLessEqual(set(glob.glob("/tmp/opkit-code-*")), before)

    def test_an_unknown_layout_is_said_and_jit_names_are_used(self):
        library = compile_to("libjvm.so", "odd_jvm.c", "-shared", "-fPIC")
        operf = self.start_operf("-o", "run.opa", "env", f"LD_PRELOAD={library}",
                                 built("toy_jit.c"), *"dump 0 load named 0 run 0 200 pause".split())
        operf.stdout.readline()
        eventually(lambda: "a layout that opkit does not recognise" in run(
            "opreport", "-l", "run.opa", status=None).stderr)
        self.finish(operf)
        self.assertGreater(count(folded("run.opa"), "main", "run", "named"), 150)

    @on_each_jdk
    def test_a_running_jvm_with_an_agent_attached_late(self, jdk):
        jvm = self.start(*java_for_agents(jdk), *lingering("spin", "pause", "contend", "shares"))
        pid = int(jvm.stdout.readline())
        run(jdk.jcmd, pid, "JVMTI.agent_load", agent_file("libjvmti_oprofile.so"))
        operf = self.start_operf("-o", "run.opa", "-p", pid)
        print(file=jvm.stdin, flush=True)
        self.finish(operf)
        Stacks.assert_known_shares(self, "run.opa")
        self.assertGreaterEqual(counters("run.opa", "time:0-")["rt.sync.contendedLockAttempts"], 1)


def counters(*arguments):
    return {row["counter"]: row["value"] for row in rows("--counters", *arguments)}


class Counters(Case):
    SOURCES = {"rt.sync.fatMonitors": "_sync_MonExtant",
               "rt.sync.monitorInflations": "_sync_Inflations",
               "rt.sync.monitorDeflations": "_sync_Deflations",
               "rt.sync.contendedLockAttempts": "_sync_ContendedLockAttempts",
               "rt.sync.parks": "_sync_Parks", "rt.sync.notifications": "_sync_Notifications",
               "rt.sync.futileWakeups": "_sync_FutileWakeups", "rt.safepoints": "safepoints",
               "rt.safepointSyncTime": "safepointSyncTime", "rt.safepointTime": "safepointTime"}
    QUIET = ("-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions",
             "-XX:GuaranteedSafepointInterval=0", "-Xint")

    @on_each_jdk
    def test_values_are_jcmds_and_what_is_absent_is_not_zero(self, jdk):
        for flags in ([], ["-XX:+PerfDisableSharedMem"]):
            operf = self.start_operf("-o", "run.opa", jdk.java, *self.QUIET, *flags, *subject(
                "contend", "contend", "collect", "collect", "collect", "pause", "sleep"))
            pid = int(operf.stdout.readline())
            theirs = {name: int(value) for name, value in re.findall(
                r"^(\S+)=(\d+)$", run(jdk.jcmd, pid, "PerfCounter.print").stdout, re.M)}
            eventually(lambda: re.search(r"(?m)^gc.count +\d", run(
                "opreport", "--counters", "run.opa", status=None).stdout))
            # Exit would add a safepoint. Only a file outlasts a kill.
            if flags:
                print(file=operf.stdin, flush=True)
            else:
                os.kill(pid, signal.SIGKILL)
            self.finish(operf, status=0 if flags else 137)
            ours = counters("run.opa")
            text = run("opreport", "--counters", "run.opa").stdout
            self.assertEqual(ours["gc.count"], 3)
            if flags:
                # jcmd reads the file, so it has nothing to show.
                self.assertGreaterEqual(ours["rt.safepoints"], 3)
                continue
            self.assertAlmostEqual(ours["gc.time"], theirs["sun.gc.collector.1.time"] / 1e6, 3)
            for name, source in self.SOURCES.items():
                expected = theirs.get(f"sun.rt.{source}")
                if expected is None:
                    self.assertRegex(text, rf"(?m)^{name} +n/a \w+$")
                else:
                    self.assertAlmostEqual(ours[name], expected / (1e6 if "Time" in name else 1), 3)

    @on_each_jdk
    def test_intervals_and_contended_locks_with_the_agent(self, jdk):
        archive = record(*java_for_agents(jdk), agent(), *self.QUIET, *subject(
            "collect", "sleep", "sleep", "collect", "collect", *["contend"] * 5))
        self.assertEqual(counters(archive)["rt.sync.contendedLockAttempts"], 5)
        steps = [row for row in rows("--counters", "--interval=0.25", archive)
                 if row["counter"] == "gc.count"]
        self.assertEqual(sum(row["value"] or 0 for row in steps), 3)
        first = next(row for row in steps if row["value"])
        self.assertEqual(first["value"], 1)
        self.assertEqual(counters(archive, f"time:{first['to']}-")["gc.count"], 2)

    def test_locks_that_are_counted_from_a_late_attach_say_so(self):
        jdk = all_jdks()[-1]
        operf = self.start_operf("-o", "run.opa", *java_for_agents(jdk), *self.QUIET,
                                 *subject("contend", "pause", "contend", "contend"))
        run(jdk.jcmd, int(operf.stdout.readline()), "JVMTI.agent_load",
            agent_file("libjvmti_oprofile.so"))
        self.finish(operf)
        is_agents = jdk.version > 17
        self.assertEqual(counters("run.opa")["rt.sync.contendedLockAttempts"], 3 - is_agents)
        self.assertEqual("counted only from" in run("opreport", "--counters", "run.opa").stderr,
                         is_agents)

    def test_what_cannot_be_answered_is_refused(self):
        native = record("true")
        self.assert_refused("no JVM was recorded", "opreport", "--counters", native)
        self.assert_refused("-agentlib:mtrace", "opreport", "--calls", native)
        self.assert_refused("whole processes", "opreport", "--counters", native, "tid:1")
        self.assert_refused("leave out time:", "opreport", "--calls", native, "time:0-1")
        self.assert_refused("--interval=0", "opreport", "--interval=0", native)


class Calls(Case):
    @on_each_jdk
    def test_counts_stand_beside_the_time_for_each_call(self, jdk):
        archive = record(*java_for_agents(jdk), agent("libmtrace.so") + "=include=Subject",
                         *lingering("shares", "briefly"))
        found = {row["symbol"]: row for row in rows("--calls", archive)}
        seventy, spin = found["void Subject.seventy()"], found["void Subject.spin(int)"]
        self.assertEqual((seventy["calls"], seventy["returns"], spin["calls"]), (1, 1, 3))
        self.assertAlmostEqual(seventy["total_ns_per_call"] / 1e6, 490, delta=50)
        self.assertAlmostEqual(spin["total_ns_per_call"] / 1e6, 760 / 3, delta=30)
        self.assertEqual(found["boolean Subject.isBefore(long)"]["calls"], found[STIR]["calls"] + 3)
        self.assertRegex(run("opreport", "--calls", "-i", "Subject.thirty", archive).stdout,
                         r"\Acalls .*\n1 +1 .* void Subject.thirty\(\)\n\Z")
