"""libmtrace.so, on programs whose call counts are known."""

import mmap
import os
import pathlib
import re
import resource
import struct
import zipfile

from harness import Case, line_of, run
from jdks import agent_file, all_jdks, classes, java_for_agents, on_each_jdk

COUNTS_AT = 4096
NAMES_AT = COUNTS_AT + 16 * 2 ** 21
KNOWN_TABLE = """\
Begin Class Stats
Class CallsKnown 21963 calls
\tMethod fib (I)I 21891 calls 21891 returns
\tMethod branchInsideNew (I)LCallsKnown$Box; 10 calls 10 returns
\tMethod dense (I)I 10 calls 10 returns
\tMethod failIfOdd (I)V 10 calls 5 returns
\tMethod lambda$main$0 ()I 10 calls 10 returns
\tMethod locked (Ljava/lang/Object;)D 10 calls 10 returns
\tMethod loopAtStart (I)I 10 calls 10 returns
\tMethod sparse (I)J 10 calls 10 returns
\tMethod main ([Ljava/lang/String;)V 1 calls 1 returns
\tMethod nameOfNull (Z)Ljava/lang/String; 1 calls 1 returns
Class CallsKnown$Box 10 calls
\tMethod <init> (I)V 10 calls 10 returns
Class CallsKnown$Shape 10 calls
\tMethod sides ()I 10 calls 10 returns
End Class Stats
"""
RETURN_7 = b"\x10\x07\xac"


def command(jdk, options, *arguments):
    return (*java_for_agents(jdk), f"-agentpath:{agent_file('libmtrace.so')}={options}",
            "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", classes(), *arguments)


def parse(done):
    """Adds the program's own lines, and the table as {class: {method: (calls, returns)}}."""
    own, table = re.fullmatch(r"(.*)Begin Class Stats\n(.*)End Class Stats\n", done.stdout,
                              re.S).groups()
    done.lines, done.table = own.splitlines(), {}
    for line in table.splitlines():
        if heading := re.fullmatch(r"Class (.+) \d+ calls", line):
            methods = done.table[heading[1]] = {}
        else:
            row = re.fullmatch(r"\tMethod (\S+) (\S+) (\d+) calls (\d+) returns", line)
            methods[row[1] + row[2]] = (int(row[3]), int(row[4]))
    return done


def traced(jdk, options, *arguments, **expectations):
    return parse(run(*command(jdk, options, *arguments), **expectations))


def class_file(name, methods, constant_count=0):
    """Of static methods that return an int, and too old a version to need the verifier's frames."""
    texts = [name, b"java/lang/Object", b"Code", b"()I", *methods]
    texts += [b""] * (constant_count - len(texts) - 3)
    pool = b"".join(struct.pack(">BH", 1, len(text)) + text for text in texts)
    pool += struct.pack(">BHBH", 7, 1, 7, 2)
    parts = [struct.pack(">IHHH", 0xcafebabe, 0, 49, len(texts) + 3), pool,
             struct.pack(">6H", 0x21, len(texts) + 1, len(texts) + 2, 0, 0, len(methods))]
    for index, code in enumerate(methods.values(), 5):
        parts += [struct.pack(">5HIHHI", 9, index, 4, 1, 3, len(code) + 12, 1, 1, len(code)), code,
                  bytes(4)]
    return b"".join(parts) + bytes(2)


def load(jdk, *files):
    for index, content in enumerate(files):
        pathlib.Path(f"{index}.class").write_bytes(content)
    return traced(jdk, "include=Made", "CallsLoader", *(f"{i}.class" for i in range(len(files))))


