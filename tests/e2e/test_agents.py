"""libopagent and the JVM agent, judged by the files that they offer to a recorder."""

import errno
import functools
import os
import pathlib
import re
import resource
import shutil
import time

import jitdump
from harness import (BIN, NOBODY, SCRATCH, TIMEOUT, TOP, Case, ask, built, compile_to, eventually,
                     line_of, need, need_root, run)
from jdks import (agent_file, all_jdks, classes, dynamic_names, java_for_agents, on_each_jdk,
                  package_flags, sanitizer_flags)

MIB = 1 << 20
EM_386, EM_X86_64 = 3, 62
OPAGENT_EXPORTS = {f"op_{name}@@OPAGENT_1.0" for name in (
    "open_agent", "close_agent", "write_native_code", "write_debug_line_info",
    "unload_native_code", "major_version", "minor_version")}
JVM_EXPORTS = {"Agent_OnLoad", "Agent_OnAttach"}


def exports(library):
    symbols = run("nm", "-D", "--defined-only", library).stdout
    return set(re.findall(r"^\w+ [^A] (\S+)$", symbols, re.M))


@functools.cache
def client_program():
    return built("opagent_client.c", "-pthread", *sanitizer_flags(), *package_flags(BIN.parent))


def file_size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


class Client:
    """Drives workloads/opagent_client.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def errno_of(self, *words):
        status, number, self.pid = (int(word) for word in ask(self.process, *words).split())
        assert status == (-1 if number else 0), words
        return number

    def do(self, *words):
        number = self.errno_of(*words)
        assert number == 0, f"{words}: {os.strerror(number)}"

    def live_names(self):
        return [load.name for load, _ in jitdump.live(jitdump.read(self.pid)).values()]


class ClientCase(Case):
    def start_client(self, *argv, **options):
        client = Client(self.start(*(argv or [client_program()]), **options))
        client.do("open")
        return client

    def copy_client_here(self):
        """For a process that cannot reach the build. Returns its environment."""
        shutil.copy(client_program(), "client")
        shutil.copy(agent_file("libopagent.so.1"), ".")
        return {**os.environ, "LD_LIBRARY_PATH": "."}

    def assert_logs_code_and_lines(self, client, machine):
        before = time.monotonic_ns()
        client.do("load", "copied", 0x1000, 5, 64)
        after = time.monotonic_ns()
        client.do("load", "bare", 0x2000, "null", 32)
        client.do("load", "empty", 0xf0003000, "null", 0)
        client.do("lines", 5, 0x1020, 30, "b.js", 0x1040, 9, "past.js", 0x1004, 10, "a.js",
                  0xfff, 9, "before.js", 0x1030, 40, "null", 0x1010, 19, "a.js", 0x1010, 20, "a.js")
        client.do("lines", "null", 0x2000, 300, "c.js")
        client.do("lines", 5)
        client.do("lines", 77, 0x1000, 1, "of-unknown-code.js")
        client.do("unload", 0x1000)
        client.do("close")

        dump = jitdump.read(client.pid)
        self.assertEqual(dump._replace(records=[]), (machine, client.pid, 0, [], 0))
        self.assertTrue(before <= dump.records[0].time <= after)
        ids = client.pid, client.pid
        self.assertEqual([record[1:] for record in dump.records], [
            (0x1000, 64, "copied", bytes(range(5, 69)), *ids, 0),
            (0x2000, 32, "bare", b"", *ids, 1),
            (0xf0003000, 0, "empty", b"", *ids, 2),
            (0x1000, [(0x1004, [("", "a.js", 10)]), (0x1010, [("", "a.js", 20)]),
                      (0x1020, [("", "b.js", 30)]), (0x1030, [("", "", 40)])]),
            (0x2000, [(0x2000, [("", "c.js", 300)])]),
            (0x1000,)])


class Libraries(ClientCase):
    def assert_interfaces(self, directory):
        for name, soname, symbols in (
                ("libopagent.so.1.0.1", "libopagent.so.1", OPAGENT_EXPORTS),
                ("libjvmti_oprofile.so", "libjvmti_oprofile.so.0", JVM_EXPORTS)):
            self.assertEqual(dynamic_names(directory / name, "SONAME"), [soname])
            self.assertEqual(exports(directory / name), symbols)
            needed = dynamic_names(directory / name, "NEEDED")
            self.assertEqual([name for name in needed if "san." not in name], ["libc.so.6"])

    def test_names_and_exports_are_those_of_oprofile(self):
        self.assert_interfaces(agent_file("libjvmti_oprofile.so").parent)

    def test_header_and_package_serve_c89_and_cxx(self):
        pathlib.Path("user.c").write_text("""
            #include <opagent.h>
            int main(void) {
                struct debug_line_info line = {4096, 1, "a.js"};
                op_agent_t agent = op_open_agent();
                return op_write_native_code(agent, "f", 4096, &line, 1) ||
                       op_write_debug_line_info(agent, &line, 1, &line) ||
                       op_unload_native_code(agent, 4096) || op_close_agent(agent) ||
                       op_major_version() != 1 || op_minor_version() != 0;
            }\n""")
        for compiler, standard in (("gcc", "c89"), ("g++", "c++98")):
            need(compiler)
            run(compiler, f"-std={standard}", "-pedantic", "-Wall", "-Werror", "-o", "user",
                "user.c", *sanitizer_flags(), *package_flags(BIN.parent))
            run("./user")

    def test_both_build_for_32_bit_x86(self):
        all_jdks()
        pathlib.Path("empty.c").write_text("#include <errno.h>\nint main(void) { return 0; }\n")
        if run("gcc", "-m32", "empty.c", status=None).returncode:
            self.skipTest("gcc cannot link 32-bit programs")
        run(TOP / "scripts" / "build", "build", "-Dagents_only=true", "-Dwerror=true",
            "-Doptimization=0", env={**os.environ, "CFLAGS": "-m32", "LDFLAGS": "-m32"})
        prefix = self.here / "build" / "prefix"
        (directory,) = prefix.glob("lib*/**/oprofile")
        self.assert_interfaces(directory)
        for library in ("libopagent.so", "libjvmti_oprofile.so"):
            self.assertRegex(run("readelf", "-h", directory / library).stdout, r"Class: +ELF32")
        program = compile_to("client", "opagent_client.c", "-m32", "-pthread",
                             *package_flags(prefix))
        self.assert_logs_code_and_lines(self.start_client(program), EM_386)


class Opagent(ClientCase):
    def test_logs_code_and_lines(self):
        self.assert_logs_code_and_lines(self.start_client(), EM_X86_64)

    def test_null_handle_is_invalid(self):
        client = self.start_client()
        client.do("close")
        for command in ("close", "load f 16 0 1", "lines 0 16 1 a.js", "unload 16"):
            self.assertEqual(client.errno_of(command), errno.EINVAL, command)

    def test_lines_go_to_the_latest_code_from_a_reused_buffer(self):
        client = self.start_client()
        client.do("load", "first", 0x1000, 0, 16)
        client.do("load", "second", 0x2000, 0, 16)
        client.do("unload", 0x1000)
        client.do("lines", 0, 0x2000, 2, "a.js")
        self.assertEqual(jitdump.read(client.pid).records[-1][1:],
                         (0x2000, [(0x2000, [("", "a.js", 2)])]))

    def test_threads_with_their_own_handles_share_one_file(self):
        client = self.start_client()
        client.do("threads")
        live = jitdump.live(jitdump.read(client.pid))
        self.assertEqual({address: (load.name, ranges) for address, (load, ranges) in live.items()},
                         {address: (str(address), [(address, [("", "many.js", address)])])
                          for address in range(16, 16 * 2001, 16)})
        self.assertEqual(len({load.tid for load, _ in live.values()}), 4)

    def test_files_of_two_users_are_private_and_have_no_path(self):
        need_root()
        environment = self.copy_client_here()
        clients = {0: self.start_client(umask=0),
                   65534: self.start_client("./client", env=environment, umask=0o777, **NOBODY)}
        for user, client in clients.items():
            client.do("load", f"of{user}", 0x1000, 0, 16)
        for user, client in clients.items():
            path = jitdump.only_file(client.pid)
            status = path.stat()
            self.assertEqual((status.st_uid, status.st_mode & 0o777, status.st_nlink),
                             (user, 0o600, 0))
            self.assertEqual(client.live_names(), [f"of{user}"])
            details = (path.parent.parent / "fdinfo" / path.name).read_text()
            self.assertTrue(int(re.search(r"flags:\s*(\d+)", details)[1], 8) & os.O_CLOEXEC)

    def test_full_file_hands_its_live_code_to_a_new_one(self):
        client = self.start_client()
        for command in ("load one 16 1 16", "load dead 32 2 16", "load two 48 3 16",
                        "lines 2 32 2 dead.js", "lines 1 16 9 replaced.js", "lines 1 16 1 one.js",
                        "unload 32"):
            client.do(command)
        one, _, two, _, _, lines_of_one, _ = jitdump.read(client.pid).records
        descriptors = len(os.listdir(f"/proc/{client.pid}/fd"))
        sizes = []
        for turn in range(70):
            client.do("load", f"big{turn}", MIB, 0, MIB)
            sizes.append(jitdump.only_file(client.pid).stat().st_size)
        self.assertEqual(max(sizes) // MIB, 31)
        self.assertEqual(jitdump.read(client.pid).records[:3], [one, two, lines_of_one])
        self.assertEqual(client.live_names(), ["one", "two", "big69"])
        self.assertEqual(len(os.listdir(f"/proc/{client.pid}/fd")), descriptors)

    def test_file_of_live_code_is_not_copied(self):
        client = self.start_client()
        with jitdump.only_file(client.pid).open("rb") as first:
            for turn in range(40):
                client.do("load", "big", MIB * (turn + 1), 0, MIB)
            self.assertEqual(os.fstat(first.fileno()).st_size // MIB, 40)

    def test_forked_child_starts_its_own_file_with_the_live_code(self):
        client = self.start_client()
        parent = client.pid
        for command in ("load shared 16 0 16", "load dead 32 0 16", "unload 32", "fork"):
            client.do(command)
        self.assertEqual(jitdump.announced(client.pid, "code"), [])
        client.do("load child 48 0 16")
        dump = jitdump.read(client.pid)
        self.assertNotEqual(client.pid, parent)
        self.assertEqual(dump.pid, client.pid)
        self.assertEqual([load.name for load in dump.records], ["shared", "child"])
        client.do("exit")
        client.do("load parent 64 0 16")
        self.assertEqual((client.pid, client.live_names()), (parent, ["shared", "parent"]))

    def test_code_that_is_overwritten_in_part_is_not_handed_on(self):
        client = self.start_client()
        for command in ("load below 16 0 16", "load tail 32 0 16", "load inside 48 0 8",
                        "load head 56 0 24", "load above 80 0 16", "load new 40 0 24",
                        "load empty 44 0 0", "fork", "load child 96 0 16"):
            client.do(command)
        self.assertEqual(client.live_names(), ["below", "above", "new", "child"])
        client.do("exit")

    def test_host_that_reuses_the_descriptor_keeps_its_file(self):
        client = self.start_client()
        client.do("load before 16 0 16")
        descriptor = jitdump.only_file(client.pid)
        client.do("reuse", descriptor.name, "hosts")
        client.do("load after 32 0 16")
        self.assertEqual(descriptor.readlink(), self.here / "hosts")
        self.assertEqual(descriptor.read_bytes(), b"")
        self.assertEqual(client.live_names(), ["before", "after"])

    def test_file_size_limit_raises_no_signal(self):
        client = self.start_client(**file_size_limit(4096))
        client.do("load kept 16 0 16")
        self.assertEqual(client.errno_of("load", "huge", MIB, 0, 4096), errno.EFBIG)
        for turn in range(20):
            client.do("load", f"turn{turn}", 4096, 0, 1000)
        self.assertEqual(client.live_names(), ["kept", "turn19"])
        unable = Client(self.start(client_program(), **file_size_limit(0)))
        self.assertEqual(unable.errno_of("open"), errno.EFBIG)

    def start_with_own_tmp(self, options):
        need("unshare")
        if run("unshare", "-rm", "true", status=None).returncode:
            self.skipTest("the kernel forbids mount namespaces")
        return self.start_client(
            "unshare", "-rm", "sh", "-c", f"mount -t tmpfs -o {options} none /tmp && exec ./client",
            env=self.copy_client_here())

    def test_unwritable_tmp_is_done_without(self):
        client = self.start_with_own_tmp("ro")
        client.do("load f 16 0 16")
        self.assertEqual(client.live_names(), ["f"])
        self.assertEqual(jitdump.only_file(client.pid).stat().st_mode & 0o777, 0o600)

    def test_full_tmp_loses_nothing(self):
        client = self.start_with_own_tmp("size=64k")
        with jitdump.only_file(client.pid).open("rb") as first:
            for turn in range(1, 5):
                client.do("load", turn, turn * MIB, 0, 30000)
            torn = jitdump.parse(first.read())
        self.assertEqual([load.name for load in torn.records], ["1", "2"])
        self.assertGreater(torn.torn_bytes, 0)
        self.assertEqual(client.live_names(), ["1", "2", "3", "4"])


def scope(method, mark):
    return f"LAgentSubject;{method}", "AgentSubject.java", line_of("java/AgentSubject.java", mark)


def live_code(jvm):
    return jitdump.live(jitdump.read(jvm.pid))


def live_called(jvm, name):
    return [(load, ranges) for load, ranges in live_code(jvm).values()
            if load.name == name and ranges]


def jcmd(jdk, jvm, *command):
    return run(jdk.jcmd, "-J-XX:TieredStopAtLevel=1", jvm.pid, *command).stdout


@functools.cache
def public_agent():
    """A copy that any user can read."""
    return shutil.copy(agent_file("libjvmti_oprofile.so"), SCRATCH)


class Jvm(Case):
    def command(self, jdk, *flags):
        # -Xbatch: a method is compiled by the time that the loop which calls it ends.
        return (*java_for_agents(jdk), "-Xbatch", "-XX:+UseSerialGC", "-Xmx64m", *flags, "-cp",
                classes(), "AgentSubject")

    def start_jvm(self, jdk, *flags, **options):
        jvm = self.start(*self.command(jdk, *flags), **options)
        self.tell(jvm, "compile")
        return jvm

    def tell(self, jvm, command):
        self.assertEqual(ask(jvm, command), "done\n")

    def end(self, jvm):
        """Returns its stderr."""
        output, errors = jvm.communicate(timeout=TIMEOUT)
        self.assertEqual((jvm.returncode, output), (0, ""), errors)
        return errors

    def assert_has_the_code_that_the_jvm_lists(self, jdk, jvm):
        # Columns: id, tier, state (0 is in use), method, addresses. A hidden class has a slash.
        in_use = re.findall(r"^\d+ \d 0 (\S+)\.(\S+\(\S+) \[\w+, (\w+) - \w+\]$",
                            jcmd(jdk, jvm, "Compiler.codelist"), re.M)
        expected = {(int(address, 16), f"L{holder.replace('.', '/')};{method}")
                    for holder, method, address in in_use if "/" not in holder}
        self.assertIn("LAgentSubject;outer()V", {name for _, name in expected})
        eventually(lambda: expected <= {(load.address, load.name)
                                        for load in jitdump.read(jvm.pid).records
                                        if isinstance(load, jitdump.Load)})
        loads = [load for load, _ in live_code(jvm).values()]
        self.assertIn("Interpreter", {load.name for load in loads})
        self.assertTrue(all(len(load.code) == load.size for load in loads))

    def assert_counts_contention(self, jvm):
        before = jitdump.contended_locks(jvm.pid)
        for _ in range(5):
            self.tell(jvm, "contend")
        self.assertEqual(jitdump.contended_locks(jvm.pid) - before, 5)

    @on_each_jdk
    def test_inlined_instructions_have_their_own_lines(self, jdk):
        jvm = self.start_jvm(jdk, f"-agentpath:{public_agent()}", "-XX:-TieredCompilation")
        ((load, ranges),) = eventually(lambda: live_called(jvm, "LAgentSubject;outer()V"))

        def scopes_of_store(constant):
            address = load.address + load.code.index(constant.to_bytes(4, "little"))
            return [scopes for start, scopes in ranges if start <= address][-1]

        call_middle = scope("outer()V", "call middle")
        self.assertEqual(scopes_of_store(0x1badcafe),
                         [scope("leaf()V", "first"), scope("middle()V", "call leaf"), call_middle])
        self.assertEqual(scopes_of_store(0x2badcafe), [scope("middle()V", "second"), call_middle])
        self.assertEqual(scopes_of_store(0x3badcafe), [scope("outer()V", "third")])
        self.assertEqual(self.end(jvm), "")

    @on_each_jdk
    def test_logs_all_code_and_counts_locks_once_if_loaded_twice(self, jdk):
        agent = f"-agentpath:{public_agent()}"
        jvm = self.start_jvm(jdk, agent, agent)
        self.assert_has_the_code_that_the_jvm_lists(jdk, jvm)
        dump = jitdump.read(jvm.pid)
        self.assertEqual((dump.pid, dump.flags), (jvm.pid, jitdump.ANNOUNCED_LATE))
        files = set()
        for load, ranges in jitdump.live(dump).values():
            for start, scopes in ranges:
                self.assertIn(start - load.address, range(load.size))
                self.assertEqual(scopes[-1][0], load.name)
                files.update(file for _, file, _ in scopes)
        self.assertIn("java/lang/String.java", files)

        self.assert_counts_contention(jvm)
        if jdk.version == 17:
            self.assertIn(f"_sync_ContendedLockAttempts={jitdump.contended_locks(jvm.pid)}\n",
                          jcmd(jdk, jvm, "PerfCounter.print"))
        self.assertEqual(self.end(jvm), "")

    @on_each_jdk
    def test_late_attach_logs_earlier_code(self, jdk):
        jvm = self.start_jvm(jdk)
        self.assertIn("return code: 0", jcmd(jdk, jvm, "JVMTI.agent_load", public_agent()))
        self.assert_has_the_code_that_the_jvm_lists(jdk, jvm)
        self.assert_counts_contention(jvm)
        self.assertNotIn("jvmti_oprofile:", self.end(jvm))

    @on_each_jdk
    def test_code_of_an_unloaded_class_ends_and_debug_traces_it(self, jdk):
        name = "LAgentSubject$Throwaway;run()V"
        jvm = self.start("sh", "-c", 'exec "$@" 2>trace', "sh",
                         *self.command(jdk, f"-agentpath:{public_agent()}=debug"))
        self.tell(jvm, "throwaway")
        load, _ = eventually(lambda: live_called(jvm, name))[0]
        eventually(lambda: self.tell(jvm, "collect") or not live_called(jvm, name))
        self.end(jvm)
        trace = pathlib.Path("trace").read_text()
        self.assertIn(f"load {load.address:#x} {load.size} {name}\n", trace)
        self.assertIn(f"unload {load.address:#x}\n", trace)

    def test_works_for_another_user(self):
        need_root()
        jvm = self.start_jvm(all_jdks()[-1], f"-agentpath:{public_agent()}", "-XX:-UsePerfData",
                             **NOBODY)
        eventually(lambda: live_called(jvm, "LAgentSubject;outer()V"))
        for kind in ("code", "locks"):
            status = jitdump.only_file(jvm.pid, kind).stat()
            self.assertEqual((status.st_uid, status.st_mode & 0o777, status.st_nlink),
                             (65534, 0o600, 0))

    @on_each_jdk
    def test_trouble_costs_one_line_on_stderr(self, jdk):
        for option, limits, words in (("=colour", {}, "ignoring the option 'colour'"),
                                      ("", file_size_limit(0), "File too large"),
                                      ("", file_size_limit(4096), "File too large")):
            jvm = self.start_jvm(jdk, f"-agentpath:{public_agent()}{option}", "-XX:-UsePerfData",
                                 **limits)
            self.assertRegex(self.end(jvm), rf"\Ajvmti_oprofile: .*{words}.*\n\Z")

    def test_version_is_printed_in_place_of_starting(self):
        version = run("operf", "--version").stdout
        done = run(*self.command(all_jdks()[0], f"-agentpath:{public_agent()}=version"), status=1)
        number = re.search(r"\d+\.\d+\.\d+", version)[0]
        self.assertIn(f"jvmti_oprofile (opkit) {number}\n", done.stdout)
