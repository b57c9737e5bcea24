"""An inlined Java method or line is named only where the JVM has described the sampled address."""

import pathlib
import shlex
import shutil

import opa
from harness import (BIN, NOBODY, Case, count, folded, need_root,
                     need_sampling, only, record, run, share_of)
from jdks import (JAVA_WORKLOADS, agent_file, all_jdks, classes, java_for_agents, on_each_jdk,
                  undumpable_java)

GENERATED = "lib-image:*.jo"
NOTE = "without exact positions"
UNLOCKED = "-XX:+UnlockDiagnosticVMOptions"
AGENT = "libjvmti_oprofile.so"


def bystander(*steps):
    """Straight to optimised code: on a busy machine, the profiling tier would run for long."""
    return ("-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=dontinline,Bystander::store", "-cp", classes(), "Bystander", *steps)


def leaves(archive, method="early"):
    """The percentage for each leaf, of the Java samples in the method's loop."""
    stacks = only(folded(archive, GENERATED, "ignore:Subject.spin"), f"Bystander.{method}")
    assert sum(stacks.values()) > 150, stacks
    return {name: share_of(stacks, lambda stack: stack[-1] == f"Bystander.{name}")
            for name in ("culprit", "bystander", method)}


class Positions(Case):
    def assert_exact(self, archive, method="early"):
        self.assertGreater(leaves(archive, method)["culprit"], 80)

    def assert_charged_to_compiled_method(self, archive):
        """The interpreter runs the other two for a moment."""
        found = leaves(archive)
        self.assertGreater(found["early"], 80, found)
        self.assertLess(found["bystander"], 3, found)
        self.assertIn(NOTE, run("opreport", "-l", "--inlines", archive).stderr)


class Started(Positions):
    @on_each_jdk
    def test_a_jvm_that_a_script_starts_is_exact_and_behaves_as_ever(self, jdk):
        need_sampling()
        command = shlex.join(map(str, (jdk.java, *bystander("early", "sleep", "fail"))))
        done = run("operf", "-o", "run.opa", "sh", "-c", f"{command} 2>&1; exit $?", status=7)
        self.assertEqual(done.stdout, "")
        self.assertNotIn("warning", done.stderr)
        self.assert_exact("run.opa")
        self.assertNotIn(NOTE, run("opreport", "-l", "--inlines", "run.opa").stderr)

    def test_an_ordinary_user(self):
        need_root()
        need_sampling()
        self.here.chmod(0o777)
        run(shutil.copy(BIN / "operf", self.here), "-o", "run.opa", all_jdks()[-1].java,
            *bystander("early", "sleep"), **NOBODY)
        self.assert_exact("run.opa")

    @on_each_jdk
    def test_the_option_and_the_users_own_flag_are_respected(self, jdk):
        need_sampling()
        for options, flags, expected in (([], [], "true"), (["--no-exact-java"], [], "false"),
                                         ([], ["-XX:-DebugNonSafepoints"], "false")):
            done = run("operf", "-o", "run.opa", *options, jdk.java, UNLOCKED, *flags,
                       *bystander("sleep", "flag"))
            self.assertEqual(done.stdout, f"{expected}\n", (options, flags))

    def test_the_agent_cannot_overrule_the_users_flag(self):
        self.assert_charged_to_compiled_method(record(
            *java_for_agents(all_jdks()[0]), f"-agentpath:{agent_file(AGENT)}", UNLOCKED,
            "-XX:-DebugNonSafepoints", *bystander("early", "sleep")))


class Attached(Positions):
    @on_each_jdk
    def test_nothing_is_written_and_only_calls_keep_their_inlined_chain(self, jdk):
        """The JVM even starts during the recording."""
        shell = self.start("sh", "-c", 'read _; exec "$@"', "sh", jdk.java, UNLOCKED,
                           *bystander("early", "call", "sleep", "flag"))
        operf = self.start_operf("-o", "run.opa", "-p", shell.pid)
        self.assertEqual(shell.communicate("\n")[0], "false\n")
        self.finish(operf)
        run("oparchive", "-o", "bundle.opa", "run.opa")
        for archive in ("run.opa", "bundle.opa"):
            self.assert_charged_to_compiled_method(archive)
            self.assertGreater(count(folded(archive), "Bystander.early", "Bystander.bystander",
                                     "Bystander.store", "Subject.spin"), 50)
        self.assertEqual(count(folded("--no-inlines", "run.opa"), "Bystander.bystander",
                               "Bystander.store", "Subject.spin"), 0)
        source = run("opannotate", "--source", "--root=.", f"--search-dirs={JAVA_WORKLOADS}",
                     "run.opa", GENERATED)
        self.assertIn(NOTE, source.stderr)
        self.assertNotRegex(source.stdout, r"(?m)^ *\d\d+ .*/\* line: store \*/")
        self.assertIn("/* line: store */", source.stdout)

    @on_each_jdk
    def test_a_late_agent_makes_only_later_code_exact(self, jdk):
        jvm = self.start(*java_for_agents(jdk), *bystander(
            "early", "pause", "early", "late", "sleep"))
        pid = int(jvm.stdout.readline())
        run(jdk.jcmd, pid, "JVMTI.agent_load", agent_file(AGENT))
        operf = self.start_operf("-o", "run.opa", "-p", pid)
        print(file=jvm.stdin, flush=True)
        self.finish(operf)
        self.assert_charged_to_compiled_method("run.opa")
        self.assert_exact("run.opa", "late")

    def test_a_late_agent_gives_only_names_where_memory_may_not_be_read(self):
        need_root()
        self.here.chmod(0o777)
        jdk = all_jdks()[0]
        operf = self.start_operf("-o", "run.opa", *undumpable_java(jdk),
                                 *bystander("early", "pause", "early"),
                                 program=shutil.copy(BIN / "operf", self.here), **NOBODY)
        run(jdk.jcmd, int(operf.stdout.readline()), "JVMTI.agent_load",
            shutil.copy(agent_file(AGENT), self.here))
        self.assertIn("may not be read", self.finish(operf))
        self.assert_charged_to_compiled_method("run.opa")