class Counts(Case):
    @on_each_jdk
    def test_known_counts_give_the_table_and_the_program_is_undisturbed(self, jdk):
        plain = run(jdk.java, "-cp", classes(), "CallsKnown").stdout
        self.assertRegex(plain, f'line {line_of("java/CallsKnown.java", "throw")} .*"absent"')
        done = traced(jdk, "include=CallsKnown", "-Xcheck:jni", "CallsKnown")
        self.assertEqual(done.stdout, plain + KNOWN_TABLE)
        self.assertEqual(done.stderr, "")

    @on_each_jdk
    def test_the_demo_command_line_counts_all_classes(self, jdk):
        jar = agent_file("mtrace.jar")
        self.assertIsNone(zipfile.ZipFile(jar).testzip())
        done = parse(run(*java_for_agents(jdk), f"-Xbootclasspath/a:{jar}", "-agentlib:mtrace",
                         "-cp", classes(), "CallsKnown", 3, status=3,
                         env=dict(os.environ, LD_LIBRARY_PATH=str(jar.parent))))
        self.assertEqual(len(done.table), 10)
        totals = [int(total) for total in re.findall(r"^Class \S+ (\d+)", done.stdout, re.M)]
        self.assertEqual(totals, sorted(totals, reverse=True))
        self.assertEqual(totals, [sum(calls for calls, _ in methods.values())
                                  for methods in done.table.values()])
        self.assertIn("length()I", done.table["java/lang/String"])
        self.assertEqual(done.table["CallsKnown"]["fib(I)I"], (21891, 21891))
        # System.exit() never came back.
        self.assertEqual(done.table["CallsKnown"]["main([Ljava/lang/String;)V"], (1, 0))

    @on_each_jdk
    def test_racing_threads_lose_no_count(self, jdk):
        done = traced(jdk, "include=CallsRace", "CallsRace", "newCachedThreadPool", 4, 1_000_000)
        self.assertEqual(done.table["CallsRace"]["contested()V"], (4_000_000, 4_000_000))

    def test_virtual_threads_are_counted_while_their_own_machinery_has_probes(self):
        jdk = all_jdks()[-1]
        if jdk.version < 21:
            self.skipTest("virtual threads need JDK 25")
        done = traced(jdk, "max=9999", "CallsRace", "newVirtualThreadPerTaskExecutor", 500, 1000)
        self.assertEqual(done.table["CallsRace"]["task(I)V"], (500, 500))
        self.assertEqual(done.table["CallsRace"]["contested()V"], (500_000, 500_000))
        self.assertIn("mount()V", done.table["java/lang/VirtualThread"])

    @on_each_jdk
    def test_a_stack_overflow_counts_the_calls_that_began(self, jdk):
        done = traced(jdk, "include=CallsOverflow", "-Xss300k", "CallsOverflow")
        self.assertEqual(done.table["CallsOverflow"]["dive()V"], (int(done.lines[0]), 0))

    @on_each_jdk
    def test_a_class_that_another_agent_replaces_is_counted_once(self, jdk):
        with zipfile.ZipFile("agent.jar", "w") as jar:
            jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: CallsRedefiner\n"
                         "Can-Redefine-Classes: true\nCan-Retransform-Classes: true\n")
        done = traced(jdk, "include=CallsRedefiner$Target", "-javaagent:agent.jar",
                      "CallsRedefiner")
        self.assertEqual(done.lines, ["saw probes"])
        self.assertEqual(done.table, {"CallsRedefiner$Target": {"hit()V": (4, 4)}})

    @on_each_jdk
    def test_all_of_java_base_passes_the_verifier(self, jdk):
        done = traced(jdk, "max=99999", "-XX:+UnlockDiagnosticVMOptions", "-Xshare:off",
                      "-XX:+BytecodeVerificationLocal", "-XX:TieredStopAtLevel=1", "CallsJavaBase")
        self.assertGreater(len(done.lines), 5000)
        refused = ["jdk/internal/vm/Continuation"] if jdk.version >= 21 else []
        self.assertEqual(sorted(set(done.lines) - set(done.table)), refused)
        self.assertEqual(re.findall(r"(\S+) was left unchanged", done.stderr), refused)


class OddClasses(Case):
    @on_each_jdk
    def test_what_cannot_be_rewritten_runs_unchanged_and_is_listed(self, jdk):
        # iconst_0, and an ifeq that reaches as far as it can, over a return.
        far = b"\x03\x99\x7f\xff" + RETURN_7.rjust(32764, b"\0") + b"\x10\x08\xac"
        long = class_file(b"Made/Long", {b"run": RETURN_7.rjust(65520, b"\0")})
        done = load(jdk, long, long,
                    class_file(b"Made/Fits", {b"run": RETURN_7.rjust(65519, b"\0")}),
                    class_file(b"Made/Far", {b"run": far, b"other": RETURN_7}),
                    class_file(b"Made/Full", {b"run": RETURN_7}, constant_count=65535))
        self.assertEqual(done.lines, ["7", "7", "7", "8", "7"])
        self.assertEqual(done.table, {"Made/Fits": {"run()I": (1, 1)}, "Made/Far": {}})
        self.assertEqual(done.stderr.splitlines(), [
            "mtrace: method Made/Long.run()I was left unchanged: its code would pass 65535 bytes",
            "mtrace: method Made/Far.run()I was left unchanged: a branch would pass 32767 bytes",
            "mtrace: class Made/Full was left unchanged: the constant pool is full"])

    @on_each_jdk
    def test_damage_gives_a_warning_and_the_sound_counts(self, jdk):
        # jsr, goto_w to the end, and the subroutine: astore_0, wide ret 0.
        sound = class_file(b"Made/Sound", {
            b"run": b"\xa8\0\x0b\xc8\0\0\0\x0d" + RETURN_7 + b"\x4b\xc4\xa9\0\0" + b"\x04\xac"})
        done = load(jdk, class_file(b"Made/Cut", {b"run": RETURN_7})[:-9], b"\xca\xfe", sound,
                    class_file(b"Made/Garbled", {b"run": b"\xf0" + RETURN_7}), sound)
        self.assertEqual(done.lines,
                         ["ClassFormatError", "ClassFormatError", "1", "VerifyError", "1"])
        # The two loaders' classes share a row.
        self.assertEqual(done.table, {"Made/Sound": {"run()I": (2, 2)}})
        self.assertEqual(done.stderr.splitlines(), [
            "mtrace: class Made/Cut was left unchanged: its class file is truncated",
            "mtrace: class (unnamed) was left unchanged: its class file is truncated",
            "mtrace: method Made/Garbled.run()I was left unchanged: "
            "it has an unknown or unfinished instruction"])

    def test_control_characters_in_names_are_escaped(self):
        name = "Made/é€\x1b\n\x9b".encode()
        done = load(all_jdks()[0], class_file(name, {b"run": RETURN_7, b"\a\xff": b"\xf0"}))
        shown = r"Made/é€\u001b\u000a\u009b"
        self.assertEqual(list(done.table), [shown])
        self.assertIn(shown + r".\u0007\xff()I was left unchanged", done.stderr)