JIT = opa.Image("100.jo", kind=opa.JIT)
MACHINE, COARSE = 0, 1
INLINED = (("LA;inner()V", "A.java", 12), ("LA;outer()V", "A.java", 31))


def outer(offset):
    return opa.Frame(JIT, "LA;outer()V", 256, 100, 256 + offset, INLINED)


CALLEE = opa.Frame(JIT, "LA;callee()V", 512, 100, 520, (("LA;callee()V", "A.java", 50),))
STUB = opa.Frame(JIT, "StubRoutines (2)", 768, 100, 770)


def released_archive(path, kind, command):
    """As format 1.2 had it: a leaf, a call of Java, and a call of a stub, with a chain for each."""
    stacks = [(outer(10),)] * 5 + [(outer(20), CALLEE)] * 3 + [(outer(30), STUB)] * 2
    data = opa.write(pathlib.Path(path), [opa.Sample(stack) for stack in stacks]).read_bytes()
    segment, samples, end = opa.decompressed(data)
    segment[2][0] = opa.tagged(1, opa.Fields(bytes(segment[2][0]))[1] + opa.tagged(7, command))
    facts = scopes = sources = b""
    for stack in stacks:
        for frame in stack:
            facts += bytes([kind if frame.scopes else MACHINE, 0])
            scopes += opa.varint(len(frame.scopes))
            for function, file, line in frame.scopes:
                scopes += b"\0" + opa.varint(line - 1) + opa.difference(1)
                sources += f"{function}\0{file}\0".encode()
        facts += b"\0"
    samples[2].update({20: facts, 21: scopes, 22: sources})
    pathlib.Path(path).write_bytes(
        data[:16] + b"".join(opa.chunk(*part) for part in (segment, samples, end)))
    return path


class ReleasedArchives(Case):
    PROVEN = {("demo", "A.outer"): 5, ("demo", "A.outer", "A.inner", "A.callee"): 3,
              ("demo", "A.outer", "StubRoutines (2)"): 2}

    def test_only_what_the_recording_proves_is_named(self):
        for kind, command in ((COARSE, "java A"), (MACHINE, "operf -p 100"),
                              (MACHINE, "opcontrol --start"), (MACHINE, ""),
                              (MACHINE, "java -agentlib:x -XX:-DebugNonSafepoints A")):
            with self.subTest(kind=kind, command=command):
                run("oparchive", "-o", "bundle.opa", released_archive("old.opa", kind, command))
                for archive in ("old.opa", "bundle.opa"):
                    self.assertEqual(folded(archive), self.PROVEN)
                    self.assertIn(NOTE, run("opreport", "-l", "--inlines", archive).stderr)

    def test_code_that_was_seen_to_be_exact_from_the_start_stays_so(self):
        archive = released_archive("old.opa", MACHINE, "./start-with-agent.sh")
        self.assertEqual(count(folded(archive), "A.outer", "A.inner"), 10)
        self.assertNotIn(NOTE, run("opreport", "-l", "--inlines", archive).stderr)

    def test_no_tool_shows_an_unproven_line(self):
        archive = released_archive("old.opa", COARSE, "java A")
        pathlib.Path("A.java").write_text("".join(f"text{n}\n" for n in range(1, 60)))
        source = run("opannotate", "--source", archive).stdout
        self.assertRegex(source, r"(?m)^ *:text12\b")
        self.assertRegex(source, r"(?m)^ *:text31\b")
        self.assertNotRegex(run("opreport", "-l", "-d", "-g", archive).stdout, r"A.java:(12|31)")
        self.assertEqual(folded(archive, "focus:A.inner"),
                         {("demo", "A.outer", "A.inner", "A.callee"): 3})