class Options(Case):
    def test_items_select_methods(self):
        box, shape = "CallsKnown$Box.<init>", "CallsKnown$Shape.sides"
        for options, expected in (
                ("include=CallsKnown.fib,include=CallsKnown$Shape", {"CallsKnown.fib", shape}),
                ("include=*.<init>,exclude=java.*;jdk;sun/*", {box}),
                ("include=Calls*,exclude=CallsKnown.*", {box, shape}),
                ("include=Calls*.*se,exclude=*.dense", {"CallsKnown.sparse"}),
                ("include=java/lang/Long.signum", {"java/lang/Long.signum"}),
                ("include=CallsKnow;CallsKnown.fi", set()),
                ("max=1,include=CallsKnown$*,", {box}),
                ("max=0,include=CallsKnown", set())):
            with self.subTest(options):
                table = traced(all_jdks()[0], options, "CallsKnown").table
                self.assertEqual({f"{name}.{method.split('(')[0]}" for name in table
                                  for method in table[name]}, expected)

    @on_each_jdk
    def test_only_intrinsics_are_said_to_be_undercounted(self, jdk):
        done = traced(jdk, "include=java.lang.Integer.bitCount;java.lang.Math.sqrt;CallsKnown",
                      "CallsKnown")
        self.assertEqual(re.findall(r"class (\S+) may lack rows", done.stderr), ["java/lang/Math"])
        self.assertEqual(re.findall(r"method (\S+) may be undercounted", done.stderr),
                         ["java/lang/Integer.bitCount(I)I"])

    def test_help_runs_nothing(self):
        done = run(*command(all_jdks()[0], "help", "CallsKnown"))
        self.assertRegex(done.stdout, r"(?s)^Usage: .*max=N.*include=ITEM.*exclude=ITEM")
        self.assertNotIn("Class Stats", done.stdout)

    def test_a_bad_option_is_named(self):
        for option, cause in (("maks=3", "the options are help, "), ("help=1", "it takes no value"),
                              ("max=-1", "it needs a whole number"), ("max", "it needs a whole"),
                              ("max=" + "9" * 30, "the number is too large"),
                              ("include=", "it needs a package")):
            done = run(*command(all_jdks()[0], f"max=2,{option}", "CallsKnown"), status=1)
            self.assertIn(f"mtrace: bad option '{option}': {cause}", done.stderr)

    def test_naming_the_agent_twice_counts_once(self):
        done = traced(all_jdks()[0], "include=CallsKnown",
                      f"-agentpath:{agent_file('libmtrace.so')}", "CallsKnown")
        self.assertTrue(done.stdout.endswith(KNOWN_TABLE))
        self.assertIn("more than once", done.stderr)


class CallsFile(Case):
    def step(self, process):
        process.stdin.write(".")
        process.stdin.flush()
        self.assertEqual(process.stdout.readline(), "3\n")

    def start_stepper(self, jdk):
        """Gives the process after one step, and its calls file."""
        process = self.start(*command(jdk, "include=CallsStepper.step;java.lang.Integer.bitCount",
                                      "CallsStepper"))
        self.step(process)
        fd, inode = re.search(r"r-xp .*/memfd:opkit:calls:(\d+):(\d+)",
                              pathlib.Path(f"/proc/{process.pid}/maps").read_text()).groups()
        with open(f"/proc/{process.pid}/fd/{fd}", "r+b") as file:
            self.assertEqual(os.fstat(file.fileno()).st_ino, int(inode))
            shared = mmap.mmap(file.fileno(), 0)
        self.addCleanup(shared.close)
        return process, shared

    def test_a_reader_finds_names_and_counts_that_outlast_a_kill(self):
        process, shared = self.start_stepper(all_jdks()[0])
        self.step(process)
        process.kill()
        process.wait()
        self.assertEqual(struct.unpack_from("<II", shared), (0x4f50434c, 2))
        names = b"\1Ljava/lang/Integer;bitCount(I)I\0\0LCallsStepper;step()V\0"
        self.assertEqual(shared[NAMES_AT:NAMES_AT + 100], names.ljust(100, b"\0"))
        self.assertEqual(struct.unpack_from("<QQ", shared, COUNTS_AT + 16), (20, 20))

    def test_counts_pass_32_bits(self):
        process, shared = self.start_stepper(all_jdks()[-1])
        struct.pack_into("<QQ", shared, COUNTS_AT + 16, 2 ** 40, 2 ** 32 - 1)
        self.step(process)
        process.stdin.close()
        self.assertIn(f"Class CallsStepper {2 ** 40 + 10} calls\n"
                      f"\tMethod step ()V {2 ** 40 + 10} calls {2 ** 32 + 9} returns\n",
                      process.stdout.read())

    def test_counting_goes_on_if_the_file_cannot_be_made(self):
        done = traced(all_jdks()[0], "include=CallsKnown", "CallsKnown",
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
        self.assertTrue(done.stdout.endswith(KNOWN_TABLE))
        self.assertIn("operf will not see the counts", done.stderr)

    def test_the_library_needs_only_libc_and_exports_its_entry_point(self):
        library = agent_file("libmtrace.so")
        needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", library).stdout)
        self.assertEqual(set(needed) - {"libasan", "libubsan"}, {"libc"})
        exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout
        self.assertEqual(exported.split(), ["Agent_OnLoad"])
